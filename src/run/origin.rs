//! Where a request came from. That decides where its reply goes, and who can be asked meanwhile.

use serde::{Deserialize, Serialize};

use crate::base::address::{Chat, SessionKey, Target};
use crate::base::json::is_default;
use crate::base::message::Message;
use crate::confine::way_back::WayBack;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Origin {
    /// A caller of `/v1/runs`, who takes the reply from there.
    Client {
        /// A session of the web page, which shows what is delivered to it later.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        page: Option<SessionKey>,
        #[serde(default, skip_serializing_if = "is_default")]
        one_shot: bool,
        #[serde(default, skip_serializing_if = "is_default")]
        unattended: bool,
        /// The reply is delivered there too.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        to: Option<Target>,
    },
    /// A caller of the OpenAI-compatible endpoint, which has no way to show an approval.
    OpenAi {
        /// Its system message.
        instructions: String,
        /// The earlier messages, if the client keeps the conversation and we do not.
        history: Option<Vec<Message>>,
        #[serde(default, skip_serializing_if = "is_default")]
        errand: Errand,
    },
    Chat {
        chat: Chat,
        /// Who wrote, by their id at the service.
        #[serde(default, skip_serializing_if = "is_default")]
        speaker: Option<String>,
    },
    Job {
        id: String,
        to: Option<Target>,
        check: Option<Check>,
    },
    Heartbeat {
        to: Option<Target>,
    },
    /// The report of a process or a child run that has ended.
    Wake {
        to: Option<Target>,
        is_scratch: bool,
        process: Option<String>,
        /// As its `WayBack` had it.
        task: Option<String>,
    },
    /// A sub-agent.
    Child {
        back: Box<WayBack>,
        label: String,
    },
    Webhook {
        name: String,
        to: Option<Target>,
        asks_model: bool,
    },
    /// Taking notes of a conversation that leaves the model's view.
    Notes {
        of: SessionKey,
        /// That conversation's, so that both are offered the same tools.
        chat: Option<Target>,
    },
    /// peacrab itself: a delivery, an aside or a deletion.
    Server,
}

/// How much of the agent a request is for.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Errand {
    #[default]
    Agent,
    WithoutTools,
    /// A client's own housekeeping, such as a title for a chat: no tools, and no workspace.
    Chore,
}

/// A command whose output decides whether a job asks the model, by who wrote it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Check {
    /// The owner's. It may hold a key, so it stays in `jobs.json` and is looked up when it runs.
    Filed,
    /// The owner's, as format 1 journalled it.
    Owners(String),
    /// It passes the gate each time, like any call.
    Models(String),
}

impl Origin {
    /// Where this conversation can be reached later.
    pub fn chat(&self) -> Option<Target> {
        match self {
            Origin::Client { page, .. } => page.clone().map(Target::Session),
            Origin::Chat { chat, .. } => Some(Target::Chat(chat.clone())),
            Origin::Notes { chat, .. } => chat.clone(),
            // A lasting conversation has its own chat, or none.
            _ => self.to().filter(|_| self.is_scratch()).cloned(),
        }
    }

    /// Where the reply is delivered, unless it simply answers a chat.
    pub fn to(&self) -> Option<&Target> {
        match self {
            Origin::Client { to, .. }
            | Origin::Job { to, .. }
            | Origin::Heartbeat { to }
            | Origin::Wake { to, .. }
            | Origin::Webhook { to, .. } => to.as_ref(),
            Origin::OpenAi { .. }
            | Origin::Chat { .. }
            | Origin::Child { .. }
            | Origin::Notes { .. }
            | Origin::Server => None,
        }
    }

    /// No person has just asked for it, so it counts against `dailyScheduledTokens`.
    pub fn is_scheduled(&self) -> bool {
        matches!(
            self,
            Origin::Job { .. }
                | Origin::Heartbeat { .. }
                | Origin::Wake { .. }
                | Origin::Child { .. }
                | Origin::Webhook { .. }
                | Origin::Notes { .. }
        )
    }

    pub fn is_page(&self) -> bool {
        matches!(self, Origin::Client { page: Some(_), .. })
    }

    /// What sort of origin it is, for people.
    pub fn name(&self) -> &'static str {
        match self {
            Origin::Client { .. } | Origin::OpenAi { .. } => "client",
            Origin::Chat { .. } => "chat",
            Origin::Job { .. } => "job",
            Origin::Heartbeat { .. } => "heartbeat",
            Origin::Wake { .. } => "report",
            Origin::Child { .. } => "subagent",
            Origin::Webhook { .. } => "webhook",
            Origin::Notes { .. } => "notes",
            Origin::Server => "server",
        }
    }

    /// The standing work that its tokens are booked to: a job's id, a webhook's name, or the sort of work.
    pub fn job(&self) -> Option<&str> {
        match self {
            Origin::Job { id: name, .. } | Origin::Webhook { name, .. } => Some(name),
            _ => self.is_scheduled().then(|| self.name()),
        }
    }

    /// Someone follows the run's events, and can answer an approval there.
    pub fn can_approve(&self) -> bool {
        matches!(
            self,
            Origin::Client {
                unattended: false,
                ..
            }
        )
    }

    /// Its client does not come back, so after a crash it is reported and not resumed.
    pub fn is_one_shot(&self) -> bool {
        matches!(
            self,
            Origin::Client { one_shot: true, .. }
                | Origin::OpenAi {
                    history: Some(_),
                    ..
                }
        )
    }

    /// Its transcript lasts only for this run.
    pub fn is_scratch(&self) -> bool {
        match self {
            Origin::Wake { is_scratch, .. } => *is_scratch,
            Origin::OpenAi { history, .. } => history.is_some(),
            _ => self.is_scheduled(),
        }
    }

    pub fn errand(&self) -> Errand {
        match self {
            Origin::OpenAi { errand, .. } => *errand,
            _ => Errand::Agent,
        }
    }

    pub fn instructions(&self) -> &str {
        if let Origin::OpenAi { instructions, .. } = self {
            instructions
        } else {
            ""
        }
    }

    pub fn history(&self) -> &[Message] {
        if let Origin::OpenAi {
            history: Some(history),
            ..
        } = self
        {
            history
        } else {
            &[]
        }
    }
}
