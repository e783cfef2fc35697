//! Tool calls that a server left in the text, as `<tool_call>{"name": …, "arguments": …}</tool_call>`.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::calls::{DraftCall, argument_text, finish_calls};
use crate::base::message::Call;
use crate::limits::CALLS_PER_REPLY;

pub const OPEN: &str = "<tool_call>";

#[derive(Deserialize)]
struct WrittenCall {
    name: String,
    #[serde(default, alias = "parameters")]
    arguments: Option<Box<RawValue>>,
}

/// The calls that `text` starts with. What follows them was written without their results, and is dropped.
pub fn parse(mut text: &str) -> Vec<Call> {
    let mut drafts = Vec::new();
    while let Some(inner) = text
        .trim_start()
        .strip_prefix(OPEN)
        .filter(|_| drafts.len() < CALLS_PER_REPLY)
    {
        let mut values = serde_json::Deserializer::from_str(inner).into_iter::<WrittenCall>();
        let Some(Ok(WrittenCall { name, arguments })) = values
            .next()
            .filter(|_| inner.trim_start().starts_with('{'))
        else {
            break;
        };
        drafts.push(DraftCall {
            name,
            arguments: argument_text(arguments.as_deref()),
            ..DraftCall::default()
        });
        text = inner
            .split_at(values.byte_offset())
            .1
            .trim_start()
            .trim_start_matches("</tool_call>");
    }
    finish_calls(drafts)
}
