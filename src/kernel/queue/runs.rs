//! Accepting, finding and ending runs. Locks are taken in one order: sessions, then journal. No
//! sync happens under either.

use std::collections::HashSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::handle::RunHandle;
use super::journal::{Journal, Receipt};
use super::key_locks::KeyLocks;
use super::request::Request;
use super::sessions::{QueueStats, Sessions, Starter};
use crate::base::{Result, RunResult, SessionKey, Status, Stop, lock};
use crate::limits::Limits;
use crate::sys;

pub struct Queue {
    pub journal: Journal,
    sessions: Mutex<Sessions>,
    keys: KeyLocks,
    /// Held while the journal is rewritten, so that no deletion puts back what another has erased.
    unerased: Mutex<HashSet<String>>,
    /// Runs that ended `ok`, `error` and `aborted` since the start.
    ended: [AtomicU64; 3],
}

impl Queue {
    pub fn new(journal: Journal) -> Queue {
        Queue {
            journal,
            sessions: Mutex::default(),
            keys: KeyLocks::default(),
            unerased: Mutex::default(),
            ended: Default::default(),
        }
    }

    /// Nothing that can wait may be done while this is held.
    pub(super) fn sessions(&self) -> MutexGuard<'_, Sessions> {
        lock(&self.sessions)
    }

    /// This is a server, which will outlive its runs, and not one command.
    pub fn is_serving(&self) -> bool {
        self.sessions().serving
    }

    /// Makes this a server's queue, and starts the runs that have no worker yet.
    pub fn resume(&self, starter: Starter) {
        let mut sessions = self.sessions();
        sessions.serving = true;
        sessions.start_parked(starter);
    }

    /// One lock covers writing and queueing, so the journal's order is the mailbox's. The sync comes
    /// after it, and is shared with others. The worker waits for the same sync before it begins.
    pub fn push(
        &self,
        request: &Request,
        key: Option<&str>,
        limits: &Limits,
        starter: Starter,
    ) -> Result<Arc<RunHandle>> {
        self.journal.make_room()?;
        let mut sessions = self.sessions();
        let slot = sessions.admit(request, limits, starter)?;
        let (id, receipt) = self.journal.accept(request, key)?;
        let handle = Arc::new(RunHandle::new(id, request, receipt, None));
        handle.events.announce(&handle);
        let interrupted = slot.interrupted_by(request);
        slot.send(&handle);
        drop(sessions);

        if let Err(error) = self.journal.commit(&handle.receipt) {
            self.sessions().withdraw(&handle);
            handle.events.close(Some(RunResult::failed(
                &handle.id,
                &handle.session,
                error.clone(),
            )));
            return Err(error);
        }
        interrupted.inspect(|running| running.cancel.stop(Stop::Aborted));
        Ok(handle)
    }

    /// Gives a session's worker a message that is not journalled, and that a crash may lose.
    pub fn post(
        &self,
        request: &Request,
        limits: &Limits,
        starter: Starter,
    ) -> Result<Arc<RunHandle>> {
        let handle = Arc::new(RunHandle::unrecorded(request));
        let mut sessions = self.sessions();
        let slot = sessions.admit(request, limits, starter)?;
        handle.events.announce(&handle);
        slot.send(&handle);
        Ok(handle)
    }

    /// A run that needs no worker, already claimed. It is given on a full disk too, since `/stop` must be.
    pub(crate) fn claim_new(&self, request: &Request, key: Option<&str>) -> Arc<RunHandle> {
        let accepted = self
            .journal
            .make_room()
            .and_then(|()| self.journal.accept(request, key));
        let handle = Arc::new(match accepted {
            Ok((id, receipt)) => RunHandle::new(id, request, receipt, None),
            Err(_) => RunHandle::unrecorded(request),
        });
        handle.events.announce(&handle);
        handle.claim();
        handle
    }

    /// Accepts and starts nothing more, gives running runs `grace`, then suspends them for the next start.
    pub fn close(&self, grace: Duration) {
        self.sessions().closing = true;
        let wait_for_workers = |wait: Duration| {
            let deadline = Instant::now() + wait;
            while self.sessions().working > 0 && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        wait_for_workers(grace);
        let open = self.all_open();
        open.iter()
            .for_each(|handle| handle.cancel.stop(Stop::Shutdown));
        wait_for_workers(Duration::from_secs(2));
        self.sessions().dismiss();
        open.iter().for_each(|handle| handle.events.close(None));
        let _ = self.journal.flush();
    }

    /// The runs that ended `ok`, `error` and `aborted` since the start.
    pub fn endings(&self) -> [u64; 3] {
        self.ended.each_ref().map(|count| count.load(SeqCst))
    }

    pub fn stats(&self) -> QueueStats {
        self.sessions().stats()
    }

    /// Gives freed memory back to the system, if no session is live. Returns whether it did.
    pub fn rest(&self) -> bool {
        let is_quiet = self.sessions().rest();
        if is_quiet {
            sys::release_memory();
        }
        is_quiet
    }

    pub fn is_closing(&self) -> bool {
        self.sessions().closing
    }

    pub fn open_runs(&self, session: &SessionKey) -> Vec<Arc<RunHandle>> {
        self.sessions().open_runs(session)
    }

    pub fn all_open(&self) -> Vec<Arc<RunHandle>> {
        self.sessions().all_open()
    }

    /// The run that this key has started before, or else the one that `submit` starts.
    pub fn once(
        &self,
        session: &SessionKey,
        key: Option<&str>,
        submit: impl FnOnce() -> Result<Arc<RunHandle>>,
    ) -> Result<Arc<RunHandle>> {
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

    /// Leaves nothing of what these finished runs were sent and have said. What fails is tried again by the next call.
    pub(crate) fn erase(&self, ids: &HashSet<String>) -> Result<()> {
        self.sessions().forget(ids);
        let mut unerased = lock(&self.unerased);
        unerased.extend(ids.iter().cloned());
        self.journal
            .erase(&unerased)
            .map(|()| *unerased = HashSet::new())
    }

    fn stored(&self, id: &str) -> Option<Arc<RunHandle>> {
        self.journal
            .result(id)
            .map(|(seq, accepted_at, result)| RunHandle::finished(seq, accepted_at, result))
    }

    pub fn find(&self, id: &str) -> Option<Arc<RunHandle>> {
        let live = self.sessions().find(id);
        live.or_else(|| self.stored(id))
    }

    /// Journals the endings of claimed tickets, and only then announces them.
    pub(crate) fn conclude(&self, endings: Vec<(Arc<RunHandle>, RunResult)>) {
        let sealed: Vec<_> = endings
            .iter()
            .map(|(handle, result)| (handle.events.seal(), result))
            .collect();
        if let Err(error) = self.journal.end(&sealed) {
            log::error!("an ending is not yet on disk: {error}");
        }
        for (handle, result) in endings {
            self.announce(handle, result);
        }
    }

    /// As `conclude`, for a result that its synced transcript gives again. Returns the sync still owed.
    pub(crate) fn conclude_early(
        &self,
        handle: Arc<RunHandle>,
        result: RunResult,
    ) -> Option<Receipt> {
        let owed = self.journal.end_unsynced(handle.events.seal(), &result);
        self.announce(handle, result);
        owed.inspect_err(|error| log::error!("an ending is not yet on disk: {error}"))
            .ok()
    }

    /// Ends a claimed run whose ending has been given to the journal.
    fn announce(&self, handle: Arc<RunHandle>, result: RunResult) {
        if handle.timeline_item.is_none() {
            log_run(&handle, &result);
            let outcome = [Status::Ok, Status::Error]
                .iter()
                .position(|&status| status == result.status);
            self.ended[outcome.unwrap_or(2)].fetch_add(1, SeqCst);
        }
        // Under the lock, so that whoever hears of the ending finds the session free.
        let mut sessions = self.sessions();
        handle.events.close(Some(result));
        sessions.finished(handle);
    }
}

fn log_run(handle: &RunHandle, result: &RunResult) {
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
        handle.since.elapsed().as_millis(),
    );
}
