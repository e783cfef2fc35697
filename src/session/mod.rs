//! Sessions: the hub that accepts runs, the registry of workers, and the ways a run is stopped and ended.
//! Locks are taken in one order: registry, then journal.

mod at_once;
pub mod delivery;
pub mod entry;
pub mod journal;
pub mod outbox;
mod recover;
pub mod registry;
pub mod ticket;
mod turn;
mod worker;

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use journal::Journal;
use outbox::Outbox;
use registry::Registry;
use ticket::Ticket;

use crate::address::SessionKey;
use crate::cancel::Stop;
use crate::config::Config;
use crate::error::{Code, Error, Result};
use crate::event::{Event, QueueMode, RunResult, Status};
use crate::run::request::{Options, Request, Work};
use crate::run::services::Services;
use crate::threads::lock;

pub struct Hub {
    pub services: Services,
    pub outbox: Outbox,
    pub started: Instant,
    /// Runs that ended `ok`, `error` and `aborted` since the start.
    pub ended: [AtomicU64; 3],
    pub registry: Mutex<Registry>,
    journal: Mutex<Journal>,
}

pub fn shutting_down() -> Error {
    Code::AgentUnavailable
        .error("peacrab is shutting down. Try again once it is back; accepted messages go on then.")
}

impl Hub {
    /// The caller holds the home's lock. Unfinished runs wait until `resume`, or until their session is used.
    pub fn open(config: Config, _proof: &crate::home::Lock) -> Result<Arc<Hub>> {
        let (journal, outbox) = (Journal::open(&config)?.into(), Outbox::new(&config.home));
        let _ = std::fs::remove_dir_all(config.home.join("tmp"));
        let hub = Arc::new(Hub {
            services: Services::new(config),
            outbox,
            started: Instant::now(),
            ended: Default::default(),
            registry: Default::default(),
            journal,
        });
        recover::recover(&hub);
        Ok(hub)
    }

    pub fn config(&self) -> &Config {
        &self.services.config
    }

    pub fn resume(self: &Arc<Hub>) {
        let mut registry = lock(&self.registry);
        registry.serving = true;
        registry.start_parked(self);
    }

    /// Makes a request durable and queues it. One lock covers both, so the journal's order is the mailbox's.
    pub fn accept(self: &Arc<Hub>, request: &Request, key: Option<&str>) -> Result<Arc<Ticket>> {
        let mut registry = lock(&self.registry);
        if let Some(known) = self.repeated(&registry, &request.session, key) {
            return Ok(known);
        }
        let slot = registry.admit(self, request)?;
        let ticket = Arc::new(Ticket::new(
            lock(&self.journal).accept(request, key, true)?,
            request,
            None,
        ));
        let interrupts = request.work == Work::Message
            && request.queue.unwrap_or(slot.mode) == QueueMode::Interrupt;
        let running = slot.open.iter().find(|open| open.cancel.check().is_ok());
        if let Some(running) = running.filter(|running| interrupts && running.work.can_be_stopped())
        {
            running.cancel.stop(Stop::Aborted);
        }
        slot.send(&ticket);
        Ok(ticket)
    }

    fn repeated(
        &self,
        registry: &Registry,
        session: &SessionKey,
        key: Option<&str>,
    ) -> Option<Arc<Ticket>> {
        let id = lock(&self.journal).run_with_key(session, key?)?;
        registry.find(&id).or_else(|| self.stored(&id))
    }

    fn stored(&self, id: &str) -> Option<Arc<Ticket>> {
        lock(&self.journal)
            .result(id)
            .map(|(seq, accepted_at, result)| Ticket::finished(seq, accepted_at, result))
    }

    pub fn find(&self, id: &str) -> Option<Arc<Ticket>> {
        let live = lock(&self.registry).find(id);
        live.or_else(|| self.stored(id))
    }

    /// Gives a result that needs no worker. It works on a full disk too, since `/stop` must.
    fn answer(
        self: &Arc<Hub>,
        request: &Request,
        key: Option<&str>,
        mut result: RunResult,
    ) -> Arc<Ticket> {
        let id = lock(&self.journal).accept(request, key, false);
        let ticket = Arc::new(Ticket::new(
            id.unwrap_or_else(|_| format!("0-{}", crate::sys::random_hex(8))),
            request,
            None,
        ));
        ticket.claim();
        ticket
            .feed
            .push(Event::Lifecycle(crate::event::Phase::Start));
        if !result.reply.is_empty() {
            ticket.feed.push(Event::Text {
                delta: result.reply.clone(),
            });
        }
        result.run_id = ticket.id.clone();
        delivery::deliver_result(self, request, &result, false);
        self.conclude(vec![(Arc::clone(&ticket), result)]);
        ticket
    }

    /// Journals the endings of claimed tickets, and only then announces them.
    fn conclude(&self, endings: Vec<(Arc<Ticket>, RunResult)>) {
        let sealed: Vec<_> = endings
            .iter()
            .map(|(ticket, result)| (ticket.feed.seal(), result))
            .collect();
        if let Err(error) = lock(&self.journal).end(&sealed) {
            log::error!("an ending is not yet on disk: {error}");
        }
        for (ticket, result) in endings {
            log_run(&ticket, &result);
            let outcome = [Status::Ok, Status::Error]
                .iter()
                .position(|&status| status == result.status);
            self.ended[outcome.unwrap_or(2)].fetch_add(1, SeqCst);
            // Under the lock, so that whoever hears of the ending finds the session free.
            let mut registry = lock(&self.registry);
            ticket.feed.close(Some(result));
            registry.finished(ticket);
        }
    }

    /// Stops a run. One that has joined another stops that one.
    pub fn abort(&self, ticket: &Arc<Ticket>) {
        ticket.cancel.stop(Stop::Aborted);
        // One that had started before a restart has steps to close, which only its worker can do.
        let unstarted = ticket
            .recovered
            .as_ref()
            .is_none_or(|open| open.started.is_none());
        if unstarted && ticket.claim() {
            self.conclude(vec![(
                Arc::clone(ticket),
                RunResult::new(&ticket.id, &ticket.session, Status::Aborted, ""),
            )]);
        } else if let Some(host) = ticket.host.get() {
            host.cancel.stop(Stop::Aborted);
        }
    }

    /// Stops a session's run and cancels its queue. Returns how many runs that was.
    pub fn stop(&self, session: &SessionKey) -> usize {
        let mut open = lock(&self.registry).open_runs(session);
        open.retain(|ticket| ticket.work.can_be_stopped());
        // The last first, so that none starts when the one before it ends.
        open.iter().rev().for_each(|ticket| self.abort(ticket));
        open.len()
    }

    /// The worker deletes, since it alone touches its transcript.
    pub fn delete(self: &Arc<Hub>, session: &SessionKey) -> Result<()> {
        self.stop(session);
        let ticket = self.accept(
            &Request::new(
                session.clone(),
                Work::Delete,
                String::new(),
                Options::default(),
            ),
            None,
        )?;
        let result = ticket.feed.result(Duration::from_secs(60));
        let result = result.ok_or_else(|| {
            Code::Busy.error("The session is still busy. It is deleted as soon as it is free.")
        })?;
        result.error.map_or(Ok(()), Err)
    }

    /// Applies the retention rules, and retries what failed for want of disk or threads. Writes only if there is need.
    pub fn tidy(self: &Arc<Hub>) {
        self.services.toolbox.store.sweep();
        self.outbox.sweep();
        self.resume();
        let mut journal = lock(&self.journal);
        let _ = journal.flush();
        journal.sweep();
    }

    /// Accepts and starts nothing more, gives running runs `grace`, then suspends them for the next start.
    pub fn close(&self, grace: Duration) {
        lock(&self.registry).closing = true;
        let wait_for_workers = |wait: Duration| {
            let deadline = Instant::now() + wait;
            while lock(&self.registry).working > 0 && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        wait_for_workers(grace);
        let open = lock(&self.registry).all_open();
        open.iter()
            .for_each(|ticket| ticket.cancel.stop(Stop::Shutdown));
        wait_for_workers(Duration::from_secs(2));
        lock(&self.registry).dismiss();
        open.iter().for_each(|ticket| ticket.feed.close(None));
        let _ = lock(&self.journal).flush();
    }
}

fn log_run(ticket: &Ticket, result: &RunResult) {
    let RunResult {
        run_id,
        session_key,
        usage,
        ..
    } = result;
    let error = result
        .error
        .as_ref()
        .map_or(String::new(), |error| format!(" error={:?}", error.message));
    log::info!(
        "run {run_id} session={session_key} status={} model={} tools={} in={} out={} ms={}{error}",
        result.status.name(),
        result.model.as_deref().unwrap_or("-"),
        result.tools.len(),
        usage.input,
        usage.output,
        ticket.since.elapsed().as_millis(),
    );
}
