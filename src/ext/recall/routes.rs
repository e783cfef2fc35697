//! `GET /v1/sessions?q=`, which `peacrab sessions search` uses.

use peacrab::base::{Cancel, Page, Result, bad_cursor, clock, disk, invalid};
use peacrab::config::Config;
use peacrab::http::{HttpRequest, Response, RouteCall};
use peacrab::sandbox::Principal;
use serde_json::{Value, json};

use super::limits::{EXCERPT_BYTES, HIT_BYTES, MOST_SEARCH_HITS, SEARCH_HITS};
use super::search::SessionFilter;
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

/// One hit for each session that matches `?q=`, page by page, with the search's warnings.
pub fn best_of_each(call: &RouteCall, admits: SessionFilter) -> Result<(Page<Hit>, Vec<String>)> {
    let (config, cancel) = (call.hub.config(), Cancel::default());
    let skipped = call.cursor().map_or(Ok(0), |cursor| cursor.parse::<u16>());
    let skipped = usize::from(skipped.map_err(|_| bad_cursor())?);
    let (query, end) = (
        call.request.query("q").unwrap_or_default(),
        skipped + call.limit()?,
    );
    let mut recall = Recall::new(&query, config.zone(), &cancel)?.by_session();
    for folder in disk::entries(&config.home.join("agents")) {
        recall.read_conversations(&config.home, disk::file_name(&folder), admits);
    }
    let SearchResults { hits, warnings } = recall.finish(end + 1, EXCERPT_BYTES);
    let next = (hits.len() > end).then(|| end.to_string());
    let items = hits.into_iter().take(end).skip(skipped).collect();
    Ok((Page { items, next }, warnings))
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
