//! Stage 1, and the config.

use crate::harness::*;

#[test]
fn bad_requests_get_their_status_and_the_server_goes_on() {
    let home =
        Home::with(json!({"agents": {"off": {"enabled": false, "model": "mock/m"}, "bare": {}}}));
    let server = home.serve();
    let cases = [
        (json!({}), 400, "invalid_request", "message"),
        (json!([]), 400, "invalid_request", "JSON object"),
        (
            json!({"message": " \n\u{feff}"}),
            400,
            "invalid_request",
            "empty",
        ),
        (json!({"message": 5}), 400, "invalid_request", "`message`"),
        (
            json!({"message": "x", "sesionKey": "a"}),
            400,
            "invalid_request",
            "sessionKey",
        ),
        (
            json!({"message": "x", "sessionKey": ""}),
            400,
            "invalid_request",
            "1 to 200",
        ),
        (
            json!({"message": "x", "sessionKey": "a\nb"}),
            400,
            "invalid_request",
            "printable",
        ),
        (
            json!({"message": "x", "sessionKey": "k".repeat(201)}),
            400,
            "invalid_request",
            "1 to 200",
        ),
        (
            json!({"message": "x", "sessionKey": "agent:../x:y"}),
            400,
            "invalid_request",
            "agent:<agentId>",
        ),
        (
            json!({"message": "x", "channel": {"name": ""}}),
            400,
            "invalid_request",
            "channel.name",
        ),
        (
            json!({"message": "x", "channel": {"name": "a", "group": "yes"}}),
            400,
            "invalid_request",
            "channel.group",
        ),
        (
            json!({"message": "x", "respond": "later"}),
            400,
            "invalid_request",
            "accepted",
        ),
        (
            json!({"message": "x", "model": "olama/x"}),
            400,
            "invalid_request",
            "`ollama`",
        ),
        (
            json!({"message": "x", "images": [{"mimeType": "image/png", "data": "aGVsbG8="}]}),
            400,
            "invalid_request",
            "PNG",
        ),
        (
            json!({"message": "x", "agentId": "nobody"}),
            404,
            "unknown_agent",
            "main",
        ),
        (
            json!({"message": "x", "agentId": "off"}),
            503,
            "agent_unavailable",
            "disabled",
        ),
        (
            json!({"message": "x", "agentId": "bare"}),
            503,
            "agent_unavailable",
            "PEACRAB_MODEL",
        ),
        (
            json!({"message": "x".repeat(300_000)}),
            413,
            "too_large",
            "300000",
        ),
    ];
    for (request, status, code, words) in cases {
        let (got, body) = server.post("/v1/runs", request);
        assert_eq!(
            (got, &body["error"]["code"]),
            (status, &json!(code)),
            "{body}"
        );
        has(&body["error"]["message"], words);
    }
    assert!(home.model.requests().is_empty());
    assert_eq!(server.say("hi").reply(), "ok");
}

#[test]
fn sessions_and_agents_are_resolved() {
    let home = Home::with(json!({"agents": {"work": {"model": "mock/org/other"}}}));
    home.write("workspace-work/SOUL.md", "I am for work.");
    let server = home.serve();
    let cases = [
        (json!({}), "agent:main:main"),
        (json!({"sessionKey": "../../x y"}), "agent:main:../../x y"),
        (
            json!({"channel": {"name": "sms", "peer": "42"}}),
            "agent:main:sms:42",
        ),
        (json!({"channel": {"name": "sms"}}), "agent:main:main"),
        (
            json!({"agentId": "main", "sessionKey": "agent:work:日本"}),
            "agent:work:日本",
        ),
    ];
    for (mut request, key) in cases {
        request["message"] = "hi".into();
        assert_eq!(server.run(request).result["sessionKey"], key);
    }
    assert_eq!(home.model.last().json["model"], "org/other");
    has(home.model.last().system(), "I am for work.");
    assert_eq!(
        (
            home.files("agents/main/sessions").len(),
            home.files("agents/work/sessions").len()
        ),
        (3, 1)
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn text_is_normalised_and_rules_apply() {
    let home = Home::with(json!({"preprocess": [
        {"prefix": "!ping", "channel": "irc", "action": "reply", "text": "pong"},
        {"contains": "spam", "action": "drop"},
        {"equals": "gm", "action": "replace", "text": "Good morning"},
        {"prefix": "tr ", "action": "replace", "text": "Translate: "},
    ]}));
    let server = home.serve();
    assert_eq!(
        server
            .run(json!({"message": "!ping x", "channel": {"name": "irc"}}))
            .reply(),
        "pong"
    );
    let dropped = server.say("buy spam").result;
    assert_eq!(
        (&dropped["dropped"], &dropped["silent"]),
        (&json!(true), &json!(true))
    );
    assert!(home.model.requests().is_empty());
    for (sent, seen) in [
        ("\u{feff} a\r\nb\u{7}\0 ", "a\nb"),
        ("!ping", "!ping"),
        ("gm", "Good morning"),
        ("tr hei", "Translate: hei"),
        ("/etc/hosts?", "/etc/hosts?"),
    ] {
        server.say(sent);
        assert!(
            home.model
                .last()
                .newest()
                .starts_with(&format!("{seen}\n[")),
            "{}",
            home.model.last().newest()
        );
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn commands_need_no_model() {
    let home = Home::new();
    let server = home.serve();
    has(server.say("/help").reply(), "/compact");
    assert_eq!(server.say("/model mock/big").reply(), "Model: mock/big");
    has(server.say("/model nope").error().1, "provider/model");
    has(server.say("/STATUS").reply(), "Model: mock/big");
    assert!(home.model.requests().is_empty());
    assert_eq!(server.say("remember rice").result["model"], "mock/big");
    server.say("/new");
    assert_eq!(server.say("hello").result["model"], "mock/m");
    lacks(home.model.last().raw, "rice");
    assert_eq!(
        home.files("agents/main/sessions").len(),
        2,
        "the old transcript is kept"
    );
    has(
        home.cli(&["sessions", "show", "main"]).err,
        "An earlier conversation",
    );
    home.cli(&["sessions", "delete", "main"]);
    assert_eq!(home.files("agents/main/sessions").len(), 0);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn config_errors_name_the_key_and_the_line() {
    let home = Home::new();
    let cases = [
        (
            "{\n\"agents\": {\"main\": {\n  \"modle\": \"x\"}}}",
            "line 3, `agents.main.modle`: unknown key `modle`; did you mean `model`?",
        ),
        (
            "{ /* a\nb */\n\"limits\": {\"rounds\": \"nine\"}}",
            "line 3, `limits.rounds`: found text, expected a whole number",
        ),
        (
            "{\"chatTokens\": [\n\"${NOT_SET}\"]}",
            "line 2, `chatTokens[0]`: the environment variable NOT_SET is not set",
        ),
        (
            "{\"agents\": {\"a\": {\"exec\": \"sandbx\"}}}",
            "did you mean `sandbox`?",
        ),
        ("{\n\"listen\": \"x:1\"\n\"owner\": 1}", "line 3"),
        (
            "{\"agents\": {\n\"main\": {\n\"model\": \"opnai/x\"}}}",
            "line 3, `agents.main.model`: There is no provider `opnai`. Did you mean `openai`?",
        ),
        (
            "{\"limits\": {\"modelCalls\": 0}}",
            "`limits.modelCalls`: must be from 1",
        ),
        (
            "{\"agents\": {\"a\": {},\n\"a\": {}}}",
            "line 2, `agents.a`: this key is given twice",
        ),
        ("{\"limits\": [1]}", "found a list"),
        ("{\"model\": \"a/b\"}", "belongs to an agent"),
        ("{\"providers\": {\"p\": {}}}", "needs a baseUrl"),
        ("{\"timeZone\": \"Mars/Base\"}", "`timeZone`"),
        ("{\"owner\": \"bob\"}", "<channel>:<peer>"),
        (
            "{\"agents\": {\"main\": {\"workspace\": \".\"}}}",
            "peacrab's own files",
        ),
    ];
    for (config, expected) in cases {
        home.write("config.json", config);
        let output = home.cli(&["skills"]);
        assert_eq!(output.code, 2, "{config}");
        has(output.err, expected);
    }
}

#[test]
fn a_config_works_as_people_save_it() {
    let mut home = Home::new();
    home.env.push(("KEY", "k\"ey-with-a-quote".into()));
    let config = format!(
        "\u{feff}// mine\r\n{{\r\n\"providers\": {{\"p\": {{\"baseUrl\": \"{}/\", \"apiKey\": \"${{KEY}}\",}}}}, /* , */\r\n\"agents\": {{\"main\": {{\"model\": \"p/m\"}},}},}}",
        home.model.url()
    );
    for bytes in [
        config.clone().into_bytes(),
        config.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        home.write("config.json", bytes);
        assert_eq!(home.cli(&["agent", "-m", "hi"]).out, "ok\n");
        assert_eq!(
            home.model.last().header("authorization"),
            Some("Bearer k\"ey-with-a-quote")
        );
    }
}

#[test]
fn a_well_known_provider_needs_no_config() {
    let mut home = Home::new();
    home.write("config.json", "");
    let output = home.cli(&["agent", "-m", "hi"]);
    assert_eq!(output.code, 2);
    has(output.err, "No model is set");
    home.env
        .push(("OLLAMA_HOST", format!("127.0.0.1:{}", home.model.port)));
    assert_eq!(
        home.cli(&["agent", "-m", "hi", "--model", "ollama/qwen3:4b"])
            .out,
        "ok\n"
    );
    assert_eq!(home.model.last().json["model"], "qwen3:4b");
}

#[test]
fn an_agent_without_a_model_can_be_given_one_for_a_session() {
    let home = Home::with(json!({"agents": {"main": {"model": null}}}));
    let server = home.serve();
    has(
        server.say("/new and a message").error().1,
        "nothing was changed",
    );
    server.say("/model mock/m");
    assert_eq!(server.say("hi").reply(), "ok");
}
