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
    Cron,
    Send,
    Mcp,
    /// Writing to other people. Granting or denying `send` covers it too.
    Message,
    Spawn,
    /// A recurring job's run may remove that job. Nothing else is ever given this.
    #[serde(rename = "ownJob")]
    OwnJob,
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

/// The rights that a group lacks unless they are switched on here.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub struct GroupRights {
    pub exec: bool,
    pub write: bool,
    pub memory: bool,
    pub mcp: bool,
}

impl Right {
    pub(crate) const ALL: [Right; 11] = [
        Right::Read,
        Right::Write,
        Right::Exec,
        Right::Web,
        Right::Memory,
        Right::Cron,
        Right::Send,
        Right::Mcp,
        Right::Message,
        Right::Spawn,
        Right::OwnJob,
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
