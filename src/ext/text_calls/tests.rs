//! Reading calls from text, however it is split.

use fastrand::Rng;
use peacrab::agent::bad_reply::BadReply;
use peacrab::agent::filter::Filter;

use crate::support::Value;
use crate::support::replies::*;

#[derive(Debug, PartialEq)]
struct Reading {
    shown: String,
    reasoning: String,
    calls: Vec<(String, Value)>,
    bad_reply: Option<BadReply>,
    silenced: bool,
}

fn filter() -> Filter {
    peacrab::cli::install(crate::EXTENSIONS);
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
        bad_reply: filter.bad_reply,
        silenced: filter.silenced,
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
            (reading.bad_reply, reading.calls),
            (Some(BadReply::BrokenCall), vec![])
        );
    }
}
