//! The list of tools, and those of them that one run is offered.

use super::arguments::Arguments;
use super::context::{Context, Toolbox};
use super::gate::{self, Ask, Cleared};
use super::memory_add;
use super::outcome::{Fault, fault};
use super::seam::{Tool, overlay};
use crate::base::cancel::{Cancel, Stop};
use crate::base::message::{Call, ToolSpec};
use crate::base::text;
use crate::config::{Agent, Checked, Config, require};
use crate::confine::grant::Grant;
#[cfg(feature = "mcp")]
use crate::confine::grant::Right;

const TOOLS: &[&Tool] = &[
    &super::read::TOOL,
    &super::write::TOOL,
    &super::edit::TOOL,
    &super::exec::TOOL,
    #[cfg(feature = "processes")]
    &super::background::TOOL,
    &super::web_fetch::TOOL,
    #[cfg(feature = "search")]
    &super::web_search::TOOL,
    &super::memory_search::TOOL,
    &memory_add::TOOL,
    &super::cron::TOOL,
    &super::cron::OWN_JOB,
    &super::send_file::TOOL,
    &super::message::TOOL,
    #[cfg(feature = "subagents")]
    &super::spawn::TOOL,
];

/// It follows from the grant and the config alone, so the start of a session's requests stays the same.
pub struct Offer {
    pub specs: Vec<ToolSpec>,
    #[cfg(feature = "mcp")]
    mcp: Option<std::sync::Arc<super::mcp::servers::Servers>>,
}

impl Offer {
    pub fn built_in(grant: &Grant, agent: &Agent) -> Offer {
        let is_needed = |tool: &&&Tool| match tool.name {
            "memory_add" => memory_add::is_needed(grant),
            "web_search" => !agent.search.is_empty(),
            _ => true,
        };
        let open = TOOLS
            .iter()
            .filter(is_needed)
            .filter(|tool| tool.is_open(grant, agent));
        Offer {
            specs: open.map(|tool| tool.spec(agent)).collect(),
            #[cfg(feature = "mcp")]
            mcp: None,
        }
    }

    /// With the tools of MCP servers, which may have to start first.
    #[cfg(feature = "mcp")]
    pub fn new(
        grant: &Grant,
        agent: &Agent,
        toolbox: &Toolbox,
        cancel: &Cancel,
    ) -> Result<Offer, Stop> {
        let mut offer = Offer::built_in(grant, agent);
        if grant.allows(Right::Mcp) {
            let listed = offer.mcp.insert(toolbox.mcp()).tools(cancel)?.into_iter();
            offer
                .specs
                .extend(listed.filter(|tool| !agent.deny_tools.contains(&tool.name)));
        }
        Ok(offer)
    }

    #[cfg(not(feature = "mcp"))]
    pub fn new(grant: &Grant, agent: &Agent, _: &Toolbox, _: &Cancel) -> Result<Offer, Stop> {
        Ok(Offer::built_in(grant, agent))
    }

    /// Reads a model's call, and takes it through the gate.
    pub fn clear(&self, call: &Call, context: &Context, ask: Ask) -> Result<Cleared, Fault> {
        let unknown = || {
            let names: Vec<_> = self.specs.iter().map(|tool| tool.name.as_str()).collect();
            fault(
                format!("there is no tool `{}` here", call.name),
                format!("Use one of these: {}.", names.join(", ")),
            )
        };
        let spec = self
            .specs
            .iter()
            .find(|tool| tool.name == call.name)
            .ok_or_else(unknown)?;
        if call.broken {
            return Err(fault(
                "the arguments were not complete, valid JSON, so nothing was run",
                "Call it again, with less at a time.",
            ));
        }
        let built_in = TOOLS
            .iter()
            .find(|tool| tool.name == call.name && context.grant.allows(tool.needs));
        let mut schema = serde_json::from_str(spec.parameters.get()).unwrap_or_default();
        built_in.inspect(|tool| overlay(&mut schema, (tool.unlisted)()));
        let written = call.unmasked.as_ref().unwrap_or(&call.arguments);
        let arguments = Arguments::check(&schema, written)?;
        // Hooks judge what would run, and not one of its spellings.
        let call = &Call {
            arguments: arguments.0.clone(),
            ..call.clone()
        };
        let (needs, action) = match built_in {
            Some(tool) => (tool.needs, (tool.parse)(arguments, context)?),
            #[cfg(feature = "mcp")]
            None => (
                Right::Mcp,
                super::mcp::call::action(call, self.mcp.clone().ok_or_else(unknown)?),
            ),
            #[cfg(not(feature = "mcp"))]
            None => return Err(unknown()),
        };
        gate::check(call, needs, action, context, ask)
    }
}

pub fn check_config(config: &Config) -> Checked {
    // One config should serve every build, with or without these.
    let optional = ["process", "sessions_spawn", "web_search"];
    let mut all: Vec<_> = TOOLS
        .iter()
        .map(|tool| tool.name)
        .filter(|name| !optional.contains(name))
        .chain(optional)
        .collect();
    all.dedup();
    let names = || all.iter().copied();
    for (id, agent) in &config.agents {
        for (index, denied) in agent.deny_tools.iter().enumerate() {
            let exists = names().any(|name| name == denied) || denied.contains("__");
            let problem = format!(
                "no such tool.{} There are: {}",
                text::suggestion(denied, names()),
                names().collect::<Vec<_>>().join(", ")
            );
            require(exists, format!("agents.{id}.denyTools[{index}]"), &problem)?;
        }
    }
    Ok(())
}
