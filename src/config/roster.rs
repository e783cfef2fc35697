//! `people.json`: what peacrab has learned of people, beside what the config says.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::person::Role;
use crate::base::clock::Millis;

pub const ROSTER_FILE: &str = "people.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roster {
    /// Of those who are not in the config, by name.
    pub roles: BTreeMap<String, Role>,
    /// Whose each paired id is.
    pub ids: BTreeMap<String, String>,
    /// The peer of each id's private chat, where that is not the id itself.
    pub chats: BTreeMap<String, String>,
    /// The chats that were private, and have gained members.
    pub groups: BTreeSet<String>,
    pub codes: Vec<PairingCode>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PairingCode {
    /// The code itself is never stored.
    pub digest: String,
    pub person: String,
    pub role: Role,
    pub expires_at: Millis,
    /// A used code is kept for a while, so that its message is known if it comes again.
    pub used_by: Option<String>,
}
