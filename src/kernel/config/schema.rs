//! The keys of `config.json`. docs/config.md explains each.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::zone::{named_zone, system_zone};
use crate::base::{Code, Result, TextOr, clock, text};
use crate::limits::{Limits, Seconds};
use crate::sandbox::Hosts;
use crate::sandbox::{ExecMode, GroupRights, Network};

pub type Strings = BTreeMap<String, String>;

/// A run takes one `Arc` of this when it starts, and reads no other.
#[derive(Clone, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Config {
    pub listen: Option<String>,
    pub providers: BTreeMap<String, Provider>,
    pub agents: BTreeMap<String, Agent>,
    pub skills: Skills,
    pub limits: Limits,
    pub time_zone: Option<String>,
    #[serde(skip)]
    pub home: PathBuf,
    #[serde(skip)]
    pub(super) secrets: Strings,
    /// Of the file, just before it was read.
    #[serde(skip)]
    pub stamp: crate::base::disk::Stamp,
    /// Why the file may have been misread.
    #[serde(skip)]
    pub warning: Option<String>,
    #[serde(skip)]
    pub(super) sections: Vec<Arc<dyn Any + Send + Sync>>,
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
    pub tool_style: Option<String>,
    pub max_concurrent: Option<usize>,
    pub connect_seconds: Option<Seconds>,
    pub first_token_seconds: Option<Seconds>,
    pub stall_seconds: Option<Seconds>,
    pub headers: Strings,
    pub extra_body: Map<String, Value>,
    pub ca_file: Option<PathBuf>,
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
    pub allow_hosts: Hosts,
    pub groups: GroupRights,
    pub network: Network,
    pub resting_tokens: RestingTokens,
}

/// After a pause, a longer history is summarised. `None` turns that off.
#[derive(Clone, Copy, Deserialize)]
pub struct RestingTokens(pub Option<usize>);

impl Default for RestingTokens {
    fn default() -> RestingTokens {
        RestingTokens(Some(8000))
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
    /// As the agent's `allowHosts`, while the skill is offered.
    pub hosts: Hosts,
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
pub struct AgentId(pub String);

impl Default for AgentId {
    fn default() -> AgentId {
        AgentId("main".into())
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

    pub(crate) fn enabled_agent(&self, id: &str) -> Result<&Agent> {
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
