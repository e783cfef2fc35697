//! What models and users are sent, word for word. After a change that is meant, run these with
//! `UPDATE_GOLDEN=1` and read the diff.

use std::fs;

use crate::harness::*;

const MEMBER: &str = "the-members-token";
const GUEST: &str = "the-guests-token";
const WEBHOOK: &str = "the-webhooks-secret";

#[track_caller]
fn matches_golden(name: &str, actual: &str) {
    let path = fixture(&format!("golden/{name}"));
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        fs::write(&path, actual).unwrap();
    }
    assert_eq!(actual, fs::read_to_string(path).unwrap(), "{name}");
}

/// Without the time that follows each message, such as `[Mon 2027-01-04 09:00 UTC`.
fn without_times(text: &str) -> String {
    let is_time = |part: &str| {
        let date = part.get(3..9).unwrap_or("");
        date.starts_with(" 20") && date.ends_with('-')
    };
    let parts = text.split('[').map(|part| match part.split_once("UTC") {
        Some((_, rest)) if is_time(part) => format!("TIME{rest}"),
        _ => part.to_owned(),
    });
    parts.collect::<Vec<_>>().join("[")
}

#[track_caller]
fn last_request_matches(home: &Home, name: &str) {
    // As it was sent, since the order of its keys matters to caches and to small models.
    let body = home.model.last().raw.replace("},{", "},\n{") + "\n";
    let body = body.replace(home.path.to_str().unwrap(), "HOME");
    matches_golden(&format!("{name}.json"), &without_times(&body));
}

fn household(provider: Value) -> Home {
    let home = Home::with(json!({
        "providers": {"mock": provider},
        "owner": "session:phone",
        "people": {
            "ann": {"role": "member", "token": MEMBER},
            "gus": {"role": "guest", "token": GUEST},
        },
        "search": {"provider": "searxng", "baseUrl": "http://127.0.0.1:9"},
        "webhooks": {"alerts": {"secret": WEBHOOK, "grant": ["read"]}},
    }));
    home.write("workspace/AGENTS.md", "Be brief.");
    home.write("workspace/MEMORY.md", "The cat is Tom.");
    home
}

fn on_the_page() -> Value {
    json!({"message": "hello", "sessionKey": "chat", "channel": {"name": "web"}})
}

#[test]
fn the_help_texts_are_as_recorded() {
    let home = Home::new();
    matches_golden("help.txt", &home.cli(&["--help"]).out);
    matches_golden("slash-help.txt", home.serve().say("/help").reply());
}

#[test]
fn each_wire_format_and_tool_style_is_sent_what_was_recorded() {
    for (name, provider) in [
        ("completions", json!({})),
        ("anthropic", json!({"api": "anthropic-messages"})),
        ("responses", json!({"api": "openai-responses"})),
        ("guided", json!({"toolStyle": "guided"})),
    ] {
        let home = household(provider);
        // The request is all that counts, so no reply needs writing in each format.
        home.model.otherwise(|_| vec![http(401, "no")]);
        home.serve().run(on_the_page());
        last_request_matches(&home, name);
    }
}

#[test]
fn each_sender_gets_the_prompt_and_tools_that_were_recorded() {
    let home = household(json!({}));
    let server = home.serve();
    for (name, token) in [("member", MEMBER), ("guest", GUEST)] {
        Run::collect(server.events_as(token, "POST", "/v1/runs", on_the_page()));
        last_request_matches(&home, name);
    }

    let label = json!({"name": "irc", "peer": "room", "sender": "Bo", "group": true});
    server.run(json!({"message": "hello", "channel": label}));
    last_request_matches(&home, "group");

    let (_, job) = server.post(
        "/v1/jobs",
        json!({"message": "Water the plants", "every": "2h"}),
    );
    server.run_job(&job);
    last_request_matches(&home, "job");

    let (_, accepted) = server.call_as(WEBHOOK, "POST", "/v1/webhooks/alerts", json!({"disk": 97}));
    server.attach(accepted["runId"].as_str().unwrap());
    last_request_matches(&home, "webhook");

    let messages = json!([
        {"role": "system", "content": "Answer in rhyme."},
        {"role": "user", "content": "hello"},
    ]);
    server.post(
        "/v1/chat/completions",
        json!({"model": "peacrab", "messages": messages}),
    );
    last_request_matches(&home, "openai-client");
}
