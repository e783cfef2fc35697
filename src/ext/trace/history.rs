//! The runs that the journal still holds, the newest first.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use peacrab::agent::{Hub, read_request};
use peacrab::base::{Page, Result, RunResult, SessionKey, Status, invalid, text};
use peacrab::queue::{Kind, Request, Work};
use serde_json::{Value, json};

const DELETION: &str = r#""work":"delete""#;

/// The runs of messages, jobs and the like. Left out are commands, deliveries, checks that found
/// nothing, and all of a session that has been deleted since.
pub fn runs(hub: &Hub, cursor: Option<&str>, limit: usize) -> Result<Page<Value>> {
    let (files, kept) = hub.queue.journal.files();
    let parse = |cursor: &str| {
        let (segment, count) = cursor.split_once('_')?;
        Some((segment.parse::<u64>().ok()?, count.parse::<usize>().ok()?))
    };
    let start = cursor
        .map(|cursor| parse(cursor).ok_or_else(|| invalid("That cursor is not one of ours.")));
    let (first, count) = start.transpose()?.unwrap_or((*kept.end(), usize::MAX));
    let (mut items, mut deleted) = (Vec::new(), HashSet::<SessionKey>::new());
    for segment in kept.rev() {
        let (mut accepted, mut ended) = (Vec::new(), HashMap::new());
        files.scan::<()>(
            segment,
            if segment > first { DELETION } else { "" },
            |record| {
                match record.t {
                    Kind::Accepted => {
                        accepted.push((record.id, read_request(record.data?.get()).ok()?))
                    }
                    Kind::Ended => {
                        drop(ended.insert(record.id.clone(), record.data::<RunResult>()?))
                    }
                    _ => {}
                }
                None
            },
        );
        for (at, (id, request)) in accepted.iter().enumerate().rev() {
            if request.work == Work::Delete {
                deleted.insert(request.session.clone());
            }
            let is_listed_already = segment > first || (segment == first && at >= count);
            if is_listed_already || !asks_model(request) || deleted.contains(&request.session) {
                continue;
            }
            if items.len() == limit {
                return Ok(Page {
                    items,
                    next: Some(format!("{segment}_{}", at + 1)),
                });
            }
            let result = ended
                .remove(id)
                .or_else(|| Some(hub.queue.find(id)?.result(Duration::ZERO)));
            let is_quiet = |result: &RunResult| {
                result.status == Status::Ok && result.silent && result.model.is_none()
            };
            items.extend(
                result
                    .filter(|result| !is_quiet(result))
                    .map(|result| describe(request, &result)),
            );
        }
    }
    Ok(Page { items, next: None })
}

fn asks_model(request: &Request) -> bool {
    request.work == Work::Message
        || (request.work == Work::Command && request.text.starts_with("/skill "))
}

fn describe(request: &Request, result: &RunResult) -> Value {
    // peacrab's own instructions stand in a first line, in brackets.
    let task = request
        .text
        .split_once("]\n")
        .filter(|_| request.options().is_background());
    json!({
        "runId": result.run_id, "sessionKey": request.session, "acceptedAt": request.accepted_at,
        "origin": request.options().label, "job": request.options().account, "person": request.grant.caller.person(),
        "message": text::preview(task.map_or(&request.text, |(_, task)| task), 200),
        "status": result.status, "reply": text::preview(&result.reply, 200), "error": result.error,
        "model": result.model, "usage": result.usage, "tools": result.tools.len(), "mergedInto": result.merged_into,
    })
}

/// As in the list, with the request itself.
pub fn run(hub: &Hub, id: &str) -> Option<(Request, Value)> {
    let request = hub.queue.journal.accepted(id)?;
    let described = describe(&request, &hub.queue.find(id)?.result(Duration::ZERO));
    Some((request, described))
}
