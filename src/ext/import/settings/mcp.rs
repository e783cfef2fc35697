//! MCP servers. Here every agent is offered every server, so one that some agent was denied needs care.

use peacrab::base::is_identifier;
use serde_json::{Value, json};

use super::agents::Policies;
use super::draft::{Draft, unless_empty};
use super::providers::strings;
use crate::ext::import::source::openclaw::OpenClaw;
use crate::ext::import::source::setting::Setting;

pub fn import(source: &OpenClaw, policies: &Policies, draft: &mut Draft) {
    for (name, entry) in source.get("mcp.servers").fields() {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let before = (draft.json.clone(), draft.config.clone());
        let server = describe(source, &entry).and_then(|server| {
            withhold(&name, &entry, policies, draft)?;
            Ok(server)
        });
        if !draft.try_put(
            &format!("The MCP server {name}"),
            &["mcpServers", &name],
            server,
        ) {
            (draft.json, draft.config) = before;
            entry.take();
        }
    }
}

fn describe(source: &OpenClaw, entry: &Setting) -> Result<Value, String> {
    let transport = entry.get("transport").or(entry.get("type")).word();
    let included = entry.get("toolFilter.include").names();
    let filter = [included.clone(), entry.get("toolFilter.exclude").names()].concat();
    let obstacles = [
        (entry.get("enabled").is_off(), "it is switched off"),
        (
            transport.as_deref() == Some("sse"),
            "peacrab speaks stdio and Streamable HTTP, and not SSE",
        ),
        (
            entry.get("auth").is_set(),
            "it signs in with OAuth; add it with a token in `headers`",
        ),
        (
            entry.get("cwd").or(entry.get("workingDirectory")).is_set(),
            "it needs a working folder; add it with a script that changes to that",
        ),
        (
            filter.iter().any(|name| name.contains('*')),
            "its `toolFilter` has patterns; add it with the names in `tools`",
        ),
    ];
    if let Some((_, why)) = obstacles.iter().find(|(holds, _)| *holds) {
        return Err(why.to_string());
    }
    Ok(json!({
        "command": entry.get("command").text(),
        "args": entry.get("args").take(),
        "env": strings(source, &entry.get("env"))?,
        "url": entry.get("url").text(),
        "headers": strings(source, &entry.get("headers"))?,
        "tools": unless_empty(&included),
        "timeoutSeconds": entry.get("requestTimeoutMs").number().map(|millis| millis / 1000.0),
    }))
}

/// Keeps from each agent those of the server's tools that it did not have.
fn withhold(
    server: &str,
    entry: &Setting,
    policies: &Policies,
    draft: &mut Draft,
) -> Result<(), String> {
    let named = |key| -> Vec<String> {
        let tools = entry.get(key).names();
        tools
            .iter()
            .map(|tool| format!("{server}__{tool}"))
            .collect()
    };
    let (included, excluded) = (named("toolFilter.include"), named("toolFilter.exclude"));
    for (id, policy) in policies {
        let mut withheld = excluded.clone();
        withheld.extend(
            included
                .iter()
                .filter(|tool| !policy.allows_mcp_tool(tool))
                .cloned(),
        );
        // Other names are offered in another spelling, which `denyTools` would miss.
        let is_plain = |tool: &String| is_identifier(tool);
        if !withheld.iter().all(is_plain) {
            return Err("a tool that it must not offer has an unusual name; add it with the others in `tools`".into());
        }
        if included.is_empty() && !policy.allows_server(server) {
            // With no network the agent is offered no MCP tool. It has no other tool that needs the network.
            if ["exec", "web_fetch", "web_search"]
                .iter()
                .any(|tool| policy.allows(tool))
            {
                return Err(format!(
                    "the agent {id} may not use all of it, and here every agent would. Add it with `tools`, and deny those to {id}"
                ));
            }
            draft.put(&["agents", id, "network"], json!("off"))?;
        }
        if !withheld.is_empty() {
            let denied = [draft.config.agents[id].deny_tools.clone(), withheld].concat();
            draft.put(&["agents", id, "denyTools"], json!(denied))?;
        }
    }
    Ok(())
}
