//! A worker's side of one run: counting its starts, resuming it, and letting waiting messages join it.

use std::path::PathBuf;
use std::sync::Arc;

use super::backoff::Backoff;
use super::complete::ending_of;
use super::run::{Host, RunInput};
use super::transcript::{Steps, Transcript, mend, path_of};
use super::worker_state::{COPIES, WorkerState, length};
use super::{Ended, entry, source, stages};
use crate::base::{Code, Error, Event, Halt, Message, Phase, QueueMode, RunResult, Status, Stop};
use crate::config::Config;
use crate::limits::FRUITLESS_STARTS;
use crate::queue::{Request, RunHandle, Work};

pub struct ActiveRun<'a, 'worker> {
    pub worker: &'a mut WorkerState<'worker>,
    pub handle: &'a Arc<RunHandle>,
    pub config: &'a Arc<Config>,
    pub path: PathBuf,
    pub request: Option<Arc<Request>>,
    pub joined: Vec<Arc<RunHandle>>,
    fruitless_starts: u32,
    /// The transcript's length up to which nothing counts as progress.
    baseline: u64,
    /// Some of its steps may be stored already.
    is_resumed: bool,
}

impl<'a, 'worker> ActiveRun<'a, 'worker> {
    pub fn new(
        worker: &'a mut WorkerState<'worker>,
        handle: &'a Arc<RunHandle>,
        config: &'a Arc<Config>,
    ) -> Self {
        let path = if handle.ephemeral {
            config
                .home
                .join("scratch")
                .join(format!("{}.jsonl", handle.id))
        } else {
            path_of(&config.home, &handle.session)
        };
        ActiveRun {
            worker,
            handle,
            config,
            path,
            request: None,
            joined: Vec::new(),
            fruitless_starts: 0,
            baseline: 0,
            is_resumed: handle.recovered.is_some(),
        }
    }

    /// `None` if the process is leaving.
    pub fn run(&mut self) -> Option<Ended> {
        let (handle, mut backoff) = (self.handle, Backoff::default());
        loop {
            let ended = self.run_once()?;
            let lacks_room = ended
                .result
                .error
                .as_ref()
                .is_some_and(|error| error.code == Code::StorageFull);
            if !(lacks_room && handle.waits_for_room) {
                return Some(ended);
            }
            if self
                .worker
                .hub
                .services()
                .is_first_report(&format!("room {}", handle.id))
            {
                log::warn!("run {} waits for room. {}", handle.id, ended.result.text);
            }
            match backoff.wait(self.worker.hub, &handle.session, &handle.cancel) {
                Ok(true) => {}
                Err(Stop::Shutdown) => return None,
                Ok(false) | Err(_) => return Some(ended),
            }
            // It goes on as it would after a restart.
            (self.is_resumed, self.worker.transcript) = (true, None);
            handle.events.push(Event::Reset {
                text: String::new(),
            });
        }
    }

    fn run_once(&mut self) -> Option<Ended> {
        let RunHandle {
            id, session, work, ..
        } = &**self.handle;
        if *work == Work::Delete {
            self.worker.transcript = None;
            let result = match super::deletion::delete(self.worker.hub, session) {
                Ok(remarks) => RunResult::new(id, session, Status::Ok, &remarks),
                Err(error) => RunResult::failed(id, session, error),
            };
            return Some(result.into());
        }
        let halt = match self.take_up() {
            Ok(ended) => return ended,
            Err(halt) => halt,
        };
        let result = match ending_of(halt, self.config)? {
            (_, Some(error)) => RunResult::failed(id, session, error),
            (status, None) => RunResult::new(id, session, status, ""),
        };
        if let Ok(request) = self.worker.hub.queue.journal.request(id) {
            self.worker.hub.add_to_timeline(&request, &result);
        }
        Some(result.into())
    }

    /// Being shut down is not the run's fault, so its count of starts begins anew.
    pub(crate) fn suspend(self) {
        let journal = &self.worker.hub.queue.journal;
        let _ = journal
            .started(&self.handle.id, 0, 0)
            .and_then(|receipt| journal.commit(&receipt));
    }

    /// An error means that the loop was never reached.
    fn take_up(&mut self) -> Result<Option<Ended>, Halt> {
        let (hub, handle, config) = (self.worker.hub, self.handle, self.config);
        let set_aside = self.count_start()?;
        if self.is_resumed {
            mend::after_crash(config, &handle.session, &self.path, &handle.id)?;
        }
        let mut transcript = self.worker.load(&self.path, handle, config)?;
        let request = entry::renewed(hub.queue.journal.request(&handle.id)?, config)?;
        let request = Arc::clone(self.request.insert(request.into()));
        let agent = config
            .agent(&handle.session.agent)?
            .for_caller(&request.grant.caller);
        self.worker.publish_mode(&transcript);
        let steps = if self.is_resumed {
            transcript.steps_of(&handle.id)?
        } else {
            Steps::default()
        };
        // Its session may have been deleted since, so nothing is stored.
        if steps.ending.is_none() && handle.recovered.as_ref().is_some_and(|open| open.has_ended) {
            return Ok(Some(
                RunResult::failed(&handle.id, &handle.session, lost_result()).into(),
            ));
        }
        self.rejoin(&steps);
        let input = RunInput {
            hub,
            config,
            agent: &agent,
            id: &handle.id,
            request: &request,
            events: &handle.events,
            cancel: &handle.cancel,
            set_aside: set_aside.or_else(|| self.ending_was_lost(&steps, &transcript)),
            steps,
        };
        let ended = stages::run(self, &mut transcript, input);
        self.worker.publish_mode(&transcript);
        self.worker.transcript = Some(transcript);
        Ok(ended)
    }

    /// Journals this start. Returns why the run must not go on, if it must not.
    fn count_start(&mut self) -> Result<Option<Error>, Error> {
        let (recovered, bytes) = (self.handle.recovered.as_ref(), length(&self.path));
        let before = recovered
            .filter(|open| open.transcript_bytes == bytes)
            .map_or(0, |open| open.fruitless_starts);
        (self.fruitless_starts, self.baseline) = (before + 1, bytes);
        if before > FRUITLESS_STARTS {
            // Even setting it aside has killed the process, so the transcript is left alone.
            return Err(crashes());
        }
        let journal = &self.worker.hub.queue.journal;
        let receipt = journal.started(&self.handle.id, self.fruitless_starts, bytes)?;
        if recovered.is_some() {
            journal.commit(&receipt)?;
        }
        Ok(if before == FRUITLESS_STARTS {
            self.worker.hub.tell_owner(&format!(
                "A message in {} was set aside. {}",
                self.handle.session,
                crashes()
            ));
            Some(crashes())
        } else {
            let abandoned = recovered.is_some() && self.handle.one_shot;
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
            && transcript.history.start_of(&self.handle.id).is_some();
        buried.then(lost_result)
    }

    /// Messages that had joined this run before a restart are in the transcript already.
    fn rejoin(&mut self, steps: &Steps) {
        let open = self.worker.hub.queue.open_runs(&self.handle.session);
        let had_joined = |handle: &Arc<RunHandle>| {
            steps
                .messages
                .iter()
                .any(|m| matches!(m, Message::User(user) if user.run_id == handle.id))
        };
        open.into_iter()
            .filter(|handle| had_joined(handle) && handle.claim())
            .for_each(|handle| self.join(handle));
    }

    fn join(&mut self, handle: Arc<RunHandle>) {
        let _ = handle.host.set(Arc::clone(self.handle));
        self.joined.push(handle);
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

impl Host for ActiveRun<'_, '_> {
    /// Nothing overtakes a command. Collected messages must also stand in an unbroken row.
    fn joining(&mut self, at_start: bool) -> Option<(String, Request)> {
        let worker = &mut *self.worker;
        let (journal, usual) = (&worker.hub.queue.journal, worker.mode);
        let is = |handle: &RunHandle, mode| {
            handle.mode.unwrap_or(usual) == mode && handle.terms == self.handle.terms
        };
        let said_by_people = worker
            .mailbox
            .waiting()
            .iter()
            .filter(|handle| !handle.work.is_posted());
        let mut messages = said_by_people.take_while(|handle| handle.work == Work::Message);
        let next = if at_start {
            messages
                .next()
                .filter(|next| is(next, QueueMode::Collect) && is(self.handle, QueueMode::Collect))
        } else {
            messages.find(|handle| is(handle, QueueMode::Steer))
        };
        let next = Arc::clone(next.filter(|next| next.cancel.check().is_ok())?);
        // One that would now be refused is left for a run of its own, which says so.
        let request = entry::renewed(journal.request(&next.id).ok()?, &worker.hub.config()).ok()?;
        // An abort may have claimed it since we looked, and then ends it itself.
        if !next.claim() {
            return None;
        }
        next.events.push(Event::Lifecycle(Phase::Start));
        next.events.awaiting("the run that it joined");
        self.join(Arc::clone(&next));
        Some((next.id.clone(), request))
    }

    fn reject(&mut self, id: &str, request: &Request, error: Error) {
        let Some(handle) = self.joined.pop_if(|last| last.id == id) else {
            return;
        };
        let result = RunResult::failed(id, &handle.session, error);
        let _ = source::deliver(self.worker.hub, request, &result.clone().into());
        self.worker.hub.add_to_timeline(request, &result);
        self.worker.hub.queue.conclude(vec![(handle, result)]);
    }

    fn mark_started(&mut self) {
        self.baseline = length(&self.path);
        let _ = self.worker.hub.queue.journal.started(
            &self.handle.id,
            self.fruitless_starts,
            self.baseline,
        );
    }

    fn note_no_progress(&mut self, length: u64) {
        if length == self.baseline {
            self.mark_started();
        }
    }

    fn holding(&mut self, bytes: usize) {
        self.worker.lease.set(COPIES * bytes);
    }
}
