//! `GET /v1/sessions?q=`, which `peacrab sessions search` uses.

use peacrab::base::{Cancel, Result, clock, disk, invalid};
use peacrab::config::Config;
use peacrab::http::{HttpRequest, Response};
use peacrab::sandbox::Principal;
use serde_json::{Value, json};

use super::limits::{HIT_BYTES, MOST_SEARCH_HITS, SEARCH_HITS};
use super::{Hit, Recall, SearchResults};
use crate::ext::sessions::browse;

/// Over the sessions that the caller could open, of one agent or of all.
pub fn sessions(
    config: &Config,
    caller: &Principal,
    query: &str,
    agent: Option<&str>,
    wanted: Option<u64>,
) -> Result<Value> {
    let wanted = wanted.unwrap_or(SEARCH_HITS as u64);
    if !(1..=MOST_SEARCH_HITS as u64).contains(&wanted) {
        return Err(invalid(format!(
            "A search's `limit` is from 1 to {MOST_SEARCH_HITS}."
        )));
    }
    agent
        .iter()
        .try_for_each(|agent| config.agent(agent).map(drop))?;
    let cancel = Cancel::default();
    let mut recall = Recall::new(query, config.zone(), &cancel)?;
    for folder in disk::entries(&config.home.join("agents")) {
        let own = disk::file_name(&folder);
        if agent.is_none_or(|agent| agent == own) {
            recall.read_conversations(&config.home, own, &|key, _| caller.may_see(key));
        }
    }
    let SearchResults { hits, warnings } = recall.finish(wanted as usize, HIT_BYTES);
    let describe = |hit: &Hit| {
        let mut item = json!(hit);
        (item["key"], item["time"]) = (
            json!(hit.session_key),
            clock::readable(hit.at, config.zone()).into(),
        );
        item["title"] = json!(
            hit.session_key
                .as_ref()
                .map(|key| browse::title(&config.home, key))
        );
        item
    };
    Ok(
        json!({"items": hits.iter().map(describe).collect::<Vec<_>>(), "next": null, "warnings": warnings}),
    )
}

pub fn respond(config: &Config, caller: &Principal, request: &HttpRequest) -> Result<Response> {
    let (query, agent) = (
        request.query("q").unwrap_or_default(),
        request.query("agentId"),
    );
    sessions(
        config,
        caller,
        &query,
        agent.as_deref(),
        request.number("limit")?,
    )
    .map(|found| Response::json(&found))
}
