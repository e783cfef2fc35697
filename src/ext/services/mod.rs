//! Credentials that can be used and not read. A command or `web_fetch` calls `http://<name>.internal/`, and
//! peacrab sends that to the service with its headers.
//!
//! It connects to the addresses in the config's `services`. It decides who may, so `call.rs` is part of
//! the trusted base.

mod call;
mod masked;
mod settings;

use peacrab::agent::workspace::Skill;
use peacrab::agent::{Health, Hook};
use peacrab::base::Cancel;
use peacrab::config::{Agent, Config};
use peacrab::extension::Rows;
use peacrab::limits::SILENCE_WAIT;
use peacrab::sandbox::{ExecMode, Network, WorkspaceScope, child, confinement};

pub use call::{BuiltIn, ServiceCall, ServiceRequest, ServiceResponse, is_service};
pub use settings::{Services, as_http, check_free};

pub const ROWS: Rows = &[&settings::SECTION, &(&Prompt as &dyn Hook)];

pub fn is_calendar(service: &str) -> bool {
    service == "calendar" || service.starts_with("calendar-")
}

/// Why a skill's scripts could reach no service.
pub fn out_of_reach(agent: &Agent) -> Option<String> {
    let is_proxied = matches!(agent.network, Network::Ask | Network::Hosts(_))
        && confinement::effective(agent.exec) == ExecMode::Sandbox;
    (!is_proxied).then(|| {
        "needs the sandbox and its proxy: an agent whose `exec` is \"sandbox\", and whose `network` is \"ask\" or a list".into()
    })
}

/// For `doctor`: whether the Python that commands get has these modules.
pub fn check_modules(config: &Config, modules: &str, packages: &str) -> (Health, String) {
    let command = child::configured(
        "python3",
        &["-sc".into(), format!("import {modules}")],
        &config.home,
    );
    match child::capture(command, b"", SILENCE_WAIT, &Cancel::default()) {
        Ok(_) => (Health::Ok, format!("python3 has {modules}")),
        Err(_) => (
            Health::Failed,
            format!("it needs python3 with {modules}; on Debian: apt install {packages}"),
        ),
    }
}

struct Prompt;

impl Hook for Prompt {
    fn prompt_part(
        &self,
        config: &Config,
        agent: &Agent,
        scope: &WorkspaceScope,
        skills: &[Skill],
    ) -> Option<String> {
        // That skill finds them itself. A group may have no commands for it.
        let has_calendar = scope.is_agents()
            && skills.iter().any(|skill| {
                skill.source == "bundled" && skill.name == "calendar" && skill.eligible
            });
        let services = config
            .section::<Services>()
            .iter()
            .filter(|(name, service)| {
                service.is_known_in(scope) && !(has_calendar && is_calendar(name))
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
