//! The MCP client, for versions with a handshake and the stateless one, over either transport.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use peacrab::base::{Cancel, lock};
use peacrab::sandbox::child;
use serde::Deserialize;
use serde_json::{Value, json};

use super::buffer::{RpcMessage, Spool};
use super::catalogue::{Listing, McpTool};
use super::http::Http;
use super::limits::{
    MCP_CALL_ROUNDS, MCP_CANCEL_WAIT, MCP_INSTRUCTIONS_BYTES, MCP_PAGES, MCP_PROBE_WAIT,
    MCP_START_WAIT, MCP_STATE_BYTES, MCP_TIMEOUTS,
};
use super::protocol::{ConnectionStatus, McpError, STATELESS};
use super::raw::{self, RawField};
use super::settings::McpServer;
use super::stdio::Stdio;

const LEGACY: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];
const UNSUPPORTED_VERSION: i64 = -32022;

enum Transport {
    Stdio(Stdio),
    Http(Http),
}

pub struct Client {
    transport: Transport,
    status: Arc<ConnectionStatus>,
    next_id: AtomicU64,
    /// The agreed version; empty during a legacy handshake.
    version: &'static str,
    /// How the server says that its tools are used.
    pub instructions: String,
    list_expires: Mutex<Option<Instant>>,
    /// A call got no answer, so the server may be stuck in it.
    suspect: AtomicBool,
    timeouts: AtomicU32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Handshake<'a> {
    #[serde(borrow)]
    protocol_version: RawField<'a>,
    supported_versions: RawField<'a>,
    instructions: RawField<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolPage<'a> {
    #[serde(borrow)]
    tools: RawField<'a>,
    next_cursor: RawField<'a>,
    ttl_ms: RawField<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CallState<'a> {
    #[serde(borrow)]
    result_type: RawField<'a>,
    input_requests: RawField<'a>,
    request_state: RawField<'a>,
}

impl Client {
    /// `initialize` goes first. A stateless server is bound to refuse it in good order, whereas older
    /// ones exit, hang or stop serving their other clients at a method that they do not know.
    pub fn open(
        name: &str,
        config: &McpServer,
        home: &Path,
        spool: &Spool,
        cancel: &Cancel,
    ) -> Result<Client, McpError> {
        let mut client = Client::start(name, config, home, spool)?;
        let Err(refusal) = client.initialise(cancel) else {
            return Ok(client);
        };
        if !client.is_alive() || cancel.check().is_err() {
            return Err(refusal);
        }
        // A new process, since the official SDK lets the first request fix a connection's protocol version.
        drop(client);
        let mut client = Client::start(name, config, home, spool)?;
        match (client.discover(cancel), refusal) {
            (Ok(()), _) => Ok(client),
            (Err(error), McpError::Rpc { code, .. }) if code == UNSUPPORTED_VERSION => Err(error),
            (Err(_), refusal) => Err(refusal),
        }
    }

    fn start(
        name: &str,
        config: &McpServer,
        home: &Path,
        spool: &Spool,
    ) -> Result<Client, McpError> {
        let status = Arc::<ConnectionStatus>::default();
        let (shared, spool) = (Arc::clone(&status), spool.clone());
        let transport = if let Some(url) = &config.url {
            Transport::Http(Http::new(url, &config.headers, shared, spool))
        } else {
            let program = config.command.as_deref().unwrap_or("");
            let mut command = child::configured(program, &config.args, home);
            command.envs(&config.env);
            let start_error = |cause| McpError::Broken(format!("cannot start {program}: {cause}"));
            Transport::Stdio(Stdio::start(name, command, shared, spool).map_err(start_error)?)
        };
        Ok(Client {
            transport,
            status,
            next_id: 1.into(),
            version: "",
            instructions: String::new(),
            list_expires: None.into(),
            suspect: false.into(),
            timeouts: 0.into(),
        })
    }

    fn initialise(&mut self, cancel: &Cancel) -> Result<(), McpError> {
        let hello =
            json!({"protocolVersion": LEGACY[0], "capabilities": {}, "clientInfo": client_info()});
        let reply = self.request("initialize", hello, None, MCP_START_WAIT, cancel)?;
        let handshake: Handshake = reply.result()?;
        let theirs = raw::start(handshake.protocol_version, 40);
        self.instructions = raw::start(handshake.instructions, MCP_INSTRUCTIONS_BYTES);
        drop(reply);
        let known = LEGACY.into_iter().find(|version| *version == theirs);
        self.version = known.ok_or_else(|| {
            McpError::Broken(format!("it speaks MCP {theirs:?}, which we do not"))
        })?;
        let notice = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        self.send(&notice, None, MCP_START_WAIT, cancel).map(drop)
    }

    fn discover(&mut self, cancel: &Cancel) -> Result<(), McpError> {
        self.version = STATELESS;
        let reply = self.request("server/discover", json!({}), None, MCP_START_WAIT, cancel)?;
        let mut shared = false;
        let handshake: Handshake = reply.result()?;
        self.instructions = raw::start(handshake.instructions, MCP_INSTRUCTIONS_BYTES);
        raw::each(handshake.supported_versions, |one| {
            shared |= raw::start(Some(one), 40) == STATELESS;
        });
        if !shared {
            return Err(McpError::Broken("it speaks no MCP that we do".into()));
        }
        Ok(())
    }

    pub fn is_alive(&self) -> bool {
        !self.status.dead.load(SeqCst) && self.timeouts.load(SeqCst) < MCP_TIMEOUTS
    }

    /// Listing is also the health check of a suspect server: all versions have it, unlike `ping`.
    pub fn should_list(&self) -> bool {
        self.suspect.load(SeqCst)
            || self.status.list_changed.load(SeqCst)
            || lock(&self.list_expires).is_some_and(|at| Instant::now() > at)
    }

    pub fn list<'a>(
        &self,
        config: &'a McpServer,
        cancel: &Cancel,
    ) -> Result<Listing<'a>, McpError> {
        self.status.list_changed.store(false, SeqCst);
        let deadline = Instant::now() + MCP_START_WAIT;
        let (mut listing, mut params) = (Listing::new(config), json!({}));
        let mut cursors = BTreeSet::new();
        for _ in 0..MCP_PAGES {
            let wait = if self.suspect.swap(false, SeqCst) {
                MCP_PROBE_WAIT
            } else {
                deadline.saturating_duration_since(Instant::now())
            };
            let reply = self.request("tools/list", params, None, wait, cancel)?;
            let page: ToolPage = reply.result()?;
            raw::each(page.tools, |tool| listing.add(tool));
            let lasts = page.ttl_ms.and_then(|ms| ms.get().parse::<u64>().ok());
            let lasts = lasts.map(|millis| Duration::from_millis(millis.clamp(60_000, 86_400_000)));
            *lock(&self.list_expires) = lasts.map(|lasts| Instant::now() + lasts);
            let cursor = echoed(page.next_cursor)?;
            if cursor.is_none() || !cursors.insert(cursor.clone()) {
                return Ok(listing);
            }
            params = json!({"cursor": cursor});
        }
        listing.leave_out(format!("all after page {MCP_PAGES} of its list"));
        Ok(listing)
    }

    pub fn call(
        &self,
        tool: &McpTool,
        arguments: &Value,
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<RpcMessage, McpError> {
        let mut params = json!({"name": tool.name, "arguments": arguments});
        for _ in 0..MCP_CALL_ROUNDS {
            let reply = self.request("tools/call", params.clone(), Some(tool), wait, cancel)?;
            self.timeouts.store(0, SeqCst);
            let state: CallState = reply.result()?;
            if raw::start(state.result_type, 40) != "input_required" {
                return Ok(reply);
            }
            let asks = state.input_requests;
            if asks.is_some_and(|requests| requests.get().contains('"')) {
                break;
            }
            if let Some(state) = echoed(state.request_state)? {
                params["requestState"] = state.into();
            }
        }
        Err(McpError::Rpc {
            code: 0,
            message: "the server wants input that we cannot give".into(),
        })
    }

    fn request(
        &self,
        method: &str,
        mut params: Value,
        tool: Option<&McpTool>,
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<RpcMessage, McpError> {
        if self.version == STATELESS {
            params["_meta"] = json!({
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientCapabilities": {},
                "io.modelcontextprotocol/clientInfo": client_info(),
            });
        }
        let id = self.next_id.fetch_add(1, SeqCst);
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        let reply = self.send(&message, tool, wait, cancel);
        if matches!(reply, Err(McpError::Unanswered)) && tool.is_some() {
            self.abandon(id, cancel);
        }
        reply?.ok_or(McpError::Unanswered)
    }

    fn abandon(&self, id: u64, cancel: &Cancel) {
        let over_http = matches!(self.transport, Transport::Http(_));
        // In stateless HTTP, closing the connection has already cancelled the call.
        if !(over_http && self.version == STATELESS) {
            let notice = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
            let _ = self.send(&notice, None, MCP_CANCEL_WAIT, &Cancel::default());
        }
        self.suspect.store(true, SeqCst);
        // A call that the user stopped says nothing about the server.
        if cancel.check().is_ok() {
            self.timeouts.fetch_add(1, SeqCst);
        }
    }

    /// The reply to a request, or `None` for a notification.
    fn send(
        &self,
        message: &Value,
        tool: Option<&McpTool>,
        wait: Duration,
        cancel: &Cancel,
    ) -> Result<Option<RpcMessage>, McpError> {
        let mirrored = tool.map_or(&[][..], |tool| &tool.mirrored);
        match &self.transport {
            Transport::Stdio(stdio) => stdio.send(message, wait, cancel),
            Transport::Http(http) => http.send(message, self.version, mirrored, wait, cancel),
        }
    }
}

/// A string that the server wants back.
fn echoed(field: RawField) -> Result<Option<String>, McpError> {
    if field.is_some_and(|json| json.get().len() > MCP_STATE_BYTES) {
        return Err(McpError::Broken(
            "the server sent a cursor or a state that is too long to send back".into(),
        ));
    }
    Ok(raw::string(field, MCP_STATE_BYTES))
}

fn client_info() -> Value {
    json!({"name": "peacrab", "version": env!("CARGO_PKG_VERSION")})
}
