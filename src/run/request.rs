//! An admitted message, as the journal stores it: all that a run needs, also after a restart.

use serde::{Deserialize, Serialize};

use crate::address::{SessionKey, Target};
use crate::clock::Millis;
use crate::event::QueueMode;
use crate::message::{Attachment, Block, Message, is_default};

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub session: SessionKey,
    pub accepted_at: Millis,
    pub work: Work,
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: Option<QueueMode>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub group: bool,
    /// Who spoke, in a group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sender: Option<String>,
    #[serde(flatten)]
    pub options: Options,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    /// For the model.
    Message,
    /// A slash command that waits its turn.
    Command,
    /// Text delivered to this conversation, which the model should know of when the user replies.
    Delivery,
    Delete,
    /// Dealt with at entry. It is journalled only for its result.
    Answered,
}

impl Work {
    /// What `/stop` and an interrupting message reach.
    pub fn can_be_stopped(self) -> bool {
        matches!(self, Work::Message | Work::Command)
    }
}

/// What a front end adds, and a client cannot.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    /// Where this conversation can be reached later.
    #[serde(skip_serializing_if = "is_default")]
    pub chat: Option<Target>,
    /// The reply is delivered to `chat`, since no client is waiting for it.
    #[serde(skip_serializing_if = "is_default")]
    pub deliver: bool,
    /// Its client does not come back, so after a crash it is reported and not resumed.
    #[serde(skip_serializing_if = "is_default")]
    pub one_shot: bool,
    /// Nobody is there to answer an approval.
    #[serde(skip_serializing_if = "is_default")]
    pub unattended: bool,
    /// Its transcript lasts only for this run.
    #[serde(skip_serializing_if = "is_default")]
    pub scratch: bool,
    /// References to stored images and files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Block>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// A stored voice note, to be transcribed.
    #[serde(skip_serializing_if = "is_default")]
    pub voice: Option<String>,
    /// A client's system message.
    #[serde(skip_serializing_if = "is_default")]
    pub instructions: String,
    /// A client's own history, for a scratch session.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scheduled: Option<Scheduled>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Scheduled {
    /// `None` for the heartbeat.
    pub job: Option<String>,
    pub check: Option<String>,
    pub made_by_model: bool,
}

impl Request {
    pub fn new(session: SessionKey, work: Work, text: String, options: Options) -> Request {
        let accepted_at = crate::clock::now();
        Request {
            session,
            accepted_at,
            work,
            text,
            model: None,
            queue: None,
            group: false,
            sender: None,
            options,
        }
    }
}
