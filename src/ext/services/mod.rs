//! Credentials that can be used and not read. A command or `web_fetch` calls `http://<name>.internal/`, and
//! peacrab sends that to the service with its headers.
//!
//! It connects to the addresses in the config's `services`. It decides who may, so `call.rs` is part of
//! the trusted base.

mod call;
mod masked;
mod settings;

use peacrab::agent::Hook;
use peacrab::config::{Agent, Config};
use peacrab::extension::Rows;
use peacrab::sandbox::{Network, WorkspaceKind, WorkspaceScope};

pub use call::{ServiceCall, ServiceRequest, ServiceResponse, is_service};
use settings::Services;

pub const ROWS: Rows = &[&settings::SECTION, &(&Prompt as &dyn Hook)];

struct Prompt;

impl Hook for Prompt {
    fn prompt_part(
        &self,
        config: &Config,
        agent: &Agent,
        scope: &WorkspaceScope,
    ) -> Option<String> {
        let services =
            config
                .section::<Services>()
                .iter()
                .filter(|(_, service)| match &scope.kind {
                    WorkspaceKind::Own { person } => service.people.contains(person),
                    _ => scope.is_owners(),
                });
        let lines: String = services
            .map(|(name, service)| format!("\n- http://{name}.internal/ {}", service.about))
            .collect();
        let tools = if agent.network == Network::Open {
            ""
        } else {
            "curl, or "
        };
        (!lines.is_empty() && agent.network != Network::Off)
            .then(|| format!("## Services\nUse {tools}web_fetch with method and body. The login is added for you.{lines}"))
    }
}
