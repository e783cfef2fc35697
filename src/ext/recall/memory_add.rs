//! `memory_add`: for someone who has a memory of their own, and no file tool to write it with.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use peacrab::agent::tool::{
    Action, Arguments, Context, Effect, Tool, ToolError, tool_error, write,
};
use peacrab::sandbox::Right;
use serde::Deserialize;
use serde_json::json;

use super::limits::GUEST_MEMORY_BYTES;

pub const TOOL: Tool = Tool {
    name: "memory_add",
    about: |_| "Keep a lasting fact, as a line in MEMORY.md.".into(),
    schema: r#"{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}"#,
    unlisted: || json!({"properties": {"text": {"aka": ["content", "fact"]}}}),
    needs: Right::Memory,
    effect: Effect::WritesMemory,
    is_useful: |_, _, grant| grant.caller.non_owner().is_some() && !grant.allows(Right::Write),
    parse,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fact {
    text: String,
}

fn parse(arguments: Arguments, _: &Context) -> Result<Action, ToolError> {
    let Fact { text } = arguments.read()?;
    if text.trim().is_empty() {
        return Err(tool_error("`text` is empty", "Give the fact to keep."));
    }
    Ok(Action::with_permit(move |context, permit| {
        let path = permit.memory_file();
        if permit.find(&path).map_or(0, |file| file.stats.len()) + text.len() as u64
            > GUEST_MEMORY_BYTES
        {
            return Err(tool_error(
                "the memory is full",
                "Tell the user that the owner must shorten it.",
            ));
        }
        write::add_line(context, permit, &path, &text)
    }))
}
