//! Web search.

use serde_json::json;

use super::draft::Draft;
use crate::ext::import::source::openclaw::OpenClaw;

/// Those that both have, in the order in which OpenClaw looks for one that is set up.
const ENGINES: [&str; 4] = ["brave", "tavily", "bocha", "searxng"];

pub fn import(source: &OpenClaw, draft: &mut Draft) {
    let search = source.get("tools.web.search");
    if search.get("enabled").is_off() {
        search.take();
        return;
    }
    let chosen = search.get("provider").word();
    if let Some(other) = chosen
        .as_ref()
        .filter(|name| !ENGINES.contains(&name.as_str()))
    {
        let why = "`search` takes searxng, brave, tavily or bocha";
        return draft.report.left(&format!("Web search with {other}"), why);
    }
    for name in ENGINES {
        if chosen.as_ref().is_some_and(|chosen| chosen != name) {
            continue;
        }
        let own = source.get(&format!("plugins.entries.{name}.config.webSearch"));
        let mut key = own.get("apiKey");
        if name == "brave" {
            key = key.or(search.get("apiKey"));
        }
        let variable = |end| {
            source
                .variables
                .get(&format!("{}_{end}", name.to_uppercase()))
        };
        let url = own
            .get("baseUrl")
            .text()
            .map(str::to_owned)
            .or(variable("BASE_URL"));
        let key = source.secret(&key).map(|key| key.or(variable("API_KEY")));
        if chosen.is_some() || url.is_some() || key != Ok(None) {
            source
                .get(&format!("plugins.entries.{name}.enabled"))
                .is_on();
            let engine = key.map(|key| json!({"provider": name, "baseUrl": url, "apiKey": key}));
            draft.try_put(&format!("Web search with {name}"), &["search"], engine);
            return;
        }
    }
}
