//! `people.json`: what peacrab has learned of people, beside what the config says.

use std::collections::{BTreeMap, BTreeSet};

use peacrab::agent::Hub;
use peacrab::base::{Millis, Result, memo};
use peacrab::config::Config;
use peacrab::sandbox::Role;
use serde::{Deserialize, Serialize};

use super::directory::{Directory, HasDirectory};
use super::links::SignInLink;
use super::person::RightChanges;
use super::reused_names::Holder;

pub const PAIRINGS_FILE: &str = "people.json";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PairingStore {
    /// Of those who are not in the config, by name.
    pub roles: BTreeMap<String, Role>,
    /// Whose each paired id is.
    pub ids: BTreeMap<String, String>,
    /// The peer of each id's private chat, where that is not the id itself.
    pub chats: BTreeMap<String, String>,
    /// The chats that were private, and have gained members.
    pub groups: BTreeSet<String>,
    /// By `<channel>:<room>`, the id that a group had before its service gave it that one.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub moved: BTreeMap<String, String>,
    /// The paired owners, in the order in which they came.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owners: Vec<String>,
    /// The names that someone else has had before.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub reused: BTreeSet<String>,
    /// Of those who are not in the config, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub rights: BTreeMap<String, RightChanges>,
    /// The id that was alone in `allowFrom` when an owner was paired, and so came first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first: Option<String>,
    /// The chat that `owner` names, and the user or the group that this was at first.
    #[serde(rename = "ownersRoom", skip_serializing_if = "Option::is_none")]
    pub owners_room: Option<(String, String)>,
    /// By name, whom it has last stood for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub holders: BTreeMap<String, Holder>,
    /// By name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub links: BTreeMap<String, SignInLink>,
    pub codes: Vec<PairingCode>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PairingCode {
    /// The code itself is never stored.
    pub digest: String,
    pub person: String,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rights: Option<RightChanges>,
    pub expires_at: Millis,
    /// A used code is kept for a while, so that its message is known if it comes again.
    pub used_by: Option<String>,
}

/// Changes what is known of people. It takes effect only if it is stored, and for the runs that begin later.
pub fn change_pairings<T>(
    hub: &Hub,
    change: impl FnOnce(&Config, &mut PairingStore) -> Result<T>,
) -> Result<T> {
    let mut outcome = None;
    hub.replace_config(|config| {
        let mut pairings = config.directory().pairings.clone();
        outcome = Some(change(config, &mut pairings)?);
        if pairings == config.directory().pairings {
            return Ok(None);
        }
        memo::write(&config.home.join(PAIRINGS_FILE), &pairings)?;
        let mut changed = config.clone();
        changed.set_section(Directory {
            pairings,
            ..config.directory().clone()
        });
        Ok(Some(changed))
    })?;
    Ok(outcome.expect("`change` has returned it"))
}
