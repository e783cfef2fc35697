//! What clients see of a run: its events and its result.

use serde::{Deserialize, Serialize};

use super::address::SessionKey;
use super::error::Error;
use super::json::is_default;
use super::message::{Attachment, Usage};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Numbered {
    pub seq: u64,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "stream", rename_all = "lowercase")]
pub enum Event {
    Lifecycle(Phase),
    Tool(ToolEvent),
    Text {
        delta: String,
    },
    Reasoning {
        delta: String,
    },
    Reset {
        text: String,
    },
    Notice {
        kind: Notice,
        message: String,
    },
    End {
        result: Box<RunResult>,
    },
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    tag = "phase",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
pub enum Phase {
    Accepted {
        run_id: String,
        session_key: SessionKey,
    },
    Start,
    End {
        status: Status,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolEvent {
    #[serde(flatten)]
    pub line: ToolLine,
    pub call_id: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_id: Option<String>,
    /// That approval, as the API lists it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<serde_json::Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolLine {
    pub name: String,
    pub status: ToolStatus,
    /// For an approval, exactly what is asked.
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolStatus {
    Start,
    Approval,
    Ok,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Notice {
    Retry,
    Failover,
    Compaction,
    Waiting,
    #[serde(other)]
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Queued,
    Running,
    Ok,
    Error,
    Aborted,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Status::Queued => "queued",
            Status::Running => "running",
            Status::Ok => "ok",
            Status::Error => "error",
            Status::Aborted => "aborted",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunResult {
    pub run_id: String,
    pub session_key: SessionKey,
    pub status: Status,
    pub reply: String,
    pub text: String,
    pub silent: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub dropped: bool,
    pub tools: Vec<ToolLine>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merged_into: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub usage: Tokens,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<WindowUse>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}

impl RunResult {
    pub fn new(run_id: &str, session: &SessionKey, status: Status, reply: &str) -> RunResult {
        RunResult {
            run_id: run_id.to_owned(),
            session_key: session.clone(),
            status,
            reply: reply.to_owned(),
            text: reply.to_owned(),
            silent: false,
            dropped: false,
            tools: Vec::new(),
            attachments: Vec::new(),
            merged_into: None,
            model: None,
            usage: Tokens::default(),
            context: None,
            error: None,
        }
    }

    pub fn failed(run_id: &str, session: &SessionKey, error: Error) -> RunResult {
        let text = error.message.clone();
        RunResult {
            text,
            error: Some(error),
            ..RunResult::new(run_id, session, Status::Error, "")
        }
    }
}

/// Usage summed over attempts. Here `input` includes the cached tokens.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
}

impl Tokens {
    pub fn add(&mut self, usage: &Usage) {
        self.input += usage.prompt();
        self.output += u64::from(usage.output);
        self.cache_read += u64::from(usage.cache_read);
    }

    pub fn total(&self) -> u64 {
        self.input + self.output
    }
}

/// How full the model's window was after the run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WindowUse {
    pub tokens: u64,
    pub window: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QueueMode {
    #[default]
    Followup,
    Steer,
    Collect,
    Interrupt,
}

impl QueueMode {
    pub fn name(self) -> &'static str {
        match self {
            QueueMode::Followup => "followup",
            QueueMode::Steer => "steer",
            QueueMode::Collect => "collect",
            QueueMode::Interrupt => "interrupt",
        }
    }
}
