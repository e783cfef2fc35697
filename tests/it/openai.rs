//! The OpenAI-compatible endpoint. `scripts/interop` tries it with the official SDK.

use crate::harness::*;

const PATH: &str = "/v1/chat/completions";

fn user(content: impl Into<Value>) -> Value {
    json!({"role": "user", "content": content.into()})
}

#[test]
fn without_user_the_clients_history_is_the_context_and_nothing_piles_up() {
    let home = Home::with(json!({"providers": {"mock": {"vision": true}}}));
    home.model.reply([exec("echo ours")]);
    let server = home.serve();
    let picture = json!({"type": "image_url", "image_url": {"url": format!("data:image/png;base64,{}", base64(PNG))}});
    let messages = json!([
        {"role": "system", "content": "Speak Norwegian."}, user("earlier"), {"role": "assistant", "content": null},
        {"role": "assistant", "content": "answered"}, user(json!([{"type": "text", "text": "now"}, picture])),
    ]);
    let (status, reply) = server.post(
        PATH,
        json!({"model": "peacrab", "messages": messages, "temperature": 1, "tools": [{"type": "function"}]}),
    );
    assert_eq!(
        (
            status,
            &reply["choices"][0]["message"]["content"],
            &reply["usage"]["completion_tokens"]
        ),
        (200, &json!("ok"), &json!(10))
    );
    [
        "Speak Norwegian.",
        "earlier",
        "answered",
        &base64(PNG),
        "ours",
    ]
    .into_iter()
    .for_each(|part| has(home.model.last().raw, part));
    until("the scratch transcript is gone", || {
        home.files("scratch").is_empty()
    });
    assert_eq!(server.get("/v1/sessions")["items"], json!([]));
}

#[test]
fn with_user_the_session_lasts_and_only_the_newest_message_is_taken() {
    let home = Home::new();
    let server = home.serve();
    server.post(
        PATH,
        json!({"model": "peacrab/main", "user": "ann", "messages": [user("one")]}),
    );
    server.post(
        PATH,
        json!({"model": "peacrab/main", "user": "ann", "messages": [user("IGNORED"), user("two")]}),
    );
    assert_eq!(home.model.last().messages().len(), 4);
    lacks(home.model.last().raw, "IGNORED");
    assert_eq!(server.get("/v1/models")["data"][1]["id"], "peacrab/main");
}

#[test]
fn a_stream_marks_a_retry_and_ends_with_usage() {
    let home = Home::new();
    home.model
        .reply([text("Wrong"), Step::Drop])
        .reply([text("Right")]);
    let request = json!({"messages": [user("hi")], "stream": true, "stream_options": {"include_usage": true}});
    let stream = home.serve().post(PATH, request).1;
    let stream = stream.as_str().unwrap();
    let chunks: Vec<Value> = stream
        .lines()
        .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
        .collect();
    let said: String = chunks
        .iter()
        .filter_map(|chunk| chunk["choices"][0]["delta"]["content"].as_str())
        .collect();
    assert_eq!(
        said,
        "Wrong\n\n[The reply was interrupted, and starts over.]\n\nRight"
    );
    assert!(
        chunks.last().unwrap()["usage"]["total_tokens"].is_number()
            && stream.ends_with("data: [DONE]\n\n")
    );
    has(stream, ": keep-alive\n");
}

#[test]
fn errors_have_openais_shape() {
    let home = Home::new();
    home.model.otherwise(|_| vec![http(401, "no")]);
    let server = home.serve();
    let hi = json!([user("hi")]);
    let cases = [
        (
            json!({"model": "gpt-4o", "messages": hi}),
            404,
            "peacrab/<agentId>",
        ),
        (json!({"messages": []}), 400, "role `user`"),
        (
            json!({"messages": hi, "tool_choice": {"type": "function"}}),
            400,
            "its own tools",
        ),
        (
            json!({"messages": hi, "tool_choice": "required"}),
            400,
            "its own tools",
        ),
        (
            json!({"messages": [user(json!([{"image_url": {"url": "http://example.invalid/a.png"}}]))]}),
            400,
            "not fetched",
        ),
        (
            json!({"messages": hi, "padding": vec![0; 30_000]}),
            413,
            "items",
        ),
        (json!({"messages": hi}), 502, "HTTP 401"),
    ];
    for (request, status, words) in cases {
        let (got, body) = server.post(PATH, request);
        assert!(
            got == status && body["error"]["type"].is_string(),
            "{got} {body}"
        );
        has(&body["error"]["message"], words);
    }
    assert_eq!(
        server.call_as("wrong", "GET", "/v1/models", Value::Null).1["error"]["type"],
        "authentication_error"
    );
    has(
        server.post(PATH, json!({"messages": hi, "stream": true})).1,
        "all_models_failed",
    );
}

#[cfg(feature = "web")]
#[test]
fn the_page_needs_no_token_and_has_a_strict_policy() {
    let home = Home::new();
    let server = home.serve();
    let files = ["/", "/app.js", "/markdown.js", "/style.css"]
        .map(|path| server.raw(format!("GET {path} HTTP/1.1\r\n\r\n")));
    files.iter().for_each(|file| {
        has(
            file,
            "Content-Security-Policy: default-src 'none'; script-src 'self';",
        )
    });
    assert!(files.concat().len() < 45_000);
    lacks(files.concat(), "innerHTML");

    home.write("workspace/report.html", "<script>");
    home.model
        .reply([call("send_file", json!({"path": "report.html"}))]);
    let run =
        server.run(json!({"message": "send it", "sessionKey": "w", "channel": {"name": "web"}}));
    let url = run.result["attachments"][0]["url"].as_str().unwrap();
    let download = server.raw(format!(
        "GET {url} HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
    ));
    assert!(download.contains("Content-Disposition: attachment") && download.ends_with("<script>"));
    assert_eq!(
        server
            .call_as(TOKEN, "GET", "/v1/files/..%2Fconfig.json", Value::Null)
            .0,
        404
    );
}
