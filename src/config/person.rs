//! One person, and the roles and rights that they can have.

use serde::{Deserialize, Serialize};

/// From the least to the most. One that was left out gives the least.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Guest,
    Member,
    Owner,
}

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

#[derive(Clone, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct Person {
    pub name: Option<String>,
    pub role: Role,
    pub ids: Vec<String>,
    pub token: Option<String>,
    pub agent: Option<String>,
    pub daily_tokens: Option<u64>,
    pub grant: Vec<Right>,
    pub deny: Vec<Right>,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Role::Guest => "guest",
            Role::Member => "member",
            Role::Owner => "owner",
        }
    }
}

/// The start of the names of a person's sessions over HTTP.
pub fn session_prefix(person: &str) -> String {
    format!("person:{person}:")
}
