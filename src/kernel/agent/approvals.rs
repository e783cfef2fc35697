//! The commands that wait for the owner's word. Answers bypass the mailbox, since the worker is the one waiting.

use std::sync::Mutex;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, bounded};
use serde::Serialize;

use super::hook::{self, Change};
use crate::base::{Code, Millis, Result, SessionKey, clock, lock, text};
use crate::sys;

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pending {
    pub id: String,
    pub run_id: String,
    pub session_key: SessionKey,
    pub command: String,
    pub expires_at: clock::Millis,
    #[serde(skip)]
    answer: Sender<bool>,
}

#[derive(Default)]
pub struct Approvals {
    list: Mutex<Vec<Pending>>,
}

impl Approvals {
    pub fn pending(&self) -> Vec<Pending> {
        lock(&self.list).clone()
    }

    /// The caller must have made sure that it speaks for the owner. Each id can be answered once.
    pub fn answer(&self, id: &str, allow: bool) -> Result<()> {
        let sent = self
            .take(id)
            .is_some_and(|pending| pending.answer.send(allow).is_ok());
        let id = text::preview(id, 40);
        sent.then_some(()).ok_or_else(|| {
            Code::NotFound.error(format!(
                "No approval `{id}` is waiting. It may have expired."
            ))
        })
    }

    pub fn is_pending(&self, id: &str) -> bool {
        lock(&self.list).iter().any(|pending| pending.id == id)
    }

    /// Puts a command on the list. Returns its id, and where its answer will come.
    pub fn open(
        &self,
        run_id: &str,
        session: &SessionKey,
        command: &str,
        wait: Duration,
    ) -> (String, Receiver<bool>) {
        let (id, (answer, answered)) = (sys::random_hex(4), bounded(1));
        let mut pending = lock(&self.list);
        pending.push(Pending {
            id: id.clone(),
            run_id: run_id.to_owned(),
            session_key: session.clone(),
            command: command.to_owned(),
            expires_at: clock::now() + wait.as_millis() as Millis,
            answer,
        });
        hook::publish(&Change::Approvals(&pending));
        (id, answered)
    }

    pub fn take(&self, id: &str) -> Option<Pending> {
        let mut pending = lock(&self.list);
        let at = pending.iter().position(|pending| pending.id == id)?;
        let taken = pending.remove(at);
        hook::publish(&Change::Approvals(&pending));
        Some(taken)
    }
}
