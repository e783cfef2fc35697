//! What a server returns reaches the model, at a bounded cost.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::scripted::*;
use crate::harness::*;

#[test]
fn nothing_in_a_result_is_lost_and_nothing_said_twice() {
    let both = |texts: &[&str], structured: Value| {
        let content: Value = texts.iter().map(words).collect();
        json!({"content": content, "structuredContent": structured}).to_string()
    };
    let parts = |parts: Value| json!({"content": parts}).to_string();
    let cases = [
        (
            both(&["Found 1."], json!({"id": 7})),
            "Found 1.\n{\"id\":7}",
        ),
        (both(&[], json!({"id": 7})), "{\"id\":7}"),
        (
            both(
                &[r#"{"b": "\u00e5", "a": [1]}"#],
                json!({"a": [1], "b": "å"}),
            ),
            r#"{"b": "\u00e5", "a": [1]}"#,
        ),
        (both(&["[1,2]"], json!([2, 1])), "[1,2]\n[2,1]"),
        (both(&["hi"], json!({"result": "hi"})), "hi"),
        (both(&["a", "2"], json!({"result": ["a", 2]})), "a\n2"),
        (
            both(&["a"], json!({"result": ["a", "b"]})),
            "a\n{\"result\":[\"a\",\"b\"]}",
        ),
        (
            both(&["22"], json!({"celsius": 22})),
            "22\n{\"celsius\":22}",
        ),
        (both(&["hi"], Value::Null), "hi"),
        (parts(json!("bare")), "bare"),
        (
            parts(json!([{"type": "new", "x": 1}])),
            r#"{"type":"new","x":1}"#,
        ),
        (
            parts(json!([{"uri": "a://b", "name": "B", "description": "Big"}])),
            "[resource: a://b | B | Big]",
        ),
        (
            parts(json!([{"resource": {"uri": "a://b", "text": "inside"}}])),
            "[resource: a://b]\ninside",
        ),
        (
            parts(json!([{"type": "image", "data": "!!!!"}])),
            "[a file left out: Invalid symbol 33, offset 0.]",
        ),
        (
            r#"{"toolResult": {"n": 12345678901234567890123}}"#.into(),
            r#"{"n": 12345678901234567890123}"#,
        ),
        (
            r#"{"content": [{"text": "cut \ud83d here"}]}"#.into(),
            "cut \u{fffd}\u{fffd}\u{fffd} here",
        ),
    ];
    let results = cases.clone();
    let scripted = listing(json!([{"name": "t"}]), move |seen, socket| {
        let case = seen.json["params"]["arguments"]["case"].as_u64().unwrap();
        match results.get(case as usize) {
            Some((result, _)) => answer(seen, socket, result),
            None => {
                let reply = reply(seen, r#"{"content": [{"text": "Café"}]}"#);
                let latin_1: Vec<u8> = reply.chars().map(|c| c as u8).collect();
                wire::respond(socket, 200, "", latin_1);
            }
        }
    });
    let (home, server) = connected(json!({"s": scripted}));
    let shown = |case: usize| tool(&home, &server, call("s__t", json!({"case": case})));
    for (case, (result, expected)) in cases.iter().enumerate() {
        assert_eq!(shown(case), *expected, "{result}");
    }
    has(
        shown(cases.len()),
        "Caf?\n[The server sent bytes that are not UTF-8",
    );
}

#[test]
fn events_are_read_however_they_are_framed() {
    for end in ["\n", "\r\n", "\r"] {
        let scripted = listing(json!([{"name": "t"}]), move |seen, socket| {
            let id = &seen.json["id"];
            let stream = format!(
                "\u{feff}data: {{\"id\": \"{id}\",\n: a comment\nid: 1\ndata:\"result\": {{\"content\": \"whole\"}}}}\n\ndata: 1\n\n"
            );
            wire::respond(socket, 200, EVENTS, stream.replace('\n', end));
        });
        let (home, server) = connected(json!({"s": scripted}));
        assert_eq!(tool(&home, &server, call("s__t", json!({}))), "whole");
    }
}

fn peak_kib(server: &Server) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find(|line| line.starts_with("VmHWM"));
    line.unwrap()
        .split_whitespace()
        .nth(1)
        .unwrap()
        .parse()
        .unwrap()
}

#[test]
fn a_large_result_arrives_and_costs_about_its_size() {
    let scripted = listing(json!([{"name": "t"}]), |seen, socket| {
        let rows = seen.json["params"]["arguments"]["rows"].as_u64().unwrap();
        let rows = r#"{"a":1},"#.repeat(rows as usize);
        let result = format!(
            r#"{{"content":[{}],"structuredContent":[{rows}"END"]}}"#,
            words("Rows")
        );
        wire::respond(
            socket,
            200,
            EVENTS,
            format!("data: {}\n\n", reply(seen, result)),
        );
    });
    let (home, server) = connected(json!({"s": scripted}));
    let rows = |rows: usize| tool(&home, &server, call("s__t", json!({"rows": rows})));
    rows(1);
    let before = peak_kib(&server);
    let shown = rows(950_000);
    has(&shown, "[Cut: 7421 KiB in all");
    has(&shown, "\"END\"]");
    let after = peak_kib(&server);
    println!("peak memory: {before} KiB, then {after} KiB");
    assert!(after < before + 24_000, "{before} KiB, then {after} KiB");
    has(rows(1_100_000), "a message of over 8192 KiB");
    has(rows(1), "END");
    assert_eq!(home.files("mcp").len(), 1);
}

#[test]
fn a_redirect_is_followed_only_within_the_origin() {
    let strayed = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&strayed);
    let other = wire::serve(false, move |_, _| {
        counter.fetch_add(1, SeqCst);
    });
    let port = wire::serve(false, move |seen, socket| {
        let host = seen.header("host").unwrap();
        let (status, to) = match seen.path.as_str() {
            "/mcp" => (307, format!("http://{host}/mcp/")),
            "/mcp/" => (308, "v2".into()),
            "/loop" => (307, "/loop".into()),
            "/port" => (307, format!("http://127.0.0.1:{other}/mcp")),
            "/user" => (307, format!("//{host}@127.0.0.1:{other}/mcp")),
            _ if greet(&seen, socket, &json!([{"name": "t"}])) => return,
            path => {
                let said = format!("{path} {}", seen.header("x-key").unwrap());
                return answer(&seen, socket, json!({"content": [words(said)]}));
            }
        };
        wire::respond(socket, status, &format!("Location: {to}\r\n"), "");
    });
    let entry =
        |path| json!({"url": format!("http://127.0.0.1:{port}/{path}"), "headers": {"X-Key": "k"}});
    let servers: Value = ["mcp", "loop", "port", "user"]
        .map(|path| (path, entry(path)))
        .into_iter()
        .collect();
    let home = Home::with(json!({"mcpServers": servers}));
    let server = home.serve();
    until("its tools are known", || {
        home.path.join("mcp/mcp.json").exists()
    });
    assert_eq!(tool(&home, &server, call("mcp__t", json!({}))), "/mcp/v2 k");
    server.logs("loop: more than 5 redirects");
    server.logs("port: it redirects to another origin");
    server.logs("user: it redirects to another origin");
    assert_eq!(strayed.load(SeqCst), 0);
}
