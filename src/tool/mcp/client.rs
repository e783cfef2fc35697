//! The MCP protocol in both its eras, over either transport.

use std::fmt;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::http::Http;
use super::stdio::Stdio;
use crate::cancel::Cancel;
use crate::config::McpServer;
use crate::threads::lock;

pub const STATELESS: &str = "2026-07-28";
const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const UNSUPPORTED_VERSION: i64 = -32022;
/// A legacy server may answer the probe with silence.
const PROBE_WAIT: Duration = Duration::from_secs(2);
const START_WAIT: Duration = Duration::from_secs(60);
const PAGES: usize = 50;
const TOOLS: usize = 500;
/// One message from a server. Past it, the call fails.
pub const MESSAGE_BYTES: usize = 8 << 20;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub name: String,
    pub description: Option<String>,
    #[serde(default)]
    pub input_schema: Value,
}

pub enum Trouble {
    Rpc {
        code: i64,
        message: String,
    },
    /// The server has forgotten our session, and did not take the request.
    Expired,
    Unanswered,
    Broken(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Trouble::Rpc { code, message } => write!(f, "{message} (MCP error {code})"),
            Trouble::Expired => f.write_str("the server ended the session"),
            Trouble::Unanswered => f.write_str("the server did not answer in time"),
            Trouble::Broken(problem) => f.write_str(problem),
        }
    }
}

/// What a transport learns by itself.
#[derive(Default)]
pub struct Signs {
    pub dead: AtomicBool,
    pub list_changed: AtomicBool,
}

impl Signs {
    /// Handles a message that the server started, and returns our answer if it needs one.
    pub fn answer(&self, message: &Value) -> Option<Value> {
        self.list_changed.fetch_or(
            message["method"] == "notifications/tools/list_changed",
            SeqCst,
        );
        let id = message.get("id")?;
        Some(match message["method"] == "ping" {
            true => json!({"jsonrpc": "2.0", "id": id, "result": {}}),
            false => {
                json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "not supported"}})
            }
        })
    }
}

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
        if !client.discover(PROBE_WAIT, cancel) {
            match client.initialise(cancel) {
                // A slow starter may have taken the probe after we stopped waiting for it.
                Err(Trouble::Rpc {
                    code: UNSUPPORTED_VERSION,
                    ..
                }) if client.discover(START_WAIT, cancel) => {}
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
        let answer = self.request("initialize", hello, None, START_WAIT, cancel)?;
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
            START_WAIT,
            cancel,
        )
        .map(drop)
    }

    /// Sorted by name, so that the prompt does not depend on the server's order.
    pub fn list(&self, cancel: &Cancel) -> Result<Vec<Listed>, Trouble> {
        self.signs.list_changed.store(false, SeqCst);
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..PAGES {
            let page = self.request("tools/list", params.clone(), None, START_WAIT, cancel)?;
            tools.extend(
                page["tools"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|tool| Listed::deserialize(tool).ok()),
            );
            let lasts = page["ttlMs"]
                .as_u64()
                .map(|millis| Duration::from_millis(millis.clamp(60_000, 86_400_000)));
            *lock(&self.list_expires) = lasts.map(|lasts| Instant::now() + lasts);
            if !page["nextCursor"].is_string()
                || page["nextCursor"] == params["cursor"]
                || tools.len() >= TOOLS
            {
                break;
            }
            params = json!({"cursor": page["nextCursor"]});
        }
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        tools.dedup_by(|a, b| a.name == b.name);
        tools.truncate(TOOLS);
        Ok(tools)
    }

    pub fn call(
        &self,
        tool: &Listed,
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
        tool: Option<&Listed>,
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
        tool: Option<&Listed>,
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
