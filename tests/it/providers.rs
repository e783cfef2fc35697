//! The three wire formats, with recorded replies and the variations that servers show.

use std::cell::RefCell;

use peacrab::model::failure::Sent;
use peacrab::model::wire::{Decoder, Piece};
use peacrab::model::wire::{WIRES, Wire};

use crate::harness::*;

/// A reply or a failure on one line, after feeding `body` in pieces of `size` bytes.
fn wire(name: &str) -> &'static Wire {
    WIRES.iter().find(|wire| wire.name == name).unwrap()
}

fn decode(api: &'static Wire, body: &str, size: usize) -> String {
    let (text, thought) = (RefCell::new(String::new()), RefCell::new(String::new()));
    let progress = |pieces: Vec<Piece>| {
        for piece in pieces {
            match piece {
                Piece::Text(more) => text.borrow_mut().push_str(&more),
                Piece::Reasoning(more) => thought.borrow_mut().push_str(&more),
            }
        }
    };
    let mut decoder = Decoder::new(api, Sent::default());
    let reply = body
        .as_bytes()
        .chunks(size)
        .try_for_each(|bytes| decoder.push(bytes, &progress))
        .and_then(|()| decoder.finish(&progress));
    reply.map_or_else(
        |failure| format!("{:?}", failure.class),
        |reply| {
            let calls: String = reply
                .calls
                .iter()
                .map(|call| format!(" {}{}", call.name, call.arguments))
                .collect();
            format!(
                "{:?}|{}|{}|{}",
                reply.finish,
                thought.borrow(),
                text.borrow(),
                calls.trim()
            )
        },
    )
}

#[test]
fn recorded_replies_decode_however_they_are_split() {
    let expected = std::fs::read_to_string(fixture("captures/expected.json")).unwrap();
    let expected: std::collections::BTreeMap<String, String> =
        serde_json::from_str(&expected).unwrap();
    assert!(expected.len() > 30);
    for (name, reply) in expected {
        let api = if name.contains("anthropic") {
            wire("anthropic-messages")
        } else {
            wire("openai-completions")
        };
        for size in [1, 7, usize::MAX] {
            assert_eq!(decode(api, &capture(&name), size), reply, "{name}");
        }
    }
}

#[test]
fn framing_and_call_variations_are_understood() {
    let delta = |delta: Value| format!("data: {}\n\n", json!({"choices": [{"delta": delta}]}));
    let calls = |calls: &[Value]| {
        calls
            .iter()
            .map(|call| delta(json!({"tool_calls": [call]})))
            .collect::<String>()
            + "data: [DONE]\n\n"
    };
    let part = |index: Value, id: Value, name: Value, arguments: Value| json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
    let whole = |index: Value, id: Value, n: u8| {
        part(index, id, json!("f"), json!(format!("{{\"n\":{n}}}")))
    };
    let (null, two) = (|| Value::Null, r#"Stop|||f{"n":1} f{"n":2}"#);
    let cases = [
        (": ping\r\nevent: x\rdata:{\"choices\":[{\"delta\":\r\ndata: {\"content\":\"語\"},\"finish_reason\":\"stop\"}]}".to_owned(), "Stop||語|"),
        (delta(json!({"content": [{"type": "thinking", "thinking": [{"text": "t"}]}, {"text": "a"}]})) + "data: [DONE]", "Stop|t|a|"),
        (delta(json!({"reasoning": "r", "reasoning_content": "r", "content": null})) + "data: {\"choices\":null,\"usage\":null}\n\ndata: [DONE]\n\n", "Stop|r||"),
        (json!({"choices": [{"message": {"content": "whole"}}]}).to_string(), "Stop||whole|"),
        (delta(json!({"content": "cut"})), "Transient"),
        ("data: {\"error\":{\"code\":429,\"message\":\"slow\"}}\n\ndata: [DONE]\n\n".into(), "RateLimit"),
        ("data: {\"x_groq\":{\"error\":\"over capacity\"}}\n\n".into(), "Transient"),
        ("<html>Bad gateway</html>".into(), "Transient"),
        (delta(json!({"refusal": "no"})), "Refusal"),
        (calls(&[whole(json!(0), json!("a"), 1), whole(json!(0), json!("b"), 2)]), two),
        (calls(&[whole(null(), null(), 1), whole(null(), null(), 2)]), two),
        (calls(&[whole(json!(0), json!("same"), 1), whole(json!(1), json!("same"), 2)]), two),
        (calls(&[whole(json!(0), null(), 1), part(json!(0), null(), json!("f"), json!({"n": 2}))]), two),
        (calls(&[part(json!(0), json!("a"), json!("f"), json!("{\"n\"")), part(json!(0), json!("a"), json!("f"), json!(":1}"))]), r#"Stop|||f{"n":1}"#),
        (calls(&[part(json!(0), json!("a"), json!("f"), null()), part(json!(0), json!(""), json!(""), json!(""))]), "Stop|||f{}"),
    ];
    for (body, expected) in cases {
        assert_eq!(
            decode(wire("openai-completions"), &body, 3),
            expected,
            "{body}"
        );
    }
    assert_eq!(
        decode(
            wire("openai-completions"),
            &format!("data: {}", "x".repeat(3 << 20)),
            1 << 16
        ),
        "BadRequest"
    );
}

#[test]
fn a_recorded_tool_call_runs_in_the_binary() {
    let home = Home::new();
    home.write("workspace/notes.txt", "swordfish");
    home.model.reply([Step::Raw(
        capture("llama-openai/tool-call-stream").replace("read_file", "read"),
    )]);
    home.serve().say("go");
    assert_eq!(home.model.last().newest(), "swordfish");
}

#[test]
fn signed_thinking_goes_back_until_the_prompt_breaks() {
    for api in ["anthropic-messages", "openai-responses"] {
        let home = Home::with(json!({"providers": {"mock": {"api": api, "apiKey": "k"}}}));
        home.model
            .reply([Step::Think("pondering".into()), exec("true")]);
        let server = home.serve();
        let run = server.say("go");
        assert_eq!(
            (run.reply(), run.all("reasoning", "delta")),
            ("ok", vec!["pondering"])
        );
        has(home.model.last().raw, "SIGNED");
        let soul = home.read("workspace/SOUL.md");
        for changed in ["Changed.", &soul] {
            home.write("workspace/SOUL.md", changed);
            server.say("again");
            lacks(home.model.last().raw, "SIGNED");
        }
        let request = home.model.last();
        match api {
            "openai-responses" => {
                assert_eq!(
                    (request.path.as_str(), &request.json["store"]),
                    ("/v1/responses", &json!(false))
                )
            }
            _ => assert_eq!(
                (
                    request.header("x-api-key"),
                    &request.json["cache_control"]["type"]
                ),
                (Some("k"), &json!("ephemeral"))
            ),
        }
    }
}

#[test]
fn each_service_gets_back_what_it_demands() {
    let signed = json!({"choices": [{"delta": {
        "reasoning_content": "why", "reasoning_details": [{"type": "reasoning.encrypted", "data": "BLOB"}],
        "tool_calls": [{"id": "functions.exec:0", "function": {"name": "exec", "arguments": "{\"command\":\"true\"}"}, "extra_content": {"google": {"thought_signature": "SIG"}}}],
    }}]});
    let cases = [
        ("deepseek", "\"reasoning_content\":\"why\"", true),
        ("groq", "reasoning_content", false),
        ("openrouter", "BLOB", true),
        ("gemini", "\"SIG\"", true),
        ("moonshot", "functions.exec:0", true),
        ("mistral", "stream_options", false),
    ];
    for (provider, fragment, present) in cases {
        let home = Home::new();
        home.configure(json!({"providers": {provider: {"baseUrl": home.model.url()}}}));
        home.model.reply([Step::Raw(format!("data: {signed}\n\n"))]);
        let server = home.serve();
        server.run(json!({"message": "go", "model": format!("{provider}/m")}));
        assert_eq!(
            home.model.last().raw.contains(fragment),
            present,
            "{provider}"
        );
        server.say("now another provider");
        ["why", "BLOB", "SIG", "functions.exec"]
            .into_iter()
            .for_each(|foreign| lacks(&home.model.last().json["messages"][2], foreign));
    }
}

#[test]
fn https_needs_a_trusted_root() {
    let (mut home, secure) = (Home::new(), Mock::start(true));
    let url = format!("https://localhost:{}/v1", secure.port);
    home.configure(
        json!({"providers": {"mock": {"baseUrl": url}, "own": {"baseUrl": url, "caFile": fixture("tls/ca.pem")}}}),
    );
    has(
        home.cli(&["agent", "-m", "hi"]).err,
        "set caFile or SSL_CERT_FILE",
    );
    assert_eq!(
        home.cli(&["agent", "-m", "hi", "--model", "own/m"]).out,
        "ok\n"
    );
    home.env
        .push(("SSL_CERT_FILE", fixture("tls/ca.pem").display().to_string()));
    assert_eq!(home.cli(&["agent", "-m", "hi"]).out, "ok\n");
}

#[test]
fn a_proxy_is_used_except_for_local_providers() {
    let mut home =
        Home::with(json!({"providers": {"far": {"baseUrl": "https://model.example/v1"}}}));
    let proxy = wire::serve(false, |seen, socket| {
        let expected =
            (seen.method.as_str(), seen.path.as_str()) == ("CONNECT", "model.example:443");
        wire::respond(socket, if expected { 418 } else { 500 }, "", "");
    });
    home.env.extend(
        ["HTTPS_PROXY", "http_proxy"].map(|name| (name, format!("http://127.0.0.1:{proxy}"))),
    );
    assert_eq!(home.cli(&["agent", "-m", "hi"]).out, "ok\n");
    has(
        home.cli(&["agent", "-m", "hi", "--model", "far/m"]).err,
        "418",
    );
}

#[test]
fn no_field_lets_a_reply_grow_without_bound() {
    let big = "x".repeat(400_000);
    let call = |field: Value| json!({"tool_calls": [field]});
    let deltas = [
        json!({"content": big}),
        json!({"reasoning": big}),
        json!({"reasoning_details": [{"type": "reasoning.text", "text": big}]}),
        call(json!({"function": {"arguments": big}})),
        call(json!({"extra_content": {"google": {"thought_signature": big}}})),
    ];
    for delta in deltas {
        let body = format!("data: {}\n\n", json!({"choices": [{"delta": delta}]})).repeat(4)
            + "data: [DONE]\n\n";
        assert_eq!(
            decode(wire("openai-completions"), &body, 1 << 16),
            "BadRequest"
        );
    }
}

#[test]
fn a_kept_connection_that_the_server_has_closed_is_no_failure() {
    // Each connection gets one reply that promises to keep it, and is closed at the next request.
    let port = wire::serve(false, |_, socket| {
        let body = json!({"choices": [{"message": {"content": "ok"}}]}).to_string();
        write!(
            socket,
            "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
        .unwrap();
        wire::read_request(socket);
    });
    let home = Home::with(
        json!({"providers": {"mock": {"baseUrl": format!("http://127.0.0.1:{port}"), "contextWindow": 9000}}}),
    );
    let server = home.serve();
    for _ in 0..3 {
        let run = server.say("hi");
        assert_eq!((run.reply(), run.notices("retry").as_str()), ("ok", ""));
    }
}
