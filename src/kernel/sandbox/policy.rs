//! Rights, and the policy that says who has which.

use serde::{Deserialize, Serialize};

use super::principal::{AuthSource, Principal};
use crate::base::Result;

/// Each tool names the one that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Right {
    Read,
    Write,
    Exec,
    Web,
    Memory,
    /// Having runs start later.
    #[serde(rename = "cron")]
    Schedule,
    Send,
    /// The tools of other programs.
    #[serde(rename = "mcp")]
    ExternalTools,
    /// Writing to other people. Granting or denying `send` covers it too.
    Message,
    Spawn,
    /// The household's folder `shared/`, with its memory.
    Shared,
    /// A run that recurs may end its own schedule. Nothing else is ever given this.
    #[serde(rename = "ownJob")]
    EndSchedule,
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

/// What a group may do.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct GroupRights {
    pub exec: bool,
    /// Unless it is false, a group writes in `shared/`. If it is true, an owner there has `writeDirs` too.
    pub write: Option<bool>,
    pub memory: bool,
    #[serde(rename = "mcp")]
    pub external_tools: bool,
}

impl Right {
    pub(crate) const ALL: [Right; 12] = [
        Right::Read,
        Right::Write,
        Right::Exec,
        Right::Web,
        Right::Memory,
        Right::Schedule,
        Right::Send,
        Right::ExternalTools,
        Right::Message,
        Right::Spawn,
        Right::Shared,
        Right::EndSchedule,
    ];
}

/// What an agent's own settings withhold from everyone who uses it.
#[derive(Clone, Copy)]
pub struct Restrictions {
    pub exec: ExecMode,
    pub is_offline: bool,
    pub groups: GroupRights,
}

/// Who someone is today, and the most that they may do.
pub struct Policy {
    pub caller: Principal,
    pub rights: Vec<Right>,
    /// There is someone whom they could write to.
    pub has_recipients: bool,
}

/// The one source of rights, which is a snapshot of the config.
pub trait Authority {
    /// An error for someone who is not served.
    fn policy(&self, caller: &Principal, auth_source: Option<&AuthSource>) -> Result<Policy>;
}
