//! Calls that start with the tool's name: Python's form, and those of Mistral, Gemma, GLM,
//! DeepSeek and Kimi.

use peacrab::agent::model::wire::DraftCall;

use super::cursor::Cursor;
use super::literal::{self, ObjectText};
use super::tagged;

const DEEPSEEK_SEPARATOR: &str = "<｜tool▁sep｜>";
const BEFORE_ARGUMENTS: &[&str] = &["[ARGS]", DEEPSEEK_SEPARATOR, "<|tool_call_argument_begin|>"];

pub fn begins(mut cursor: Cursor) -> bool {
    if name(&mut cursor).is_none() {
        return false;
    }
    cursor.rest.starts_with('(')
        || cursor.sees_any(["{", "[CALL_ID]", "<arg_key>", "</tool_call>", "```json"])
        || cursor.eat_any(BEFORE_ARGUMENTS)
}

/// Whether it starts as `name(key=` or `name{`, which a sentence does not.
pub fn has_arguments(text: &str) -> bool {
    let mut cursor = Cursor::new(text);
    cursor.eat("[");
    if name(&mut cursor).is_none() {
        return false;
    }
    cursor.sees("{") || (cursor.eat("(") && cursor.word().is_some() && cursor.eat("="))
}

pub fn call(cursor: &mut Cursor) -> Option<DraftCall> {
    let name = name(cursor)?;
    if cursor.eat("(") {
        // Llama writes `name.call(…)` for its built-in tools.
        return Some(DraftCall::new(
            name.trim_end_matches(".call"),
            keywords(cursor)?,
        ));
    }
    if cursor.sees_any(["<arg_key>", "</tool_call>"]) {
        return Some(DraftCall::new(name, tagged::glm_arguments(cursor)?));
    }
    if cursor.eat("[CALL_ID]") {
        cursor.word()?;
    }
    cursor.eat_any(BEFORE_ARGUMENTS);
    let fenced = cursor.eat("```json");
    let arguments = literal::object(cursor)?;
    if fenced {
        cursor.eat("```");
    }
    Some(DraftCall::new(name, arguments))
}

fn name<'a>(cursor: &mut Cursor<'a>) -> Option<&'a str> {
    cursor.eat("call:"); // Gemma
    let mut name = cursor.word()?;
    if name == "function" && cursor.eat(DEEPSEEK_SEPARATOR) {
        name = cursor.word()?;
    }
    // Kimi numbers its calls, as `functions.read:0`.
    if name.starts_with("functions.") && cursor.eat(":") {
        cursor.word()?;
    }
    Some(name)
}

/// What follows the `(`. An argument without a name fails, since its place would be a guess.
fn keywords(cursor: &mut Cursor) -> Option<String> {
    if cursor.sees("{") {
        let arguments = literal::object(cursor)?;
        cursor.expect(")")?;
        return Some(arguments);
    }
    let mut fields = ObjectText::default();
    while !cursor.eat(")") {
        let key = cursor.word()?;
        cursor.expect("=")?;
        fields.add(key, &literal::value(cursor)?);
        if !cursor.sees(")") {
            cursor.expect(",")?;
        }
    }
    Some(fields.finish())
}
