//! Tools from MCP servers. Each server starts in the background, and again when it has died.
//! Its last tool list is kept on disk, so a slow start neither delays a run nor changes its prompt.

use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::client::Client;
use super::protocol::{ListedTool, Trouble};
use crate::base::cancel::{Cancel, Stop};
use crate::base::hash::released_hash;
use crate::base::masks::mask;
use crate::base::message::ToolSpec;
use crate::base::text;
use crate::base::threads::{lock, spawn};
use crate::config::{Config, McpServer};
use crate::limits::{MCP_BACK_OFF, MCP_FIRST_LIST_WAIT, Seconds};
use crate::storage::disk;
use crate::tool::outcome::{Fault, fault};

pub struct Servers {
    servers: Vec<Arc<Server>>,
    started: OnceLock<Instant>,
}

struct Server {
    name: String,
    config: McpServer,
    home: PathBuf,
    state: Mutex<ServerState>,
    connecting: AtomicBool,
    closing: Cancel,
}

#[derive(Default)]
struct ServerState {
    client: Option<Arc<Client>>,
    tools: Option<Arc<Vec<ListedTool>>>,
    failures: u32,
    /// The last failure to start, and when to try again.
    down: Option<(String, Instant)>,
}

impl Servers {
    pub fn new(config: &Config, _documents: &Arc<crate::base::budget::Budget>) -> Servers {
        let server = |(name, server): (&String, &McpServer)| {
            Arc::new(Server {
                name: name.clone(),
                config: server.clone(),
                home: config.home.clone(),
                state: Default::default(),
                connecting: Default::default(),
                closing: Default::default(),
            })
        };
        Servers {
            servers: config.mcp_servers.iter().map(server).collect(),
            started: OnceLock::new(),
        }
    }

    pub fn start(&self) -> Instant {
        let started = *self.started.get_or_init(|| {
            self.servers
                .iter()
                .for_each(|server| lock(&server.state).tools = server.remembered());
            Instant::now()
        });
        self.servers.iter().for_each(Server::revive);
        started
    }

    pub fn tools(&self, cancel: &Cancel) -> Result<Vec<ToolSpec>, Stop> {
        let started = self.start();
        let mut tools = Vec::new();
        for server in &self.servers {
            while lock(&server.state).tools.is_none()
                && server.connecting.load(SeqCst)
                && started.elapsed() < MCP_FIRST_LIST_WAIT
            {
                cancel.sleep(Duration::from_millis(5))?;
            }
            tools.extend(server.taken().iter().map(|tool| server.spec(tool)));
        }
        Ok(tools)
    }

    /// Each server's name, with the number of its tools or why it does not start. Waits for all.
    pub fn examine(&self) -> Vec<(&str, Result<usize, String>)> {
        self.start();
        let examine = |server: &Arc<Server>| {
            server
                .client(&Cancel::default())
                .map(|_| server.taken().len())
        };
        self.servers
            .iter()
            .map(|server| (server.name.as_str(), examine(server)))
            .collect()
    }

    /// A call is never repeated by us: it may have run.
    pub fn call(
        &self,
        name: &str,
        arguments: Value,
        usual_wait: Seconds,
        cancel: &Cancel,
    ) -> Result<Value, Fault> {
        let found = self.servers.iter().find_map(|server| {
            Some((
                server,
                server
                    .taken()
                    .into_iter()
                    .find(|tool| server.spec(tool).name == name)?,
            ))
        });
        let (server, tool) = found
            .ok_or_else(|| fault("its server no longer has this tool", "Use another tool."))?;
        let down = |problem| {
            fault(
                format!("the MCP server {} is down: {problem}", server.name),
                "Try again later.",
            )
        };
        let client = server.client(cancel).map_err(down)?;
        let timeout = server.config.timeout_seconds.unwrap_or(usual_wait).0;
        match client.call(&tool, arguments, timeout, cancel) {
            Ok(result) => Ok(result),
            Err(trouble @ Trouble::Rpc { .. }) => Err(fault(
                trouble.to_string(),
                "Check the arguments before retrying.",
            )),
            Err(trouble) => Err(fault(
                format!("{trouble}; the outcome is unknown"),
                "Check whether it took effect before retrying.",
            )),
        }
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        for server in &self.servers {
            server.closing.stop(Stop::Shutdown);
            lock(&server.state).client = None;
        }
    }
}

impl Server {
    fn cache(&self) -> PathBuf {
        self.home.join("mcp").join(format!("{}.json", self.name))
    }

    fn remembered(&self) -> Option<Arc<Vec<ListedTool>>> {
        serde_json::from_slice(&std::fs::read(self.cache()).ok()?)
            .ok()
            .map(Arc::new)
    }

    /// The tools that the config takes from this server.
    fn taken(&self) -> Vec<ListedTool> {
        let tools = lock(&self.state).tools.clone().unwrap_or_default();
        tools
            .iter()
            .filter(|tool| {
                self.config
                    .tools
                    .as_ref()
                    .is_none_or(|list| list.contains(&tool.name))
            })
            .cloned()
            .collect()
    }

    fn spec(&self, tool: &ListedTool) -> ToolSpec {
        let full = format!("{}__{}", self.name, tool.name);
        let mut name = full.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        if name != full || name.len() > 64 {
            name = format!(
                "{}_{}",
                text::head(&name, 57),
                text::tail(&released_hash(&full), 6)
            );
        }
        let mut schema = tool.input_schema.as_object().cloned().unwrap_or_default();
        schema.remove("$schema");
        schema.insert("type".into(), "object".into());
        schema.entry("properties").or_insert(serde_json::json!({}));
        let description = text::head(tool.description.as_deref().unwrap_or(""), 2000).to_owned();
        ToolSpec {
            name,
            description,
            parameters: serde_json::value::to_raw_value(&schema).unwrap_or_default(),
        }
    }

    /// Starts the server, or lists its tools again, in the background if that is due.
    fn revive(self: &Arc<Server>) {
        let state = lock(&self.state);
        let resting = state
            .down
            .as_ref()
            .is_some_and(|(_, until)| Instant::now() < *until);
        let well = state
            .client
            .as_ref()
            .is_some_and(|client| client.is_alive() && !client.list_is_stale());
        if well || resting || self.connecting.swap(true, SeqCst) {
            return;
        }
        let server = Arc::clone(self);
        let started = spawn("mcp-start", move || {
            server.connect();
            server.connecting.store(false, SeqCst);
        });
        self.connecting.fetch_and(started.is_ok(), SeqCst);
    }

    fn connect(&self) {
        let living = lock(&self.state).client.take_if(|client| client.is_alive());
        let client = living.map_or_else(
            || Client::open(&self.name, &self.config, &self.home, &self.closing).map(Arc::new),
            Ok,
        );
        let listed = client.and_then(|client| Ok((client.list(&self.closing)?, client)));
        let mut state = lock(&self.state);
        match listed {
            _ if self.closing.check().is_err() => {}
            Ok((tools, client)) => {
                if state.tools.as_deref() != Some(&tools) {
                    let json = serde_json::to_vec(&tools).unwrap_or_default();
                    let _ = disk::make_folder(&self.home.join("mcp"))
                        .and_then(|()| disk::replace(&self.cache(), &json, None));
                }
                *state = ServerState {
                    client: Some(client),
                    tools: Some(Arc::new(tools)),
                    failures: 0,
                    down: None,
                };
            }
            Err(trouble) => {
                log::error!("MCP server {}: {trouble}", self.name);
                let wait = Duration::from_millis(500 << state.failures.min(8)).min(MCP_BACK_OFF);
                (state.down, state.client) =
                    (Some((trouble.to_string(), Instant::now() + wait)), None);
                state.failures += 1;
            }
        }
    }

    fn client(self: &Arc<Server>, cancel: &Cancel) -> Result<Arc<Client>, String> {
        self.revive();
        while self.connecting.load(SeqCst) {
            cancel
                .sleep(Duration::from_millis(5))
                .map_err(|_| "the run was stopped")?;
        }
        let state = lock(&self.state);
        state.client.clone().ok_or_else(|| {
            mask(
                state
                    .down
                    .as_ref()
                    .map_or("it cannot start", |(why, _)| why),
            )
        })
    }
}
