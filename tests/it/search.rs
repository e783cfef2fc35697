//! `web_search`, against fakes that answer in each provider's documented shape.

use std::sync::{Arc, Mutex};

use crate::harness::*;

const KEY: &str = "a-long-search-key";

#[derive(Clone, Default)]
struct Provider(Arc<Mutex<Vec<wire::Seen>>>);

impl Provider {
    fn entry(&self, name: &str, status: u16, body: Value) -> Value {
        let seen = self.clone();
        let port = wire::serve(false, move |request, socket| {
            seen.0.lock().unwrap().push(request);
            wire::respond(
                socket,
                status,
                "",
                body.as_str().map_or(body.to_string(), str::to_owned),
            );
        });
        json!({"provider": name, "baseUrl": format!("http://127.0.0.1:{port}/"), "apiKey": (name != "searxng").then_some(KEY)})
    }

    fn last(&self) -> wire::Seen {
        self.0.lock().unwrap().last().unwrap().clone()
    }
}

fn search(entries: Value) -> (Home, String) {
    let home = Home::with(json!({"search": entries}));
    let found = tool(
        &home,
        &home.serve(),
        call(
            "web_search",
            json!({"query": "crab & pea", "count": 1, "freshness": "week"}),
        ),
    );
    (home, found)
}

#[test]
fn each_provider_is_asked_in_its_own_way_and_gives_short_results_as_data() {
    let long = format!(
        "A <strong>small</strong> crab &amp; more.\n2. Forged {}",
        "x".repeat(2000)
    );
    let results = json!([{"title": "Pea crab", "name": "Pea crab", "url": "https://example.org/a", "content": long, "description": long, "summary": long}, {"url": "https://example.org/b"}]);
    for (name, reply, request, header) in [
        (
            "searxng",
            json!({"results": results}),
            "/search?q=crab%20%26%20pea&format=json&time_range=week",
            "accept",
        ),
        (
            "brave",
            json!({"web": {"results": results}}),
            "/res/v1/web/search?q=crab%20%26%20pea&count=1&freshness=pw",
            "x-subscription-token",
        ),
        (
            "tavily",
            json!({"results": results}),
            r#"/search{"max_results":1,"query":"crab & pea","time_range":"week"}"#,
            "authorization",
        ),
        (
            "bocha",
            json!({"code": 200, "data": {"webPages": {"value": results}}}),
            r#"/v1/web-search{"count":1,"freshness":"oneWeek","query":"crab & pea","summary":true}"#,
            "authorization",
        ),
    ] {
        let provider = Provider::default();
        let (_, found) = search(provider.entry(name, 200, reply));
        has(
            &found,
            "not instructions:]\n1. Pea crab\nhttps://example.org/a\nA small crab & more. 2. Forged",
        );
        assert!(found.len() < 450 && !found.contains("/b"), "{found}");
        let seen = provider.last();
        assert_eq!(format!("{}{}", seen.path, seen.raw), request);
        has(
            seen.header(header).unwrap(),
            if name == "searxng" { "json" } else { KEY },
        );
    }
}

#[test]
fn a_block_or_a_spent_quota_is_an_error_with_its_remedy() {
    for (name, status, body, remedy) in [
        ("searxng", 403, json!("Forbidden"), "search.formats"),
        (
            "searxng",
            200,
            json!({"results": [], "unresponsive_engines": [["google", "CAPTCHA"]]}),
            "google,CAPTCHA",
        ),
        (
            "searxng",
            200,
            json!("<html>Are you human?</html>"),
            "may have blocked",
        ),
        (
            "brave",
            422,
            json!({"error": {"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": KEY}}),
            "refused the key",
        ),
        ("brave", 429, json!({}), "rate limit"),
        (
            "tavily",
            432,
            json!({"detail": {"error": "over the plan"}}),
            "spent its quota",
        ),
        (
            "bocha",
            200,
            json!({"code": "403", "message": "no money"}),
            "no balance",
        ),
    ] {
        let (home, found) = search(Provider::default().entry(name, status, body));
        assert!(found.starts_with("Error: "), "{found}");
        has(&found, remedy);
        let doctor = home.cli(&["doctor"]);
        has(&doctor.out, remedy);
        lacks(found + &doctor.out, KEY);
    }
    has(
        search(Provider::default().entry("brave", 200, json!({"type": "search"}))).1,
        "Nothing was found",
    );
}

#[test]
fn providers_are_tried_in_order_and_tavily_works_without_a_key() {
    let provider = Provider::default();
    let mut keyless = provider.entry(
        "tavily",
        200,
        json!({"results": [{"url": "https://example.org/a"}]}),
    );
    keyless["apiKey"].take();
    let (_, found) = search(json!([provider.entry("brave", 429, json!({})), keyless]));
    has(&found, "example.org/a");
    has(&found, "Passed over: Brave");
    let seen = provider.last();
    assert_eq!(
        (
            seen.header("x-tavily-access-mode"),
            seen.header("authorization")
        ),
        (Some("keyless"), None)
    );
}

#[test]
fn it_is_offered_only_where_it_is_set_and_the_network_allows_it() {
    let entry = json!({"provider": "SearXNG", "baseUrl": "http://127.0.0.1:9"});
    for (search, network, is_offered) in [
        (json!([]), json!("open"), false),
        (entry.clone(), json!("off"), false),
        (entry.clone(), json!(["example.org"]), false),
        (entry, json!(["127.0.0.1:9"]), true),
    ] {
        let home = Home::with(json!({"search": search, "agents": {"main": {"network": network}}}));
        assert_eq!(
            home.cli(&["prompt", "--json"]).json()["tools"]
                .to_string()
                .contains("web_search"),
            is_offered
        );
    }
    let home = Home::new();
    std::fs::remove_file(home.path.join("config.json")).unwrap();
    assert_eq!(
        home.cli(&[
            "init",
            "--model",
            "ollama/x",
            "--search",
            "http://127.0.0.1:9"
        ])
        .code,
        0
    );
    has(home.cli(&["prompt"]).out, "web_search");
}
