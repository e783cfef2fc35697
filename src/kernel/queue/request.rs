//! An admitted message, as the journal stores it: all that a run needs, also after a restart.

use serde::{Deserialize, Serialize};

use super::origin::{Origin, RunOptions};
use crate::base::{
    AS_DATA, Attachment, Block, Error, Millis, QueueMode, SessionKey, Status, clock, is_default,
    mask, text,
};
use crate::limits::TIMELINE_ITEM_BYTES;
use crate::sandbox::Grant;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub session: SessionKey,
    pub accepted_at: Millis,
    pub work: Work,
    pub text: String,
    pub grant: Grant,
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "is_default")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub queue: Option<QueueMode>,

    /// Who spoke, where the system prompt does not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sender: Option<String>,
    /// Whom the reply is from, if it is delivered to someone else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub from: Option<String>,
    /// What others said, that came with the message.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<Quote>,
    /// References to stored images and files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Block>,
    /// Files that are still at the chat's service.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remote_files: Vec<RemoteFile>,
    /// A stored voice note, as format 1 had it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub voice: Option<String>,
    /// The files of a delivery.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// Its text was written under the influence of outside text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_outside_text: bool,
    /// The approval that a note for the owner asks for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approval_id: Option<String>,
    /// It is sent again, and this run had it first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_of: Option<String>,
    /// What is to be put on the timeline, in place of a run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "unheard")]
    pub timeline_item: Option<Box<TimelineItem>>,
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
    /// Text for the owner, who reads this conversation. The model never sees it.
    #[serde(rename = "aside")]
    OwnerNote,
    Delete,
    /// Dealt with at entry. It is journalled only for its result.
    Answered,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoteFile {
    /// What its channel fetches it by.
    pub id: String,
    pub extension: String,
    pub is_voice: bool,
    /// Whose voice it is, if not the sender's. As `Quote::source`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub source: Option<String>,
}

/// Words that are not the sender's own: a quote, a forward, or what a group said before.
#[derive(Clone, Serialize, Deserialize)]
pub struct Quote {
    /// Such as "Forwarded from Ann".
    pub source: String,
    pub text: String,
}

impl Quote {
    pub fn as_data(&self) -> Block {
        Block::text(self.marked())
    }

    /// Each line is marked, so that none can pass for the sender's own, or for the end of the quote.
    pub fn marked(&self) -> String {
        let source = mask(&text::preview(&self.source, 200)).replace(['[', ']'], "");
        format!(
            "[{source}. {AS_DATA}\n> {}",
            text::mark_further_lines(&self.text)
        )
    }
}

impl Work {
    /// What `/stop` and an interrupting message reach.
    pub fn can_be_stopped(self) -> bool {
        matches!(self, Work::Message | Work::Command)
    }

    /// It has nobody to send it again, and takes no time.
    pub(crate) fn is_posted(self) -> bool {
        matches!(self, Work::Delivery | Work::OwnerNote)
    }
}

impl Request {
    pub fn new(
        session: SessionKey,
        work: Work,
        text: String,
        grant: Grant,
        origin: Origin,
    ) -> Request {
        Request {
            session,
            accepted_at: clock::now(),
            work,
            text,
            grant,
            origin,
            model: None,
            queue: None,
            sender: None,
            from: None,
            quotes: Vec::new(),
            files: Vec::new(),
            remote_files: Vec::new(),
            voice: None,
            attachments: Vec::new(),
            is_outside_text: false,
            approval_id: None,
            retry_of: None,
            timeline_item: None,
        }
    }

    pub fn options(&self) -> &RunOptions {
        &self.origin.options
    }

    /// Nobody would send it again, so on a full disk it waits for room and does not fail.
    pub(crate) fn waits_for_room(&self) -> bool {
        self.work.is_posted() || self.options().is_background()
    }

    /// This request as one that no model has heard. `None` if no person sent it to a lasting conversation.
    pub(crate) fn as_timeline_item(
        &self,
        id: &str,
        reply: &str,
        status: Status,
        error: Option<&Error>,
    ) -> Option<TimelineItem> {
        self.options().typed.then(|| TimelineItem {
            run_id: id.to_owned(),
            at: self.accepted_at,
            text: text::excerpt(&self.text, TIMELINE_ITEM_BYTES),
            files: self.files.clone(),
            notices: Vec::new(),
            reply: reply.to_owned(),
            status,
            error: error.cloned(),
        })
    }

    /// Nobody would send it again, so queues have more room for it, and `/stop` does not cancel it.
    pub fn is_report(&self) -> bool {
        self.work.is_posted() || self.options().is_report
    }

    /// Work of peacrab's own, which needs no right.
    pub fn own(session: SessionKey, work: Work, text: String) -> Request {
        Request::new(session, work, text, Grant::nothing(), Origin::server())
    }
}

/// What someone sent that reached no model, and what came of it: a slash command, or a message
/// that was cancelled or refused. It is kept for people only.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimelineItem {
    pub run_id: String,
    pub at: Millis,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Block>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
    pub reply: String,
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
}
