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
fn auto_goes_by_what_the_server_reports() {
    let home = Home::new();
    let is_guided = |provider, session| !open(&first_request(&home, provider, session)).is_empty();
    assert!(!is_guided(json!({}), "unknown"));
    let llama = |size: u64| json!({"data": [{"id": "m", "meta": {"n_params": size}}]}).to_string();
    home.model.page("/v1/models", llama(3_075_098_624));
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
        assert_eq!(
            home.model.last().json["reasoning_effort"] == "none",
            expected
        );
    }
    let shown = json!({"details": {"parameter_size": "12B"}, "capabilities": ["completion"]});
    home.model.page("/api/show", shown.to_string());
    assert!(is_guided(json!({}), "no-form-for-calls"));
}

#[test]
fn a_router_is_asked_again_once_it_has_loaded_the_model() {
    let is_loaded = std::sync::atomic::AtomicBool::new(false);
    let port = wire::serve(false, move |seen, socket| {
        let mut entry =
            json!({"id": "m", "owned_by": "llamacpp", "status": {}, "context_length": 65536});
        if is_loaded.fetch_or(
            seen.path == "/props?model=m",
            std::sync::atomic::Ordering::SeqCst,
        ) {
            entry["meta"] = json!({"n_ctx": 4096, "n_params": 3_075_098_624_u64});
        }
        let answer = match seen.json["chat_template_kwargs"]["enable_thinking"].as_bool() {
            Some(false) => {
                json!({"choices": [{"message": {"content": format!("Guided, {}.", seen.json["max_tokens"])}}]})
            }
            _ => json!({"data": [entry]}),
        };
        wire::respond(
            socket,
            200,
            "Content-Type: application/json\r\n",
            answer.to_string(),
        );
    });
    let home = Home::with(
        json!({"providers": {"mock": {"baseUrl": format!("http://127.0.0.1:{port}/v1")}}}),
    );
    assert_eq!(home.serve().say("Hi").reply(), "Guided, 512.");
}

#[test]
fn a_model_that_thinks_all_the_same_is_neither_greedy_nor_capped() {
    let home = guided();
    home.model
        .reply([text("<think>Wait, wait"), Step::Length])
        .reply(act("chat", &[("text", "Hello.")]));
    assert_eq!(home.serve().say("Hi").reply(), "Hello.");
    let limits = |seen: &Seen| json!([seen.json["temperature"], seen.json["max_tokens"]]);
    let asked: Vec<_> = home.model.requests().iter().map(limits).collect();
    assert_eq!(asked, [json!([0.0, 512]), json!([null, null])]);
}

#[test]
fn an_action_that_is_filed_as_reasoning_is_taken() {
    let home = guided();
    let action = r#"{"action":"create","path":"a.txt","text":"x"}"#;
    home.model.reply([Step::Think(action.into())]);
    home.serve().say("Make a.txt").reply();
    assert_eq!(home.read("workspace/a.txt"), "x");
    let action = r#"{"action":"chat","text":"你好"}"#;
    home.model.reply([text("\n\n"), Step::Think(action.into())]);
    has(home.serve().say("hi").reply(), "你好");
}

#[test]
fn a_jobs_prompt_starts_as_a_chats_does() {
    let home = guided();
    let server = home.serve();
    super::actions::tell(&server, "w", "Hi");
    let (_, job) = server.post("/v1/jobs", json!({"message": "work", "every": "1d"}));
    server.post(
        &format!("/v1/jobs/{}/run", job["id"].as_str().unwrap()),
        json!({}),
    );
    until("the job has asked", || home.model.requests().len() == 2);
    let requests = home.model.requests();
    let start = |seen: &Seen| seen.messages().split_last().unwrap().1.to_vec();
    assert_eq!(start(&requests[0]), start(&requests[1]));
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
        .reply([text("Only AGENTS.md.")]);
    let run = home.serve().say("What is here?");
    assert_eq!(run.reply(), "Only AGENTS.md.");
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
