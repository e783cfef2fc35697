//! Where work that outlasts its run reports, and with which rights the run that its report starts goes on.

use serde::{Deserialize, Serialize};

use crate::base::{SessionKey, Target};
use crate::sandbox::Grant;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplyTo {
    pub session: SessionKey,
    pub grant: Grant,
    /// Where the woken run's reply is delivered.
    pub to: Option<Target>,
    /// The session keeps no conversation between its runs.
    #[serde(rename = "isScratch")]
    pub is_ephemeral: bool,
    /// What such a run was asked, which the woken run could not otherwise know.
    pub task: Option<String>,
    /// The model that the run had chosen, if not the agent's.
    pub model: Option<String>,
    /// Whom the reply is from, if `to` is someone else.
    pub from: Option<String>,
}

impl ReplyTo {
    /// Whether a conversation may look at this work, and end it.
    pub fn is_open_to(&self, grant: &Grant, session: &SessionKey) -> bool {
        grant.oversees() || (self.session == *session && grant.may_manage(&self.grant))
    }
}
