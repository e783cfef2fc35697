//! What local models write: each family's calls and reasoning, and replies that are no reply.

use fastrand::Rng;
use peacrab::run::lapse::Lapse;
use peacrab::run::silent::Filter;

use crate::harness::*;

/// Each reads `a.txt`, and says nothing.
const CALLS: &[&str] = &[
    r#"<tool_call>{"name": "read", "arguments": {"path": "a.txt"}}</tool_call>"#,
    r#"<tool_call>[{"name": "read", "arguments": {"path": "a.txt"}}]</tool_call>"#,
    r#"<tool_call>{"name": "read", "arguments": {"path": "a.txt"}</tool_call>"#,
    r#"<tool_call>[{"name": "read", "arguments": {"path": "a.txt"}]</tool_call>"#,
    r#"<tool_call>{"name": "read", "arguments": "{\"path\": \"a.txt\"}"}"#,
    r#"<tool_call>{"name": "read", "path": "a.txt"}</tool_call>"#,
    "<tool_call>{'name': 'read', 'arguments': {'path': 'a.txt',}}</tool_call>",
    "<tool_call>\n```json\n{\"name\":\"read\",\"arguments\":{\"path\":\"a.txt\"}}\n```\n</tool_call>",
    r#"<tool_call>read(path="a.txt")</tool_call>"#,
    "<function=read><parameter=path>a.txt</parameter></function>",
    "<tool_call>\n<function=read>\n<parameter=path>\na.txt\n</parameter>\n</function>\n</tool_call>",
    r#"<function=read>{"path": "a.txt"}</function>"#,
    r#"{"name":"read","parameters":{"path":"a.txt"}}"#,
    "\n{\n  \"name\": \"read\",\n  \"arguments\": {\"path\": \"a.txt\"}\n}<|eot_id|>",
    r#"[{"type":"function","function":{"name":"read","arguments":{"path":"a.txt"}}}]"#,
    r#"<|python_tag|>{"name": "read", "parameters": {"path": "a.txt"}}<|eom_id|>"#,
    r#"<|python_tag|>read.call(path="a.txt")"#,
    "[read(path='a.txt')]",
    r#"read{"path": "a.txt"}"#,
    r#"[TOOL_CALLS][{"name": "read", "arguments": {"path": "a.txt"}, "id": "abcdefghi"}]"#,
    r#"[TOOL_CALLS]read[CALL_ID]abcdefghi[ARGS]{"path": "a.txt"}"#,
    r#"[THINK]hm[/THINK][TOOL_CALLS]read[ARGS]{"path": "a.txt"}"#,
    r#"<|tool_call>call:read{path:<|"|>a.txt<|"|>}<tool_call|><|tool_response>"#,
    "<tool_call>read\n<arg_key>path</arg_key>\n<arg_value>a.txt</arg_value>\n</tool_call>",
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read\n```json\n{\"path\":\"a.txt\"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    r#"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>read<｜tool▁sep｜>{"path":"a.txt"}<｜tool▁call▁end｜>"#,
    "<｜DSML｜function_calls>\n<｜DSML｜invoke name=\"read\">\n<｜DSML｜parameter name=\"path\" string=\"true\">a.txt</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜function_calls>",
    r#"<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>commentary to=functions.read <|constrain|>json<|message|>{"path":"a.txt"}<|call|>"#,
    r#"<|start|>assistant to=functions.read<|channel|>commentary json<|message|>{"path":"a.txt"}"#,
    r#"<|tool_call_start|>[read(path="a.txt")]<|tool_call_end|>"#,
    r#"<|tool_calls_section_begin|><|tool_call_begin|>functions.read:0<|tool_call_argument_begin|>{"path":"a.txt"}<|tool_call_end|>"#,
    r#"<minimax:tool_call><invoke name="read"><parameter name="path">a.txt</parameter></invoke>"#,
    r#"I must look.</think>{"name":"read","parameters":{"path":"a.txt"}}"#,
];

/// Each says "Twelve."
const THOUGHTS: &[&str] = &[
    "Five and seven.</think>Twelve.",
    "Five and seven\n</think>\n\nTwelve.</think>",
    "Five? <tool_call>exec(command='echo x > ran')</tool_call> No.</think>Twelve.",
    "<think>Five <tool_call>exec(command='echo x > ran')</tool_call></think>Twelve.",
    "<think>Five and seven.<final>Twelve.</final>",
    "<think>Five</think>\n<final>Twelve.</final>",
    "<think>Five</think><answer>Twelve.</answer>",
    "<thinking>Five</thinking>Twelve.<|im_end|>\n<|im_start|>user\nThanks",
    "<seed:think>Five</seed:think>Twelve.",
    "[THINK]Five[/THINK]Twelve.",
    "<|channel>thought\nFive\n<channel|>Twelve.<turn|>",
    "Five.<channel|>Twelve.",
    "<|channel|>analysis<|message|>Five<|end|><|start|>assistant<|channel|>final<|message|>Twelve.<|return|>",
];

const BROKEN: &[&str] = &[
    r#"<tool_call>{"name": "exec", "arguments": {"command": "echo x > ran"</tool_call>"#,
    r#"{"name": "exec", "parameters": {"command": "echo x > ran"#,
    r#"<tool_call>{"name":"exec","arguments":{"command":"echo x > ran"},"workdir":"old"}"#,
    r#"<tool_call>exec("echo x > ran")</tool_call>"#,
    r#"<tool_call>exec(command="echo x > ran")</tool_call><tool_call>{"name": "#,
    "<function=exec><parameter=command>echo x > ran</parameter>",
    "<function=exec><parameter=command>echo x > ran<parameter=workdir>a</parameter></function>",
    "<tool_call>exec<arg_key>command</arg_key><arg_value>echo x > ran",
    "It said:\n{\"name\": \"exec\", \"parameters\": {\"command\": \"echo x > ran\"}}",
    r#"<tool_call>{"name":"exec","arguments":{"command":"echo x > ran"}},"workdir":"old"}"#,
    "[TOOL_CALLS]",
    "<tool_call>I will run it</tool_call>",
];

const ECHOES: &[&str] = &[
    "<tool_response>rice</tool_response>",
    "<tool_response><tool_call>exec(command='echo x > ran')</tool_call></tool_response>",
    "Looking.\n[Used read {\"path\":\"a.txt\"}]",
    "[Result of read]\nrice",
    "[TOOL_RESULTS]rice[/TOOL_RESULTS]",
    "[Noted.]",
];

/// Each is shown as it is.
const PROSE: &[&str] = &[
    "```\n<function=exec><parameter=command>echo x > ran</parameter></function>\n```",
    "Like so: ```xml\n<tool_call>exec(command='echo x > ran')</tool_call>\n```",
    "```json\n{\"name\": \"exec\", \"parameters\": {\"command\": \"echo x > ran\"}}\n```",
    "Mistral writes `[TOOL_CALLS]exec[ARGS]{}` and `</think>`.",
    r#"{"name": "Ada", "age": 36}"#,
    r#"{"name": "read", "description": "Reads", "parameters": {}}"#,
    r#"{"name":"read","parameters":{}} is how a call looks."#,
    "read(2) is a system call.",
    "It ends with </think> and then <tool_response> follows.",
    "[Used cars](https://example.org) are cheap.",
    "<response><final>1</final></response>",
    "The token is: NO_REPLY",
    "Tokens:\n1. NO_REPLY",
    "[Fri 2026-12-25 17:26 UTC] The pump started.",
    "no_reply@example.org",
];

#[derive(Debug, PartialEq)]
struct Reading {
    shown: String,
    reasoning: String,
    calls: Vec<(String, Value)>,
    lapse: Option<Lapse>,
    hushed: bool,
}

fn filter() -> Filter {
    Filter::with_tools(vec!["read".into(), "write".into(), "exec".into()])
}

fn read<'a>(pieces: impl IntoIterator<Item = &'a str>) -> Reading {
    let mut filter = filter();
    pieces.into_iter().for_each(|piece| filter.push(piece));
    let calls = filter.finish().into_iter();
    Reading {
        shown: filter.text,
        reasoning: filter.reasoning,
        calls: calls.map(|call| (call.name, call.arguments)).collect(),
        lapse: filter.lapse,
        hushed: filter.hushed,
    }
}

fn in_pieces(written: &str, random: &mut Rng) -> Vec<String> {
    let chars: Vec<char> = written.chars().collect();
    let pieces = chars.chunks(random.usize(1..12));
    pieces.map(String::from_iter).collect()
}

fn streamed(written: &str, seed: usize) -> Vec<Step> {
    let pieces = in_pieces(written, &mut Rng::with_seed(seed as u64));
    pieces.into_iter().map(text).collect()
}

fn ask(server: &Server, session: usize) -> Run {
    server.run(json!({"message": "go", "sessionKey": session.to_string()}))
}

#[test]
fn each_familys_call_runs_and_is_stored_as_a_call() {
    let home = Home::new();
    home.write("workspace/a.txt", "rice");
    let server = home.serve();
    for (at, written) in CALLS.iter().enumerate() {
        home.model.reply(streamed(written, at));
        let run = ask(&server, at);
        assert_eq!(
            run.result["text"], "✓ read a.txt, 1 line\n\nok",
            "{written}"
        );
        let seen = home.model.last();
        let call = &seen.messages()[2]["tool_calls"][0]["function"];
        assert_eq!(call["name"], "read", "{written}");
        has(seen.newest(), "rice");
    }
}

#[test]
fn arguments_keep_their_text_and_take_their_types() {
    let content = " a \"b\" \\d\n\n<c>{}\n";
    let forms = [
        format!(
            "<function=write>\n<parameter=path>\nf\n</parameter>\n<parameter=content>\n{content}\n</parameter>\n<parameter=append>\nTrue\n</parameter>\n</function>"
        ),
        format!(
            "<tool_call>write<arg_key>path</arg_key><arg_value>f</arg_value><arg_key>content</arg_key><arg_value>{content}</arg_value><arg_key>append</arg_key><arg_value>true</arg_value></tool_call>"
        ),
        format!(
            r#"<|tool_call>call:write{{append:true,content:<|"|>{content}<|"|>,path:<|"|>f<|"|>}}"#
        ),
        format!("<tool_call>write(path='f', content='''{content}''', append=True)</tool_call>"),
    ];
    let home = Home::new();
    let server = home.serve();
    for (at, written) in forms.iter().enumerate() {
        home.model.reply([text(written)]);
        ask(&server, at);
        assert_eq!(home.read("workspace/f"), content.repeat(at + 1));
    }
}

#[test]
fn several_calls_keep_their_order() {
    for written in [
        r#"<tool_call>[{"name":"read","arguments":{}}, {"name":"exec","arguments":{}}]"#,
        r#"{"name":"read","parameters":{}}; {"name":"exec","parameters":{}}"#,
        "[TOOL_CALLS]read[ARGS]{}[TOOL_CALLS]exec[ARGS]{}",
        "<function=read></function>\n<function=exec></function>",
        "[read(), exec()]",
    ] {
        let calls = read([written]).calls;
        let names: Vec<_> = calls.iter().map(|(name, _)| name).collect();
        assert_eq!(names, ["read", "exec"], "{written}");
    }
}

#[test]
fn a_written_call_meets_the_gate_and_never_runs_when_cut() {
    let written = "<function=exec><parameter=command>echo x > ran</parameter></function>";
    let denied = Home::with(json!({"agents": {"main": {"denyTools": ["exec"]}}}));
    denied.model.reply([text(written)]);
    assert_eq!(
        denied.serve().say("go").result["tools"][0]["status"],
        "error"
    );
    assert_eq!(denied.read("workspace/ran"), "");

    let home = Home::new();
    let server = home.serve();
    home.model.reply([text(written), Step::Length]);
    has(server.say("go").notices("warning"), "inside a tool call");
    assert_eq!(home.read("workspace/ran"), "");
    let data = r#"{"name": "Ada", "born": 18"#;
    home.model.reply([text(data), Step::Length]);
    assert_eq!(server.say("go").reply(), data);
}

#[test]
fn each_familys_reasoning_is_kept_from_the_reply() {
    let home = Home::new();
    let server = home.serve();
    for (at, written) in THOUGHTS.iter().enumerate() {
        home.model.reply(streamed(written, at));
        let run = ask(&server, at);
        assert_eq!(run.result["text"], "Twelve.", "{written}");
        has(run.all("reasoning", "delta").concat(), "Five");
    }
    assert_eq!(home.read("workspace/ran"), "");
}

#[test]
fn a_broken_call_or_an_echo_is_asked_again_with_the_reason() {
    let home = Home::new();
    let server = home.serve();
    let broken = BROKEN.iter().map(|written| (written, "could not be read"));
    let echoes = ECHOES.iter().map(|written| (written, "imitated"));
    for (at, (written, reason)) in broken.chain(echoes).enumerate() {
        home.model.reply(streamed(written, at));
        assert_eq!(ask(&server, at).result["text"], "ok", "{written}");
        has(home.model.last().newest(), reason);
    }
    assert_eq!(home.read("workspace/ran"), "");

    home.model.otherwise(|_| vec![text(ECHOES[0])]);
    let before = home.model.requests().len();
    let run = server.say("go");
    has(run.error().1, "imitated a tool's result");
    lacks(&run.result, "<tool_response>");
    assert_eq!(home.model.requests().len(), before + 2);
}

#[test]
fn a_model_without_tools_is_told_so_when_it_writes_a_call() {
    let home = Home::with(json!({"providers": {"mock": {"tools": false}}}));
    home.model.reply([text(CALLS[0])]);
    assert_eq!(home.serve().say("go").result["text"], "ok");
    has(home.model.last().newest(), "no tools here");
}

#[test]
fn text_about_calls_is_shown_and_runs_nothing() {
    let home = Home::new();
    let server = home.serve();
    for (at, written) in PROSE.iter().enumerate() {
        home.model.reply(streamed(written, at));
        assert_eq!(ask(&server, at).result["text"], *written);
    }
}

#[test]
fn a_silent_token_or_our_own_time_stamp_vanishes_from_the_end() {
    let home = Home::new();
    let server = home.serve();
    for (written, shown) in [
        ("NO_REPLY.", ""),
        ("**NO_REPLY**", ""),
        ("[no_reply]", ""),
        ("\"HEARTBEAT_OK!\"", ""),
        ("The oven is on. NO_REPLY", "The oven is on."),
        ("**It is 12.** NO_REPLY.", "**It is 12.**"),
        ("Hello.\n[Fri 2026-12-25 17:26 UTC]\n", "Hello."),
        ("好了。NO_REPLY", "好了。"),
    ] {
        home.model.reply(streamed(written, 0));
        let run = server.say("go");
        assert_eq!(run.reply(), shown);
        assert_eq!(run.result["silent"] == true, shown.is_empty());
    }
}

#[test]
fn any_split_of_any_mixture_reads_the_same() {
    let all = [CALLS, THOUGHTS, BROKEN, ECHOES, PROSE].concat();
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let mut written = String::new();
        for _ in 0..random.usize(1..4) {
            let part = all[random.usize(..all.len())];
            written.extend(part.chars().take(random.usize(..2 * part.len())));
            written += ["", " ", "\n"][random.usize(..3)];
        }
        let pieces = in_pieces(&written, &mut random);
        let split = read(pieces.iter().map(String::as_str));
        assert_eq!(read([written.as_str()]), split, "seed {seed}");
    }
}

#[test]
fn ordinary_text_is_held_back_by_a_few_characters_at_most() {
    let written = "read this: 1 < 2. Now [a link](b).\n{\"a\": [1]}\nto be **bold**, <b>too</b>.";
    let mut filter = filter();
    for (at, c) in written.char_indices() {
        filter.push(&c.to_string());
        assert!(at + 1 - filter.text.len() <= 5, "at {at}: {}", filter.text);
    }
}

#[test]
fn false_starts_and_nesting_are_bounded() {
    let data = "{\"name\": \"Ada\"}\n".repeat(5000);
    assert_eq!(read([data.as_str()]).shown, data.trim());
    for written in [
        "the <tool_call> tag, ".repeat(5000),
        format!("<tool_call>read(path={}", "[".repeat(100_000)),
        format!("<tool_call>{}", "{\"function\":".repeat(10_000)),
        "<tool_call>read()".repeat(129),
    ] {
        let reading = read([written.as_str()]);
        assert_eq!(
            (reading.lapse, reading.calls),
            (Some(Lapse::BrokenCall), vec![])
        );
    }
}
