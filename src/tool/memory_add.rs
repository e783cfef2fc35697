//! `memory_add`: for someone who has a memory of their own, and no file tool to write it with.

use serde::Deserialize;
use serde_json::json;

use super::arguments::Arguments;
use super::context::Context;
use super::gate::Action;
use super::outcome::{Fault, fault};
use super::seam::Tool;
use super::write;
use crate::confine::grant::{Grant, Right};
use crate::limits::GUEST_MEMORY_BYTES;
use crate::storage::disk;

pub const TOOL: Tool = Tool {
    name: "memory_add",
    about: |_| "Keep a lasting fact, as a line in MEMORY.md.".into(),
    schema: r#"{"type":"object","properties":{"text":{"type":"string"}},"required":["text"]}"#,
    unlisted: || json!({"properties": {"text": {"aka": ["content", "fact"]}}}),
    needs: Right::Memory,
    parse,
};

pub fn is_needed(grant: &Grant) -> bool {
    grant.caller.lodger().is_some() && !grant.allows(Right::Write)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fact {
    text: String,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, Fault> {
    let Fact { text } = arguments.read()?;
    if text.trim().is_empty() {
        return Err(fault("`text` is empty", "Give the fact to keep."));
    }
    let path = disk::in_any_case(&context.workspace.fence.workspace, "MEMORY.md");
    if path.metadata().map_or(0, |file| file.len()) + text.len() as u64 > GUEST_MEMORY_BYTES {
        return Err(fault(
            "the memory is full",
            "Tell the user that the owner must shorten it.",
        ));
    }
    let name = disk::file_name(&path).to_owned();
    Ok(Action::new(move |context| {
        write::add_line(context, name.as_ref(), &text)
    }))
}
