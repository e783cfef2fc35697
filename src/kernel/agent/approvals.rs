//! The questions that wait for a person's word. Answers bypass the mailbox, since the worker is the one waiting.

use std::sync::Mutex;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use serde::Serialize;

use super::hook::{self, Change};
use crate::base::{Code, Millis, Result, SessionKey, clock, invalid, lock, text};
use crate::config::Config;
use crate::extension::{self, Row};
use crate::sandbox::{Always, Principal, Question, QuestionKind};
use crate::sys;

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    No,
    Once,
    Always,
}

/// Keeps the answers of "always". Without one, that answer is refused.
pub struct Remembered {
    /// `person` is the member or guest in whose run it is asked.
    pub has: fn(&Config, &Question, person: Option<&str>) -> bool,
    pub add: fn(&Config, QuestionKind, &Always, person: Option<&str>) -> Result<()>,
    /// Drops all that holds for this person alone.
    pub forget: fn(&Config, person: &str) -> Result<()>,
}

impl Row for Remembered {}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    pub id: String,
    pub run_id: String,
    pub session_key: SessionKey,
    pub kind: QuestionKind,
    /// Completes "It wants to".
    pub title: String,
    /// What is asked, for every kind.
    pub command: String,
    #[serde(rename = "canAlways", serialize_with = "is_some")]
    pub always: Option<Always>,
    pub expires_at: Millis,
    /// The member or guest in whose run it is asked, and whether they may answer.
    #[serde(skip)]
    pub non_owner: Option<(String, bool)>,
    #[serde(skip)]
    answer: Sender<Answer>,
}

fn is_some<S: serde::Serializer>(
    always: &Option<Always>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(always.is_some())
}

impl Pending {
    /// The member or guest who is asked. Otherwise it is the owner.
    pub fn addressee(&self) -> Option<&str> {
        self.non_owner
            .as_ref()
            .filter(|(_, answers)| *answers)
            .map(|(name, _)| name.as_str())
    }

    pub fn is_open_to(&self, caller: &Principal) -> bool {
        caller.is_owner()
            || self
                .addressee()
                .is_some_and(|name| caller.person() == Some(name))
    }
}

#[derive(Default)]
pub struct Approvals {
    list: Mutex<Vec<Pending>>,
}

impl Approvals {
    /// Those that `caller` may answer.
    pub fn pending(&self, caller: &Principal) -> Vec<Pending> {
        lock(&self.list)
            .iter()
            .filter(|pending| pending.is_open_to(caller))
            .cloned()
            .collect()
    }

    pub fn find(&self, id: &str) -> Option<Pending> {
        lock(&self.list)
            .iter()
            .find(|pending| pending.id == id)
            .cloned()
    }

    /// Each id can be answered once. Returns what to tell whoever has answered.
    pub fn answer(
        &self,
        config: &Config,
        caller: &Principal,
        id: &str,
        answer: Answer,
    ) -> Result<&'static str> {
        let gone = || {
            Code::NotFound.error(format!(
                "No approval `{}` is waiting. It may have expired.",
                text::preview(id, 40)
            ))
        };
        let pending = match self.find(id) {
            Some(pending) if pending.is_open_to(caller) => pending,
            None if caller.is_owner() || caller.person().is_some() => return Err(gone()),
            _ => return Err(Code::Forbidden.error("Only the owner can answer that approval.")),
        };
        if answer == Answer::Always {
            let (Some(always), Some(remembered)) =
                (&pending.always, extension::rows::<Remembered>().next())
            else {
                return Err(invalid(
                    "That can be allowed only this once. Answer without \"always\".",
                ));
            };
            (remembered.add)(
                config,
                pending.kind,
                always,
                pending.non_owner.as_ref().map(|(name, _)| name.as_str()),
            )?;
        }
        self.take(id)
            .and_then(|pending| pending.answer.send(answer).ok())
            .ok_or_else(gone)?;
        Ok(match answer {
            Answer::No => "Denied.",
            Answer::Once => "Approved.",
            Answer::Always => "Approved, from now on.",
        })
    }

    /// Puts a question on the list. Returns it as it stands there, and where its answer will come.
    pub(super) fn open(
        &self,
        run_id: &str,
        session: &SessionKey,
        question: &Question,
        non_owner: Option<(String, bool)>,
        wait: Duration,
    ) -> (Pending, Receiver<Answer>) {
        let (answer, answered) = bounded(1);
        let pending = Pending {
            id: sys::random_hex(4),
            run_id: run_id.to_owned(),
            session_key: session.clone(),
            kind: question.kind,
            title: question.title.clone(),
            command: question.subject.clone(),
            always: question
                .always
                .clone()
                .filter(|_| extension::rows::<Remembered>().next().is_some()),
            expires_at: clock::now() + wait.as_millis() as Millis,
            non_owner,
            answer,
        };
        let mut list = lock(&self.list);
        list.push(pending.clone());
        hook::publish(&Change::Approvals(&list));
        (pending, answered)
    }

    pub(super) fn take(&self, id: &str) -> Option<Pending> {
        let mut pending = lock(&self.list);
        let at = pending.iter().position(|pending| pending.id == id)?;
        let taken = pending.remove(at);
        hook::publish(&Change::Approvals(&pending));
        Some(taken)
    }
}
