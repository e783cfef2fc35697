//! What a provider sent goes back to it as it came.

use crate::harness::*;

const ANTHROPIC: &str = "anthropic-messages";
const RESPONSES: &str = "openai-responses";
const KEY: &str = "a-key-that-is-secret";
/// Not in the order of the alphabet, nor spaced as serde would.
const ARGUMENTS: &str = r#"{"path": "a.txt", "content": "x"}"#;

fn home(api: &str) -> Home {
    Home::with(json!({"providers": {"mock": {"api": api, "apiKey": KEY, "vision": true}}}))
}

fn events(events: impl IntoIterator<Item = Value>) -> Step {
    Step::Raw(
        events
            .into_iter()
            .map(|event| format!("data: {event}\n\n"))
            .collect(),
    )
}

fn message(id: &str, phase: &str, text: &str) -> Value {
    let content = [json!({"type": "output_text", "text": text, "annotations": []})];
    json!({"type": "message", "role": "assistant", "id": id, "status": "completed", "phase": phase, "content": content})
}

fn reasoning(id: &str, summary: &str) -> Value {
    json!({"type": "reasoning", "id": id, "summary": [{"type": "summary_text", "text": summary}], "encrypted_content": "SIGNED"})
}

fn items(items: &[Value]) -> Step {
    events(items.iter().flat_map(|item| {
        let delta =
            json!({"type": "response.output_text.delta", "delta": item["content"][0]["text"]});
        [
            delta,
            json!({"type": "response.output_item.done", "item": item}),
        ]
    }))
}

#[test]
fn anthropics_blocks_keep_their_order_across_a_restart() {
    let thinking = |text: &str, at: u8| json!({"type": "thinking", "thinking": text, "signature": format!("SIGNED@{at}")});
    let tool = |id: &str| json!({"type": "tool_use", "id": id, "name": "exec", "input": {"command": "true"}});
    let blocks = [
        thinking("", 0),
        json!({"type": "text", "text": "First. "}),
        tool("toolu_1"),
        json!({"type": "redacted_thinking", "data": "HIDDEN"}),
        thinking("more", 4),
        json!({"type": "text", "text": "Sec"}),
        json!({"type": "text", "text": "ond."}),
        tool("toolu_2"),
    ];
    let streamed = events(blocks.iter().enumerate().map(
        |(index, block)| json!({"type": "content_block_start", "index": index, "content_block": block}),
    ));
    let whole = json!({"type": "message", "content": blocks, "stop_reason": "tool_use"});
    for reply in [streamed, http(200, &whole.to_string())] {
        let home = home(ANTHROPIC);
        home.model.reply([reply]);
        assert_eq!(home.cli(&["agent", "-m", "go"]).code, 0);
        assert_eq!(home.cli(&["agent", "-m", "again"]).code, 0);
        for request in &home.model.requests()[1..] {
            assert_eq!(request.messages()[1]["content"], json!(blocks));
        }
        assert_eq!(home.model.requests().len(), 3);
    }
}

#[test]
fn items_keep_their_ids_and_phase_and_commentary_stands_apart() {
    let call = json!({"type": "function_call", "id": "fc_1@rs_1", "status": "completed", "call_id": "call_1", "name": "write", "arguments": ARGUMENTS});
    let first = [
        reasoning("rs_1", "hm"),
        message("msg_1@rs_1", "commentary", "Writing."),
        call,
    ];
    let second = [
        message("msg_2", "commentary", "Checking that."),
        message("msg_3", "final_answer", "It is 42."),
    ];
    let whole = |output: &[Value]| {
        http(
            200,
            &json!({"status": "completed", "output": output}).to_string(),
        )
    };
    for replies in [
        [items(&first), items(&second)],
        [whole(&first), whole(&second)],
    ] {
        let home = home(RESPONSES);
        replies
            .into_iter()
            .for_each(|reply| _ = home.model.reply([reply]));
        let server = home.serve();
        assert_eq!(
            server.say("go").reply(),
            "Writing.\n\nChecking that.\n\nIt is 42."
        );
        server.say("again");
        let request = home.model.last();
        assert_eq!(
            (&request.messages()[1..4], &request.messages()[5..7]),
            (&first[..], &second[..])
        );

        // A changed prompt takes the reasoning away, and so the ids that depend on it.
        home.write("workspace/SOUL.md", "Changed.");
        server.say("once more");
        lacks(home.model.last().raw, "rs_1");
        assert_eq!(home.model.last().messages()[1]["phase"], "commentary");
    }
}

#[test]
fn a_silent_or_cut_reply_leaves_no_reasoning_without_its_item() {
    let home = home(RESPONSES);
    let silent = [
        reasoning("rs_1", "hm"),
        message("msg_1@rs_1", "final_answer", "NO_REPLY"),
    ];
    home.model.reply([items(&silent)]);
    home.model.reply([
        text("Now:"),
        Step::Think("hm".into()),
        exec("true"),
        Step::Length,
    ]);
    let server = home.serve();
    assert_eq!(server.say("hi").reply(), "");
    server.say("go");
    assert_eq!(home.model.last().messages()[1..3], silent);
    assert_eq!(home.model.last().raw.matches("SIGNED").count(), 1);
}

#[test]
fn arguments_go_back_as_written_but_for_secrets() {
    for api in ["openai-completions", ANTHROPIC, RESPONSES] {
        let home = home(api);
        let written = ARGUMENTS.replace("\"x\"", &format!("\"{KEY}\""));
        let escaped = written.replace("a-key", "\\u0061-key");
        home.model.reply(
            [ARGUMENTS, &written, &escaped].map(|text| Step::Call("write".into(), text.into())),
        );
        home.serve().say("go");
        let request = home.model.last().raw.replace("\\\"", "\"");
        has(&request, ARGUMENTS);
        has(&request, r#"{"path": "a.txt", "content": "[secret:"#);
        lacks(&request, "that-is-secret");
        lacks(json!(home.transcript()), "that-is-secret");
    }
}

#[test]
fn reasoning_that_holds_a_secret_is_neither_stored_nor_sent_as_signed() {
    let details = json!({"choices": [{"delta": {"reasoning_details": [{"type": "reasoning.text", "text": KEY, "signature": "SIGNED"}]}}]});
    let cases = [
        (ANTHROPIC, Step::Think(KEY.into())),
        (RESPONSES, items(&[reasoning("rs_1", KEY)])),
        ("openai-completions", events([details])),
    ];
    for (api, leak) in cases {
        let home = home(api);
        home.model
            .reply([leak, Step::Think("harmless".into()), exec("true")]);
        assert_eq!(home.serve().say("go").reply(), "ok");
        lacks(json!(home.transcript()), KEY);
        lacks(home.model.last().raw, "SIGNED");
    }
}

#[test]
fn another_model_of_the_same_gateway_gets_nothing_that_only_the_first_accepts() {
    for api in ["openai-completions", ANTHROPIC, RESPONSES] {
        let home = home(api);
        home.model.reply([Step::Think("mine".into()), exec("true")]);
        let server = home.serve();
        server.say("go");
        has(home.model.last().raw, "call_1_1");
        server.run(json!({"message": "now you", "model": "mock/other"}));
        for own in ["call_1_1", "SIGNED", "mine"] {
            lacks(json!(home.model.last().messages()[1..]), own);
        }
    }
}

#[test]
fn a_router_that_refuses_its_own_ids_or_thinking_gets_the_request_without() {
    let cases = [
        (
            "messages.1.content.0.tool_use.id: String should match pattern",
            "call_1_1",
        ),
        (
            "Tool call id was x but must be a-z, A-Z, 0-9, with a length of 9.",
            "call_1_1",
        ),
        (
            "`thinking` blocks in the latest assistant message cannot be modified",
            "SIGNED",
        ),
    ];
    for (complaint, refused) in cases {
        let home = home(ANTHROPIC);
        home.model
            .reply([Step::Think("hm".into()), exec("true")])
            .reply([http(400, complaint)]);
        assert_eq!(home.serve().say("go").reply(), "ok");
        has(&home.model.requests()[1].raw, refused);
        lacks(home.model.last().raw, refused);
    }
}

#[test]
fn the_image_of_a_failed_call_follows_its_result() {
    let home = home(ANTHROPIC);
    home.write("workspace/a.png", PNG);
    home.model
        .reply([call("read", json!({"path": "a.png"})), exec("true")]);
    home.cli(&["agent", "-m", "look"]);
    // Only an MCP tool fails with an image, so the stored result is made into one.
    let stored = std::fs::read_to_string(home.transcript_path()).unwrap();
    let failed = stored.replacen("\"isError\":false", "\"isError\":true ", 1);
    std::fs::write(home.transcript_path(), failed).unwrap();
    assert_eq!(home.cli(&["agent", "-m", "and now"]).out, "ok\n");
    let request = home.model.last();
    let results = &request.messages()[2]["content"];
    assert_eq!(
        (&results[0]["is_error"], &results[3]["source"]["data"]),
        (&json!(true), &json!(base64(PNG)))
    );
}
