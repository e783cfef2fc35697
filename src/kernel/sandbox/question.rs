//! What a person is asked before a call may go on.

use serde::{Deserialize, Serialize};

use crate::base::Cancel;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QuestionKind {
    /// A command outside the sandbox.
    #[default]
    Command,
    Host,
    /// Another program's tool.
    Tool,
    /// Something that lasts, or that reaches someone else, after the model has read outside text.
    Change,
}

#[derive(Clone, Default)]
pub struct Question {
    pub kind: QuestionKind,
    /// Completes "It wants to".
    pub title: String,
    /// What is asked, in full.
    pub subject: String,
    /// What an answer of "always" remembers, if it may be given.
    pub always: Option<Always>,
    /// A member or a guest answers it themselves, in private. Otherwise only an owner does.
    pub is_personal: bool,
    /// The setting that would make the question needless.
    pub setting: Option<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Always {
    pub what: String,
    /// Of all else that must be the same, such as the scripts that a command runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Always {
    pub fn of(what: &str) -> Option<Always> {
        Some(Always {
            what: what.to_owned(),
            digest: None,
        })
    }
}

impl Question {
    pub fn change(title: impl Into<String>, subject: String) -> Question {
        Question {
            kind: QuestionKind::Change,
            title: title.into(),
            subject,
            is_personal: true,
            ..Question::default()
        }
    }
}

pub trait Approver: Send + Sync {
    /// Waits for the answer, and returns the reason unless that is yes.
    fn ask(&self, question: Question, cancel: &Cancel) -> Result<(), String>;

    /// Logs what the call does, such as a `host`, and to what.
    fn audit(&self, action: &str, subject: &str);
}
