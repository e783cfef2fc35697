//! What local models write: each family's calls and reasoning, and replies that are no reply.

use fastrand::Rng;

use crate::harness::replies::*;
use crate::harness::*;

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
        ("NO_REPLY NO_REPLY", ""),
        ("NO_REPLYNO_REPLY\n\n**HEARTBEAT_OK**", ""),
        ("Fine. NO_REPLY\nNO_REPLY", "Fine."),
        ("NO_REPLY needs no answer.", "NO_REPLY needs no answer."),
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
