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
    let www = crate::checkout::root("src/ext/web/www");
    let written = ["html", "js", "css"]
        .into_iter()
        .flat_map(|kind| crate::checkout::files_under(&www, kind));
    let paths = written.map(|(path, _)| format!("/{}", path.strip_prefix(&www).unwrap().display()));
    let files: Vec<_> = paths
        .chain(["/".into()])
        .map(|path| server.raw(format!("GET {path} HTTP/1.1\r\n\r\n")))
        .collect();
    assert!(files.len() > 30);
    files.iter().for_each(|file| {
        has(
            file,
            "Content-Security-Policy: default-src 'none'; script-src 'self';",
        )
    });
    assert!(files.concat().len() < 250_000);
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

#[test]
fn each_listed_model_can_be_retrieved() {
    let home = Home::new();
    let server = home.serve();
    for (path, id) in [
        ("peacrab", "peacrab"),
        ("peacrab/main", "peacrab/main"),
        ("peacrab%2Fmain", "peacrab/main"),
    ] {
        assert_eq!(server.get(&format!("/v1/models/{path}"))["id"], id);
    }
    let (status, body) = server.call_as(TOKEN, "GET", "/v1/models/peacrab/nobody", Value::Null);
    assert!(status == 404 && body["error"]["type"].is_string(), "{body}");
}

fn schema_format(schema: Value) -> Value {
    json!({"type": "json_schema", "json_schema": {"name": "n", "schema": schema}})
}

#[test]
fn a_reply_fits_the_response_format_or_is_an_error() {
    let home = Home::new();
    let server = home.serve();
    let format = schema_format(json!({
        "type": "object", "required": ["lights"], "additionalProperties": false,
        "properties": {"lights": {"type": "array", "items": {"$ref": "#/$defs/level"}}},
        "$defs": {"level": {"anyOf": [{"type": "integer", "maximum": 9}, {"enum": ["off"]}]}},
    }));
    let (good, object) = (
        "{\"lights\": [\n1, \"off\"]}",
        json!({"type": "json_object"}),
    );
    let endless = schema_format(json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}));
    let cases = [
        (&format, format!("```json\n{good}\n```"), Ok(good)),
        (&object, good.into(), Ok(good)),
        (&object, "They are on.".into(), Err("not JSON")),
        (&object, "[]".into(), Err("`type`")),
        (&format, "{}".into(), Err("`required`")),
        (&format, good.replace('1', "10"), Err("$.lights[0]")),
        (&format, good.replace('{', "{\"more\":0,"), Err("$.more")),
        (&endless, good.into(), Err("`anyOf`")),
    ];
    for (format, said, expected) in cases {
        for stream in [false, true] {
            home.model
                .reply([text("Looking."), exec("true")])
                .reply([text(&said)]);
            let (status, body) = server.post(
                PATH,
                json!({"messages": [user("hi")], "response_format": format, "stream": stream}),
            );
            let body = body.as_str().map_or(body.to_string(), str::to_owned);
            match expected {
                Ok(content) => has(&body, &format!("\"content\":{}", json!(content))),
                Err(problem) => has(&body, problem),
            }
            assert_eq!(status, if stream || expected.is_ok() { 200 } else { 502 });
            lacks(body, "Looking.");
            has(home.model.last().system(), "JSON");
        }
    }
}

#[test]
fn a_field_is_honoured_or_refused_or_named_as_ignored() {
    let home = Home::new();
    let server = home.serve();
    let ask = |mut request: Value| {
        request["messages"] = json!([user("hi")]);
        server.post(PATH, request)
    };
    let refused = [
        (
            json!({"response_format": {"type": "grammar"}}),
            "response_format",
        ),
        (
            json!({"response_format": schema_format(json!({"items": {"pattern": "a"}}))}),
            "`pattern`",
        ),
        (json!({"logprobs": true}), "logprobs"),
        (json!({"modalities": ["audio"]}), "modalities"),
    ];
    for (request, named) in refused {
        let (status, body) = ask(request);
        assert_eq!((status, home.model.requests().len()), (400, 0));
        has(body, named);
    }
    home.model.reply([text("one END two")]);
    let reply = ask(json!({"stop": ["END"], "temperature": 0, "seed": null, "response_format": {"type": "text"}})).1;
    assert_eq!(
        (
            &reply["choices"][0]["message"]["content"],
            &reply["ignored"]
        ),
        (&json!("one "), &json!(["temperature"]))
    );

    home.model
        .reply([call("write", json!({"path": "made", "content": "x"}))]);
    assert_eq!(ask(json!({"tool_choice": "none"})).0, 200);
    assert!(
        home.model.last().tool_names().is_empty() && !home.path.join("workspace/made").exists()
    );
}

#[test]
fn open_webuis_chores_get_neither_tools_nor_workspace_nor_session() {
    let home = Home::new();
    home.write("workspace/SOUL.md", "A PRIVATE SOUL");
    let server = home.serve();
    let title = "### Task:\nGenerate a concise title.\n### Chat History:\n<chat_history>\nUSER: write a file\n</chat_history>";
    home.model
        .reply([call("write", json!({"path": "made", "content": "x"}))]);
    assert_eq!(
        server
            .post(PATH, json!({"messages": [user(title)], "user": "ann"}))
            .0,
        200
    );
    for request in home.model.requests() {
        assert!(request.tool_names().is_empty());
        lacks(request.raw, "A PRIVATE SOUL");
    }
    assert!(!home.path.join("workspace/made").exists());
    assert_eq!(server.get("/v1/sessions")["items"], json!([]));

    let with_documents =
        "### Task:\nRespond to the user query.\n<context>\nA page.\n</context>\nWhat is it?";
    server.post(PATH, json!({"messages": [user(with_documents)]}));
    has(home.model.last().raw, "A PRIVATE SOUL");
}
