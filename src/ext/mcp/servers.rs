//! All MCP servers, and which of their tools a model is offered.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::{Duration, Instant};

use peacrab::agent::tool::{RetryAdvice, ToolError, tool_error};
use peacrab::base::{Budget, Cancel, Stop, ToolSpec, lock, text};
use peacrab::config::Config;
use peacrab::limits::Seconds;
use serde_json::Value;

use super::buffer::{RpcMessage, Spool};
use super::catalogue::McpTool;
use super::limits::{MCP_FIRST_LIST_WAIT, MCP_OFFERED_BYTES, MCP_OFFERED_TOOLS};
use super::protocol::McpError;
use super::server::Server;
use super::settings::{McpServer, McpServers};

pub struct Servers {
    servers: Vec<Arc<Server>>,
    /// One for each of `servers`.
    guards: Vec<Arc<ServerGuard>>,
    started: OnceLock<Instant>,
    /// What was last logged about tools that are not offered.
    warning: Mutex<String>,
}

/// Closes its server when dropped. The server's own `Arc` cannot do that, since its threads hold it too.
struct ServerGuard(Arc<Server>);

impl Drop for ServerGuard {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Servers {
    /// The servers that this process already has, if anyone still holds them and the config names the same.
    pub fn shared(config: &Config, documents: &Arc<Budget>) -> Arc<Servers> {
        static NEWEST: Mutex<Weak<Servers>> = Mutex::new(Weak::new());
        let mut newest = lock(&NEWEST);
        let are_wanted = |held: &Arc<Servers>| {
            let held = held
                .servers
                .iter()
                .map(|server| (&server.name, &server.config));
            held.eq(config.section::<McpServers>())
        };
        let held = newest.upgrade().filter(are_wanted);
        let servers = held.unwrap_or_else(|| Arc::new(Servers::new(config, documents, &[])));
        *newest = Arc::downgrade(&servers);
        servers
    }

    /// The servers of another config, which share those that have not changed; and the names of the others.
    pub fn successor(&self, config: &Config, documents: &Arc<Budget>) -> (Servers, Vec<String>) {
        let next = Servers::new(config, documents, &self.guards);
        let is_in = |server: &Arc<Server>, all: &Servers| {
            all.servers.iter().any(|own| Arc::ptr_eq(own, server))
        };
        let changed = self
            .servers
            .iter()
            .chain(&next.servers)
            .filter(|server| !(is_in(server, self) && is_in(server, &next)));
        let names: BTreeSet<_> = changed.map(|server| server.name.clone()).collect();
        (next, names.into_iter().collect())
    }

    fn new(config: &Config, documents: &Arc<Budget>, running: &[Arc<ServerGuard>]) -> Servers {
        let spool = Spool {
            folder: config.home.join("mcp"),
            budget: Arc::clone(documents),
        };
        let guard = |(name, own): (&String, &McpServer)| {
            let same = running
                .iter()
                .find(|guard| guard.0.name == *name && guard.0.config == *own);
            same.cloned().unwrap_or_else(|| {
                ServerGuard(Server::new(name, own, config.home.clone(), spool.clone())).into()
            })
        };
        let guards: Vec<_> = config.section::<McpServers>().iter().map(guard).collect();
        Servers {
            servers: guards.iter().map(|guard| Arc::clone(&guard.0)).collect(),
            guards,
            started: OnceLock::new(),
            warning: Mutex::default(),
        }
    }

    pub fn start(&self) -> Instant {
        let started = *self.started.get_or_init(|| {
            self.servers
                .iter()
                .for_each(|server| server.load_cached_tools());
            Instant::now()
        });
        self.servers.iter().for_each(Server::ensure_running);
        started
    }

    pub fn tools(&self, cancel: &Cancel) -> Result<Vec<ToolSpec>, Stop> {
        let started = self.start();
        for server in &self.servers {
            while server.awaits_first_list() && started.elapsed() < MCP_FIRST_LIST_WAIT {
                cancel.sleep(Duration::from_millis(5))?;
            }
        }
        let offered = self.offered().into_iter().flatten();
        Ok(offered.map(|tool| tool.spec.clone()).collect())
    }

    /// The tools that a model is offered, for each server. Servers take turns, so a large one crowds out
    /// no other.
    fn offered(&self) -> Vec<Vec<Arc<McpTool>>> {
        let listed: Vec<_> = self.servers.iter().map(|server| server.tools()).collect();
        let mut offered = vec![Vec::new(); listed.len()];
        let (mut names, mut bytes) = (BTreeSet::new(), 0);
        for turn in 0..listed.iter().map(Vec::len).max().unwrap_or(0) {
            for (tools, offered) in listed.iter().zip(&mut offered) {
                let Some(tool) = tools.get(turn) else {
                    continue;
                };
                let fits =
                    names.len() < MCP_OFFERED_TOOLS && bytes + tool.bytes() <= MCP_OFFERED_BYTES;
                // `a` with `b__c` and `a__b` with `c` have one name, and providers refuse it twice.
                if fits && names.insert(&tool.spec.name) {
                    bytes += tool.bytes();
                    offered.push(Arc::clone(tool));
                }
            }
        }
        self.warn_of_omitted(&listed, &offered);
        offered
    }

    fn warn_of_omitted(&self, listed: &[Vec<Arc<McpTool>>], offered: &[Vec<Arc<McpTool>>]) {
        let mut short = Vec::new();
        for ((server, listed), offered) in self.servers.iter().zip(listed).zip(offered) {
            if offered.len() < listed.len() {
                let (name, offered, listed) = (&server.name, offered.len(), listed.len());
                short.push(format!(
                    "mcpServers.{name}.tools ({offered} of {listed} offered)"
                ));
            }
        }
        let short = short.join(", ");
        let known = std::mem::replace(&mut *lock(&self.warning), short.clone());
        if !short.is_empty() && short != known {
            log::warn!(
                "A model is offered at most {MCP_OFFERED_TOOLS} MCP tools, in {}, and each name once. \
                 Name the ones that you need in {short}.",
                text::size(MCP_OFFERED_BYTES as u64)
            );
        }
    }

    /// Each server's name, with the number of its offered tools or why it does not start. Waits for all.
    pub fn examine(&self) -> Vec<(&str, Result<usize, String>)> {
        self.start();
        let up = |server: &Arc<Server>| server.client(&Cancel::default()).map(drop);
        let states: Vec<_> = self.servers.iter().map(up).collect();
        let all = self.servers.iter().zip(states).zip(self.offered());
        all.map(|((server, up), tools)| (server.name.as_str(), up.map(|()| tools.len())))
            .collect()
    }

    pub fn find(&self, name: &str) -> Option<(&Arc<Server>, Arc<McpTool>)> {
        // Offered tools go first. A run may also call one that has been crowded out since the run began.
        let offered = self.servers.iter().zip(self.offered());
        let listed = self.servers.iter().map(|server| (server, server.tools()));
        offered.chain(listed).find_map(|(server, tools)| {
            let tool = tools.into_iter().find(|tool| tool.spec.name == name)?;
            Some((server, tool))
        })
    }

    /// A call that may have run is never repeated.
    pub fn call(
        &self,
        name: &str,
        arguments: Value,
        usual_wait: Seconds,
        cancel: &Cancel,
    ) -> Result<RpcMessage, ToolError> {
        let gone = || tool_error("its server no longer has this tool", "Use another tool.");
        let (server, tool) = self.find(name).ok_or_else(gone)?;
        let arguments = tool.own_arguments(arguments);
        let wait = server.config.timeout_seconds.unwrap_or(usual_wait).0;
        let connect = || {
            server.client(cancel).map_err(|problem| {
                let problem = format!("the MCP server {} is down: {problem}", server.name);
                tool_error(problem, "Try again later.").with(RetryAdvice::Later)
            })
        };
        let mut reply = connect()?.call(&tool, &arguments, wait, cancel);
        if matches!(reply, Err(McpError::Expired)) {
            reply = connect()?.call(&tool, &arguments, wait, cancel);
        }
        reply.map_err(|error| match error {
            McpError::Rpc { .. } => {
                tool_error(error.to_string(), "Check the arguments before retrying.")
            }
            McpError::Expired => {
                tool_error(error.to_string(), "Try again later.").with(RetryAdvice::Later)
            }
            McpError::Unanswered | McpError::Broken(_) => tool_error(
                format!("{error}; the outcome is unknown"),
                "Check whether it took effect before retrying.",
            )
            .with(RetryAdvice::Uncertain),
        })
    }
}
