//! The MCP protocol in both its eras, over either transport.

use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::{Value, json};

use super::http::Http;
use super::protocol::{ListedTool, STATELESS, Signs, Trouble};
use super::stdio::Stdio;
use crate::base::cancel::Cancel;
use crate::base::threads::lock;
use crate::config::McpServer;
use crate::limits::{MCP_PAGES, MCP_PROBE_WAIT, MCP_START_WAIT, MCP_TOOLS};

const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const UNSUPPORTED_VERSION: i64 = -32022;

enum Transport {
    Stdio(Stdio),
    Http(Http),
}

pub struct Client {
    transport: Transport,
    signs: Arc<Signs>,
    next_id: AtomicU64,
    /// The agreed version; empty during a legacy handshake.
    version: Mutex<&'static str>,
    list_expires: Mutex<Option<Instant>>,
}

impl Client {
    pub fn open(
        name: &str,
        config: &McpServer,
        home: &Path,
        cancel: &Cancel,
    ) -> Result<Client, Trouble> {
        let signs = Arc::<Signs>::default();
        let transport = match (&config.url, &config.command) {
            (Some(url), _) => Transport::Http(Http::new(url, &config.headers, Arc::clone(&signs))),
            (None, program) => {
                let program = program.as_deref().unwrap_or("");
                let started = Stdio::start(name, program, config, home, Arc::clone(&signs));
                Transport::Stdio(
                    started.map_err(|cause| {
                        Trouble::Broken(format!("cannot start {program}: {cause}"))
                    })?,
                )
            }
        };
        let client = Client {
            transport,
            signs,
            next_id: 1.into(),
            version: "".into(),
            list_expires: None.into(),
        };
        if !client.discover(MCP_PROBE_WAIT, cancel) {
            match client.initialise(cancel) {
                // A slow starter may have taken the probe after we stopped waiting for it.
                Err(Trouble::Rpc {
                    code: UNSUPPORTED_VERSION,
                    ..
                }) if client.discover(MCP_START_WAIT, cancel) => {}
                other => other?,
            }
        }
        Ok(client)
    }

    pub fn is_alive(&self) -> bool {
        !self.signs.dead.load(SeqCst)
    }

    pub fn list_is_stale(&self) -> bool {
        self.signs.list_changed.load(SeqCst)
            || lock(&self.list_expires).is_some_and(|at| Instant::now() > at)
    }

    fn discover(&self, wait: Duration, cancel: &Cancel) -> bool {
        *lock(&self.version) = STATELESS;
        let found = self
            .request("server/discover", json!({}), None, wait, cancel)
            .unwrap_or_default();
        found["supportedVersions"]
            .as_array()
            .is_some_and(|versions| versions.contains(&STATELESS.into()))
    }

    fn initialise(&self, cancel: &Cancel) -> Result<(), Trouble> {
        *lock(&self.version) = "";
        let hello =
            json!({"protocolVersion": LEGACY[0], "capabilities": {}, "clientInfo": client_info()});
        let answer = self.request("initialize", hello, None, MCP_START_WAIT, cancel)?;
        let version = LEGACY
            .into_iter()
            .find(|version| answer["protocolVersion"] == *version);
        let unknown = || {
            Trouble::Broken(format!(
                "it speaks MCP {}, which we do not",
                answer["protocolVersion"]
            ))
        };
        *lock(&self.version) = version.ok_or_else(unknown)?;
        self.send(
            &json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
            None,
            MCP_START_WAIT,
            cancel,
        )
        .map(drop)
    }

    /// Sorted by name, so that the prompt does not depend on the server's order.
    pub fn list(&self, cancel: &Cancel) -> Result<Vec<ListedTool>, Trouble> {
        self.signs.list_changed.store(false, SeqCst);
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..MCP_PAGES {
            let page = self.request("tools/list", params.clone(), None, MCP_START_WAIT, cancel)?;
            tools.extend(
                page["tools"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|tool| ListedTool::deserialize(tool).ok()),
            );
            let lasts = page["ttlMs"]
                .as_u64()
                .map(|millis| Duration::from_millis(millis.clamp(60_000, 86_400_000)));
            *lock(&self.list_expires) = lasts.map(|lasts| Instant::now() + lasts);
            if !page["nextCursor"].is_string()
                || page["nextCursor"] == params["cursor"]
                || tools.len() >= MCP_TOOLS
            {
                break;
            }
            params = json!({"cursor": page["nextCursor"]});
        }
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        tools.dedup_by(|a, b| a.name == b.name);
        tools.truncate(MCP_TOOLS);
        Ok(tools)
    }

    pub fn call(
        &self,
        tool: &ListedTool,
        arguments: Value,
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<Value, Trouble> {
        let mut params = json!({"name": tool.name, "arguments": arguments});
        for _ in 0..5 {
            match self.request("tools/call", params.clone(), Some(tool), wait, cancel) {
                Err(Trouble::Expired) => self.initialise(cancel)?,
                Ok(result) if result["resultType"] == "input_required" => {
                    if result["inputRequests"]
                        .as_object()
                        .is_some_and(|requests| !requests.is_empty())
                    {
                        break;
                    }
                    params["requestState"] = result["requestState"].clone();
                }
                other => return other,
            }
        }
        Err(Trouble::Rpc {
            code: 0,
            message: "the server wants input that we cannot give".into(),
        })
    }

    fn request(
        &self,
        method: &str,
        mut params: Value,
        tool: Option<&ListedTool>,
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<Value, Trouble> {
        let stateless = *lock(&self.version) == STATELESS;
        if stateless {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client_info(),
            });
        }
        let id = self.next_id.fetch_add(1, SeqCst);
        let reply = self.send(
            &json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}),
            tool,
            wait,
            cancel,
        );
        let closing_cancels = stateless && matches!(self.transport, Transport::Http(_));
        if matches!(reply, Err(Trouble::Unanswered)) && tool.is_some() && !closing_cancels {
            let notice = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
            let _ = self.send(
                &notice,
                None,
                Duration::from_millis(300),
                &Cancel::default(),
            );
        }
        let mut reply = reply?;
        match &reply["error"] {
            Value::Null => Ok(reply["result"].take()),
            error => {
                let message = error["message"].as_str().unwrap_or("failed").to_owned();
                Err(Trouble::Rpc {
                    code: error["code"].as_i64().unwrap_or(0),
                    message,
                })
            }
        }
    }

    /// The reply to a request, or null for a notification.
    fn send(
        &self,
        message: &Value,
        tool: Option<&ListedTool>,
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<Value, Trouble> {
        let version = *lock(&self.version);
        match &self.transport {
            Transport::Stdio(stdio) => stdio.send(message, wait, cancel),
            Transport::Http(http) => http.send(message, version, tool, wait, cancel),
        }
    }
}

fn client_info() -> Value {
    json!({"name": "peacrab", "version": env!("CARGO_PKG_VERSION")})
}
