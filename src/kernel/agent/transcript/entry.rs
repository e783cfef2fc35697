//! The lines of a transcript: pi's session format, version 3, with our own records as `custom` entries.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::{
    Error, Message, Millis, Notice, QueueMode, SessionKey, Status, Target, Tokens, Usage,
    WindowUse, is_default,
};
use crate::queue::TimelineItem;
use crate::sandbox::QuestionKind;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    #[serde(flatten)]
    pub body: EntryBody,
    #[serde(default)]
    pub id: String,
    pub parent_id: Option<String>,
    #[serde(default)]
    pub timestamp: String,
}

#[derive(Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum EntryBody {
    Message {
        message: Message,
    },
    Compaction(Compaction),
    Custom {
        custom_type: String,
        #[serde(default)]
        data: Value,
    },
    /// The header, and entry types that other programs add.
    #[serde(other)]
    Other,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Compaction {
    pub summary: String,
    /// When no message is kept, the compaction's own id.
    pub first_kept_entry_id: String,
    pub tokens_before: usize,
    pub details: CompactionDetails,
}

/// What a compaction repeats, so that nothing before it needs to be read again.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CompactionDetails {
    pub settings: Settings,
    /// The request in hand, word for word, when its own message was not kept.
    pub request: String,
    pub run_id: String,
    /// Kept tool results are shown cut to this many tokens.
    pub clip: Option<usize>,
    /// Where the part of the summary begins that was made from outside text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outside_from: Option<usize>,
}

impl Compaction {
    /// The summary's part that owes nothing to outside text, and the part that does.
    pub fn parts(&self) -> (&str, Option<&str>) {
        match self
            .details
            .outside_from
            .map(|at| self.summary.split_at_checked(at))
        {
            None => (&self.summary, None),
            Some(Some((clean, outside))) => (clean, Some(outside)),
            Some(None) => ("", Some(&self.summary)),
        }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    #[serde(skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub queue: QueueMode,
    #[serde(skip_serializing_if = "is_default")]
    pub pins: Vec<String>,
    /// Once a group, always a group: rights must not depend on how the latest message was labelled.
    #[serde(skip_serializing_if = "is_default")]
    pub group: bool,
    /// Where reminders and files for this conversation go, if its channel can deliver them.
    #[serde(skip_serializing_if = "is_default")]
    pub chat: Option<Target>,
    /// In a private chat, the id of who is in it.
    #[serde(skip_serializing_if = "is_default")]
    pub speaker: Option<String>,
    /// Which of the household's people speaks, in private.
    #[serde(skip_serializing_if = "is_default")]
    pub person: Option<String>,
    /// By their names, the prompt's files that this conversation has itself added to.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub noted: BTreeMap<String, Addition>,
    /// A provider rejected an image or a PDF, so none from this time or before is sent again.
    #[serde(skip_serializing_if = "is_default")]
    pub images_rejected_at: Millis,
}

impl Settings {
    /// What outlasts a conversation: who reads the session, and where.
    pub fn lasting(&self) -> Settings {
        Settings {
            group: self.group,
            chat: self.chat.clone(),
            speaker: self.speaker.clone(),
            person: self.person.clone(),
            ..Settings::default()
        }
    }
}

/// While a file has this digest, the conversation's prompt keeps only its first `shown` bytes.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Addition {
    pub shown: usize,
    pub digest: String,
}

#[derive(Serialize, Deserialize)]
pub struct SessionInfo {
    pub key: SessionKey,
    pub format: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ending {
    pub run_id: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    /// The run's messages would make every later request fail too, so the model no longer sees them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub withdrawn: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "unheard")]
    pub timeline_item: Option<TimelineItem>,
    /// What its messages do not tell of the result: the tokens of all attempts, and the window's use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub counts: Option<(Tokens, WindowUse)>,
}

/// Entries that a provider refused. A model sees a note in place of each.
#[derive(Serialize, Deserialize)]
pub struct LeftOut {
    pub ids: Vec<String>,
}

/// A notice of the run's stream. No model sees it.
#[derive(Serialize, Deserialize)]
pub struct StoredNotice {
    pub kind: Notice,
    pub message: String,
}

/// A request to a model that brought no reply. One that did is known by that reply.
#[derive(Serialize, Deserialize)]
pub struct FailedAttempt {
    pub model: String,
    pub prompt: String,
    pub problem: String,
    pub usage: Usage,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub call_id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub kind: QuestionKind,
    pub command: String,
    pub allowed: bool,
    pub by: String,
}

/// While the latest of these is true, the first open call waits for an answer and has done nothing.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Asking {
    pub is_waiting: bool,
}

/// What peacrab tells the owner. It may quote anyone, so it is kept out of every prompt.
#[derive(Serialize, Deserialize)]
pub struct OwnerNote {
    pub text: String,
    pub at: Millis,
}

/// A record of ours, stored as a `custom` entry of this type.
pub trait Custom: Serialize + serde::de::DeserializeOwned {
    const TYPE: &str;

    fn body(&self) -> EntryBody {
        EntryBody::Custom {
            custom_type: Self::TYPE.into(),
            data: serde_json::json!(self),
        }
    }

    fn from_body(body: &EntryBody) -> Option<Self> {
        match body {
            EntryBody::Custom { custom_type, data } if custom_type == Self::TYPE => {
                Self::deserialize(data).ok()
            }
            _ => None,
        }
    }
}

impl Custom for SessionInfo {
    const TYPE: &str = "peacrab.session";
}

impl Custom for Settings {
    const TYPE: &str = "peacrab.settings";
}

impl Custom for Ending {
    const TYPE: &str = "peacrab.runEnd";
}

impl Custom for LeftOut {
    const TYPE: &str = "peacrab.leftOut";
}

impl Custom for Decision {
    const TYPE: &str = "peacrab.approval";
}

impl Custom for Asking {
    const TYPE: &str = "peacrab.asking";
}

impl Custom for OwnerNote {
    const TYPE: &str = "peacrab.aside";
}

impl Custom for StoredNotice {
    const TYPE: &str = "peacrab.notice";
}

impl Custom for FailedAttempt {
    const TYPE: &str = "peacrab.attempt";
}
