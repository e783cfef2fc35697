//! Asking the owner about a command. Answers bypass the mailbox, since the worker is the one waiting.

use std::sync::Mutex;

use crossbeam_channel::{Sender, bounded};
use serde::Serialize;

use super::Run;
use crate::address::SessionKey;
use crate::error::{Code, Result};
use crate::event::{Event, ToolEvent, ToolLine, ToolStatus};
use crate::message::Call;
use crate::threads::lock;
use crate::transcript::entry::Decision;
use crate::{clock, sys, text};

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
pub struct Approvals(Mutex<Vec<Pending>>);

impl Approvals {
    pub fn pending(&self) -> Vec<Pending> {
        lock(&self.0).clone()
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

    fn take(&self, id: &str) -> Option<Pending> {
        let mut pending = lock(&self.0);
        let at = pending.iter().position(|pending| pending.id == id)?;
        Some(pending.remove(at))
    }
}

pub(super) fn ask(run: &Run, call: &Call, command: &str) -> Decision {
    let (approvals, session) = (&run.services.approvals, &run.request.session);
    let wait = run.services.config.limits.approval_seconds.0;
    let (id, (answer, answered)) = (sys::random_hex(4), bounded(1));
    let expires_at = clock::now() + wait.as_millis() as clock::Millis;
    let (run_id, session_key) = (run.id.to_owned(), session.clone());
    lock(&approvals.0).push(Pending {
        id: id.clone(),
        run_id,
        session_key,
        command: command.to_owned(),
        expires_at,
        answer,
    });

    let question = format!(
        "{session} wants to run this outside the sandbox:\n{}\n/approve {id} or /deny {id}",
        text::printable(command)
    );
    let (allowed, by) =
        if !run.host.tell_owner(&question, Some(&id)) && run.request.options.unattended {
            (
                false,
                "default, since nobody can be asked (set `owner` or allowCommands in the config)",
            )
        } else {
            let line = ToolLine {
                name: call.name.clone(),
                status: ToolStatus::Approval,
                summary: command.to_owned(),
                hint: None,
            };
            run.feed.awaiting("the owner's approval");
            run.feed.push(Event::Tool(ToolEvent {
                line,
                call_id: call.id.clone(),
                approval_id: Some(id.clone()),
            }));
            match run.cancel.recv(&answered, wait) {
                Ok(Some(allowed)) => (allowed, "the owner"),
                Ok(None) => (false, "silence: no answer came in time"),
                Err(_) => (false, "stopping the run"),
            }
        };
    approvals.take(&id);
    Decision {
        call_id: call.id.clone(),
        command: command.to_owned(),
        allowed,
        by: by.to_owned(),
    }
}
