//! Classifying failures, and what follows from each.

use crate::harness::*;

pub fn with_fallback(primary: Value, mut fallback: Value) -> (Home, Mock) {
    let spare = Mock::start(false);
    fallback["baseUrl"] = spare.url().into();
    (
        Home::with(
            json!({"providers": {"mock": primary, "spare": fallback}, "agents": {"main": {"fallbacks": ["spare/s"]}}}),
        ),
        spare,
    )
}

#[test]
fn any_failure_reaches_the_fallback_and_the_last_error_names_all() {
    let in_stream = Step::Raw("data: {\"error\":{\"message\":\"in-stream\"}}\n\n".into());
    let failures = [
        (http(500, "boom"), "boom"),
        (http(529, ""), "529"),
        (http(502, "<html>"), "HTML"),
        (http(400, "odd"), "odd"),
        (in_stream, "in-stream"),
        (Step::Hang(Gate::default()), "no first token"),
    ];
    for (step, reason) in failures {
        let (home, spare) = with_fallback(
            json!({"firstTokenSeconds": if reason == "no first token" { 0.1 } else { 60.0 }}),
            json!({}),
        );
        home.model.otherwise(move |_| vec![step.clone()]);
        spare.reply([http(401, "bad key")]);
        let server = home.serve();
        let run = server.say("hi");
        assert_eq!(run.error().0, "all_models_failed");
        [
            "mock/m",
            reason,
            "spare/s: HTTP 401",
            "providers.spare.apiKey",
        ]
        .into_iter()
        .for_each(|part| has(run.error().1, part));
        assert_eq!(server.say("again").result["model"], "spare/s");
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_run_changes_provider_midway_without_repeating_its_tool() {
    let (home, spare) = with_fallback(json!({}), json!({"api": "anthropic-messages"}));
    home.model
        .reply([text("First."), exec("echo line >> log")])
        .otherwise(|_| vec![text("The answer is"), Step::Drop]);
    spare.reply([text("It is 42.")]);
    let server = home.serve();
    let run = server.say("go");
    assert_eq!(
        (run.reply(), run.all("reset", "text")),
        ("First.\n\nIt is 42.", vec!["First."; 3])
    );
    has(run.notices("failover"), "Trying spare/s");
    assert_eq!(home.read("workspace/log"), "line\n");
    lacks(json!(home.transcript()), "The answer is");

    let asked = home.model.requests().len();
    server.say("while the first cools down");
    assert_eq!(
        (
            home.model.requests().len(),
            &server.get("/v1/status")["cooldowns"][0]["model"]
        ),
        (asked, &json!("mock/m"))
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_cooldown_ends_by_itself_and_never_leaves_no_model() {
    let (home, _spare) = with_fallback(json!({}), json!({}));
    (0..3).for_each(|_| {
        _ = home
            .model
            .reply([Step::Http(429, "retry-after-ms: 30\r\n", "quota".into())])
    });
    let server = home.serve();
    assert_eq!(server.say("hi").result["model"], "spare/s");
    until("the cooldown is over", || {
        server.get("/v1/status")["cooldowns"] == json!([])
    });
    assert_eq!(server.say("hi").result["model"], "mock/m");

    let home = Home::new();
    home.model
        .reply([http(401, "")])
        .reply([http(429, "over your quota")]);
    let server = home.serve();
    server.say("fails");
    has(server.say("hi").notices("retry"), "429");
    assert_eq!(home.model.requests().len(), 3);
}

#[test]
fn pings_do_not_hide_a_stall_and_silence_is_announced() {
    let home = Home::with(
        json!({"providers": {"mock": {"stallSeconds": 0.3}}, "limits": {"waitingSeconds": 0.05}}),
    );
    let closed = Gate::default();
    home.model.reply([
        text("so far"),
        Step::Raw(": ping\n\n".into()),
        Step::Hang(closed.clone()),
    ]);
    let run = home.serve().say("hi");
    has(run.notices("retry"), "no further token");
    has(run.notices("waiting"), "Waiting for mock/m.");
    assert_eq!(run.reply(), "ok");
    closed.reached();
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_full_provider_does_not_block_the_others() {
    let (home, _spare) = with_fallback(json!({"maxConcurrent": 1}), json!({}));
    let gate = Gate::default();
    home.model.reply([gate.step(), text("ok")]);
    let server = home.serve();
    let ids: Vec<_> = (0..6)
        .map(|number| server.accept(json!({"message": "hi", "sessionKey": format!("s{number}")})))
        .collect();
    until("five wait", || {
        server.get("/v1/status")["pool"]["waiting"] == 5
    });
    assert_eq!(
        server
            .run(json!({"message": "hi", "model": "spare/s"}))
            .reply(),
        "ok"
    );
    gate.reached();
    assert_eq!(home.model.requests().len(), 1);
    gate.open();
    ids.iter()
        .for_each(|id| assert_eq!(server.attach(id).reply(), "ok"));
}

#[test]
fn what_a_model_cannot_take_is_left_out() {
    let home = Home::with(json!({"providers": {"mock": {"vision": true}}}));
    home.model
        .reply([exec("echo earlier")])
        .reply([text("ok")])
        .otherwise(|seen| match () {
            _ if seen.json.get("tools").is_some() => {
                vec![http(400, &capture("ollama-openai/tools-unsupported"))]
            }
            _ if seen.raw.contains("image_url") => vec![http(400, "could not process image")],
            _ if seen.raw.contains("forbidden words") => vec![http(400, "content_filter")],
            _ => vec![text("chat")],
        });
    let server = home.serve();
    server.say("use a tool");
    has(server.say("hi").notices("warning"), "cannot use tools");
    has(
        server
            .run(json!({"message": "see", "images": [{"mimeType": "image/png", "data": base64(PNG)}]}))
            .notices("warning"),
        "rejected an image",
    );
    assert_eq!(server.say("forbidden words").error().0, "refused");
    let asked = home.model.requests().len();
    assert_eq!(
        (server.say("hi").reply(), home.model.requests().len()),
        ("chat", asked + 1)
    );
    has(home.model.last().raw, "[Result of exec]\\nearlier");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn the_daily_budget_survives_a_restart_and_the_owner_is_told_once() {
    let home = Home::with(json!({"limits": {"dailyTokens": 500}, "owner": "session:owner"}));
    home.model.reply([text("ok"), Step::Usage(600)]);
    assert_eq!(home.serve().say("hi").reply(), "ok");
    for _ in 0..2 {
        let server = home.serve();
        assert_eq!(server.say("hi").error().0, "budget");
        server.run(json!({"message": "/model", "sessionKey": "owner"}));
        assert_eq!(
            server.get("/v1/sessions/owner/messages")["items"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
        assert_eq!(server.get("/v1/status")["tokensToday"]["total"], 605);
    }
    assert_eq!(home.model.requests().len(), 1);
}

#[test]
fn a_repair_that_did_not_help_is_forgotten() {
    let home = Home::new();
    (0..2).for_each(|_| {
        _ = home
            .model
            .reply([http(400, "bad request: reasoning_effort=None")])
    });
    let server = home.serve();
    server.say("fails");
    has(home.model.last().raw, "reasoning_effort");
    server.say("hi");
    lacks(home.model.last().raw, "reasoning_effort");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn reasoning_that_only_the_total_counts_and_a_stopped_attempt_are_booked() {
    let home = Home::new();
    let usage = json!({"prompt_tokens": 900, "completion_tokens": 50, "total_tokens": 2950});
    let chunk = json!({"choices": [{"delta": {"content": "Yes."}, "finish_reason": "stop"}], "usage": usage});
    let gate = Gate::default();
    home.model
        .reply([Step::Raw(format!("data: {chunk}\n\ndata: [DONE]\n\n"))])
        .reply([http(401, "no")])
        .reply([gate.step()]);
    let server = home.serve();
    let booked = || server.get("/v1/status")["tokensToday"]["total"].as_u64();
    assert_eq!(server.say("think").result["usage"]["output"], 2050);
    server.say("turned away").error();
    assert_eq!(booked(), Some(2950));
    let id = server.accept("think on");
    gate.reached();
    server.say("/stop");
    assert_eq!(server.attach(&id).result["status"], "aborted");
    assert!(booked() > Some(3050), "{:?}", booked());
}
