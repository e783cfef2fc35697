//! One job, as it is stored.

use serde::{Deserialize, Deserializer, Serialize};

use super::schedule::Schedule;
use crate::base::address::{SessionKey, Target};
use crate::base::clock::Millis;
use crate::confine::grant::Grant;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub schedule: Schedule,
    #[serde(flatten)]
    pub task: Task,
    pub next_at: Option<Millis>,
    pub last: Option<Firing>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub message: String,
    pub agent: String,
    pub to: Option<Target>,
    pub check: Option<String>,
    /// The conversation in which the model made this job. `None` for the owner's own.
    pub made_in: Option<SessionKey>,
    #[serde(
        flatten,
        deserialize_with = "grant_of_any_format",
        serialize_with = "as_grant"
    )]
    pub grant: Grant,
}

/// Format 1 has `group` where later ones have `grant`. A job with neither is refused.
fn grant_of_any_format<'de, D: Deserializer<'de>>(fields: D) -> Result<Grant, D::Error> {
    #[derive(Deserialize)]
    struct StoredRights {
        grant: Option<Grant>,
        group: Option<bool>,
    }
    let StoredRights { grant, group } = StoredRights::deserialize(fields)?;
    grant
        .or(group.map(Grant::of_format_1))
        .ok_or_else(|| serde::de::Error::missing_field("grant"))
}

fn as_grant<S: serde::Serializer>(grant: &Grant, fields: S) -> Result<S::Ok, S::Error> {
    fields.collect_map([("grant", grant)])
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Firing {
    pub at: Millis,
    pub run_id: String,
    pub outcome: String,
    /// A message was handed over for delivery.
    pub posted: bool,
}
