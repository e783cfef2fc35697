//! gpt-oss's calls: a message with a recipient, which stands before or after its channel.

use peacrab::agent::model::wire::DraftCall;

use super::cursor::Cursor;
use super::literal;

pub const STARTS: &[&str] = &[
    "<|channel|>commentary to=",
    "<|channel|>analysis to=",
    "to=functions.",
];
pub const NEXT_MESSAGE: &str = "<|start|>assistant";
const HEADER: &[&str] = &[
    "<|channel|>",
    "commentary",
    "analysis",
    "<|constrain|>",
    "json",
    "code",
];

/// What follows one of `STARTS`.
pub fn call(cursor: &mut Cursor) -> Option<DraftCall> {
    let name = cursor.word()?;
    while cursor.eat_any(HEADER) {}
    cursor.eat("<|message|>");
    Some(DraftCall::new(name, literal::object(cursor)?))
}
