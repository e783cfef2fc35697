//! The three wire formats, with recorded replies and the variations that servers show.

use crate::harness::*;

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
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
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

/// A home whose model is `name`, at a well-known provider that the mock stands in for.
fn home_at(name: &str) -> Home {
    let (home, provider) = (Home::new(), name.split('/').next().unwrap());
    home.configure(json!({"providers": {provider: {"baseUrl": home.model.url(), "warmUp": false}}, "agents": {"main": {"model": name}}}));
    home
}

fn with_image() -> Value {
    json!({"message": "see", "images": [{"mimeType": "image/png", "data": base64(PNG)}]})
}

fn event(data: Value) -> Step {
    Step::Raw(format!("data: {data}\n\n"))
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn anthropic_gets_room_to_think_and_no_more_than_a_model_allows() {
    let home = home_at("anthropic/m");
    let complaint =
        "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for m";
    home.model.reply([http(400, complaint)]);
    assert_eq!(home.serve().say("hi").reply(), "ok");
    let caps: Vec<_> = home
        .model
        .requests()
        .iter()
        .map(|seen| seen.json["max_tokens"].clone())
        .collect();
    assert_eq!(caps, [32_000, 8192]);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn silence_while_thinking_is_no_stall_but_silence_after_it_is() {
    let cases = [
        (
            "anthropic-messages",
            json!({"type": "content_block_start", "content_block": {"type": "thinking", "thinking": ""}}),
            json!({"type": "content_block_stop"}),
        ),
        (
            "openai-responses",
            json!({"type": "response.output_item.added", "item": {"type": "reasoning"}}),
            json!({"type": "response.output_item.done", "item": {"type": "reasoning"}}),
        ),
    ];
    for (api, begins, ends) in cases {
        let home = Home::with(json!({"providers": {"mock": {"api": api, "stallSeconds": 0.3}}}));
        let (thinker, gate) = (Gate::default(), Gate::default());
        // Text and the block's start come together, so no stall can fall between them.
        let said = json!({"type": "response.output_text.delta", "delta": "Well."});
        let text_block = json!({"type": "content_block_start", "content_block": {"type": "text", "text": "Well."}});
        let opening = if api == "openai-responses" {
            said
        } else {
            text_block
        };
        let opening = Step::Raw(format!("data: {opening}\n\ndata: {begins}\n\n"));
        home.model.reply([opening.clone(), thinker.step()]);
        let server = home.serve();
        let id = server.accept(json!({"message": "think", "sessionKey": "thinker"}));
        thinker.reached();

        // This one begins later and stalls, which shows that the first has been silent for longer.
        home.model.reply([opening, event(ends), Step::Hang(gate)]);
        has(server.say("stall").notices("retry"), "no further token");
        thinker.open();
        let run = server.attach(&id);
        assert_eq!((run.reply(), home.model.requests().len()), ("Well.", 3));
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_policy_error_in_a_stream_is_a_refusal_and_is_not_shopped_around() {
    let home = Home::with(
        json!({"providers": {"mock": {"api": "openai-responses"}}, "agents": {"main": {"fallbacks": ["mock/other"]}}}),
    );
    let server = home.serve();
    for code in [
        "bio_policy",
        "invalid_prompt",
        "misalignment_policy_violation",
        "image_content_policy_violation",
    ] {
        let failed = json!({"type": "response.failed", "response": {"status": "failed", "error": {"code": code, "message": "No."}}});
        for refusal in [
            failed,
            json!({"type": "error", "code": code, "message": "No."}),
        ] {
            let before = home.model.requests().len();
            home.model.reply([event(refusal)]);
            assert_eq!(server.say("hi").error().0, "refused", "{code}");
            assert_eq!(home.model.requests().len(), before + 1);
        }
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn an_image_that_is_rejected_in_a_stream_is_left_out() {
    let home = home_at("openai/gpt-5");
    home.model.reply([event(
        json!({"type": "error", "code": "image_parse_error", "message": "No."}),
    )]);
    has(
        home.serve().run(with_image()).notices("warning"),
        "rejected an image",
    );
    lacks(home.model.last().raw, &base64(PNG));
}

#[test]
fn a_finish_reason_that_is_no_success_does_not_pass_for_one() {
    let finish = |reason: &str| json!({"choices": [{"delta": {"content": "I will."}, "finish_reason": reason}]});
    let home = home_at("gemini/m");
    let ending = |reason| {
        [Step::Raw(format!(
            "data: {}\n\ndata: [DONE]\n\n",
            finish(reason)
        ))]
    };
    home.model
        .reply(ending("function_call_filter: MALFORMED_FUNCTION_CALL"))
        .reply([text("Done.")])
        .reply(ending("OTHER"));
    let server = home.serve();
    assert_eq!(server.say("go").reply(), "Done.");
    has(server.say("go").notices("warning"), "stopped with `OTHER`");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn openrouter_is_asked_what_its_model_can_do() {
    let home = home_at("openrouter/anthropic/m:nitro");
    let entry = |id: &str, inputs: &[&str]| {
        json!({
            "id": id, "description": "x".repeat(3000), "context_length": 200_000,
            "architecture": {"input_modalities": inputs}, "top_provider": {"max_completion_tokens": 4096},
        })
    };
    let mut list = vec![entry("blind/m", &["text"]); 500];
    list.push(entry("anthropic/m", &["text", "image"]));
    home.model
        .page("/v1/models", json!({"data": list}).to_string());
    home.model.reply([exec("true")]);
    let server = home.serve();
    let run = server.run(with_image());
    assert_eq!(
        (
            &run.result["context"]["window"],
            run.notices("warning").as_str()
        ),
        (&json!(200_000), "")
    );
    for request in home.model.requests() {
        has(&request.raw, &base64(PNG));
        assert_eq!(request.json["max_tokens"], 4096);
        assert_eq!(request.raw.matches("cache_control").count(), 2);
        has(request.messages().last().unwrap(), "cache_control");
    }
    let mut request = with_image();
    request["model"] = "openrouter/blind/m".into();
    has(server.run(request).notices("warning"), "is not sent images");
    lacks(home.model.last().raw, "cache_control");
}

#[test]
fn a_small_balance_buys_a_shorter_reply() {
    for (balance, status) in [(2000, "ok"), (59, "error")] {
        let home = home_at("openrouter/a/m");
        home.model.otherwise(move |seen| match seen.json["max_tokens"].as_u64().unwrap() {
            asked if asked > balance => {
                let message = format!("This request requires more credits, or fewer max_tokens. You requested up to {asked} tokens, but can only afford {balance}.");
                vec![http(402, &json!({"error": {"code": 402, "message": message}}).to_string())]
            }
            _ => vec![text("ok")],
        });
        let run = home.serve().say("hi");
        assert_eq!(run.result["status"], status);
        has(json!(run.events), "can only afford");
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn ollama_samples_as_the_modelfile_says_and_gets_its_reasoning_back() {
    let home = home_at("ollama/Qwen3");
    let shown = json!({"parameters": "stop    \"<end>\"\ntemperature     0.6", "capabilities": ["vision", "tools"]});
    home.model.page("/api/show", shown.to_string());
    home.model.page(
        "/api/ps",
        json!({"models": [{"name": "qwen3:latest", "context_length": 9000}]}).to_string(),
    );
    home.model.reply([Step::Think("why".into()), exec("true")]);
    assert_eq!(
        home.serve().run(with_image()).result["context"]["window"],
        9000
    );
    assert_eq!(home.model.probes(), ["/api/show", "/api/ps"]);
    for request in home.model.requests() {
        assert_eq!(
            (&request.json["temperature"], &request.json["top_p"]),
            (&json!(0.6), &json!(0.9))
        );
        has(&request.raw, &base64(PNG));
    }
    assert_eq!(home.model.last().messages()[2]["reasoning"], "why");

    let own = json!({"baseUrl": home.model.url(), "vision": false, "extraBody": {"temperature": 0.1, "top_p": null}});
    home.configure(json!({"providers": {"ollama": own}}));
    home.cli(&["agent", "-m", "hi", "--model", "ollama/Qwen3"]);
    let request = home.model.last();
    assert_eq!(
        (&request.json["temperature"], request.json.get("top_p")),
        (&json!(0.1), None)
    );
    lacks(request.raw, &base64(PNG));
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn an_ollama_model_that_is_never_loaded_is_asked_about_once() {
    let info = json!({"model_info": {"x.context_length": 262_144}});
    let cases = [
        ("big:120b-cloud", info.clone(), 262_144, 1),
        ("big:cloud", json!({}), 128_000, 1),
        (
            "alias",
            json!({"remote_host": "https://cloud.invalid"}),
            128_000,
            1,
        ),
        ("small", info, 4096, 4),
    ];
    for (name, shown, window, probes) in cases {
        let home = home_at(&format!("ollama/{name}"));
        home.model.page("/api/show", shown.to_string());
        home.model
            .page("/api/ps", json!({"models": []}).to_string());
        home.model.reply([exec("true")]);
        assert_eq!(
            home.serve().say("hi").result["context"]["window"],
            window,
            "{name}"
        );
        assert_eq!(home.model.probes().len(), probes, "{name}");
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn lm_studio_tells_its_window_once_the_model_is_loaded() {
    let home = home_at("lmstudio/q/m");
    let list = |loaded: Value| {
        json!({"models": [{"key": "q/m", "max_context_length": 262_144, "loaded_instances": loaded, "capabilities": {"vision": true}}]}).to_string()
    };
    home.model.page("/api/v1/models", list(json!([])));
    let server = home.serve();
    server.run(with_image());
    has(home.model.last().raw, &base64(PNG));
    home.model.page(
        "/api/v1/models",
        list(json!([{"id": "q/m", "config": {"context_length": 8192}}])),
    );
    assert_eq!(server.say("hi").result["context"]["window"], 8192);
}

#[test]
fn lm_studios_words_for_an_overflow_lead_to_a_compaction() {
    let errors = [
        http(
            400,
            r#"{"error":"Cannot truncate prompt with n_keep (9000) >= n_ctx (8192)"}"#,
        ),
        http(
            400,
            r#"{"error":"Trying to keep the first 9000 tokens. However, the model is loaded with context length of only 8192 tokens"}"#,
        ),
        event(json!({"error": {"message": "Context size has been exceeded."}})),
    ];
    for error in errors {
        let home = home_at("lmstudio/m");
        let server = home.serve();
        for _ in 0..3 {
            server.say(&"word ".repeat(1000));
        }
        home.model.reply([error]);
        assert_eq!(server.say("hi").reply(), "ok");
        assert!(home.model.requests().iter().any(|seen| seen.is_summary()));
    }
}

/// An MCP server whose tools have `words` words of description in all.
#[cfg(feature = "mcp")]
fn home_with_mcp_tool(words: usize, provider: Value) -> Home {
    let script = r#"while read -r line; do
      id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
      case $line in
        *'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}';;
        *tools/list*) answer='"result":{"tools":[TOOLS]}';;
        *) answer='"error":{"code":-32601,"message":"unknown"}';;
      esac
      [ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$answer}"
    done"#;
    let tools: Vec<_> = (0..words.div_ceil(100))
        .map(|n| json!({"name": format!("t{n}"), "description": "word ".repeat(100), "inputSchema": {"type": "object"}}).to_string())
        .collect();
    let servers = json!({"s": {"command": "sh", "args": ["server.sh"]}});
    let home = Home::with(json!({"mcpServers": servers, "providers": {"mock": provider}}));
    home.write("server.sh", script.replace("TOOLS", &tools.join(",")));
    home
}

#[cfg(feature = "mcp")]
#[test]
fn no_mcp_tool_stops_chat() {
    let complaints = [
        (
            400,
            "tools.8.custom.input_schema: input_schema does not support oneOf, allOf, or anyOf at the top level",
        ),
        (
            400,
            "Invalid schema for function 's__t0': In context=('properties', 'signature'), array schema missing items.",
        ),
        (
            400,
            "Invalid 'tools': array too long. Expected an array with maximum length 128",
        ),
        (500, "JSON schema conversion failed"),
        (422, "words that nobody has seen before"),
    ];
    for (status, complaint) in complaints {
        let home = home_with_mcp_tool(100, json!({}));
        home.model.otherwise(move |seen| {
            vec![if seen.raw.contains("s__t0") {
                http(status, complaint)
            } else {
                text("ok")
            }]
        });
        let server = home.serve();
        until("its tools are known", || {
            home.path.join("mcp/s.json").exists()
        });
        let run = server.say("hi");
        assert_eq!((run.reply(), server.say("again").reply()), ("ok", "ok"));
        has(run.notices("warning"), complaint);
        assert!(home.model.last().tool_names().contains(&"read"));
        assert_eq!(home.model.requests().len(), 3);
    }

    let home = home_with_mcp_tool(4000, json!({"contextWindow": 4096}));
    let server = home.serve();
    until("its tools are known", || {
        home.path.join("mcp/s.json").exists()
    });
    let run = server.say("hi");
    assert_eq!(run.reply(), "ok");
    has(run.notices("warning"), "they fill its window");
}

#[cfg(all(feature = "mcp", feature = "guided"))]
#[test]
fn a_guided_model_without_room_for_mcp_tools_is_still_kept_from_a_bad_action() {
    use crate::guided::actions::{act, open};

    let home = home_with_mcp_tool(4000, json!({"toolStyle": "guided", "contextWindow": 4096}));
    home.model
        .reply(act("shell", &[("command", "echo eggs > list.txt")]));
    let server = home.serve();
    until("its tools are known", || {
        home.path.join("mcp/s.json").exists()
    });
    has(
        server.say("Add eggs").notices("warning"),
        "they fill its window",
    );
    let seen = home.model.last();
    assert!(open(&seen).contains(&"add") && !open(&seen).contains(&"shell"));
}

#[cfg(feature = "mcp")]
#[test]
fn mcp_tools_come_back_if_they_were_not_the_cause() {
    let home = home_with_mcp_tool(100, json!({}));
    home.model.reply([http(400, "no")]).reply([http(400, "no")]);
    let server = home.serve();
    until("its tools are known", || {
        home.path.join("mcp/s.json").exists()
    });
    assert_eq!(server.say("hi").error().0, "all_models_failed");
    server.say("again");
    has(home.model.last().raw, "s__t0");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn an_event_of_tiny_values_costs_little_memory() {
    let tiny = |count: usize| format!("[{}{{}}]", r#"{"a":0},"#.repeat(count));
    let (big, arguments) = (tiny(250_000), format!(r#"{{"a":{}}}"#, tiny(60_000)));
    let data = |json: &str| {
        vec![
            Step::Raw(format!("data: {}\n\n", json.replace("BIG", &big))),
            text("ok"),
        ]
    };
    let detail = |index| {
        format!(
            r#"{{"choices":[{{"delta":{{"reasoning_details":[{{"index":{index},"x":{}}}]}}}}]}}"#,
            tiny(5000)
        )
    };
    let cases = [
        ("openai-completions", data(r#"{"choices":BIG}"#), "error"),
        (
            "openai-completions",
            data(r#"{"choices":[{"delta":{"content":BIG}}]}"#),
            "error",
        ),
        (
            "openai-completions",
            data(r#"{"error":{"code":400,"message":BIG}}"#),
            "error",
        ),
        ("openai-completions", data(r#"{"unknown":BIG}"#), "ok"),
        (
            "openai-completions",
            (0..12).flat_map(|index| data(&detail(index))).collect(),
            "error",
        ),
        (
            "openai-completions",
            vec![Step::Call("exec".into(), arguments.clone())],
            "ok",
        ),
        (
            "openai-completions",
            vec![text(format!(
                r#"<tool_call>{{"name":"exec","arguments":{arguments}}}"#
            ))],
            "ok",
        ),
        (
            "anthropic-messages",
            data(r#"{"type":"message","content":BIG}"#),
            "error",
        ),
        (
            "anthropic-messages",
            data(r#"{"type":"message_start","message":{"x":BIG}}"#),
            "ok",
        ),
        (
            "openai-responses",
            data(r#"{"type":"response.output_item.done","item":{"x":BIG}}"#),
            "error",
        ),
        (
            "openai-responses",
            data(r#"{"type":"response.created","response":{"tools":BIG}}"#),
            "ok",
        ),
    ];
    for (number, (api, steps, status)) in cases.into_iter().enumerate() {
        let home = Home::with(json!({"providers": {"mock": {"api": api}}}));
        let server = home.serve();
        let peak_kib = || -> usize {
            let status =
                std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
            let peak = status.split("VmHWM:").nth(1).unwrap();
            peak.split_whitespace().next().unwrap().parse().unwrap()
        };
        server.say("warm up");
        let before = peak_kib();
        home.model.reply(steps);
        assert_eq!(server.say("hi").result["status"], status, "case {number}");
        assert!(
            peak_kib() < before + 20_000,
            "case {number}: {before} KiB, then {}",
            peak_kib()
        );
    }
}
