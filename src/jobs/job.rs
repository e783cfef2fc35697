//! One job, as it is stored.

use serde::{Deserialize, Serialize};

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
    pub grant: Grant,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Book {
    pub format: u32,
    /// The time of the last change, against which the clock is judged after a boot.
    pub written_at: Millis,
    pub jobs: Vec<Job>,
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
