//! The keys of `config.json`. docs/config.md explains each.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::channels::{ChannelConfig, ChannelKind};
use super::engine::Engine;
use super::network::Network;
use super::person::{Person, Right};
use super::roster::Roster;
use super::zone::{named_zone, system_zone};
use crate::base::address::Target;
use crate::base::error::{Code, Result};
use crate::base::json::TextOr;
use crate::base::{clock, text};
use crate::limits::{Limits, Seconds};

pub type Strings = BTreeMap<String, String>;

/// Any other key at the top is a channel's section, or a mistake.
pub const TOP_LEVEL_KEYS: [&str; 16] = [
    "listen",
    "providers",
    "agents",
    "skills",
    "owner",
    "people",
    "chatTokens",
    "preprocess",
    "limits",
    "hooks",
    "mcpServers",
    "webhooks",
    "search",
    "converters",
    "heartbeat",
    "timeZone",
];

/// A run takes one `Arc` of this when it starts, and reads no other.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object")]
pub struct Config {
    pub listen: Option<String>,
    pub providers: BTreeMap<String, Provider>,
    pub agents: BTreeMap<String, Agent>,
    pub skills: Skills,
    pub owner: Option<Target>,
    pub people: BTreeMap<String, Person>,
    pub chat_tokens: Vec<String>,
    pub preprocess: Vec<Rule>,
    pub limits: Limits,
    pub hooks: Vec<Hook>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub webhooks: BTreeMap<String, Webhook>,
    #[serde(deserialize_with = "super::engine::one_or_list")]
    pub search: Vec<Engine>,
    /// By a file's extension.
    pub converters: BTreeMap<String, Vec<String>>,

    pub heartbeat: Option<Heartbeat>,
    pub time_zone: Option<String>,
    #[serde(skip)]
    pub home: PathBuf,
    /// The channels that have a section, by name.
    #[serde(skip)]
    pub channels: BTreeMap<String, ChannelConfig>,
    #[serde(skip)]
    pub roster: Roster,
    /// Of the file, just before it was read.
    #[serde(skip)]
    pub stamp: crate::storage::disk::Stamp,
    /// Why the file may have been misread.
    #[serde(skip)]
    pub warning: Option<String>,
    #[serde(skip)]
    pub(super) channel_kinds: Vec<ChannelKind>,
    #[serde(skip)]
    pub(super) zone: OnceLock<TimeZone>,
}

/// A provider, or one of its models: a key set for the model wins.
#[derive(Clone, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Provider {
    pub api: Option<String>,
    pub base_url: Option<String>,
    #[serde(deserialize_with = "one_or_more_keys")]
    pub api_key: Option<Vec<String>>,
    pub context_window: Option<usize>,
    pub max_output_tokens: Option<usize>,
    pub vision: Option<bool>,
    pub pdf: Option<bool>,
    pub tools: Option<bool>,
    pub tool_style: Option<ToolStyle>,
    pub warm_up: Option<bool>,
    pub max_concurrent: Option<usize>,
    pub connect_seconds: Option<Seconds>,
    pub first_token_seconds: Option<Seconds>,
    pub stall_seconds: Option<Seconds>,
    pub headers: Strings,
    pub extra_body: Map<String, Value>,
    pub ca_file: Option<PathBuf>,
    pub price: Option<Price>,
    pub models: BTreeMap<String, Provider>,
}

fn one_or_more_keys<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Vec<String>>, D::Error> {
    Ok(
        Option::<TextOr<Vec<String>>>::deserialize(deserializer)?.map(|keys| match keys {
            TextOr::Text(key) => vec![key.into_owned()],
            TextOr::Other(keys) => keys,
        }),
    )
}

/// For a million tokens, in any one currency.
#[derive(Clone, Copy, Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with input and output"
)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// As `input`, unless it is given.
    pub cache_read: Option<f64>,
}

/// How a model is asked to use tools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ToolStyle {
    #[default]
    Auto,
    Native,
    Guided,
}

#[derive(Clone, Default, Deserialize)]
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
    pub write_dirs: Vec<PathBuf>,
    pub allow_commands: Vec<String>,
    pub allow_hosts: Vec<String>,
    pub groups: GroupRights,
    pub network: Network,
    pub auto_notes: On,
    /// Those of the config that its `network` lets it reach.
    #[serde(skip)]
    pub search: Vec<Engine>,
}

/// The rights that a group lacks unless they are switched on here.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct GroupRights {
    pub exec: bool,
    pub write: bool,
    pub memory: bool,
    pub mcp: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Webhook {
    pub secret: String,
    pub message: Option<String>,
    pub to: Option<Target>,
    #[serde(default)]
    pub agent: AgentId,
    #[serde(default)]
    pub grant: Vec<Right>,
    pub model: Option<WebhookModel>,
    pub per_hour: Option<u32>,
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "expected false, or a model such as \"ollama/qwen3\""
)]
pub enum WebhookModel {
    Asked(bool),
    Named(String),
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

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct Skills {
    pub dirs: Vec<PathBuf>,
    pub entries: BTreeMap<String, SkillEntry>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct SkillEntry {
    pub enabled: On,
    pub env: Strings,
    /// The only agents whose commands get `env`.
    pub agents: Option<Vec<String>>,
    /// The members and guests whose commands get `env` too.
    pub people: Vec<String>,
}

impl Config {
    /// The folders in which a model can turn any part of a path into a link.
    pub fn writable_folders(&self) -> Vec<PathBuf> {
        let agents = self.agents.values();
        agents
            .flat_map(|agent| agent.write_dirs.iter().chain([&agent.workspace]))
            .cloned()
            .collect()
    }
}

impl Skills {
    pub fn entry(&self, key: &str) -> Option<&SkillEntry> {
        let in_any_case = || {
            self.entries
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(key))
        };
        self.entries
            .get(key)
            .or_else(|| in_any_case().map(|(_, entry)| entry))
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Rule {
    pub prefix: Option<String>,
    pub contains: Option<String>,
    pub equals: Option<String>,
    pub channel: Option<String>,
    pub action: RuleAction,
    pub text: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleAction {
    Drop,
    Reply,
    Replace,
}

#[derive(Clone, Deserialize)]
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

#[derive(Clone, PartialEq, Default, Deserialize)]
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

#[derive(Clone, Default, Deserialize)]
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

#[derive(Clone, Deserialize)]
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
        let minute = |time: &str| match time.trim() {
            "24:00" => Some(24 * 60),
            time => {
                let time = jiff::civil::Time::strptime("%H:%M", time).ok()?;
                Some(time.hour() as u16 * 60 + time.minute() as u16)
            }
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

impl Config {
    pub fn agent(&self, id: &str) -> Result<&Agent> {
        self.agents.get(id).ok_or_else(|| {
            let known = self
                .agents
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ");
            Code::UnknownAgent.error(format!(
                "There is no agent `{}`. Use one of: {known}.",
                text::preview(id, 64)
            ))
        })
    }

    pub fn enabled_agent(&self, id: &str) -> Result<&Agent> {
        let agent = self.agent(id)?;
        if !agent.enabled.0 {
            return Err(Code::AgentUnavailable.error(format!(
                "The agent {id} is disabled. Set agents.{id}.enabled to true to use it."
            )));
        }
        Ok(agent)
    }

    /// `timeZone`, else the system's, else UTC. Loaded on first use, since start-up does not need it.
    pub fn zone(&self) -> &TimeZone {
        self.zone.get_or_init(|| {
            self.time_zone
                .as_deref()
                .and_then(named_zone)
                .unwrap_or_else(system_zone)
        })
    }

    pub fn today(&self) -> String {
        clock::local(clock::now(), self.zone()).date().to_string()
    }
}
