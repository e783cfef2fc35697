//! Calls with a tag for each argument. Their values have no quotes, so all are read as text, and
//! the check against the tool's schema gives them their types.

use peacrab::agent::model::wire::DraftCall;

use super::cursor::Cursor;
use super::literal::{self, ObjectText};

struct Dialect {
    call: &'static str,
    call_end: &'static str,
    argument: &'static str,
    argument_end: &'static str,
    /// The template puts each value on lines of its own.
    pads_values: bool,
}

const DIALECTS: [Dialect; 3] = [
    // Qwen-coder. Llama has the same outer tag, around JSON.
    Dialect {
        call: "<function=",
        call_end: "</function>",
        argument: "<parameter=",
        argument_end: "</parameter>",
        pads_values: true,
    },
    // DeepSeek, from V3.2.
    Dialect {
        call: "<｜DSML｜invoke name=",
        call_end: "</｜DSML｜invoke>",
        argument: "<｜DSML｜parameter name=",
        argument_end: "</｜DSML｜parameter>",
        pads_values: false,
    },
    // MiniMax.
    Dialect {
        call: "<invoke name=",
        call_end: "</invoke>",
        argument: "<parameter name=",
        argument_end: "</parameter>",
        pads_values: false,
    },
];

pub fn starts() -> impl Iterator<Item = &'static str> {
    DIALECTS.iter().map(|dialect| dialect.call)
}

pub fn call(cursor: &mut Cursor) -> Option<DraftCall> {
    let dialect = DIALECTS.iter().find(|dialect| cursor.eat(dialect.call))?;
    let name = rest_of_tag(cursor)?;
    if cursor.sees("{") {
        let arguments = literal::object(cursor)?;
        cursor.eat(dialect.call_end);
        return Some(DraftCall::new(&name, arguments));
    }
    let mut fields = ObjectText::default();
    while cursor.eat(dialect.argument) {
        let key = rest_of_tag(cursor)?;
        let mut value = value(cursor, dialect.argument, dialect.argument_end)?;
        if dialect.pads_values {
            value = value.strip_prefix('\n').unwrap_or(value);
            value = value.strip_suffix('\n').unwrap_or(value);
        }
        fields.add(&key, &literal::quoted(value));
    }
    // Without a closing tag, an argument may be missing.
    if !cursor.eat(dialect.call_end) && !cursor.sees("</tool_call>") {
        return None;
    }
    Some(DraftCall::new(&name, fields.finish()))
}

pub fn glm_arguments(cursor: &mut Cursor) -> Option<String> {
    let mut fields = ObjectText::default();
    while cursor.eat("<arg_key>") {
        let key = cursor.word()?;
        cursor.expect("</arg_key>")?;
        cursor.expect("<arg_value>")?;
        let value = value(cursor, "<arg_key>", "</arg_value>")?;
        fields.add(key, &literal::quoted(value));
    }
    cursor.sees("</tool_call>").then(|| fields.finish())
}

/// The name in a tag that has begun.
fn rest_of_tag(cursor: &mut Cursor) -> Option<String> {
    let name = literal::key(cursor)?;
    cursor.eat_any(&["string=\"true\"", "string=\"false\""]);
    cursor.expect(">")?;
    Some(name)
}

/// A value that runs into the `next` argument was never closed, and would swallow it.
fn value<'a>(cursor: &mut Cursor<'a>, next: &str, end: &str) -> Option<&'a str> {
    cursor.until(end).filter(|value| !value.contains(next))
}
