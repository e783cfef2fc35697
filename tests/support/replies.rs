//! What models write: silent tokens, each family's calls and reasoning, and replies that are no reply.

use fastrand::Rng;

pub const SILENT_CASES: [(&str, &str, &str); 21] = [
    ("NO_REPLY", "", ""),
    ("  HEARTBEAT_OK \n", "", ""),
    ("Done.\n\nNO_REPLY\n", "Done.", ""),
    ("NO_REPLY\n<silent>why</silent>", "", ""),
    ("NO", "NO", ""),
    ("NOTE: hot", "NOTE: hot", ""),
    ("NO_REPLY is a token", "NO_REPLY is a token", ""),
    ("NO_REPLY\nand more", "NO_REPLY\nand more", ""),
    ("I say NO_REPLY", "I say NO_REPLY", ""),
    ("a<silent>b\n</silent>c", "ac", ""),
    ("a<silent/>b", "ab", ""),
    ("a <silent>b <silent>c", "a b c", ""),
    ("1 < 2 <<silent/>s <sil", "1 < 2 <s <sil", ""),
    (
        "`<silent>x</silent>` <silent>y</silent>z",
        "`<silent>x</silent>` z",
        "",
    ),
    ("```\n<silent/>\nNO_REPLY", "```\n<silent/>\nNO_REPLY", ""),
    ("~~~\n<silent/>\n~~~\nNO_REPLY", "~~~\n<silent/>\n~~~", ""),
    ("\n<think>a<b</th</think>\n\n語", "語", "a<b</th"),
    ("<think>never closed", "", "never closed"),
    ("so <think>x</think>", "so <think>x</think>", ""),
    ("<think>x</think>NO_REPLY", "", "x"),
    ("use the <tool_call> tag", "use the <tool_call> tag", ""),
];

/// Each reads `a.txt`, and says nothing.
pub const CALLS: &[&str] = &[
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
pub const THOUGHTS: &[&str] = &[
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

pub const BROKEN: &[&str] = &[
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

pub const ECHOES: &[&str] = &[
    "<tool_response>rice</tool_response>",
    "<tool_response><tool_call>exec(command='echo x > ran')</tool_call></tool_response>",
    "Looking.\n[Used read {\"path\":\"a.txt\"}]",
    "[Result of read]\nrice",
    "[TOOL_RESULTS]rice[/TOOL_RESULTS]",
    "[Noted.]",
];

/// Each is shown as it is.
pub const PROSE: &[&str] = &[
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

pub fn in_pieces(written: &str, random: &mut Rng) -> Vec<String> {
    let chars: Vec<char> = written.chars().collect();
    let pieces = chars.chunks(random.usize(1..12));
    pieces.map(String::from_iter).collect()
}
