//! A session's thread. It drains its mailbox in order, and alone writes the session's transcript.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, select_biased};

use super::ticket::Ticket;
use super::{Hub, delivery};
use crate::address::SessionKey;
use crate::cancel::Stop;
use crate::error::{Code, Error};
use crate::event::{Event, Phase, QueueMode, RunResult, Status};
use crate::limits::{FRUITLESS_STARTS, HISTORY_BYTES};
use crate::memory::Lease;
use crate::message::Message;
use crate::run::request::{Request, Work};
use crate::run::{self, Admitted, Ended, Host};
use crate::sys;
use crate::threads::lock;
use crate::tool::hooks;
use crate::transcript::{self, Steps, Transcript, browse};

/// A history is held twice during an attempt: as messages, and as the request's body.
const COPIES: usize = 2;

struct Worker<'a> {
    hub: &'a Arc<Hub>,
    session: &'a SessionKey,
    mailbox: &'a Receiver<Arc<Ticket>>,
    /// Taken from the mailbox to see whether they join the running run.
    waiting: VecDeque<Arc<Ticket>>,
    transcript: Option<Transcript>,
    lease: Lease,
    mode: QueueMode,
    has_worked: bool,
}

pub fn work(hub: &Arc<Hub>, session: &SessionKey, mailbox: &Receiver<Arc<Ticket>>) {
    let lease = hub.services.memory.lease();
    let mut worker = Worker {
        hub,
        session,
        mailbox,
        waiting: VecDeque::new(),
        transcript: None,
        lease,
        mode: QueueMode::default(),
        has_worked: false,
    };
    while let Some(ticket) = worker.next() {
        let mut registry = lock(&hub.registry);
        if registry.closing {
            return;
        }
        if ticket.claim() {
            registry.working += 1;
            drop(registry);
            worker.handle(ticket);
            lock(&hub.registry).working -= 1;
        }
    }
    drop(worker);
    if lock(&hub.registry).sessions.len() <= 1 {
        sys::release_memory();
    }
}

impl Worker<'_> {
    fn next(&mut self) -> Option<Arc<Ticket>> {
        // With no history in memory there is nothing to stay for, once a first message has come.
        let idle = if self.has_worked && self.transcript.is_none() {
            Duration::from_millis(20)
        } else {
            self.hub.config().limits.idle_seconds.0
        };
        self.has_worked = true;
        while self.waiting.is_empty() {
            select_biased! {
                recv(self.mailbox) -> ticket => return ticket.ok(),
                recv(self.hub.services.memory.evictions) -> _ => {}
                default(idle) => {}
            }
            if lock(&self.hub.registry).retire(self.session) {
                return None;
            }
        }
        self.waiting.pop_front()
    }

    fn handle(&mut self, ticket: Arc<Ticket>) {
        let hub = self.hub;
        let failed = |error| {
            Some(Ended {
                result: RunResult::failed(&ticket.id, &ticket.session, error),
                last_was_silent: false,
            })
        };
        ticket.cancel.stop_after(hub.config().limits.run_seconds.0);
        ticket.feed.push(Event::Lifecycle(Phase::Start));
        let (home, scratch) = (&hub.config().home, ticket.scratch);
        let path = if scratch {
            home.join("scratch").join(format!("{}.jsonl", ticket.id))
        } else {
            transcript::path_of(home, self.session)
        };
        let mut turn = Turn {
            worker: self,
            ticket: &ticket,
            path,
            request: None,
            joined: Vec::new(),
            fruitless_starts: 0,
        };
        let outcome = catch_unwind(AssertUnwindSafe(|| turn.run()));
        let ended = outcome.unwrap_or_else(|_| {
            ticket.feed.push(Event::Reset { text: String::new() });
            Err(Code::Internal
                .error("peacrab hit a bug in this run; the log has the place. The session can go on."))
        });
        let Turn { path, joined, request, .. } = turn;
        let Some(Ended { result, last_was_silent }) = ended.unwrap_or_else(failed) else {
            // Being shut down is not the run's fault, so its count of starts begins anew.
            return drop(lock(&hub.journal).started(&ticket.id, 0, 0, true));
        };
        let request = request.or_else(|| lock(&hub.journal).request(&ticket.id).ok().map(Arc::new));
        let scheduled = request.is_some_and(|request| {
            delivery::deliver_result(hub, &request, &result, last_was_silent);
            request.options.scheduled.is_some()
        });
        self.transcript.take_if(|_| scratch);
        self.rest();
        let mut endings: Vec<_> =
            joined.iter().map(|joined| (Arc::clone(joined), merged(joined, &result))).collect();
        endings.push((ticket, result.clone()));
        hub.conclude(endings);
        if scratch {
            self.discard(&path, scheduled && !result.tools.is_empty());
        }
        hooks::run_end(hub.config(), &result);
    }

    /// What an unattended run did with its tools is kept for the owner, under the rule for stored files.
    fn discard(&self, path: &Path, keep_copy: bool) {
        if keep_copy
            && let Ok(stored) =
                std::fs::File::open(path).and_then(|file| self.hub.services.toolbox.store.put(file, "jsonl"))
        {
            log::info!("the transcript of {} is in {}", self.session, stored.path.display());
        }
        let _ = std::fs::remove_file(path);
    }

    fn rest(&mut self) {
        self.transcript.iter_mut().for_each(Transcript::close);
        self.lease.set(self.transcript.as_ref().map_or(0, |transcript| transcript.bytes));
    }

    /// The transcript, with memory for working on it. While it waits for that, the worker holds none.
    fn load(&mut self, path: &Path, ticket: &Ticket) -> Result<Result<Transcript, Error>, Stop> {
        let need = |history: usize| COPIES * (history + 2 * ticket.bytes);
        let cached = self.transcript.take().filter(|cached| cached.path == path && cached.is_current());
        if let Some(cached) = cached.filter(|cached| self.lease.try_resize(need(cached.bytes))) {
            return Ok(Ok(cached));
        }
        self.lease.set(0);
        ticket.feed.awaiting("free memory");
        self.lease.wait_for(need(length(path).min(HISTORY_BYTES as u64) as usize), &ticket.cancel)?;
        let workspace = self.hub.config().agent(&self.session.agent).map(|agent| &agent.workspace);
        let loaded =
            workspace.and_then(|workspace| Transcript::load(path.to_owned(), self.session, workspace));
        self.lease.set(need(loaded.as_ref().map_or(0, |loaded| loaded.bytes)));
        Ok(loaded)
    }

    fn publish_mode(&mut self, transcript: &Transcript) {
        self.mode = transcript.history.settings.queue;
        lock(&self.hub.registry).slot(self.session).mode = self.mode;
    }
}

fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

fn merged(joined: &Ticket, host: &RunResult) -> RunResult {
    let (merged_into, error) = (Some(host.run_id.clone()), host.error.clone());
    RunResult { merged_into, error, ..RunResult::new(&joined.id, &joined.session, host.status, "") }
}

/// The worker during one run.
struct Turn<'a, 'w> {
    worker: &'a mut Worker<'w>,
    ticket: &'a Ticket,
    path: PathBuf,
    request: Option<Arc<Request>>,
    joined: Vec<Arc<Ticket>>,
    fruitless_starts: u32,
}

impl Turn<'_, '_> {
    fn run(&mut self) -> Result<Option<Ended>, Error> {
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
        let request = Arc::clone(self.request.insert(lock(&hub.journal).request(&ticket.id)?.into()));
        self.worker.publish_mode(&transcript);
        let steps =
            if ticket.recovered.is_some() { transcript.steps_of(&ticket.id)? } else { Steps::default() };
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
        let before =
            recovered.filter(|open| open.transcript_bytes == bytes).map_or(0, |open| open.fruitless_starts);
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
                &format!("A message in {} was set aside. {}", self.ticket.session, crashes()),
                None,
            );
            Some(crashes())
        } else {
            let abandoned = recovered.is_some() && self.ticket.one_shot;
            abandoned.then(|| {
                Code::Interrupted
                    .error("peacrab stopped before this was finished. Send it again if you still want it.")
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
            steps.messages.iter().any(|m| matches!(m, Message::User(user) if user.run_id == ticket.id))
        };
        self.joined.extend(open.into_iter().filter(|ticket| had_joined(ticket) && ticket.claim()));
    }
}

fn crashes() -> Error {
    Code::Interrupted.error(format!("peacrab stopped {FRUITLESS_STARTS} times while working on it. Send it again, perhaps in smaller parts."))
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
        let mut messages = worker.waiting.iter().take_while(|ticket| ticket.work == Work::Message);
        let next = match at_start {
            true => messages
                .next()
                .filter(|next| is(next, QueueMode::Collect) && is(self.ticket, QueueMode::Collect)),
            false => messages.find(|ticket| is(ticket, QueueMode::Steer)),
        };
        let next = Arc::clone(next.filter(|next| next.cancel.check().is_ok())?);
        let request = lock(&worker.hub.journal).request(&next.id).ok().filter(|_| next.claim())?;
        next.feed.push(Event::Lifecycle(Phase::Start));
        next.feed.awaiting("the run that it joined");
        self.joined.push(Arc::clone(&next));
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
