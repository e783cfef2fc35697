//! Stages 4 and 5: events, silent tokens, results and stored sessions.

use fastrand::Rng;

use crate::harness::replies::SILENT_CASES;
use crate::harness::*;

#[test]
fn each_event_is_sent_as_it_happens() {
    let home = Home::new();
    let gate = Gate::default();
    home.write("workspace/notes.txt", "a\nb\nc\n");
    home.model.reply([
        text("Looking."),
        call("read", json!({"path": "notes.txt"})),
        call("read", json!({"path": "gone"})),
    ]);
    home.model
        .reply([text("It says"), gate.step(), text(": rice.")]);
    let server = home.serve();
    let events = server.events("POST", "/v1/runs", json!({"message": "go"}));
    let run = Run::collect(events.inspect(|event| {
        if event["delta"] == "\n\nIt says" {
            gate.open();
        }
    }));
    assert_eq!(run.all("lifecycle", "phase"), ["accepted", "start", "end"]);
    assert_eq!(run.all("tool", "status"), ["start", "ok", "start", "error"]);
    assert_eq!(run.reply(), "Looking.\n\nIt says: rice.");
    assert_eq!(
        run.result["tools"][0],
        json!({"name": "read", "status": "ok", "summary": "notes.txt, 3 lines"})
    );
    let hint = run.result["tools"][1]["hint"].as_str().unwrap();
    let failed = format!("✗ read gone: there is no such file. {hint}");
    assert_eq!(
        run.result["text"],
        format!("✓ read notes.txt, 3 lines\n{failed}\n\nLooking.\n\nIt says: rice.")
    );
    assert_eq!(run.result["usage"]["output"], 10);
    server.logs("session=agent:main:main status=ok model=mock/m tools=2");
}

#[test]
fn final_accepted_and_sse_give_the_same_run() {
    let home = Home::new();
    let server = home.serve();
    let (status, result) = server.post("/v1/runs", json!({"message": "hi", "respond": "final"}));
    assert_eq!(
        (status, &result["reply"], &result["text"]),
        (200, &json!("ok"), &json!("ok"))
    );

    let gate = Gate::default();
    home.model.reply([text("a"), gate.step(), text("b")]);
    let (first, second) = (server.accept("one"), server.accept("two"));
    gate.reached();
    assert_eq!(
        server.get(&format!("/v1/runs/{first}?waitMs=20"))["status"],
        "running"
    );
    assert_eq!(
        server.get(&format!("/v1/runs/{second}"))["status"],
        "queued"
    );
    gate.open();
    assert_eq!(
        server.get(&format!("/v1/runs/{first}?waitMs=60000"))["reply"],
        "ab"
    );
    let sse = server.raw(format!(
        "GET /v1/runs/{first}/events HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\nAccept: text/event-stream\r\nLast-Event-ID: 2\r\n\r\n"
    ));
    has(
        sse,
        "\r\n\r\nid: 3\ndata: {\"seq\":3,\"stream\":\"text\",\"delta\":\"a",
    );
    assert_eq!(
        server
            .call_as(TOKEN, "GET", "/v1/runs/1-nope", Value::Null)
            .0,
        404
    );
}

#[test]
fn silence_and_reasoning_reach_no_output() {
    let home = Home::new();
    let server = home.serve();
    home.model.reply([text("NO_RE"), text("PLY")]);
    let run = server.say("hi");
    assert_eq!(
        (
            &run.result["silent"],
            &run.result["text"],
            run.all("text", "delta").len()
        ),
        (&json!(true), &json!(""), 0)
    );
    home.model
        .reply([text("<thi"), text("nk>hm</think>Yes")])
        .reply([text("Well\nNO_RE"), Step::Length]);
    let run = server.say("hi");
    assert_eq!(
        (run.reply(), run.all("reasoning", "delta").concat()),
        ("Yes", "hm".into())
    );
    assert_eq!(
        server.say("hi").reply(),
        "Well",
        "what is held at a cut is discarded"
    );
    home.model
        .otherwise(|_| vec![Step::Think("only thoughts".into())]);
    has(server.say("hi").error().1, "only reasoning");
}

#[test]
fn the_transcript_has_pis_shape_and_outlives_the_process() {
    let home = Home::new();
    home.model
        .reply([exec("echo hi")])
        .reply([text("Rice it is.")]);
    home.serve().say("buy rice");
    home.serve().say("what did I say?");
    has(home.model.last().raw, "Rice it is.");
    let entries = home.transcript();
    assert_eq!(
        (
            &entries[0]["type"],
            &entries[0]["version"],
            &entries[1]["parentId"]
        ),
        (&json!("session"), &json!(3), &Value::Null)
    );
    assert!(
        entries[1..]
            .windows(2)
            .all(|pair| pair[1]["parentId"] == pair[0]["id"]
                && pair[0]["id"].as_str().unwrap().len() == 8)
    );
    let messages: Vec<_> = entries
        .iter()
        .filter_map(|entry| entry.get("message"))
        .collect();
    assert_eq!(
        messages.iter().map(|m| &m["role"]).collect::<Vec<_>>(),
        [
            "user",
            "assistant",
            "toolResult",
            "assistant",
            "user",
            "assistant"
        ]
    );
    assert_eq!(
        (
            &messages[1]["stopReason"],
            &messages[1]["content"][0]["arguments"]
        ),
        (&json!("toolUse"), &json!({"command": "echo hi"}))
    );
    assert_eq!(messages[1]["usage"]["cost"]["total"], 0);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn sessions_are_listed_paged_and_deleted() {
    let home = Home::new();
    let server = home.serve();
    for (key, message) in [("a/b", "one"), ("c", "x"), ("d", "x"), ("a/b", "two")] {
        server.run(json!({"message": message, "sessionKey": key}));
    }
    let pages = |path: &str, field: &str| {
        let (mut all, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = server.get(&format!("{path}&cursor={cursor}"));
            all.extend(
                page["items"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|item| item[field].as_str().unwrap().to_owned()),
            );
            let Some(next) = page["next"].as_str() else {
                return all;
            };
            cursor = next.to_owned();
        }
    };
    let mut keys = pages("/v1/sessions?limit=2", "key");
    keys.sort();
    assert_eq!(keys, ["agent:main:a/b", "agent:main:c", "agent:main:d"]);
    assert_eq!(
        pages("/v1/sessions/agent%3Amain%3Aa%2Fb/messages?limit=3", "text"),
        ["one", "ok", "two", "ok"]
    );
    assert_eq!(
        pages("/v1/sessions/a%2Fb/messages?limit=1&order=desc", "text"),
        ["ok", "two", "ok", "one"]
    );
    has(
        home.cli(&["sessions", "show", "a/b"]).out,
        "  two\nAgent:\n  ok\n",
    );
    assert_eq!(home.cli(&["sessions", "delete", "a/b"]).code, 0);
    assert_eq!(
        server
            .call_as(TOKEN, "DELETE", "/v1/sessions/a%2Fb", Value::Null)
            .0,
        404
    );
    assert_eq!(
        home.cli(&["sessions", "list", "--json"])
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
    server.run(json!({"message": "anew", "sessionKey": "a/b"}));
    assert_eq!(home.model.last().messages().len(), 2);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn deltas_result_and_transcript_agree_for_any_chunking_and_retries() {
    let home = Home::new();
    let server = home.serve();
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut expected = Vec::new();
        let rounds = random.usize(1..4);
        for round in 1..=rounds {
            let failures = random.usize(..3);
            for attempt in 0..=failures {
                let usable: Vec<_> = SILENT_CASES
                    .iter()
                    .filter(|(written, shown, _)| !shown.is_empty() || written.contains("NO_REPLY"))
                    .collect();
                let (written, shown, _) = usable[random.usize(..usable.len())];
                let chars: Vec<char> = written.chars().collect();
                let mut steps: Vec<Step> = chars
                    .chunks(random.usize(1..9))
                    .map(|chunk| Step::Text(chunk.iter().collect()))
                    .collect();
                if attempt < failures {
                    steps.truncate(random.usize(..=steps.len()));
                    steps.push(if steps.is_empty() {
                        http(500, "")
                    } else {
                        Step::Drop
                    });
                } else {
                    steps.extend((round < rounds).then(|| exec(&format!("echo {round}"))));
                    expected.extend(Some(*shown).filter(|shown| !shown.is_empty()));
                }
                home.model.reply(steps);
            }
        }
        // `Run` has checked that the deltas, with resets applied, equal the reply.
        assert_eq!(
            server
                .run(json!({"message": "go", "sessionKey": seed.to_string()}))
                .reply(),
            expected.join("\n\n"),
            "seed {seed}"
        );
        let stored = server.get(&format!("/v1/sessions/{seed}/messages"));
        let stored = stored["items"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|item| item["role"] == "assistant" && item["text"] != "");
        assert_eq!(
            stored
                .map(|item| item["text"].as_str().unwrap())
                .collect::<Vec<_>>(),
            expected,
            "seed {seed}"
        );
    }
}
