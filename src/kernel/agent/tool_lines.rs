//! What a result's text says of the run's tool calls.

use super::tool::{RetryAdvice, tool_set};
use crate::base::{ToolLine, ToolStatus};
use crate::sandbox::Right;

pub fn tool_line(tool: &ToolLine) -> String {
    match &tool.hint {
        Some(hint) => format!(
            "✗ {} {}. {hint}",
            tool.name,
            tool.summary.trim_end_matches('.')
        ),
        None => format!("✓ {} {}", tool.name, tool.summary),
    }
}

/// Where the model has failed at something and gone on to an answer, the way there is one line in plain
/// words. A change still has its own, and so has a failure that someone must allow or check.
pub(super) fn for_chat(tools: Vec<&ToolLine>) -> Vec<String> {
    let is_minor = |tool: &ToolLine| {
        tool.status == ToolStatus::Error
            && !tool
                .hint
                .as_deref()
                .is_some_and(RetryAdvice::needs_a_person)
    };
    let is_detour = tools.iter().any(|tool| is_minor(tool));
    let (mut lines, mut failed) = (Vec::new(), Vec::new());
    for tool in tools {
        let right = tool_set::tools()
            .find(|own| own.name == tool.name)
            .map(|own| own.needs);
        let is_on_the_way = tool.status != ToolStatus::Error
            && matches!(right, Some(Right::Read | Right::Exec | Right::Web));
        if is_minor(tool) {
            failed.extend(Some(step(right)).filter(|step| !failed.contains(step)));
        } else if !(is_detour && is_on_the_way) {
            lines.push(tool_line(tool));
        }
    }
    if is_detour {
        lines.insert(0, format!("✗ Failed on the way: {}.", failed.join(", ")));
    }
    lines
}

fn step(right: Option<Right>) -> &'static str {
    match right {
        Some(Right::Read) => "reading a file",
        Some(Right::Write) => "changing a file",
        Some(Right::Exec) => "a command",
        Some(Right::Web) => "looking on the web",
        Some(Right::Memory) => "using the memory",
        Some(Right::Schedule | Right::EndSchedule) => "a reminder",
        Some(Right::Send | Right::Message) => "sending",
        _ => "a step",
    }
}
