//! The keys of `config.json`. docs/config.md explains each.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::address::Target;
use crate::limits::{Limits, Seconds};

pub type Strings = BTreeMap<String, String>;

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Config {
    #[serde(skip)]
    pub home: PathBuf,
    pub listen: Option<String>,
    pub providers: BTreeMap<String, Provider>,
    pub agents: BTreeMap<String, Agent>,
    pub skills: Skills,
    pub owner: Option<Target>,
    pub chat_tokens: Vec<String>,
    pub preprocess: Vec<Rule>,
    pub limits: Limits,
    pub hooks: Vec<Hook>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub telegram: Option<Telegram>,
    pub heartbeat: Option<Heartbeat>,
    pub time_zone: Option<String>,
}

/// A provider, or one of its models: a key set for the model wins.
#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Provider {
    pub api: Option<Api>,
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    pub context_window: Option<usize>,
    pub max_output_tokens: Option<usize>,
    pub vision: Option<bool>,
    pub tools: Option<bool>,
    pub max_concurrent: Option<usize>,
    pub connect_seconds: Option<Seconds>,
    pub first_token_seconds: Option<Seconds>,
    pub stall_seconds: Option<Seconds>,
    pub headers: Strings,
    pub extra_body: Map<String, Value>,
    pub ca_file: Option<PathBuf>,
    pub models: BTreeMap<String, Provider>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub enum Api {
    #[serde(rename = "openai-completions")]
    Completions,
    #[serde(rename = "anthropic-messages")]
    Anthropic,
    #[serde(rename = "openai-responses")]
    Responses,
}

impl Api {
    pub fn name(self) -> &'static str {
        match self {
            Api::Completions => "openai-completions",
            Api::Anthropic => "anthropic-messages",
            Api::Responses => "openai-responses",
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Agent {
    pub model: Option<String>,
    pub fallbacks: Vec<String>,
    pub enabled: On,
    pub workspace: PathBuf,
    pub exec: ExecMode,
    pub deny_tools: Vec<String>,
    pub skills: Option<Vec<String>>,
    pub tool_summaries: On,
    pub read_dirs: Vec<PathBuf>,
    pub allow_commands: Vec<String>,
    pub allow_hosts: Vec<String>,
    pub groups: Rights,
}

/// What a conversation may use. A private one has all of these; a group has none unless granted.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Rights {
    pub exec: bool,
    pub write: bool,
    pub memory: bool,
    pub mcp: bool,
}

impl Agent {
    pub fn rights(&self, group: bool) -> Rights {
        if group {
            self.groups
        } else {
            Rights {
                exec: true,
                write: true,
                memory: true,
                mcp: true,
            }
        }
    }
}

/// A switch that is on unless set.
#[derive(Clone, Copy, Deserialize)]
pub struct On(pub bool);

impl Default for On {
    fn default() -> On {
        On(true)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ExecMode {
    #[default]
    Sandbox,
    Ask,
    Full,
    Off,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Skills {
    pub dirs: Vec<PathBuf>,
    pub entries: BTreeMap<String, SkillEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct SkillEntry {
    pub enabled: On,
    pub env: Strings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Rule {
    pub prefix: Option<String>,
    pub contains: Option<String>,
    pub equals: Option<String>,
    pub channel: Option<String>,
    pub action: Action,
    pub text: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Drop,
    Reply,
    Replace,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Hook {
    pub on: Moment,
    pub command: Vec<String>,
    pub timeout_seconds: Option<Seconds>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Moment {
    Message,
    BeforeTool,
    AfterTool,
    RunEnd,
}

#[derive(Clone, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct McpServer {
    /// Other clients' configs have it. `command` or `url` already tells.
    pub r#type: Option<String>,
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: Strings,
    pub url: Option<String>,
    pub headers: Strings,
    pub tools: Option<Vec<String>>,
    pub timeout_seconds: Option<Seconds>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Telegram {
    pub token: String,
    pub allow_from: Vec<i64>,
    pub agent: AgentId,
    pub base_url: Option<String>,
    pub previews: On,
    pub transcribe: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Heartbeat {
    pub every: Option<String>,
    pub to: Option<Target>,
    pub agent: AgentId,
    pub active_hours: Option<Hours>,
}

#[derive(Deserialize)]
pub struct AgentId(pub String);

impl Default for AgentId {
    fn default() -> AgentId {
        AgentId("main".into())
    }
}

/// `08:00-22:00`, as minutes after midnight. It may span midnight.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Hours {
    from: u16,
    to: u16,
}

impl Hours {
    pub fn contains(self, minute: u16) -> bool {
        if self.from < self.to {
            (self.from..self.to).contains(&minute)
        } else {
            !(self.to..self.from).contains(&minute)
        }
    }
}

impl TryFrom<String> for Hours {
    type Error = &'static str;

    fn try_from(hours: String) -> Result<Hours, Self::Error> {
        let minute = |time: &str| {
            let (hour, minute) = time.trim().split_once(':')?;
            let (hour, minute) = (
                hour.parse::<u8>().ok()?,
                minute.parse::<u8>().ok().filter(|&m| m < 60)?,
            );
            Some(u16::from(hour) * 60 + u16::from(minute)).filter(|&minute| minute <= 24 * 60)
        };
        let parsed = hours.split_once('-').and_then(|(from, to)| {
            Some(Hours {
                from: minute(from)?,
                to: minute(to)?,
            })
        });
        parsed.ok_or("expected hours such as 08:00-22:00")
    }
}
