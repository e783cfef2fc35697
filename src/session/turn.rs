//! A worker's side of one run: counting its starts, resuming it, and letting waiting messages join it.

use std::path::PathBuf;
use std::sync::Arc;

use super::delivery;
use super::ticket::Ticket;
use super::worker::{COPIES, Worker, length};
use crate::cancel::Stop;
use crate::error::{Code, Error};
use crate::event::{Event, Phase, QueueMode, RunResult, Status};
use crate::limits::FRUITLESS_STARTS;
use crate::message::Message;
use crate::run::request::{Request, Work};
use crate::run::{self, Admitted, Ended, Host};
use crate::threads::lock;
use crate::transcript::{Steps, Transcript, browse};

pub struct Turn<'a, 'w> {
    pub worker: &'a mut Worker<'w>,
    pub ticket: &'a Arc<Ticket>,
    pub path: PathBuf,
    pub request: Option<Arc<Request>>,
    pub joined: Vec<Arc<Ticket>>,
    pub fruitless_starts: u32,
}

impl Turn<'_, '_> {
    pub fn run(&mut self) -> Result<Option<Ended>, Error> {
        let (hub, ticket) = (self.worker.hub, self.ticket);
        let plain = |status| {
            Some(Ended {
                result: RunResult::new(&ticket.id, &ticket.session, status, ""),
                last_was_silent: false,
            })
        };
        if ticket.work == Work::Delete {
            self.worker.transcript = None;
            return if browse::delete(&self.path)? {
                Ok(plain(Status::Ok))
            } else {
                Err(browse::missing(&ticket.session))
            };
        }
        let set_aside = self.count_start()?;
        let mut transcript = match self.worker.load(&self.path, ticket) {
            Ok(loaded) => loaded?,
            Err(Stop::Shutdown) => return Ok(None),
            Err(Stop::Aborted) => return Ok(plain(Status::Aborted)),
            Err(Stop::TimedOut) => return Err(run::timed_out(hub.config().limits.run_seconds.0)),
        };
        let request = Arc::clone(
            self.request
                .insert(lock(&hub.journal).request(&ticket.id)?.into()),
        );
        self.worker.publish_mode(&transcript);
        let steps = if ticket.recovered.is_some() {
            transcript.steps_of(&ticket.id)?
        } else {
            Steps::default()
        };
        self.rejoin(&steps);
        let set_aside = set_aside.or_else(|| self.ending_was_lost(&steps, &transcript));
        let admitted = Admitted {
            id: &ticket.id,
            request: &request,
            feed: &ticket.feed,
            cancel: &ticket.cancel,
            steps,
            set_aside,
        };
        let ended = run::run(
            &hub.services,
            self,
            &mut transcript,
            hub.config().agent(&ticket.session.agent)?,
            admitted,
        );
        self.worker.publish_mode(&transcript);
        self.worker.transcript = Some(transcript);
        Ok(ended)
    }

    /// Journals this start. Returns why the run must not go on, if it must not.
    fn count_start(&mut self) -> Result<Option<Error>, Error> {
        let (recovered, bytes) = (self.ticket.recovered.as_ref(), length(&self.path));
        let before = recovered
            .filter(|open| open.transcript_bytes == bytes)
            .map_or(0, |open| open.fruitless_starts);
        self.fruitless_starts = before + 1;
        if before > FRUITLESS_STARTS {
            // Even setting it aside has killed the process, so the transcript is left alone.
            return Err(crashes());
        }
        lock(&self.worker.hub.journal).started(
            &self.ticket.id,
            self.fruitless_starts,
            bytes,
            recovered.is_some(),
        )?;
        Ok(if before == FRUITLESS_STARTS {
            self.tell_owner(
                &format!(
                    "A message in {} was set aside. {}",
                    self.ticket.session,
                    crashes()
                ),
                None,
            );
            Some(crashes())
        } else {
            let abandoned = recovered.is_some() && self.ticket.one_shot;
            abandoned.then(|| {
                Code::Interrupted.error(
                    "peacrab stopped before this was finished. Send it again if you still want it.",
                )
            })
        })
    }

    /// A run that had stored steps, which now lie behind another run's, has lost its ending to damage.
    fn ending_was_lost(&self, steps: &Steps, transcript: &Transcript) -> Option<Error> {
        let buried = steps.messages.is_empty()
            && steps.ending.is_none()
            && transcript.history.start_of(&self.ticket.id).is_some();
        buried.then(|| {
            Code::Interrupted
                .error("This run's result was lost to damage on the disk. Its messages are in the session.")
        })
    }

    /// Messages that had joined this run before a restart are in the transcript already.
    fn rejoin(&mut self, steps: &Steps) {
        let open = lock(&self.worker.hub.registry).open_runs(&self.ticket.session);
        let had_joined = |ticket: &Arc<Ticket>| {
            steps
                .messages
                .iter()
                .any(|m| matches!(m, Message::User(user) if user.run_id == ticket.id))
        };
        open.into_iter()
            .filter(|ticket| had_joined(ticket) && ticket.claim())
            .for_each(|ticket| self.join(ticket));
    }

    fn join(&mut self, ticket: Arc<Ticket>) {
        let _ = ticket.host.set(Arc::clone(self.ticket));
        self.joined.push(ticket);
    }
}

fn crashes() -> Error {
    Code::Interrupted.error(format!(
        "peacrab stopped {FRUITLESS_STARTS} times while working on it. Send it again, perhaps in smaller parts."
    ))
}

impl Host for Turn<'_, '_> {
    /// Nothing overtakes a command. Collected messages must also stand in an unbroken row.
    fn joining(&mut self, at_start: bool) -> Option<(String, Request)> {
        let worker = &mut *self.worker;
        worker.waiting.extend(worker.mailbox.try_iter());
        worker.waiting.retain(|ticket| !ticket.is_claimed());
        let is = |ticket: &Ticket, mode| {
            ticket.mode.unwrap_or(worker.mode) == mode && ticket.kind == self.ticket.kind
        };
        let mut messages = worker
            .waiting
            .iter()
            .take_while(|ticket| ticket.work == Work::Message);
        let next = match at_start {
            true => messages
                .next()
                .filter(|next| is(next, QueueMode::Collect) && is(self.ticket, QueueMode::Collect)),
            false => messages.find(|ticket| is(ticket, QueueMode::Steer)),
        };
        let next = Arc::clone(next.filter(|next| next.cancel.check().is_ok())?);
        let request = lock(&worker.hub.journal)
            .request(&next.id)
            .ok()
            .filter(|_| next.claim())?;
        next.feed.push(Event::Lifecycle(Phase::Start));
        next.feed.awaiting("the run that it joined");
        self.join(Arc::clone(&next));
        Some((next.id.clone(), request))
    }

    fn under_way(&mut self) {
        let _ = lock(&self.worker.hub.journal).started(
            &self.ticket.id,
            self.fruitless_starts,
            length(&self.path),
            false,
        );
    }

    fn tell_owner(&self, text: &str, approval_id: Option<&str>) -> bool {
        delivery::tell_owner(self.worker.hub, text, approval_id)
    }

    fn holding(&mut self, bytes: usize) {
        self.worker.lease.set(COPIES * bytes);
    }
}
