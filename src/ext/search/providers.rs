//! Each provider's request, its reply and its refusals.

use peacrab::base::{disk, mask, net, text};
use peacrab::limits::TEXT_FILE_BYTES;
use serde_json::{Value, json};
use ureq::http::Request;

use super::engine::{Engine, EngineKind};
use super::limits::{WEB_SEARCH_WAIT, WEB_SNIPPET_BYTES};
use crate::ext::fetch::html;

pub const FRESHNESS: [&str; 4] = ["day", "week", "month", "year"];

/// Each part is one line of plain text.
pub struct SearchResult {
    pub title: String,
    pub url: String,
    pub snippet: String,
}

/// `freshness` is a place in `FRESHNESS`. An error names the provider, the cause and the remedy.
pub fn ask(
    engine: &Engine,
    query: &str,
    count: usize,
    freshness: Option<usize>,
) -> Result<Vec<SearchResult>, String> {
    let (name, _, variable) = engine.provider.defaults();
    let links = if engine.api_key.is_none()
        && matches!(engine.provider, EngineKind::Brave | EngineKind::Bocha)
    {
        Err(format!(
            "has no key; set its apiKey in `search`, or {variable}"
        ))
    } else {
        send(engine, query, count, freshness)
            .and_then(|(status, reply)| read(engine, status, &reply, count))
    };
    links.map_err(|problem| mask(&format!("{name} {problem}")))
}

fn send(
    engine: &Engine,
    query: &str,
    count: usize,
    freshness: Option<usize>,
) -> Result<(u64, Value), String> {
    let range = |names: [&'static str; 4]| freshness.map(|place| names[place]);
    let parameter =
        |key: &str, names| range(names).map_or(String::new(), |range| format!("&{key}={range}"));
    let encoded = net::percent_encode(query);
    let (path, rest, mut body) = match engine.provider {
        EngineKind::Searxng => (
            "/search",
            format!(
                "?q={encoded}&format=json{}",
                parameter("time_range", FRESHNESS)
            ),
            Value::Null,
        ),
        EngineKind::Brave => (
            "/res/v1/web/search",
            format!(
                "?q={encoded}&count={count}{}",
                parameter("freshness", ["pd", "pw", "pm", "py"])
            ),
            Value::Null,
        ),
        EngineKind::Tavily => (
            "/search",
            String::new(),
            json!({"query": query, "max_results": count, "time_range": range(FRESHNESS)}),
        ),
        EngineKind::Bocha => {
            let freshness = range(["oneDay", "oneWeek", "oneMonth", "oneYear"]);
            (
                "/v1/web-search",
                String::new(),
                json!({"query": query, "count": count, "summary": true, "freshness": freshness}),
            )
        }
    };
    body.as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !value.is_null()));
    // The address may have been given with some or all of the path.
    let mut starts = (1..=path.len())
        .rev()
        .filter(|end| path.as_bytes().get(*end).is_none_or(|next| *next == b'/'));
    let base = starts
        .find_map(|end| engine.url().strip_suffix(path.split_at(end).0))
        .unwrap_or(engine.url());
    let request = Request::builder()
        .uri(format!("{base}{path}{rest}"))
        .header("accept", "application/json");
    let request = match (&engine.api_key, engine.provider) {
        (Some(key), EngineKind::Brave) => request.header("x-subscription-token", key),
        (Some(key), _) => request.header("authorization", format!("Bearer {key}")),
        (None, EngineKind::Tavily) => request
            .header("x-tavily-access-mode", "keyless")
            .header("x-client-source", "peacrab"),
        (None, _) => request,
    };
    let client = net::client(base, None)?
        .accept_encoding("gzip")
        .timeout_global(Some(WEB_SEARCH_WAIT))
        .build()
        .new_agent();
    let response = if body.is_null() {
        request.body(()).map(|request| client.run(request))
    } else {
        request
            .method("POST")
            .header("content-type", "application/json")
            .body(body.to_string())
            .map(|request| client.run(request))
    };
    let unreachable = |cause: String| {
        format!("could not be reached ({cause}); check its baseUrl and the network")
    };
    let response = response
        .map_err(|cause| unreachable(cause.to_string()))?
        .map_err(|cause| unreachable(net::describe(&cause)))?;
    let status = response.status().as_u16().into();
    let (bytes, _) = disk::read_up_to(response.into_body().into_reader(), TEXT_FILE_BYTES)
        .map_err(|cause| unreachable(cause.to_string()))?;
    Ok((status, serde_json::from_slice(&bytes).unwrap_or_default()))
}

fn read(
    engine: &Engine,
    status: u64,
    reply: &Value,
    count: usize,
) -> Result<Vec<SearchResult>, String> {
    // Bocha has a status of its own in the body, as a number or as text.
    let own = reply["code"]
        .as_u64()
        .or_else(|| reply["code"].as_str()?.parse().ok());
    let status = own
        .filter(|_| status == 200 && engine.provider == EngineKind::Bocha)
        .unwrap_or(status);
    if status != 200 || !reply["error"].is_null() {
        return Err(refusal(engine, status, reply));
    }
    let list = [
        "/results",
        "/web/results",
        "/data/webPages/value",
        "/webPages/value",
    ]
    .iter()
    .find_map(|place| reply.pointer(place)?.as_array());
    // Brave and Bocha leave the list out when it is empty.
    if list.is_none()
        && reply["query"].is_null()
        && reply["type"] != "search"
        && !reply["data"].is_object()
    {
        return Err(
            "gave no list of results, and may have blocked the request; check its baseUrl".into(),
        );
    }
    let links: Vec<SearchResult> = list
        .into_iter()
        .flatten()
        .filter_map(link)
        .take(count)
        .collect();
    match reply["unresponsive_engines"].as_array() {
        Some(blocked) if links.is_empty() && !blocked.is_empty() => Err(format!(
            "got no answer from its engines ({}); try again later, or enable other engines in its settings.yml",
            text::preview(
                &json!(blocked).to_string().replace(['"', '[', ']'], ""),
                150
            )
        )),
        _ => Ok(links),
    }
}

fn link(result: &Value) -> Option<SearchResult> {
    let field = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| result[name].as_str().filter(|text| !text.trim().is_empty()))
    };
    let plain = |names: &[&str], bytes| {
        let marked = field(names)
            .unwrap_or("")
            .replace("<strong>", "")
            .replace("</strong>", "");
        text::preview(&html::decode_entities(&marked, false), bytes)
    };
    let date = plain(
        &["publishedDate", "datePublished", "published_date", "age"],
        40,
    );
    let date = date
        .split('T')
        .next()
        .filter(|day| day.len() == 10)
        .unwrap_or(&date);
    Some(SearchResult {
        url: text::preview(field(&["url"])?, 500),
        title: plain(&["title", "name"], 150)
            + &if date.is_empty() {
                String::new()
            } else {
                format!(" ({date})")
            },
        snippet: plain(
            &["content", "description", "summary", "snippet"],
            WEB_SNIPPET_BYTES,
        ),
    })
}

fn refusal(engine: &Engine, status: u64, reply: &Value) -> String {
    let code = reply["error"]["code"].as_str().unwrap_or("");
    let remedy = match (engine.provider, status) {
        (EngineKind::Searxng, 403) => {
            "refuses JSON; add `json` to search.formats in its settings.yml"
        }
        (EngineKind::Searxng, 429) => {
            "is limiting requests; turn its limiter off, or run one of your own"
        }
        (EngineKind::Tavily, _)
            if engine.api_key.is_none() && (status == 429 || !code.is_empty()) =>
        {
            "has reached its cap for use without a key; wait, or set an apiKey"
        }
        (EngineKind::Bocha, 403) => "has no balance left; top the account up",
        (EngineKind::Tavily, 432 | 433) | (_, 402) => {
            "has spent its quota; raise the plan's limit, or add another provider"
        }
        (_, 429) => "has reached its rate limit or its quota; wait, or add another provider",
        _ if matches!(status, 401 | 403) || code.contains("TOKEN") => {
            "refused the key; check its apiKey"
        }
        (_, 400 | 422) => "refused the query; try other words",
        (_, 300..400 | 404) => "is not at that address; check its baseUrl",
        _ => "failed; try again later",
    };
    let places = [
        "/error/detail",
        "/error/message",
        "/detail/error",
        "/message",
        "/msg",
        "/error",
    ];
    let said = places
        .iter()
        .find_map(|place| reply.pointer(place)?.as_str());
    format!(
        "{remedy} (HTTP {status}{})",
        said.map_or(String::new(), |said| format!(
            ": {}",
            text::preview(&mask(said), 100)
        ))
    )
}
