//! The hub accepts runs, and is the one way to find, stop and end them.
//! Locks are taken in one order: registry, then journal. No sync happens under either.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, unbounded};

use super::journal::{Journal, Receipt};
use super::keyed::KeysInHand;
use super::outbox::Outbox;
use super::registry::{Census, Mailbox, Registry};
use super::ticket::Ticket;
use crate::base::address::SessionKey;
use crate::base::cancel::Stop;
use crate::base::error::{Code, Result, exhausted};
use crate::base::event::{RunResult, Status};
use crate::base::threads::{lock, spawn};
use crate::config::{Config, ROSTER_FILE, Roster};
use crate::confine::sandbox;
use crate::limits::DELETE_WAIT;
use crate::run::request::{Request, Work};
use crate::run::services::Services;
use crate::storage::memo;
use crate::sys;
use crate::transcript::paths::path_of;

pub struct Hub {
    config: Mutex<Arc<Config>>,
    /// How a server reads its config again. The front ends know that, and the hub only holds it.
    pub reload: OnceLock<Reload>,
    /// Held while the config or its roster is changed.
    enrolling: Mutex<()>,
    services: Services,
    outbox: Outbox,
    journal: Journal,
    registry: Mutex<Registry>,
    keys: KeysInHand,
    worker: Worker,
    started: Instant,
    /// Runs that ended `ok`, `error` and `aborted` since the start.
    ended: [AtomicU64; 3],
}

type Reload = Box<dyn Fn(&Arc<Hub>) -> Result<serde_json::Value> + Send + Sync>;

/// What a session's thread does. It is handed to the hub, since it is written in terms of the hub.
type Worker = fn(&Arc<Hub>, &SessionKey, &Receiver<Arc<Ticket>>);

impl Hub {
    pub(super) fn new(config: Config, journal: Journal, worker: Worker) -> Hub {
        Hub {
            services: Services::new(&config),
            outbox: Outbox::new(&config.home),
            config: Mutex::new(Arc::new(config)),
            reload: OnceLock::new(),
            enrolling: Mutex::default(),
            journal,
            registry: Mutex::default(),
            keys: KeysInHand::default(),
            worker,
            started: Instant::now(),
            ended: Default::default(),
        }
    }

    /// A snapshot. Take one for each piece of work, and keep none.
    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.config))
    }

    /// The new config counts for the runs that begin later.
    pub fn replace_config(
        &self,
        read: impl FnOnce(&Config) -> Result<Config>,
    ) -> Result<Arc<Config>> {
        let _enrolling = lock(&self.enrolling);
        let new = Arc::new(read(&self.config())?);
        *lock(&self.config) = Arc::clone(&new);
        Ok(new)
    }

    /// Changes what is known of people. It takes effect only if it is stored, and for the runs that begin later.
    pub fn change_roster<T>(
        &self,
        change: impl FnOnce(&Config, &mut Roster) -> Result<T>,
    ) -> Result<T> {
        let _enrolling = lock(&self.enrolling);
        let config = self.config();
        let mut roster = config.roster.clone();
        let outcome = change(&config, &mut roster)?;
        if roster != config.roster {
            memo::write(&config.home.join(ROSTER_FILE), &roster)?;
            let mut changed = Config::clone(&config);
            changed.roster = roster;
            *lock(&self.config) = Arc::new(changed);
        }
        Ok(outcome)
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub fn outbox(&self) -> &Outbox {
        &self.outbox
    }

    pub(super) fn journal(&self) -> &Journal {
        &self.journal
    }

    /// For the short steps of a worker. Nothing that can wait may be done while this is held.
    pub(super) fn registry(&self) -> MutexGuard<'_, Registry> {
        lock(&self.registry)
    }

    pub fn uptime(&self) -> Duration {
        self.started.elapsed()
    }

    /// The runs that ended `ok`, `error` and `aborted` since the start.
    pub fn endings(&self) -> [u64; 3] {
        self.ended.each_ref().map(|count| count.load(SeqCst))
    }

    pub fn census(&self) -> Census {
        self.registry().census()
    }

    /// Gives freed memory back to the system, if no session is live. Returns whether it did.
    pub fn rest(&self) -> bool {
        let is_quiet = self.registry().rest();
        if is_quiet {
            sys::release_memory();
        }
        is_quiet
    }

    pub fn is_closing(&self) -> bool {
        self.registry().closing
    }

    pub fn open_runs(&self, session: &SessionKey) -> Vec<Arc<Ticket>> {
        self.registry().open_runs(session)
    }

    pub fn all_open(&self) -> Vec<Arc<Ticket>> {
        self.registry().all_open()
    }

    /// Makes this a server's hub, and starts the runs that have no worker yet.
    pub fn resume(self: &Arc<Hub>) {
        let mut registry = self.registry();
        registry.serving = true;
        registry.start_parked(&|session| self.start_worker(session));
    }

    fn start_worker(self: &Arc<Hub>, session: &SessionKey) -> Result<Mailbox> {
        let (mailbox, tickets) = unbounded(); // bounded by `Registry::admit`
        let (hub, session) = (Arc::clone(self), session.clone());
        spawn("session", move || (hub.worker)(&hub, &session, &tickets)).map_err(exhausted)?;
        Ok(mailbox)
    }

    /// The run that this key has started before, or else the one that `submit` starts.
    pub fn once(
        &self,
        session: &SessionKey,
        key: Option<&str>,
        submit: impl FnOnce() -> Result<Arc<Ticket>>,
    ) -> Result<Arc<Ticket>> {
        let Some(key) = key else { return submit() };
        let _held = self.keys.hold(session, key);
        match self
            .journal
            .run_with_key(session, key)
            .and_then(|id| self.find(&id))
        {
            Some(known) => Ok(known),
            None => submit(),
        }
    }

    /// Makes a request durable and queues it, unless its key is known.
    pub fn accept(self: &Arc<Hub>, request: &Request, key: Option<&str>) -> Result<Arc<Ticket>> {
        self.once(&request.session, key, || self.queue(request, key))
    }

    /// One lock covers writing and queueing, so the journal's order is the mailbox's. The sync comes
    /// after it, and is shared with others. The worker waits for the same sync before it begins.
    pub fn queue(self: &Arc<Hub>, request: &Request, key: Option<&str>) -> Result<Arc<Ticket>> {
        self.journal.make_room()?;
        let mut registry = self.registry();
        let slot = registry.admit(request, &self.config().limits, &|session| {
            self.start_worker(session)
        })?;
        let (id, receipt) = self.journal.accept(request, key)?;
        let ticket = Arc::new(Ticket::new(id, request, receipt, None));
        ticket.announce(&self.services.board);
        let interrupted = slot.interrupted_by(request);
        slot.send(&ticket);
        drop(registry);

        if let Err(error) = self.journal.commit(&ticket.receipt) {
            self.registry().withdraw(&ticket);
            ticket.feed.close(Some(RunResult::failed(
                &ticket.id,
                &ticket.session,
                error.clone(),
            )));
            return Err(error);
        }
        interrupted.inspect(|running| running.cancel.stop(Stop::Aborted));
        Ok(ticket)
    }

    fn stored(&self, id: &str) -> Option<Arc<Ticket>> {
        self.journal
            .result(id)
            .map(|(seq, accepted_at, result)| Ticket::finished(seq, accepted_at, result))
    }

    pub fn find(&self, id: &str) -> Option<Arc<Ticket>> {
        let live = self.registry().find(id);
        live.or_else(|| self.stored(id))
    }

    /// Journals the endings of claimed tickets, and only then announces them.
    pub(super) fn conclude(&self, endings: Vec<(Arc<Ticket>, RunResult)>) {
        let sealed: Vec<_> = endings
            .iter()
            .map(|(ticket, result)| (ticket.feed.seal(), result))
            .collect();
        if let Err(error) = self.journal.end(&sealed) {
            log::error!("an ending is not yet on disk: {error}");
        }
        for (ticket, result) in endings {
            self.announce(ticket, result);
        }
    }

    /// As `conclude`, for a result that its synced transcript gives again. Returns the sync still owed.
    pub(super) fn conclude_early(&self, ticket: Arc<Ticket>, result: RunResult) -> Option<Receipt> {
        let owed = self.journal.end_unsynced(ticket.feed.seal(), &result);
        self.announce(ticket, result);
        owed.inspect_err(|error| log::error!("an ending is not yet on disk: {error}"))
            .ok()
    }

    fn announce(&self, ticket: Arc<Ticket>, result: RunResult) {
        if ticket.unheard.is_none() {
            log_run(&ticket, &result);
            let outcome = [Status::Ok, Status::Error]
                .iter()
                .position(|&status| status == result.status);
            self.ended[outcome.unwrap_or(2)].fetch_add(1, SeqCst);
        }
        // Under the lock, so that whoever hears of the ending finds the session free.
        let mut registry = self.registry();
        ticket.feed.close(Some(result));
        registry.finished(ticket);
    }

    /// Has the worker put on record what was sent and never reached it. Without that, only the record is poorer.
    pub(super) fn remember(self: &Arc<Hub>, request: &Request, result: &RunResult) {
        let is_kept =
            request.origin.is_page() || path_of(&self.config().home, &request.session).exists();
        let unheard = request.as_unheard(
            &result.run_id,
            &result.reply,
            result.status,
            result.error.as_ref(),
        );
        if let Some(unheard) = unheard.filter(|_| is_kept && self.registry().serving) {
            let aside = Request::own(request.session.clone(), Work::Aside, String::new());
            let _ = self.queue(
                &Request {
                    unheard: Some(unheard.into()),
                    ..aside
                },
                None,
            );
        }
    }

    /// Stops a run. One that has joined another stops that one.
    pub fn abort(self: &Arc<Hub>, ticket: &Arc<Ticket>) {
        ticket.cancel.stop(Stop::Aborted);
        // One that had started before a restart has steps to close, which only its worker can do.
        let unstarted = ticket
            .recovered
            .as_ref()
            .is_none_or(|open| open.started.is_none());
        if unstarted && ticket.claim() {
            let result = RunResult::new(&ticket.id, &ticket.session, Status::Aborted, "");
            if let Ok(request) = self.journal.request(&ticket.id) {
                self.remember(&request, &result);
            }
            self.conclude(vec![(Arc::clone(ticket), result)]);
        } else if let Some(host) = ticket.host.get()
            && !ticket.feed.wait_for_close(Duration::ZERO)
        {
            host.cancel.stop(Stop::Aborted);
        }
    }

    /// Stops a session's run and its children, and cancels its queue. Returns how many runs that was.
    pub fn stop(self: &Arc<Hub>, session: &SessionKey) -> usize {
        let mut open = self.open_runs(session);
        open.retain(|ticket| {
            ticket.work.can_be_stopped() && (ticket.is_claimed() || !ticket.is_report)
        });
        // The last first, so that none starts when the one before it ends.
        open.iter().rev().for_each(|ticket| self.abort(ticket));
        let mut children = self.all_open();
        children.retain(|run| {
            run.parent
                .as_ref()
                .is_some_and(|back| back.session == *session)
        });
        children.iter().for_each(|child| self.abort(child));
        open.len() + children.len()
    }

    /// The worker deletes, since it alone touches its transcript.
    pub fn delete(self: &Arc<Hub>, session: &SessionKey) -> Result<()> {
        self.stop(session);
        #[cfg(feature = "notes")]
        self.stop(&crate::run::notes::session_for(session));
        let request = Request::own(session.clone(), Work::Delete, String::new());
        let ticket = match self.accept(&request, None) {
            // Deleting is how room is made, and is answered only once it is done, so it needs no record.
            Err(error) if error.code == Code::StorageFull => {
                let ticket = Arc::new(Ticket::unrecorded(&request));
                let start = |session: &SessionKey| self.start_worker(session);
                self.registry()
                    .admit(&request, &self.config().limits, &start)?
                    .send(&ticket);
                ticket
            }
            accepted => accepted?,
        };
        let result = ticket.feed.result(DELETE_WAIT);
        let result = result.ok_or_else(|| {
            Code::Busy.error("The session is still busy. It is deleted as soon as it is free.")
        })?;
        result.error.map_or(Ok(()), Err)
    }

    /// Whether any command runs in the background, which may be using its temporary folder.
    pub(super) fn has_processes(&self) -> bool {
        #[cfg(feature = "processes")]
        return !self.services.toolbox.processes.running().is_empty();
        #[cfg(not(feature = "processes"))]
        false
    }

    /// Applies the retention rules, and retries what failed for want of disk or threads. Writes only if there is need.
    pub fn tidy(self: &Arc<Hub>) {
        self.services.toolbox.store.sweep();
        self.outbox.sweep();
        self.services.board.rest();
        #[cfg(feature = "trace")]
        crate::trace::kept::sweep(&self.config());
        #[cfg(feature = "undo")]
        crate::tool::undo::sweep(&self.config().home);
        if self.all_open().is_empty() && !self.has_processes() {
            sandbox::sweep(&self.config().home);
        }
        self.resume();
        let _ = self.journal.flush();
        self.journal.sweep();
        self.journal.read_keys();
    }

    /// Accepts and starts nothing more, gives running runs `grace`, then suspends them for the next start.
    pub fn close(&self, grace: Duration) {
        self.registry().closing = true;
        let wait_for_workers = |wait: Duration| {
            let deadline = Instant::now() + wait;
            while self.registry().working > 0 && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        wait_for_workers(grace);
        let open = self.registry().all_open();
        open.iter()
            .for_each(|ticket| ticket.cancel.stop(Stop::Shutdown));
        wait_for_workers(Duration::from_secs(2));
        self.registry().dismiss();
        open.iter().for_each(|ticket| ticket.feed.close(None));
        self.services.board.dismiss();
        let _ = self.journal.flush();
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
