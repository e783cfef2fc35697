//! What the client and its transports share.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub const STATELESS: &str = "2026-07-28";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedTool {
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
