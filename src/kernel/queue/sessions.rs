//! The live sessions. Sending to a worker and retiring it happen under the one lock around this,
//! so no message can reach a worker that is leaving.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use crossbeam_channel::Sender;

use super::handle::RunHandle;
use super::request::{Request, Work};
use crate::base::{Code, Error, QueueMode, Result, SessionKey};
use crate::limits::{BACKLOG_BYTES, IDLE_WORKERS, Limits, QUEUED_REPORTS, RECENT_RUNS};

#[derive(Default)]
pub struct Sessions {
    sessions: HashMap<SessionKey, Slot>,
    /// The last runs to end, whose events a late client can still have in full.
    recent: VecDeque<Arc<RunHandle>>,
    /// Workers that are in the middle of a run.
    pub working: usize,
    /// This is a server, and not one command. Only then can the owner be reached in a chat.
    pub serving: bool,
    pub closing: bool,
}

/// Starts a session's worker.
pub type Starter<'a> = &'a dyn Fn(&SessionKey) -> Result<Sender<Arc<RunHandle>>>;

pub struct QueueStats {
    pub live: usize,
    pub running: usize,
    /// Each session with unfinished runs, and how many of them wait.
    pub queues: Vec<(SessionKey, usize)>,
}

pub struct Slot {
    /// `None` while the session's runs are parked, with no worker yet.
    mailbox: Option<Sender<Arc<RunHandle>>>,
    /// The unfinished runs, in order.
    open: VecDeque<Arc<RunHandle>>,
    pub mode: QueueMode,
    used: Instant,
}

impl Slot {
    pub fn send(&mut self, handle: &Arc<RunHandle>) {
        self.open.push_back(Arc::clone(handle));
        self.used = Instant::now();
        if let Some(mailbox) = &self.mailbox {
            let _ = mailbox.send(Arc::clone(handle));
        }
    }

    /// The run that must stop for this request, if it is an interrupting message.
    pub(crate) fn interrupted_by(&self, request: &Request) -> Option<Arc<RunHandle>> {
        if request.work != Work::Message
            || request.queue.unwrap_or(self.mode) != QueueMode::Interrupt
        {
            return None;
        }
        self.open
            .iter()
            .find(|open| open.work.can_be_stopped() && open.cancel.check().is_ok())
            .cloned()
    }

    /// Its runs have all ended, as far as their senders can tell.
    fn only_records(&self) -> bool {
        !self.open.is_empty() && self.open.iter().all(|open| open.timeline_item.is_some())
    }

    fn start(&mut self, session: &SessionKey, starter: Starter) -> Result<()> {
        if self.mailbox.is_none() {
            let mailbox = starter(session)?;
            self.open
                .iter()
                .for_each(|parked| drop(mailbox.send(Arc::clone(parked))));
            self.mailbox = Some(mailbox);
        }
        Ok(())
    }
}

impl Sessions {
    pub fn slot(&mut self, session: &SessionKey) -> &mut Slot {
        let new = || Slot {
            mailbox: None,
            open: VecDeque::new(),
            mode: QueueMode::default(),
            used: Instant::now(),
        };
        self.sessions.entry(session.clone()).or_insert_with(new)
    }

    /// The session's slot, with a worker and with room for `request`.
    pub fn admit(
        &mut self,
        request: &Request,
        limits: &Limits,
        starter: Starter,
    ) -> Result<&mut Slot> {
        let session = &request.session;
        // A delivery has nobody to try again for it, so it gets more room, and is taken to the last.
        let is_delivery = request.is_report();
        let extra = if is_delivery { QUEUED_REPORTS } else { 0 };
        if self.closing && !is_delivery {
            return Err(shutting_down());
        }

        if !self.sessions.contains_key(session)
            && self.sessions.len() >= limits.live_sessions
            && !self.evict_beyond(0)
            && self
                .sessions
                .values()
                .filter(|slot| !slot.only_records())
                .count()
                >= limits.live_sessions + extra
        {
            return Err(Code::Busy
                .error("All sessions are busy. Try again shortly, or raise limits.liveSessions."));
        }
        let slot = self.slot(session);
        slot.start(session, starter)?;
        // Deliveries are counted apart, and timeline items too, so that none keeps another out.
        let ahead = slot
            .open
            .iter()
            .filter(|open| {
                open.is_report == is_delivery
                    && open.timeline_item.is_some() == request.timeline_item.is_some()
            })
            .count();
        let room = limits.queue_per_session + extra + request.options().extra_room;
        if ahead > room + usize::from(request.work == Work::Delete) {
            let waiting = ahead - 1;
            return Err(Code::QueueFull.error(format!(
                "{waiting} messages are waiting already. Let some finish, or send /stop."
            )));
        }
        Ok(slot)
    }

    /// Lets the worker that has been idle longest go, if more than `kept` are idle.
    fn evict_beyond(&mut self, kept: usize) -> bool {
        let idle = self
            .sessions
            .iter()
            .filter(|(_, slot)| slot.open.is_empty());
        let longest = idle
            .clone()
            .min_by_key(|(_, slot)| slot.used)
            .filter(|_| idle.count() > kept);
        longest
            .map(|(key, _)| key.clone())
            .is_some_and(|key| self.sessions.remove(&key).is_some())
    }

    pub(crate) fn start_parked(&mut self, starter: Starter) {
        for (session, slot) in self
            .sessions
            .iter_mut()
            .filter(|(_, slot)| !slot.open.is_empty())
        {
            if let Err(error) = slot.start(session, starter) {
                log::error!("{session} must wait: {error}");
            }
        }
    }

    /// Returns whether the worker may leave.
    pub fn retire(&mut self, session: &SessionKey) -> bool {
        let idle = self
            .sessions
            .get(session)
            .is_none_or(|slot| slot.open.is_empty());
        if idle {
            self.sessions.remove(session);
        }
        idle
    }

    /// Takes a run off its session's list.
    pub(crate) fn withdraw(&mut self, handle: &Arc<RunHandle>) {
        if let Some(slot) = self.sessions.get_mut(&handle.session) {
            slot.open.retain(|open| !Arc::ptr_eq(open, handle));
        }
    }

    pub fn stats(&self) -> QueueStats {
        let busy = self
            .sessions
            .iter()
            .filter(|(_, slot)| !slot.open.is_empty());
        let is_waiting = |run: &&Arc<RunHandle>| !run.is_claimed() && run.timeline_item.is_none();
        let waiting = |slot: &Slot| slot.open.iter().filter(is_waiting).count();
        let queues = busy
            .map(|(key, slot)| (key.clone(), waiting(slot)))
            .collect();
        QueueStats {
            live: self.sessions.len(),
            running: self.working,
            queues,
        }
    }

    /// Lets go of all that a busy time has left, if no session is live. Returns whether none is.
    pub fn rest(&mut self) -> bool {
        if self.sessions.is_empty() {
            (self.sessions, self.recent) = Default::default();
        }
        self.sessions.is_empty()
    }

    pub fn finished(&mut self, handle: Arc<RunHandle>) {
        self.withdraw(&handle);
        self.evict_beyond(IDLE_WORKERS);
        if handle.events.bytes() <= BACKLOG_BYTES / 2 {
            self.recent.truncate(RECENT_RUNS - 1);
            self.recent.push_front(handle);
        }
    }

    pub(crate) fn forget(&mut self, ids: &std::collections::HashSet<String>) {
        self.recent.retain(|handle| !ids.contains(&handle.id));
    }

    pub fn find(&self, id: &str) -> Option<Arc<RunHandle>> {
        let open = self.sessions.values().flat_map(|slot| &slot.open);
        self.recent
            .iter()
            .chain(open)
            .find(|handle| handle.id == id)
            .cloned()
    }

    pub fn open_runs(&self, session: &SessionKey) -> Vec<Arc<RunHandle>> {
        self.sessions
            .get(session)
            .map_or(Vec::new(), |slot| slot.open.iter().cloned().collect())
    }

    pub fn all_open(&self) -> Vec<Arc<RunHandle>> {
        self.sessions
            .values()
            .flat_map(|slot| slot.open.iter().cloned())
            .collect()
    }

    /// Lets every worker go.
    pub(crate) fn dismiss(&mut self) {
        self.sessions
            .values_mut()
            .for_each(|slot| slot.mailbox = None);
    }
}

pub fn shutting_down() -> Error {
    Code::AgentUnavailable
        .error("peacrab is shutting down. Try again once it is back; accepted messages go on then.")
}
