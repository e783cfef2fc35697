//! The tools that a session is offered. Every byte here is paid for in every request.

use crate::config::{Agent, ExecMode};
use crate::message::ToolSpec;
use crate::transcript::entry::Settings;

/// Name, description, properties (with `S`, `N` and `B` for the plain types), and required properties.
const BUILT_IN: [(&str, &str, &str, &str); 8] = [
    (
        "read",
        "Read a file or image, or list a folder. offset and limit are lines.",
        r#""path":S,"offset":N,"limit":N"#,
        r#""path""#,
    ),
    (
        "write",
        "Create or replace a file.",
        r#""path":S,"content":S"#,
        r#""path","content""#,
    ),
    (
        "edit",
        "Replace text in a file. Each oldText must match once.",
        r#""path":S,"edits":{"type":"array","items":{"type":"object","properties":{"oldText":S,"newText":S},"required":["oldText","newText"]}}"#,
        r#""path","edits""#,
    ),
    (
        "exec",
        "Run a shell command. elevated asks the owner to lift the sandbox.",
        r#""command":S,"timeoutSeconds":N,"elevated":B"#,
        r#""command""#,
    ),
    (
        "web_fetch",
        "Get a web page as text.",
        r#""url":S"#,
        r#""url""#,
    ),
    (
        "memory_search",
        "Search MEMORY.md and memory/.",
        r#""query":S"#,
        r#""query""#,
    ),
    (
        "cron",
        "Reminders and recurring tasks. To add, give message and one of at (20m, 18:30), every (2h), cron. \
         check: a command; run only if it prints.",
        r#""action":{"type":"string","enum":["add","list","remove"]},"message":S,"at":S,"every":S,"cron":S,"check":S,"id":S"#,
        r#""action""#,
    ),
    (
        "send_file",
        "Send a workspace file to the user.",
        r#""path":S"#,
        r#""path""#,
    ),
];

/// It depends on the session and not on the run, so that the start of its requests never changes.
/// A scheduled run cannot schedule more.
pub fn offered(
    agent: &Agent,
    settings: &Settings,
    scheduled: bool,
    from_mcp: Vec<ToolSpec>,
) -> Vec<ToolSpec> {
    let rights = agent.rights(settings.group);
    let granted = |name: &str| match name {
        "write" | "edit" => rights.write,
        "exec" => rights.exec && agent.exec != ExecMode::Off,
        "memory_search" => rights.memory,
        "cron" => settings.chat.is_some() && !scheduled,
        "send_file" => settings.chat.is_some(),
        _ => true,
    };
    let built_in = BUILT_IN.iter().filter(|(name, ..)| granted(name)).map(
        |(name, description, properties, required)| {
            let types = [
                (":S", r#":{"type":"string"}"#),
                (":N", r#":{"type":"integer"}"#),
                (":B", r#":{"type":"boolean"}"#),
            ];
            let properties = types
                .iter()
                .fold(properties.to_string(), |text, (short, long)| {
                    text.replace(short, long)
                });
            let parameters = format!(
                r#"{{"type":"object","properties":{{{properties}}},"required":[{required}]}}"#
            );
            ToolSpec {
                name: name.to_string(),
                description: description.to_string(),
                parameters,
            }
        },
    );
    let tools = built_in.chain(from_mcp.into_iter().filter(|_| rights.mcp));
    tools
        .filter(|tool| !agent.deny_tools.contains(&tool.name))
        .collect()
}
