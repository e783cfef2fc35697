//! `trace`, `usage` and the list of runs.

use peacrab::base::clock;

use crate::harness::*;

fn id_of(run: &Run) -> &str {
    run.result["runId"].as_str().unwrap()
}

fn types(trace: &Value) -> Vec<&str> {
    trace["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["type"].as_str().unwrap())
        .collect()
}

#[test]
fn a_trace_has_the_prompt_as_it_was_and_each_attempt_tool_and_approval() {
    let provider = json!({"mock": {"apiKey": "sk-a-very-secret-key"}});
    let home = Home::with(json!({"providers": provider, "agents": {"main": {"exec": "ask"}}}));
    home.write(
        "workspace/MEMORY.md",
        "The cat is called Pus. Its key is sk-a-very-secret-key.",
    );
    let server = home.serve();
    server.say("An earlier question");
    home.model.reply([http(500, "overloaded")]);
    home.model.reply([exec("echo purr")]);
    home.model.reply([text("It purrs."), Step::Usage(777)]);
    let id = server.accept("What does the cat do?");
    server.post(
        &format!(
            "/v1/approvals/{}",
            server.pending_approval()["id"].as_str().unwrap()
        ),
        json!({"allow": true}),
    );
    server.attach(&id);
    let sent = home.model.last();
    home.write("workspace/MEMORY.md", "The cat is called Tom.");
    let later = server.say("And now?");
    server.say("/new");

    let trace = server.get(&format!("/v1/runs/{id}/trace"));
    assert_eq!(
        types(&trace),
        [
            "user", "attempt", "notice", "reply", "approval", "result", "reply", "end"
        ]
    );
    let prompt = &trace["prompts"][trace["steps"][6]["prompt"].as_str().unwrap()];
    assert_eq!(prompt["system"], sent.system());
    assert_eq!(
        prompt["tools"].as_array().unwrap().len(),
        sent.tool_names().len()
    );
    assert_eq!(
        (
            &trace["earlier"][0]["text"],
            &trace["steps"][6]["usage"]["input"]
        ),
        (&json!("An earlier question"), &json!(777))
    );
    assert_eq!(home.files("prompts").len(), 2);

    let shown = home.cli(&["trace", &id]).out;
    for part in [
        "called Pus",
        "mock/m failed",
        "overloaded",
        "Approved by the owner",
        "exec returned",
        "777 tokens in",
        "Ended: ok",
    ] {
        has(&shown, part);
    }
    lacks(
        format!(
            "{shown}{trace}{}",
            std::fs::read_to_string(&home.files("prompts")[0]).unwrap()
        ),
        "a-very-secret",
    );
    assert_eq!(
        home.cli(&["trace", "--json"]).json()["runId"],
        id_of(&later)
    );

    // It outlasts the journal, and needs no server.
    drop(server);
    std::fs::remove_dir_all(home.path.join("journal")).unwrap();
    has(home.cli(&["trace", &id]).out, "called Pus");
    has(home.cli(&["trace", id_of(&later)]).out, "called Tom");
    assert_eq!(home.cli(&["trace", "../../config"]).code, 1);
}

#[test]
fn a_prompt_is_named_once_and_a_stateless_client_leaves_none() {
    let home = Home::new();
    let server = home.serve();
    let messages =
        json!([{"role": "system", "content": "Own rules"}, {"role": "user", "content": "hi"}]);
    assert_eq!(
        server
            .post(
                "/v1/chat/completions",
                json!({"model": "peacrab", "messages": messages})
            )
            .0,
        200
    );
    assert!(home.files("prompts").is_empty() && home.files("traces").is_empty());
    (0..3).for_each(|_| drop(server.say("hi")));
    assert_eq!(
        json!(home.transcript())
            .to_string()
            .matches("\"prompt\"")
            .count(),
        1
    );
}

#[test]
fn runs_are_listed_with_jobs_and_without_what_was_deleted() {
    let home =
        Home::with(json!({"people": {"kari": {"role": "member", "token": "karis-own-token"}}}));
    let server = home.serve();
    let gone = server.run(json!({"message": "A private matter", "sessionKey": "gone"}));
    // Long enough to fill several files of the journal.
    for number in 0..7 {
        server.run(json!({"message": format!("Number {number} {}", "x".repeat(30_000)), "sessionKey": number.to_string()}));
    }
    server.call_as(TOKEN, "DELETE", "/v1/sessions/gone", Value::Null);
    server.say("/status");
    let (_, job) = server.post(
        "/v1/jobs",
        json!({"message": "Water the ferns", "every": "1d"}),
    );
    let (_, fired) = server.post(
        &format!("/v1/jobs/{}/run", job["id"].as_str().unwrap()),
        Value::Null,
    );
    let fired = fired["runId"].as_str().unwrap();
    server.attach(fired);

    let (mut listed, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(at) = cursor {
        let page = server.get(&format!("/v1/runs?limit=3&cursor={at}"));
        listed.extend(page["items"].as_array().unwrap().iter().map(|run| {
            run["message"]
                .as_str()
                .unwrap()
                .chars()
                .take(8)
                .collect::<String>()
        }));
        cursor = page["next"].as_str().map(str::to_owned);
    }
    let wanted = std::iter::once("Water th".to_owned())
        .chain((0..7).rev().map(|number| format!("Number {number}")));
    assert_eq!(listed, wanted.collect::<Vec<_>>());
    let trace = server.get(&format!("/v1/runs/{fired}/trace"));
    assert_eq!(
        (types(&trace), &trace["run"]["job"]),
        (vec!["user", "reply", "end"], &job["id"])
    );
    let (status, refusal) = server.call_as(
        TOKEN,
        "GET",
        &format!("/v1/runs/{}/trace", id_of(&gone)),
        Value::Null,
    );
    assert_eq!(status, 404, "{refusal}");
    for path in ["/v1/runs", "/v1/usage", &format!("/v1/runs/{fired}/trace")] {
        assert_eq!(
            server
                .call_as("karis-own-token", "GET", path, Value::Null)
                .0,
            403
        );
    }
}

#[test]
fn usage_is_divided_priced_and_kept_across_a_restart() {
    let priced =
        json!({"mock": {"models": {"m": {"price": {"input": 2, "output": 10, "cacheRead": 0.5}}}}});
    let home = Home::with(
        json!({"providers": priced, "people": {"kari": {"role": "member", "token": "karis-own-token"}}}),
    );
    let usage = json!({"choices": [], "usage": {"prompt_tokens": 1_000_000, "completion_tokens": 100_000, "prompt_tokens_details": {"cached_tokens": 400_000}}});
    let reply = json!({"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}]});
    home.model.otherwise(move |_| {
        vec![Step::Raw(format!(
            "data: {reply}\n\ndata: {usage}\n\ndata: [DONE]\n\n"
        ))]
    });
    // A day from before tokens were kept apart.
    let earlier = clock::local(clock::now() - 2 * clock::DAY, &jiff::tz::TimeZone::UTC)
        .date()
        .to_string();
    home.write(
        "usage.jsonl",
        format!(
            "{:<255}\n",
            json!({"day": earlier, "usage": {"input": 70, "output": 7}}).to_string()
        ),
    );

    let ask =
        |server: &Server, key: &str| drop(server.run(json!({"message": "hi", "sessionKey": key})));
    ask(&home.serve(), "a");
    let server = home.serve();
    ask(&server, "b");
    server.run(json!({"message": "hi", "model": "mock/free"}));
    server.call_as(
        "karis-own-token",
        "POST",
        "/v1/runs",
        json!({"message": "hi", "respond": "final"}),
    );
    let (_, job) = server.post(
        "/v1/jobs",
        json!({"message": "Water the ferns", "every": "1d"}),
    );
    server.run_job(&job);

    let usage = home.cli(&["usage", "--json"]).json();
    let sum = |table: &str, name: Value| {
        usage[table]
            .as_array()
            .unwrap()
            .iter()
            .find(|sum| sum["name"] == name)
            .unwrap()
            .clone()
    };
    assert_eq!(
        (
            &sum("byModel", json!("mock/m"))["calls"],
            &sum("byModel", json!("mock/m"))["cost"]
        ),
        (&json!(4), &json!(9.6))
    );
    assert_eq!(sum("byModel", json!("mock/free"))["cost"], Value::Null);
    assert_eq!(sum("byPerson", json!("kari"))["cost"], 2.4);
    assert_eq!(sum("byJob", job["id"].clone())["output"], 100_000);
    assert_eq!(sum("byDay", json!(earlier))["input"], 70);
    assert_eq!(
        (&usage["total"]["input"], &usage["total"]["unpricedTokens"]),
        (&json!(5_000_070), &json!(1_100_077))
    );
    let shown = home.cli(&["usage"]).out;
    ["Water the ferns", "9.6000+", "no `price`"]
        .iter()
        .for_each(|part| has(&shown, part));
    assert_eq!(
        home.cli(&["usage", "--days", "2", "--json"]).json()["total"]["input"],
        5_000_000
    );
    assert_eq!(home.cli(&["usage", "--days", "0"]).code, 2);

    home.configure(json!({"providers": {"mock": {"price": {"input": -1, "output": 1}}}}));
    has(home.cli(&["reload"]).err, "providers.mock.price");
}
