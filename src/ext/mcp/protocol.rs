//! What the client and its transports share.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde::Deserialize;

use super::limits::MCP_NAME_BYTES;
use super::raw::{self, RawField};

pub const STATELESS: &str = "2026-07-28";

pub enum McpError {
    Rpc {
        code: i64,
        message: String,
    },
    /// The server has forgotten our session, and did not take the request.
    Expired,
    Unanswered,
    Broken(String),
}

impl fmt::Display for McpError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            McpError::Rpc { code, message } => write!(f, "{message} (MCP error {code})"),
            McpError::Expired => f.write_str("the server ended the session"),
            McpError::Unanswered => f.write_str("the server did not answer in time"),
            McpError::Broken(problem) => f.write_str(problem),
        }
    }
}

/// Any JSON-RPC message.
#[derive(Deserialize)]
pub struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: RawField<'a>,
    id: RawField<'a>,
    /// A server's own ids can equal ours, so only this tells a request from a reply.
    method: RawField<'a>,
    pub result: RawField<'a>,
    error: RawField<'a>,
}

#[derive(Deserialize)]
struct RpcError<'a> {
    #[serde(borrow)]
    code: RawField<'a>,
    message: RawField<'a>,
}

impl Envelope<'_> {
    /// False for the JSON of a proxy's error page.
    pub fn is_reply(&self) -> bool {
        self.jsonrpc.is_some() && self.method.is_none()
    }

    /// The request of ours that this answers. Some servers return the number as a string.
    pub fn answers(&self) -> Option<u64> {
        if self.method.is_some() {
            return None;
        }
        self.id?.get().trim_matches('"').parse().ok()
    }

    pub fn failure(&self) -> Option<McpError> {
        let error: RpcError = raw::fields(self.error?.get()).unwrap_or(RpcError {
            code: None,
            message: self.error,
        });
        let code = error.code.and_then(|code| code.get().parse().ok());
        Some(McpError::Rpc {
            code: code.unwrap_or(0),
            message: raw::start(error.message, 500),
        })
    }
}

/// What a transport has noticed about its connection, for the client to act on.
#[derive(Default)]
pub struct ConnectionStatus {
    pub dead: AtomicBool,
    pub list_changed: AtomicBool,
}

impl ConnectionStatus {
    /// Handles a message that the server started, and returns our answer if it needs one.
    pub fn answer(&self, message: &Envelope) -> Option<String> {
        let method = raw::start(Some(message.method?), MCP_NAME_BYTES);
        if method == "notifications/tools/list_changed" {
            self.list_changed.store(true, SeqCst);
        }
        // The id is echoed as it came, and only a string or a number is sure to fit on one line.
        let is_id = |id: &str| id.len() <= MCP_NAME_BYTES && !id.starts_with(['[', '{']);
        let id = message.id.filter(|id| is_id(id.get()))?;
        let outcome = if method == "ping" {
            r#""result":{}"#
        } else {
            r#""error":{"code":-32601,"message":"not supported"}"#
        };
        Some(format!(r#"{{"id":{id},"jsonrpc":"2.0",{outcome}}}"#))
    }
}
