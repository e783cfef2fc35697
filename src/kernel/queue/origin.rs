//! Where a request came from. The queue stores that as it is given, and goes by its `RunOptions`.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::reply_to::ReplyTo;
use crate::base::{Target, TextOr};

/// Stored as `{"kind": data}`, or as `"kind"` alone.
#[derive(Clone)]
pub struct Origin {
    pub kind: String,
    /// Only the source of this kind can read it.
    pub data: Box<RawValue>,
    /// They follow from the data, and are not stored.
    pub options: RunOptions,
}

/// How a run differs from the plainest one.
#[derive(Clone, Default)]
pub struct RunOptions {
    /// What sort of origin it is, for people.
    pub label: &'static str,
    /// The standing work that its tokens are booked to. It is set if no person has just asked for the run.
    pub account: Option<String>,
    /// Its transcript lasts only for this run.
    pub ephemeral: bool,
    /// Its client does not come back, so after a crash it is reported and not resumed.
    pub one_shot: bool,
    /// A person wrote it. So it can be tried again, and is put on the timeline if it reaches no model.
    pub typed: bool,
    /// A person wrote its text, although it is not `typed`.
    pub has_persons_text: bool,
    /// Its quotes are our own earlier words, which owe nothing to outside text.
    pub has_clean_quotes: bool,
    /// Even a message that reaches no model starts a transcript.
    pub always_stored: bool,
    /// Someone follows the run's events, and can answer an approval there.
    pub attended: bool,
    /// Its client takes the result, and nothing else follows from that.
    pub returned_only: bool,
    /// It came from a chat, where a refusal must be a reply, and silence looks like an outage.
    pub in_chat: bool,
    /// Who wrote, by their id in that chat.
    pub speaker: Option<String>,
    /// Where this conversation can be reached later.
    pub chat: Option<Target>,
    /// Where the reply is delivered, unless it simply answers its client or chat.
    pub to: Option<Target>,
    /// It reports that work has ended. Nobody would send it again, and `/stop` does not cancel it.
    pub is_report: bool,
    /// How many may wait beyond `limits.queuePerSession`, since its source keeps a limit of its own.
    pub extra_room: usize,
    /// Of a report: what the run that began the work was asked.
    pub task: Option<String>,
    /// Of a run that another one started: where it reports, and what it is called.
    pub parent: Option<(Box<ReplyTo>, String)>,
    pub mode: RunMode,
    /// A client's own system message.
    pub instructions: String,
    /// A model that fails is not asked again.
    pub no_retries: bool,
}

/// How much of the agent a request is for.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum RunMode {
    #[default]
    Agent,
    WithoutTools,
    /// A client's own housekeeping, such as a title for a chat: no tools, and no workspace.
    #[serde(rename = "chore")]
    Housekeeping,
}

impl RunOptions {
    /// For work that no person waits for. It keeps no conversation, and its reply goes to `to`.
    pub fn background(label: &'static str, to: Option<Target>) -> RunOptions {
        RunOptions {
            label,
            account: Some(label.into()),
            ephemeral: true,
            chat: to.clone(),
            to,
            ..RunOptions::default()
        }
    }

    pub fn is_background(&self) -> bool {
        self.account.is_some()
    }
}

impl Origin {
    /// peacrab itself: a delivery, a note for the owner or a deletion.
    pub fn server() -> Origin {
        let options = RunOptions {
            label: "server",
            ..RunOptions::default()
        };
        Origin {
            kind: "server".into(),
            data: Box::default(),
            options,
        }
    }
}

impl Serialize for Origin {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.data.get() {
            "null" => serializer.serialize_str(&self.kind),
            _ => serializer.collect_map([(&self.kind, &self.data)]),
        }
    }
}

impl<'de> Deserialize<'de> for Origin {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Origin, D::Error> {
        let stored = match TextOr::<BTreeMap<String, Box<RawValue>>>::deserialize(deserializer)? {
            TextOr::Text(kind) => Some((kind.into_owned(), Box::default())),
            TextOr::Other(mut one) => one.pop_first(),
        };
        let (kind, data) = stored.ok_or_else(|| serde::de::Error::custom("the origin is empty"))?;
        Ok(Origin {
            kind,
            data,
            options: RunOptions::default(),
        })
    }
}
