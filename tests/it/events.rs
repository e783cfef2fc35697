//! `GET /v1/events`, and the record that it keeps up to date.

use crate::harness::*;

type Events = Box<dyn Iterator<Item = Value>>;

fn follow_as(server: &Server, token: &str, after: &Value) -> Events {
    Box::new(server.events_as(
        token,
        "GET",
        &format!("/v1/events?after={after}"),
        Value::Null,
    ))
}

/// The events up to and with the first that `is_last`.
fn through(events: &mut Events, is_last: impl Fn(&Value) -> bool) -> Vec<Value> {
    let mut seen = Vec::new();
    while !seen.last().is_some_and(&is_last) {
        seen.push(events.next().expect("the stream has ended"));
    }
    seen
}

fn synced(server: &Server, token: &str) -> (Events, Vec<Value>) {
    let mut events = follow_as(server, token, &json!(0));
    let start = through(&mut events, |event| event["stream"] == "synced");
    assert_eq!(start[0]["stream"], "sync");
    (events, start)
}

fn to_end_of(events: &mut Events, id: &str) -> Vec<Value> {
    through(events, |event| {
        event["stream"] == "end" && event["runId"] == id
    })
}

fn from_page(message: &str) -> Value {
    json!({"message": message, "sessionKey": "w", "channel": {"name": "web"}})
}

/// All of it, read in pages of `limit`.
fn record(server: &Server, key: &str, limit: usize) -> Vec<Value> {
    server.settles();
    let (mut items, mut cursor) = (Vec::new(), Some(String::new()));
    while let Some(at) = cursor {
        let page = server.get(&format!(
            "/v1/sessions/{key}/record?limit={limit}&cursor={at}"
        ));
        items.splice(..0, page["items"].as_array().unwrap().iter().cloned());
        cursor = page["next"].as_str().map(str::to_owned);
    }
    items
}

fn outline(items: &[Value]) -> Vec<String> {
    let line = |item: &Value| {
        format!(
            "{} {}",
            item["type"],
            item.get("text").unwrap_or(&item["status"])
        )
        .replace('"', "")
    };
    items
        .iter()
        .filter(|item| item["type"] != "note")
        .map(line)
        .collect()
}

#[test]
fn the_stream_gives_what_the_record_holds_in_its_order() {
    let home = Home::new();
    let server = home.serve();
    let (mut events, _) = synced(&server, TOKEN);
    home.model.reply([http(500, "busy")]);
    home.model
        .reply([text("Looking."), call("read", json!({"path": "."}))]);
    home.model.reply([text("Half of"), Step::Length]);
    let seen = to_end_of(&mut events, &server.accept(from_page("Look")));

    let stored: Vec<_> = seen
        .iter()
        .filter(|event| event["stream"] == "stored")
        .map(|event| event["item"].clone())
        .collect();
    assert_eq!(stored, record(&server, "w", 100));
    assert_eq!(stored, record(&server, "w", 1));
    let types: Vec<_> = stored
        .iter()
        .map(|item| item["type"].as_str().unwrap())
        .collect();
    assert_eq!(
        types,
        [
            "user", "attempt", "notice", "reply", "result", "reply", "notice", "end"
        ]
    );
    has(&stored[6]["text"], "cut off");
    assert!(seen.is_sorted_by(|a, b| a["seq"].as_u64() <= b["seq"].as_u64()));
    assert!(
        seen.iter()
            .all(|event| event["stream"] == "alive" || event["sessionKey"] == "agent:main:w")
    );

    server.run(from_page("Again"));
    lacks(home.model.last().raw, "Retrying");
}

#[test]
fn a_reader_comes_back_to_its_place_or_is_told_what_is_going_on() {
    let (home, gate) = (Home::new(), Gate::default());
    let server = home.serve();
    let (mut first, _) = synced(&server, TOKEN);
    home.model
        .reply([text("Looking."), call("read", json!({"path": "."}))]);
    home.model.reply([text("One, "), gate.step(), text("two.")]);
    let (running, queued) = (server.accept("Count"), server.accept("Next"));
    let seen = through(&mut first, |event| {
        event["delta"]
            .as_str()
            .is_some_and(|delta| delta.contains("One"))
    });
    drop(first);

    let (_, start) = synced(&server, TOKEN);
    let of = |id: &str| {
        start
            .iter()
            .filter(|event| event["runId"] == id && event["stream"] != "notice")
            .collect::<Vec<_>>()
    };
    let streams: Vec<_> = of(&running)
        .iter()
        .map(|event| event["stream"].as_str().unwrap())
        .collect();
    assert_eq!(streams[..4], ["lifecycle", "reset", "settled", "text"]);
    assert_eq!(
        (&of(&running)[0]["isRunning"], &of(&running)[1]["text"]),
        (&json!(true), &json!("Looking."))
    );
    assert_eq!(
        (&of(&queued)[0]["isRunning"], &of(&queued)[0]["message"]),
        (&json!(false), &json!("Next"))
    );

    gate.open();
    server.attach(&queued);
    let place = &seen.last().unwrap()["seq"];
    let rest = to_end_of(&mut follow_as(&server, TOKEN, place), &running);
    let deltas = seen
        .iter()
        .chain(&rest)
        .filter(|event| event["runId"] == running)
        .filter_map(|event| event["delta"].as_str());
    assert_eq!(deltas.collect::<String>(), "Looking.\n\nOne, two.");
    lacks(json!(rest), "\"sync\"");

    drop(server);
    assert_eq!(
        follow_as(&home.serve(), TOKEN, place).next().unwrap()["stream"],
        "sync"
    );
}

#[test]
fn a_place_that_is_no_longer_held_starts_over() {
    let home = Home::new();
    let server = home.serve();
    let (_stalled, start) = synced(&server, TOKEN);
    for session in 0..3 {
        home.model.reply([text("word ".repeat(20_000))]);
        server
            .run(json!({"message": "Talk", "sessionKey": session.to_string()}))
            .reply();
    }
    assert_eq!(
        follow_as(&server, TOKEN, &start.last().unwrap()["seq"])
            .next()
            .unwrap()["stream"],
        "sync"
    );
}

#[test]
fn commands_cancelled_messages_and_new_are_on_record_and_in_no_prompt() {
    let (home, gate) = (Home::new(), Gate::default());
    home.write(
        "workspace/skills/greet/SKILL.md",
        "---\nname: greet\ndescription: Greets\n---\nSay hello warmly.",
    );
    let server = home.serve();
    home.model.reply([text("Done."), gate.step()]);
    server.accept(from_page("First"));
    gate.reached();
    let cancelled = server.accept(from_page("Never mind this"));
    server.post(&format!("/v1/runs/{cancelled}/abort"), Value::Null);
    server.run(from_page("/kill nothing"));
    gate.open();
    home.model.reply([text("Hello.")]);
    server.run(from_page("/skill greet Ann"));
    lacks(home.model.last().raw, "Never mind");
    server.run(from_page("/new"));
    assert_eq!(server.get("/v1/sessions")["items"][0]["title"], "First");
    home.model.reply([text("Fresh.")]);
    server.run(from_page("Second"));

    let items = record(&server, "w", 100);
    let wanted = [
        "user First",
        "reply Done.",
        "end ok",
        "unheard Never mind this",
        "unheard /kill nothing",
        "user /skill greet Ann",
        "reply Hello.",
        "end ok",
        "break null",
        "unheard /new",
        "user Second",
        "reply Fresh.",
        "end ok",
    ];
    assert_eq!(outline(&items), wanted);
    assert_eq!(
        (&items[3]["status"], &items[4]["status"]),
        (&json!("aborted"), &json!("error"))
    );
    has(&items[5]["sent"], "Say hello warmly.");
    (1..5).for_each(|limit| assert_eq!(record(&server, "w", limit), items));
    let counted = &server.get("/v1/status")["runs"];
    assert_eq!(
        ["ok", "error", "aborted"].map(|status| counted[status].clone()),
        [4, 1, 1]
    );
}

#[test]
fn a_member_hears_only_of_their_own() {
    let people = json!({"kari": {"role": "member", "token": "karis-own-token"}});
    let home = Home::with(
        json!({"people": people, "chatTokens": ["a-programs-token"], "agents": {"main": {"exec": "ask"}}}),
    );
    let server = home.serve();
    home.model
        .reply([text("Private words."), exec("touch secret-plan")]);
    server.accept("The owner's question");
    let approval = server.pending_approval();
    let (mut events, mut seen) = synced(&server, "karis-own-token");
    has(json!(synced(&server, TOKEN).1), "secret-plan");
    server.post(
        &format!("/v1/approvals/{}", approval["id"].as_str().unwrap()),
        json!({"allow": false}),
    );
    server.settles();

    let (_, own) = server.call_as(
        "karis-own-token",
        "POST",
        "/v1/runs",
        json!({"message": "Mine", "respond": "accepted"}),
    );
    seen.extend(to_end_of(&mut events, own["runId"].as_str().unwrap()));
    has(json!(seen), "Mine");
    [
        "owner's question",
        "Private",
        "secret-plan",
        "agent:main:main",
    ]
    .iter()
    .for_each(|part| lacks(json!(seen), part));
    for (method, path) in [("GET", "/record"), ("PATCH", "")] {
        let refused = server.call_as(
            "karis-own-token",
            method,
            &format!("/v1/sessions/agent:main:main{path}"),
            Value::Null,
        );
        assert_eq!(refused.0, 403);
    }
    assert_eq!(
        server
            .call_as("a-programs-token", "GET", "/v1/events", Value::Null)
            .0,
        403
    );

    home.configure(json!({}));
    assert_eq!(home.cli(&["reload"]).code, 0);
    assert!(
        events.all(|event| event["stream"] != "stored"),
        "the stream ends with its token"
    );
    assert_eq!(
        server
            .call_as("karis-own-token", "GET", "/v1/events", Value::Null)
            .0,
        401
    );
}

#[test]
fn server_sent_events_can_be_resumed_only_from_a_whole_sync() {
    use std::io::{BufRead, BufReader, Write};
    let home = Home::new();
    let server = home.serve();
    let mut socket = server.connect();
    write!(socket, "GET /v1/events HTTP/1.0\r\nAuthorization: Bearer {TOKEN}\r\nAccept: text/event-stream\r\n\r\n").unwrap();
    let lines = BufReader::new(socket).lines().map(Result::unwrap);
    let ids: Vec<_> = lines
        .filter_map(|line| line.strip_prefix("id: ").map(str::to_owned))
        .take(3)
        .collect();
    assert_eq!(ids[..2], ["0", "0"]);
    assert!(ids[2].parse::<u64>().unwrap() > 0);
}

#[test]
fn a_failed_run_is_tried_again_once_with_its_files() {
    let home =
        Home::with(json!({"people": {"kari": {"role": "member", "token": "karis-own-token"}}}));
    let server = home.serve();
    home.model.reply([http(401, "no")]);
    let failed = server.run(
        json!({"message": "Read this", "files": [{"name": "a b.txt", "data": base64(b"rice")}]}),
    );
    let route = format!(
        "/v1/runs/{}/retry",
        failed.result["runId"].as_str().unwrap()
    );
    assert_eq!(
        server
            .call_as("karis-own-token", "POST", &route, Value::Null)
            .0,
        404
    );
    let [first, second] = [(); 2].map(|()| {
        server.post(&route, Value::Null).1["runId"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    assert_eq!(first, second);
    server.attach(&first).reply();
    assert_eq!(home.model.requests().len(), 2);
    let sent: Vec<_> = record(&server, "main", 100)
        .into_iter()
        .filter(|item| item["type"] == "user")
        .collect();
    assert_eq!(
        (sent.len(), &sent[1]["files"][0]["name"]),
        (2, &json!("a b.txt"))
    );
    assert_eq!(sent[0]["files"], sent[1]["files"]);
    has(
        server
            .post(&format!("/v1/runs/{first}/retry"), Value::Null)
            .1,
        "Only a run that has failed",
    );
}

#[test]
fn a_name_outlasts_new_and_goes_with_its_session() {
    let home = Home::new();
    let server = home.serve();
    let rename =
        |title: &str| server.call_as(TOKEN, "PATCH", "/v1/sessions/main", json!({"title": title}));
    assert_eq!(rename("Roof").0, 404);
    server.say("How much was the quote?");
    assert_eq!(rename(" The\nRoof ").1["title"], "The Roof");
    assert_eq!(rename(&"x".repeat(201)).0, 400);
    server.say("/new");
    assert_eq!(
        server.get("/v1/sessions?title=roof")["items"][0]["title"],
        "The Roof"
    );
    assert_eq!(server.get("/v1/sessions?title=cellar")["items"], json!([]));
    assert_eq!(
        server.get("/v1/sessions?q=quote")["items"][0]["title"],
        "The Roof"
    );
    assert_eq!(rename("").1["title"], "How much was the quote?");
    rename("Roof");
    server.call_as(TOKEN, "DELETE", "/v1/sessions/main", Value::Null);
    assert!(home.files("agents/main/sessions").is_empty());
}

#[test]
fn a_message_that_is_tried_again_stands_in_the_prompt_once() {
    let home = Home::new();
    let server = home.serve();
    let retry = |run: &Value| {
        let route = format!("/v1/runs/{}/retry", run["runId"].as_str().unwrap());
        server
            .attach(
                server.post(&route, Value::Null).1["runId"]
                    .as_str()
                    .unwrap(),
            )
            .result
    };
    let times = |words: &str| {
        json!(home.model.last().messages())
            .to_string()
            .matches(words)
            .count()
    };
    home.model.reply([http(401, "no")]);
    let failed = server.say("Water the ferns").result;
    server.say("Something else").reply();
    home.model
        .reply([call("read", json!({"path": "."}))])
        .reply([http(401, "no")]);
    let again = retry(&failed);
    assert_eq!(times("Water the ferns"), 1);
    assert_eq!(retry(&again)["status"], "ok");
    assert_eq!(
        [
            times("Water the ferns"),
            times("Something else"),
            times("tool_call_id")
        ],
        [1, 1, 1]
    );
    has(home.model.last().newest(), "Water the ferns");
}
