//! All that limits one of OpenClaw's agents: its lists of tools, its sandbox, and approvals.

use peacrab::base::Result;
use serde_json::Value;

use super::policy::{Layer, TOOLS, ToolPolicy, words};
use super::providers;
use super::routes::CHANNELS;
use crate::ext::import::report::Report;
use crate::ext::import::source::document;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent};
use crate::ext::import::source::setting::Setting;

/// What a group may use here without being given more.
const IN_GROUPS: [&str; 5] = ["read", "send_file", "web_fetch", "web_search", "cron"];
/// What a sandboxed agent has in OpenClaw, unless it is given a list.
const IN_SANDBOX: &str = "group:fs group:runtime sessions_spawn";

pub fn policy_of(source: &OpenClaw, agent: &SourceAgent, report: &mut Report) -> ToolPolicy {
    let (shared, own) = (source.get("tools"), agent.entry.get("tools"));
    let either = |key| own.get(key).or(shared.get(key));
    let mut layers = vec![Layer::of_profile(&either("profile"), &either("alsoAllow"))];
    let (primary, fallbacks) = providers::models_of(source, agent);
    let is_its = |key: &str| {
        let mut models = primary.iter().chain(&fallbacks);
        // An alias could stand for any provider.
        models.any(|model| {
            !model.contains('/') || model.to_lowercase().starts_with(&key.to_lowercase())
        })
    };
    let mut partial = Vec::new();
    for tools in [&shared, &own] {
        layers.push(Layer::of(tools));
        partial.extend(tools.get("toolsBySender").fields());
        let by_provider = tools.get("byProvider").fields().into_iter();
        partial.extend(by_provider.filter(|(key, _)| is_its(key)));
        if tools.get("subagents.tools").is_set() {
            layers.push(Layer::denying("sessions_spawn"));
        }
    }
    let mut partial: Vec<Setting> = partial.into_iter().map(|(_, tools)| tools).collect();
    for channel in &CHANNELS {
        lists_within(&source.get("channels").get(channel.name), &mut partial);
    }
    layers.extend(partial.iter().map(|tools| for_everyone(tools, report)));
    for (key, tool) in [
        ("web.fetch.enabled", "web_fetch"),
        ("web.search.enabled", "web_search"),
    ] {
        layers.extend(shared.get(key).is_off().then(|| Layer::denying(tool)));
    }
    if sandbox(source, agent, "mode").is_some_and(|mode| mode != "off") {
        let listed = either("sandbox.tools");
        let mut layer = Layer::of(&listed);
        let usual = || [words(IN_SANDBOX), listed.get("alsoAllow").names()].concat();
        layer.allow = layer.allow.or_else(|| Some(usual()));
        layers.push(layer);
        match sandbox(source, agent, "workspaceAccess").as_deref() {
            Some("rw") => {}
            Some("ro") => layers.push(Layer::denying("write edit")),
            _ => layers.push(Layer::denying("group:fs")),
        }
    }
    ToolPolicy(layers)
}

/// The lists that a channel has for single chats or senders, at any depth.
fn lists_within<'a>(section: &Setting<'a>, found: &mut Vec<Setting<'a>>) {
    for (key, inner) in section.fields() {
        match key {
            "tools" => found.push(inner),
            "toolsBySender" => found.extend(inner.fields().into_iter().map(|(_, tools)| tools)),
            _ => lists_within(&inner, found),
        }
    }
}

/// A list for one sender, chat or provider. Here it can only hold for the whole agent.
fn for_everyone(tools: &Setting, report: &mut Report) -> Layer {
    let profile = Layer::of_profile(&tools.get("profile"), &tools.get("alsoAllow"));
    let lists = ToolPolicy(vec![profile, Layer::of(tools)]);
    let is_a_groups = [".groups.", ".guilds.", ".rooms."]
        .iter()
        .any(|key| tools.path.contains(key));
    let names = TOOLS.iter().map(|(tool, ..)| *tool);
    let denied: Vec<&str> = names
        .filter(|tool| !lists.allows(tool) && (!is_a_groups || IN_GROUPS.contains(tool)))
        .collect();
    let mut layer = Layer::denying(&denied.join(" "));
    if !is_a_groups {
        layer.deny.extend(tools.get("deny").names());
        if !lists.allows_mcp_tool("any__\0") {
            layer.deny.push("bundle-mcp".into());
        }
    }
    if !layer.deny.is_empty() {
        report.note(&format!(
            "{} now holds for the whole agent, through `denyTools`. To limit one person alone, see `people`.",
            tools.path
        ));
    }
    layer
}

fn sandbox(source: &OpenClaw, agent: &SourceAgent, key: &str) -> Option<String> {
    let usual = source.get("agents.defaults.sandbox").get(key);
    agent.entry.get("sandbox").get(key).or(usual).word()
}

/// Our `exec` modes that an import gives, the strictest first. `full` is never one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ShellMode {
    Off,
    Ask,
    Sandbox,
}

/// OpenClaw's own document of approvals, which can only tighten its config.
pub fn approvals(source: &OpenClaw) -> Result<Vec<Value>> {
    let mut documents = source
        .state
        .documents("exec_approvals_config", "raw_json", "")?;
    documents.push(document::json(
        &source.location.folder.join("exec-approvals.json"),
    )?);
    Ok(documents)
}

pub fn shell_of(source: &OpenClaw, agent: &SourceAgent, approvals: &[Value]) -> ShellMode {
    let (own, shared) = (agent.entry.get("tools.exec"), source.get("tools.exec"));
    let configured = |key: &str| own.get(key).or(shared.get(key)).word();
    let mut shell = match configured("mode").as_deref() {
        None | Some("full") => ShellMode::Sandbox,
        Some("ask" | "auto") => ShellMode::Ask,
        Some(_) => ShellMode::Off,
    };
    shell = shell.min(by_security(configured("security"), configured("ask")));
    for document in approvals {
        let places = [
            &document["agents"][&agent.id],
            &document["agents"]["*"],
            &document["defaults"],
        ];
        let approved = |key| {
            places
                .iter()
                .find_map(|location| location[key].as_str().map(str::to_lowercase))
        };
        shell = shell.min(by_security(approved("security"), approved("ask")));
    }
    // A container has no network, and a node is another machine. Our sandbox would give more than either.
    let is_contained = sandbox(source, agent, "mode").is_some_and(|mode| mode != "off");
    if is_contained || configured("host").as_deref() == Some("node") {
        shell = shell.min(ShellMode::Ask);
    }
    shell
}

fn by_security(security: Option<String>, ask: Option<String>) -> ShellMode {
    match (security.as_deref(), ask.as_deref()) {
        (None | Some("full"), None | Some("off")) | (Some("full"), Some("on-miss")) => {
            ShellMode::Sandbox
        }
        (Some("allowlist"), Some("off")) => ShellMode::Off,
        (None | Some("full" | "allowlist"), _) => ShellMode::Ask,
        _ => ShellMode::Off,
    }
}
