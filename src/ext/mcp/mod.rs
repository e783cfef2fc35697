//! Tools from the MCP servers in the config's `mcpServers`.
//!
//! It stores each server's last tool list in `mcp/`. It starts the configured programs and connects to
//! the configured addresses. A server is the owner's own program and is not confined, so its tools need
//! the right `mcp`.

pub mod buffer;
mod call;
mod catalogue;
mod client;
mod consent;
pub mod events;
mod http;
mod limits;
pub mod protocol;
mod raw;
mod redirect;
mod repeats;
pub mod schema;
mod server;
mod servers;
mod settings;
mod stdio;
#[cfg(test)]
mod tests;

use std::any::Any;
use std::path::Path;
use std::sync::{Arc, Mutex};

use peacrab::agent::tool::{ExternalTools, ToolProvider};
use peacrab::agent::{Health, Hub, Report, Restarted, Service, Services};
use peacrab::base::{Cancel, Result, Stop, lock, text};
use peacrab::config::Config;
use peacrab::extension::{Rows, State};
use peacrab::sandbox::Right;

use self::servers::Servers;

pub const ROWS: Rows = &[
    &settings::SECTION,
    &ToolProvider {
        title: "MCP tools",
        remedy: "Choose fewer with a server's `tools` key.",
        needs: Right::ExternalTools,
        open,
    },
    &(&Lifecycle as &dyn Service),
];

struct Current(Mutex<Option<Arc<Servers>>>);

impl State for Current {
    fn new(_: &Path) -> Current {
        Current(Mutex::default())
    }
}

fn current(config: &Config, services: &Services) -> Arc<Servers> {
    let mut servers = lock(&services.state.get::<Current>().0);
    Arc::clone(servers.get_or_insert_with(|| Servers::shared(config, &services.toolbox.documents)))
}

/// A run holds these servers to its end, whatever a reload does meanwhile.
fn open(config: &Config, services: &Services, cancel: &Cancel) -> Result<ExternalTools, Stop> {
    let servers = current(config, services);
    Ok(ExternalTools {
        specs: servers.tools(cancel)?,
        action: Box::new(move |call, context| call::action(call, context, Arc::clone(&servers))),
    })
}

struct Lifecycle;

impl Service for Lifecycle {
    fn open(&self, hub: &Arc<Hub>, is_server: bool) {
        if is_server {
            current(&hub.config(), hub.services()).start();
        }
    }

    fn reload(&self, hub: &Arc<Hub>) -> Result<Option<Restarted>> {
        let (config, services) = (hub.config(), hub.services());
        let (next, names) =
            current(&config, services).successor(&config, &services.toolbox.documents);
        let before = lock(&hub.state::<Current>().0).replace(next.into());
        // The old processes go first, unless a run still uses them.
        drop(before);
        current(&config, services).start();
        Ok(Some(Restarted {
            key: "mcpServers",
            title: "MCP servers",
            names,
        }))
    }

    fn keep_alive(&self, hub: &Hub) -> Option<Arc<dyn Any>> {
        Some(current(&hub.config(), hub.services()))
    }

    fn examine(&self, config: &Config, services: &Services, report: Report) {
        for (name, outcome) in current(config, services).examine() {
            let failed = |problem| {
                (
                    Health::Failed,
                    format!("{problem}. Check mcpServers.{name} in the config."),
                )
            };
            let finding =
                outcome.map_or_else(failed, |tools| (Health::Ok, text::count(tools, "tool")));
            report(&format!("MCP server {name}"), finding);
        }
    }
}
