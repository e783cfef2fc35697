//! Tool calls that a server left in the text, in the forms that the families' chat templates teach.
//! Models mix those forms, so any opening mark may stand before any body.
//!
//! It only parses, and stores and touches nothing. Its calls pass the gate like any other.

mod cursor;
mod harmony;
mod limits;
mod literal;
mod markers;
mod named;
mod object;
mod tagged;
#[cfg(test)]
mod tests;
mod wrapping;

use peacrab::agent::model::wire::{DraftCall, finish_calls};
use peacrab::agent::{CallParser, TextCalls};
use peacrab::extension::Rows;
use peacrab::limits::CALLS_PER_REPLY;

use self::cursor::Cursor;
use self::wrapping::{CLOSERS, OPENERS};

pub const ROWS: Rows = &[&CallParser {
    markers: markers::of_calls,
    parse: |text, tools| match tools {
        Some(tools) => parse_bare(text, tools),
        None => parse(text),
    },
}];

/// Every mark with which a call may begin.
pub fn marks() -> impl Iterator<Item = &'static str> {
    let bodies = tagged::starts().chain(harmony::STARTS.iter().copied());
    OPENERS.iter().copied().chain(bodies)
}

/// Reads a text that starts with one of `marks`.
pub fn parse(text: &str) -> TextCalls<'_> {
    let (mut cursor, mut drafts) = (Cursor::new(text), Vec::new());
    while cursor.sees_any(marks()) {
        while cursor.eat_any(OPENERS) {}
        if drafts.is_empty() && !begins_body(cursor) {
            return TextCalls::Prose;
        }
        if bodies(&mut cursor, &mut drafts).is_none() {
            return TextCalls::Broken;
        }
        while cursor.eat_any(CLOSERS) {}
        cursor.eat(harmony::NEXT_MESSAGE);
    }
    if drafts.is_empty() {
        return TextCalls::Prose;
    }
    TextCalls::Calls(finish_calls(drafts), cursor.rest)
}

/// Reads a text with no mark before it, as Llama writes its calls. An answer may be JSON or
/// code too, so it takes the name of one of `tools` to make it a call.
pub fn parse_bare<'a>(text: &'a str, tools: &[String]) -> TextCalls<'a> {
    let (mut cursor, mut drafts) = (Cursor::new(text), Vec::new());
    let is_json = object::begins(cursor);
    if is_json && !object::names_a_tool(text, tools) {
        return TextCalls::Prose;
    }
    if bodies(&mut cursor, &mut drafts).is_none() {
        return if is_json || named::has_arguments(text) {
            TextCalls::Broken
        } else {
            TextCalls::Prose
        };
    }
    while cursor.eat_any(CLOSERS) {}
    TextCalls::Calls(finish_calls(drafts), cursor.rest)
}

fn begins_body(cursor: Cursor) -> bool {
    cursor.sees_any(marks()) || cursor.sees_any(["{", "[", "```"]) || named::begins(cursor)
}

/// One body, or a list of them, with or without its brackets.
fn bodies(cursor: &mut Cursor, drafts: &mut Vec<DraftCall>) -> Option<()> {
    let fenced = cursor.eat_any(&["```json", "```"]);
    let listed = cursor.eat("[");
    loop {
        if drafts.len() == CALLS_PER_REPLY {
            return None;
        }
        drafts.push(body(cursor)?);
        let parted = cursor.eat_any(&[",", ";"]);
        let more = cursor.sees("{") || ((parted || listed) && named::begins(*cursor));
        if more {
            continue;
        }
        // A brace too early has left fields outside the call.
        if parted && !cursor.sees("]") && !cursor.is_at_close() {
            return None;
        }
        break;
    }
    if listed && !cursor.eat("]") && !cursor.is_at_close() {
        return None;
    }
    if fenced {
        cursor.eat("```");
    }
    Some(())
}

fn body(cursor: &mut Cursor) -> Option<DraftCall> {
    if cursor.sees("{") {
        object::call(cursor)
    } else if cursor.sees_any(tagged::starts()) {
        tagged::call(cursor)
    } else if cursor.eat_any(harmony::STARTS) {
        harmony::call(cursor)
    } else {
        named::call(cursor)
    }
}
