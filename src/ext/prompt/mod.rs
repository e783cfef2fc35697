//! `peacrab prompt`: what a model is sent, with the size of each part.
//!
//! It stores nothing, and calls no model. It reads the config and the workspace, and asks extensions for
//! their tools.

use peacrab::agent::model::wire::{self, Prompt};
use peacrab::agent::tool::ToolSet;
use peacrab::agent::workspace::Workspace;
use peacrab::agent::{PromptPrefix, Services};
use peacrab::base::{Cancel, Result};
use peacrab::cli::{Args, Command, Exit, eprint_line, load_config, print, print_json};
use peacrab::extension::Rows;
use serde_json::json;

pub const ROWS: Rows = &[&Command {
    options: &["--agent", "--model"],
    ..Command::new(
        "prompt",
        (
            170,
            "prompt [--agent ID] [--model P/M] [--json]
                        What the model is sent, with the size of each part",
        ),
        prompt,
    )
}];

/// No server is asked for its window, so with a local model the budgets and the tool style may differ from a run's.
pub fn prompt(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let config = &load_config(home)?;
    let services = Services::new(config);
    let agent = config.agent(args.agent())?;
    let named = args.get("--model").or(agent.model.as_deref());
    let model = config.model(named.unwrap_or("openai/unset"))?;
    let tool_set = ToolSet::new(
        config,
        &config.terminal_grant(agent)?,
        agent,
        &services,
        &Cancel::default(),
    );
    let mut tools = tool_set.map_or(Vec::new(), |tool_set| tool_set.specs);
    tools.retain(|_| !model.quirks.no_tools);
    let prefix = PromptPrefix::for_model(
        &services.models.cache,
        &model,
        &Workspace::load(config, args.agent(), true)?,
        &tools,
        "",
        services.models.cache.window(&model),
    );
    if prefix.style.is_some() {
        tools.clear(); // the system prompt lists them, as actions
    }
    let opening = prefix.opening();
    let request = |tools| {
        wire::encode(
            &model,
            model.quirks,
            &Prompt {
                system: &prefix.system,
                tools,
                turns: &[],
                forbid_tools: false,
                reserve: 0,
            },
            home,
        )
    };
    let mut bytes = request(&tools).json.len();
    let mut parts: Vec<(&str, usize)> = prefix
        .prompt
        .parts
        .iter()
        .map(|(name, text)| (*name, text.len()))
        .collect();
    parts.push(("tools", bytes - request(&[]).json.len()));
    let mut examples = String::new();
    if prefix.style.is_some() {
        parts.push(("examples", opening.len()));
        bytes += opening.len();
        examples = format!("\n\n--- Examples\n{opening}");
    }
    prefix
        .prompt
        .warnings
        .iter()
        .for_each(|warning| eprint_line(warning));
    if args.has("--json") {
        return print_json(&json!({
            "model": named, "system": prefix.system, "tools": tools,
            "parts": parts.iter().map(|(name, bytes)| json!({"name": name, "bytes": bytes})).collect::<Vec<_>>(),
            "bytes": bytes, "tokens": prefix.tokens, "window": prefix.window, "warnings": prefix.prompt.warnings,
        }));
    }
    let tools: String = tools
        .iter()
        .map(|tool| format!("{}: {}\n", tool.name, tool.description))
        .collect();
    let sizes: String = parts
        .iter()
        .map(|(name, bytes)| format!("{bytes:>7}  {name}\n"))
        .collect();
    let (system, tokens) = (&prefix.system, prefix.tokens);
    print(&format!(
        "{system}{examples}\n\n--- Tools\n{tools}\n--- Bytes\n{sizes}\
         {bytes:>7}  the whole request before any message, about {tokens} tokens"
    ))
}
