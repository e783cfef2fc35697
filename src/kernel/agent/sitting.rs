//! A worker's side of one run: counting its starts, resuming it, and letting waiting messages join it.

use std::path::PathBuf;
use std::sync::Arc;

use super::complete::ending_of;
use super::desk::{COPIES, Desk, length};
use super::hook::{self, Change, hooks};
use super::patience::Patience;
use super::state::{Admitted, Host};
use super::transcript::paths::{self, path_of};
use super::transcript::{Steps, Transcript, mend};
use super::{Ended, entry, source, stages};
use crate::base::cancel::{Halt, Stop};
use crate::base::error::{Code, Error};
use crate::base::event::{Event, Phase, QueueMode, RunResult, Status};
use crate::base::message::Message;
use crate::config::Config;
use crate::limits::FRUITLESS_STARTS;
use crate::queue::request::{Request, Work};
use crate::queue::ticket::Ticket;

pub struct Sitting<'a, 'desk> {
    pub desk: &'a mut Desk<'desk>,
    pub ticket: &'a Arc<Ticket>,
    pub config: &'a Arc<Config>,
    pub path: PathBuf,
    pub request: Option<Arc<Request>>,
    pub joined: Vec<Arc<Ticket>>,
    fruitless_starts: u32,
    /// The transcript's length up to which nothing counts as progress.
    baseline: u64,
    /// Some of its steps may be stored already.
    is_resumed: bool,
}

impl<'a, 'desk> Sitting<'a, 'desk> {
    pub fn new(
        desk: &'a mut Desk<'desk>,
        ticket: &'a Arc<Ticket>,
        config: &'a Arc<Config>,
    ) -> Self {
        let path = if ticket.scratch {
            config
                .home
                .join("scratch")
                .join(format!("{}.jsonl", ticket.id))
        } else {
            path_of(&config.home, &ticket.session)
        };
        Sitting {
            desk,
            ticket,
            config,
            path,
            request: None,
            joined: Vec::new(),
            fruitless_starts: 0,
            baseline: 0,
            is_resumed: ticket.recovered.is_some(),
        }
    }

    /// `None` if the process is leaving.
    pub fn run(&mut self) -> Option<Ended> {
        let (ticket, mut patience) = (self.ticket, Patience::new());
        loop {
            let ended = self.run_once()?;
            let lacks_room = ended
                .result
                .error
                .as_ref()
                .is_some_and(|error| error.code == Code::StorageFull);
            if !(lacks_room && ticket.waits_for_room) {
                return Some(ended);
            }
            if self
                .desk
                .hub
                .services()
                .is_news(&format!("room {}", ticket.id))
            {
                log::warn!("run {} waits for room. {}", ticket.id, ended.result.text);
            }
            match patience.wait(self.desk.hub, &ticket.session, &ticket.cancel) {
                Ok(true) => {}
                Err(Stop::Shutdown) => return None,
                Ok(false) | Err(_) => return Some(ended),
            }
            // It goes on as it would after a restart.
            (self.is_resumed, self.desk.transcript) = (true, None);
            ticket.feed.push(Event::Reset {
                text: String::new(),
            });
        }
    }

    fn run_once(&mut self) -> Option<Ended> {
        let Ticket {
            id, session, work, ..
        } = &**self.ticket;
        let outcome = match work {
            Work::Delete => self
                .delete()
                .map(|()| (Status::Ok, None))
                .map_err(Halt::from),
            _ => match self.take_up() {
                Ok(ended) => return ended,
                Err(halt) => Err(halt),
            },
        };
        let result = match outcome.map_or_else(|halt| ending_of(halt, self.config), Some)? {
            (_, Some(error)) => RunResult::failed(id, session, error),
            (status, None) => RunResult::new(id, session, status, ""),
        };
        if let Ok(request) = self.desk.hub.queue.journal.request(id) {
            self.desk.hub.remember(&request, &result);
        }
        Some(result.into())
    }

    /// Being shut down is not the run's fault, so its count of starts begins anew.
    pub fn suspend(self) {
        let journal = &self.desk.hub.queue.journal;
        let _ = journal
            .started(&self.ticket.id, 0, 0)
            .and_then(|receipt| journal.commit(&receipt));
    }

    fn delete(&mut self) -> Result<(), Error> {
        self.desk.transcript = None;
        let session = &self.ticket.session;
        hooks().for_each(|hook| hook.on_delete(self.desk.hub, session));
        if paths::delete(&self.config.home, session)? {
            hook::publish(&Change::Session(session, "deleted"));
            Ok(())
        } else {
            Err(paths::missing(session))
        }
    }

    /// An error means that the loop was never reached.
    fn take_up(&mut self) -> Result<Option<Ended>, Halt> {
        let (hub, ticket, config) = (self.desk.hub, self.ticket, self.config);
        let set_aside = self.count_start()?;
        if self.is_resumed {
            mend::after_crash(config, &ticket.session, &self.path, &ticket.id)?;
        }
        let mut transcript = self.desk.load(&self.path, ticket, config)?;
        let request = entry::renewed(hub.queue.journal.request(&ticket.id)?, config)?;
        let request = Arc::clone(self.request.insert(request.into()));
        let agent = config
            .agent(&ticket.session.agent)?
            .for_caller(&request.grant.caller);
        self.desk.publish_mode(&transcript);
        let steps = if self.is_resumed {
            transcript.steps_of(&ticket.id)?
        } else {
            Steps::default()
        };
        // Its session may have been deleted since, so nothing is stored.
        if steps.ending.is_none() && ticket.recovered.as_ref().is_some_and(|open| open.has_ended) {
            return Ok(Some(
                RunResult::failed(&ticket.id, &ticket.session, lost_result()).into(),
            ));
        }
        self.rejoin(&steps);
        let admitted = Admitted {
            hub,
            config,
            agent: &agent,
            id: &ticket.id,
            request: &request,
            feed: &ticket.feed,
            cancel: &ticket.cancel,
            set_aside: set_aside.or_else(|| self.ending_was_lost(&steps, &transcript)),
            steps,
        };
        let ended = stages::run(self, &mut transcript, admitted);
        self.desk.publish_mode(&transcript);
        self.desk.transcript = Some(transcript);
        Ok(ended)
    }

    /// Journals this start. Returns why the run must not go on, if it must not.
    fn count_start(&mut self) -> Result<Option<Error>, Error> {
        let (recovered, bytes) = (self.ticket.recovered.as_ref(), length(&self.path));
        let before = recovered
            .filter(|open| open.transcript_bytes == bytes)
            .map_or(0, |open| open.fruitless_starts);
        (self.fruitless_starts, self.baseline) = (before + 1, bytes);
        if before > FRUITLESS_STARTS {
            // Even setting it aside has killed the process, so the transcript is left alone.
            return Err(crashes());
        }
        let journal = &self.desk.hub.queue.journal;
        let receipt = journal.started(&self.ticket.id, self.fruitless_starts, bytes)?;
        if recovered.is_some() {
            journal.commit(&receipt)?;
        }
        Ok(if before == FRUITLESS_STARTS {
            self.desk.hub.tell_owner(&format!(
                "A message in {} was set aside. {}",
                self.ticket.session,
                crashes()
            ));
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
        buried.then(lost_result)
    }

    /// Messages that had joined this run before a restart are in the transcript already.
    fn rejoin(&mut self, steps: &Steps) {
        let open = self.desk.hub.queue.open_runs(&self.ticket.session);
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

fn lost_result() -> Error {
    Code::Interrupted
        .error("This run's result was lost to damage on the disk. Its messages are in the session.")
}

fn crashes() -> Error {
    Code::Interrupted.error(format!(
        "peacrab stopped {FRUITLESS_STARTS} times while working on it. Send it again, perhaps in smaller parts."
    ))
}

impl Host for Sitting<'_, '_> {
    /// Nothing overtakes a command. Collected messages must also stand in an unbroken row.
    fn joining(&mut self, at_start: bool) -> Option<(String, Request)> {
        let desk = &mut *self.desk;
        let (journal, usual) = (&desk.hub.queue.journal, desk.mode);
        let is = |ticket: &Ticket, mode| {
            ticket.mode.unwrap_or(usual) == mode && ticket.terms == self.ticket.terms
        };
        let said_by_people = desk
            .mailbox
            .waiting()
            .iter()
            .filter(|ticket| !ticket.work.is_posted());
        let mut messages = said_by_people.take_while(|ticket| ticket.work == Work::Message);
        let next = if at_start {
            messages
                .next()
                .filter(|next| is(next, QueueMode::Collect) && is(self.ticket, QueueMode::Collect))
        } else {
            messages.find(|ticket| is(ticket, QueueMode::Steer))
        };
        let next = Arc::clone(next.filter(|next| next.cancel.check().is_ok())?);
        // One that would now be refused is left for a run of its own, which says so.
        let request = entry::renewed(journal.request(&next.id).ok()?, &desk.hub.config()).ok()?;
        // An abort may have claimed it since we looked, and then ends it itself.
        if !next.claim() {
            return None;
        }
        next.feed.push(Event::Lifecycle(Phase::Start));
        next.feed.awaiting("the run that it joined");
        self.join(Arc::clone(&next));
        Some((next.id.clone(), request))
    }

    fn turn_away(&mut self, id: &str, request: &Request, error: Error) {
        let Some(ticket) = self.joined.pop_if(|last| last.id == id) else {
            return;
        };
        let result = RunResult::failed(id, &ticket.session, error);
        let _ = source::deliver(self.desk.hub, request, &result.clone().into());
        self.desk.hub.remember(request, &result);
        self.desk.hub.queue.conclude(vec![(ticket, result)]);
    }

    fn under_way(&mut self) {
        self.baseline = length(&self.path);
        let _ = self.desk.hub.queue.journal.started(
            &self.ticket.id,
            self.fruitless_starts,
            self.baseline,
        );
    }

    fn stood_still(&mut self, length: u64) {
        if length == self.baseline {
            self.under_way();
        }
    }

    fn holding(&mut self, bytes: usize) {
        self.desk.lease.set(COPIES * bytes);
    }
}
