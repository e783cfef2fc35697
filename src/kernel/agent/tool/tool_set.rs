//! The list of tools, and those of them that one run is offered.

use super::action::{Action, PermittedAction};
use super::arguments::Arguments;
use super::context::Context;
use super::definition::{Effect, Tool, overlay};
use super::exec;
use super::outcome::{ToolError, tool_error};
use crate::agent::services::Services;
use crate::base::{Call, Cancel, Stop, ToolSpec};
use crate::config::{Agent, Config};
use crate::extension::{self, Row};
use crate::sandbox::{Ask, Grant, Right};

/// The kernel's tools, and then those of extensions.
pub fn tools() -> impl Iterator<Item = &'static Tool> {
    let own = [
        &super::read::TOOL,
        &super::write::TOOL,
        &super::edit::TOOL,
        exec::tool(),
    ];
    own.into_iter().chain(extension::rows())
}

/// Tools that other programs offer, and that are known only at run time.
pub struct ToolProvider {
    /// What they are called, and what to do if a model cannot take so many.
    pub title: &'static str,
    pub remedy: &'static str,
    pub needs: Right,
    /// The programs may have to start first.
    pub open: fn(&Config, &Services, &Cancel) -> Result<ExternalTools, Stop>,
}

impl Row for ToolProvider {}

pub struct ExternalTools {
    pub specs: Vec<ToolSpec>,
    pub action: ExternalAction,
}

type ExternalAction = Box<dyn Fn(&Call, &Context) -> Action>;

pub fn provider() -> Option<&'static ToolProvider> {
    extension::rows().next()
}

/// An external tool is called `<program>__<tool>`, and no other is.
pub fn is_external_name(name: &str) -> bool {
    name.contains("__")
}

/// `None` for an external tool, and for one that this build lacks.
pub fn tool_of(call: &Call) -> Option<&'static Tool> {
    tools().find(|tool| tool.name == call.name)
}

pub fn effect_of(call: &Call) -> Effect {
    match tool_of(call) {
        Some(tool) => tool.effect,
        None if is_external_name(&call.name) => Effect::Any,
        None => Effect::None,
    }
}

/// It follows from the grant and the config alone, so the start of a session's requests stays the same.
pub struct ToolSet {
    pub specs: Vec<ToolSpec>,
    external: Option<(Right, ExternalAction)>,
}

impl ToolSet {
    pub fn built_in(config: &Config, grant: &Grant, agent: &Agent) -> ToolSet {
        let open = tools()
            .filter(|tool| tool.is_open(grant, agent) && (tool.is_useful)(config, agent, grant));
        ToolSet {
            specs: open.map(|tool| tool.spec(agent)).collect(),
            external: None,
        }
    }

    /// With the external tools.
    pub fn new(
        config: &Config,
        grant: &Grant,
        agent: &Agent,
        services: &Services,
        cancel: &Cancel,
    ) -> Result<ToolSet, Stop> {
        let mut set = ToolSet::built_in(config, grant, agent);
        if let Some(provider) = provider().filter(|provider| grant.allows(provider.needs)) {
            let ExternalTools { specs, action } = (provider.open)(config, services, cancel)?;
            let allowed = specs
                .into_iter()
                .filter(|tool| !agent.deny_tools.contains(&tool.name));
            set.specs.extend(allowed);
            set.external = Some((provider.needs, action));
        }
        Ok(set)
    }

    /// Reads a model's call, and takes it through the gate.
    pub fn authorize<'a>(
        &self,
        call: &Call,
        context: &'a Context,
        ask: Ask,
    ) -> Result<PermittedAction<'a>, ToolError> {
        let unknown = || {
            let names: Vec<_> = self.specs.iter().map(|tool| tool.name.as_str()).collect();
            tool_error(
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
            return Err(tool_error(
                "the arguments were not complete, valid JSON, so nothing was run",
                "Call it again, with less at a time.",
            ));
        }
        let built_in =
            tools().find(|tool| tool.name == call.name && context.grant.allows(tool.needs));
        let mut schema = serde_json::from_str(spec.parameters.get()).unwrap_or_default();
        built_in.inspect(|tool| overlay(&mut schema, (tool.unlisted)()));
        let written = call.unmasked.as_ref().unwrap_or(&call.arguments);
        let arguments = Arguments::check(&schema, written)?;
        // Hooks judge what would run, and not one of its spellings.
        let call = &Call {
            arguments: arguments.0.clone(),
            ..call.clone()
        };
        let (needs, action) = match (built_in, &self.external) {
            (Some(tool), _) => (tool.needs, (tool.parse)(arguments, context)?),
            (None, Some((needs, action))) => (*needs, action(call, context)),
            (None, None) => return Err(unknown()),
        };
        action.authorize(call, needs, context, ask)
    }
}
