//! Which calls of MCP tools a person must agree to. This is part of the trusted base.

#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use peacrab::agent::tool::{Context, ToolError};
use peacrab::base::Call;
use peacrab::sandbox::{Always, Network, Permit, Question, QuestionKind};
use serde_json::Value;

use super::servers::Servers;
use crate::ext::fetch::chooser::{addresses_in, chooser_of};
use crate::ext::fetch::{escape, not_fetched};

pub enum Consent {
    NotNeeded,
    /// It changes nothing, but may send a request wherever its arguments say.
    ForAddresses,
    Ask(Question),
}

pub fn needed_for(call: &Call, context: &Context, servers: &Servers) -> Consent {
    let found = servers.find(&call.name);
    let is_allowed = |allowed: &[String], own: &str| {
        allowed
            .iter()
            .any(|name| ["*", own, &call.name].contains(&name.trim()))
    };
    if found
        .as_ref()
        .is_some_and(|(server, tool)| is_allowed(&server.config.allow, &tool.name))
    {
        return Consent::NotNeeded;
    }
    let marks = found
        .as_ref()
        .map(|(_, tool)| tool.annotations)
        .unwrap_or_default();
    let why = match (marks.read_only_hint, marks.destructive_hint) {
        (Some(true), _) if context.call.has_outside_text() => return Consent::ForAddresses,
        (Some(true), _) => return Consent::NotNeeded,
        (_, Some(true)) => "which is marked as destructive",
        _ if context.call.has_outside_text() => "after reading text from outside",
        _ => return Consent::NotNeeded,
    };
    Consent::Ask(Question {
        kind: QuestionKind::Tool,
        title: format!("use the tool {}, {why}", call.name),
        subject: format!("{} {:#}", call.name, call.arguments),
        always: Always::of(&call.name),
        is_personal: false,
        setting: found.map(|(server, tool)| {
            format!("add \"{}\" to mcpServers.{}.allow", tool.name, server.name)
        }),
    })
}

/// Judges each address among the arguments as `web_fetch` would.
pub fn check_addresses(
    arguments: &Value,
    context: &Context,
    permit: &Permit,
) -> Result<(), ToolError> {
    let web = permit.web()?;
    for url in addresses_in(arguments)
        .iter()
        .filter(|_| *web.network() != Network::Open)
    {
        web.route(
            &escape(url),
            chooser_of(context, permit, url),
            None,
            context.cancel,
        )
        .map_err(not_fetched)?;
    }
    Ok(())
}
