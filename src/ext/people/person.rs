//! One entry of `people`.

use peacrab::sandbox::{Right, Role};
use serde::{Deserialize, Serialize};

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
    pub time_zone: Option<String>,
    pub grant: Vec<Right>,
    pub deny: Vec<Right>,
}

/// What a pairing adds to a role, and takes from it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RightChanges {
    pub grant: Vec<Right>,
    pub deny: Vec<Right>,
}
