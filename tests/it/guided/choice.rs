//! Which models are guided, and what their requests hold.

use super::actions::{act, guided, open, set_provider};
use crate::harness::wire::Seen;
use crate::harness::*;

fn first_request(home: &Home, provider: Value, session: &str) -> Seen {
    set_provider(home, provider, json!({}));
    home.serve()
        .run(json!({"message": "Hi", "sessionKey": session}))
        .reply();
    home.model.last()
}

#[test]
fn auto_goes_by_the_size_that_the_server_reports() {
    let home = Home::new();
    let is_guided = |provider, session| !open(&first_request(&home, provider, session)).is_empty();
    assert!(!is_guided(json!({}), "unknown"));
    let llama = |size: u64| json!({"data": [{"id": "m", "meta": {"n_params": size}}]}).to_string();
    home.model.page("/v1/models", llama(1_711_376_384));
    assert!(is_guided(json!({}), "small"));
    assert!(is_guided(json!({"contextWindow": 4096}), "with-window"));
    assert!(!is_guided(json!({"toolStyle": "native"}), "told"));
    assert!(!is_guided(json!({"tools": false}), "no-tools"));

    home.model.page("/v1/models", llama(8_000_000_000));
    let [auto, native] = ["auto", "native"].map(|style| {
        let mut request = first_request(&home, json!({"toolStyle": style}), style).json;
        request["messages"][1].take(); // it tells the time
        request
    });
    assert_eq!(auto, native);

    let listed = json!({"data": [{"id": "m", "owned_by": "library"}]});
    home.model.page("/v1/models", listed.to_string());
    for (size, expected) in [("361.82M", true), ("8.2B", false)] {
        let shown = json!({"details": {"parameter_size": size}});
        home.model.page("/api/show", shown.to_string());
        assert_eq!(is_guided(json!({}), size), expected);
    }
}

#[test]
fn a_server_that_refuses_the_schema_is_asked_without() {
    let home = guided();
    home.model
        .reply([http(
            400,
            r#"{"error":{"message":"response_format is not supported"}}"#,
        )])
        .reply(act("list", &[("path", ".")]))
        .reply([text("Plain words.")]);
    let run = home.serve().say("What is here?");
    assert_eq!(run.reply(), "Plain words.");
    has(run.notices("warning"), "without a schema");
    has(home.model.last().newest(), "AGENTS.md");
    lacks(&home.model.last().raw, "response_format");
}

#[test]
fn a_long_conversation_fits_the_window_and_is_summarised_in_plain_words() {
    let home = guided();
    home.write("workspace/MEMORY.md", "The user likes tea.\n".repeat(500));
    home.model.window(4096);
    home.model.otherwise(|seen| match seen.is_summary() {
        true => vec![text("They talked.")],
        false => act("chat", &[("text", &"word ".repeat(80))]).into(),
    });
    let server = home.serve();
    for _ in 0..20 {
        server.say(&"more ".repeat(40)).reply();
    }
    assert_eq!(home.model.overflows(), 0);
    let summary = home.model.requests().into_iter().find(Seen::is_summary);
    lacks(summary.unwrap().raw, "response_format");
    has(home.model.last().raw, "They talked.");
}

#[test]
fn doctor_and_prompt_use_the_style() {
    let home = guided();
    home.model.reply(act("read", &[("path", "notes.txt")]));
    has(home.cli(&["doctor"]).out, "calls tools, guided");
    has(home.cli(&["prompt"]).out, "--- Examples");
}
