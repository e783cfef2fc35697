//! A run's trace, derived from its transcript and the stored prompts.

use std::fs::File;
use std::path::{Path, PathBuf};

use peacrab::agent::Hub;
use peacrab::agent::transcript::{Transcript, paths};
use peacrab::base::{Backwards, Code, Result, SessionKey, mask, records, storage};
use peacrab::http::Response;
use peacrab::limits::HISTORY_BYTES;
use peacrab::sys;
use serde_json::{Map, Value, json};

use super::{history, store};
use crate::ext::events::shown;
use crate::ext::sessions::browse;

pub fn list(hub: &Hub, cursor: Option<&str>, limit: usize) -> Result<Response> {
    Ok(Response::json(&history::runs(hub, cursor, limit)?))
}

fn item_of(line: &[u8]) -> Option<Value> {
    shown::item(&records::parse(line)?)
}

/// Where in this transcript the run begins.
fn start_in(path: &Path, id: &str) -> Option<u64> {
    let file = File::open(path).ok()?;
    let mut lines =
        Backwards::new(&file, file.metadata().ok()?.len()).map_while(std::io::Result::ok);
    let is_first = |item: Value| item["runId"] == id && item["type"] != "end";
    let found = lines.find(|(_, line)| {
        sys::find(line, id.as_bytes()).is_some() && item_of(line).is_some_and(is_first)
    });
    found.map(|(offset, _)| offset)
}

/// The journal knows the session of a recent run. An older one is looked for everywhere.
fn locate(home: &Path, id: &str, known: Option<&SessionKey>) -> Option<(SessionKey, PathBuf, u64)> {
    let within = |key: &SessionKey, path: PathBuf| {
        start_in(&path, id).map(|offset| (key.clone(), path, offset))
    };
    let in_session = |key: &SessionKey| {
        within(key, paths::path_of(home, key)).or_else(|| {
            paths::earlier(home, key)
                .into_iter()
                .find_map(|path| within(key, path))
        })
    };
    let scheduled = store::transcript(home, id)?;
    let running = home.join("scratch").join(scheduled.file_name()?);
    let unattended = [scheduled, running]
        .into_iter()
        .find_map(|path| within(&paths::identity(&path)?.key, path));
    unattended.or_else(|| match known {
        Some(key) => in_session(key),
        None => browse::all(home).find_map(|listed| in_session(&listed.key)),
    })
}

/// The run's items, each with the time since the one before, up to its ending.
fn steps(path: &Path, offset: u64, mut prompt: String) -> std::io::Result<Vec<Value>> {
    let (file, mut steps) = (File::open(path)?, Vec::<Value>::new());
    for line in records::forwards(&file, offset)? {
        let (at, line) = line?;
        let Some(mut item) = item_of(&line) else {
            continue;
        };
        match item["prompt"].as_str() {
            Some("") => item["prompt"] = prompt.as_str().into(),
            Some(name) if item["type"] == "reply" => name.clone_into(&mut prompt),
            _ => {}
        }
        let time = |item: &Value| item["at"].as_i64().unwrap_or(0);
        item["ms"] = steps
            .last()
            .map_or(0, |before| time(&item) - time(before))
            .into();
        let is_last = item["type"] == "end" || item["type"] == "unheard";
        steps.push(item);
        if is_last || at - offset > HISTORY_BYTES as u64 {
            break;
        }
    }
    Ok(steps)
}

/// A secret may have become known only after it was stored.
fn mask_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(mask_all),
        Value::Object(fields) => fields.values_mut().for_each(mask_all),
        _ => {}
    }
}

pub fn show(hub: &Hub, id: &str) -> Result<Response> {
    let (home, journalled) = (&hub.config().home, history::run(hub, id));
    let found = locate(
        home,
        id,
        journalled.as_ref().map(|(request, _)| &request.session),
    );
    // Without a transcript, a run that reached a model belongs to a session that has been deleted.
    let summary = journalled
        .map(|(_, summary)| summary)
        .filter(|summary| found.is_some() || summary["model"].is_null());
    let mut trace = json!({"runId": id, "run": summary, "summary": null, "earlier": [], "steps": [], "prompts": {}});
    match found {
        None if summary.is_none() => {
            return Err(Code::NotFound.error(
                "No trace of such a run is kept. It may have expired, or its session was deleted.",
            ));
        }
        None => trace["sessionKey"] = trace["run"]["sessionKey"].clone(),
        Some((key, path, offset)) => {
            let before = Transcript::as_of(path.clone(), &key, offset);
            let steps = steps(&path, offset, before.prompt().unwrap_or("").to_owned())
                .map_err(|cause| storage(&path, cause))?;
            let mut prompts = Map::new();
            for name in steps
                .iter()
                .filter_map(|step| step["prompt"].as_str())
                .filter(|name| !name.is_empty())
            {
                prompts
                    .entry(name)
                    .or_insert_with(|| store::prompt(home, name).into());
            }
            trace["earlier"] = before
                .items
                .iter()
                .map(|item| shown::of_message(&item.message))
                .collect();
            (trace["sessionKey"], trace["summary"]) = (json!(key), before.preamble().into());
            (trace["steps"], trace["prompts"]) = (steps.into(), prompts.into());
        }
    }
    mask_all(&mut trace);
    Ok(Response::json(&trace))
}
