//! What happens in all sessions, in one order, for `GET /v1/events`. Posting never waits for a
//! reader, and costs nothing while there is none. A reader that falls too far behind starts over.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use peacrab::base::{Ring, SessionKey, clock, lock};
use serde_json::Value;

use super::limits::{BUS_BYTES, BUS_LINGER};

pub struct EventBus {
    is_on: AtomicBool,
    state: Mutex<BusState>,
    changed: Condvar,
}

struct BusState {
    posts: Ring<Arc<BusEvent>>,
    readers: usize,
    left_at: Instant,
    /// Raised to disconnect all readers.
    generation: u64,
}

pub struct BusEvent {
    pub seq: u64,
    /// `None` for what only an owner may see.
    pub session: Option<SessionKey>,
    /// Set for a run's own events.
    pub run_id: Option<String>,
    pub json: String,
}

pub enum Batch {
    New(Vec<Arc<BusEvent>>),
    /// Some that the reader has not seen are no longer held.
    Missed,
    Disconnected,
}

/// While one exists, and for a while after, posts are kept.
pub struct Subscription {
    bus: Arc<EventBus>,
    generation: u64,
}

impl Default for EventBus {
    fn default() -> EventBus {
        let state = BusState {
            // Numbers start from the clock, so that a client's number from before a restart is not taken for a new one.
            posts: Ring::after(clock::now().unsigned_abs() * 1000),
            readers: 0,
            left_at: Instant::now(),
            generation: 0,
        };
        EventBus {
            is_on: false.into(),
            state: state.into(),
            changed: Condvar::new(),
        }
    }
}

impl EventBus {
    /// `event` gives an object, to which the number, the session and the run are added.
    pub fn post(
        &self,
        session: Option<&SessionKey>,
        run_id: Option<&str>,
        event: &dyn Fn() -> Value,
    ) {
        if !self.is_on.load(SeqCst) {
            return;
        }
        let mut event = labelled(event(), session, run_id);
        let mut state = lock(&self.state);
        while state.posts.evict(BUS_BYTES).is_some() {}
        let seq = state.posts.last() + 1;
        event["seq"] = seq.into();
        let post = BusEvent {
            seq,
            session: session.cloned(),
            run_id: run_id.map(str::to_owned),
            json: event.to_string(),
        };
        let bytes = post.json.len();
        state.posts.push(post.into(), bytes);
        drop(state);
        self.changed.notify_all();
    }

    /// An event that says nothing but its name.
    pub fn signal(&self, session: Option<&SessionKey>, stream: &str) {
        self.post(session, None, &|| serde_json::json!({"stream": stream}));
    }

    pub fn last(&self) -> u64 {
        lock(&self.state).posts.last()
    }

    pub fn subscribe(self: &Arc<EventBus>) -> Subscription {
        let mut state = lock(&self.state);
        state.readers += 1;
        if !self.is_on.swap(true, SeqCst) {
            // The number that is skipped stands for all that happened while it was off.
            state.posts = Ring::after(state.posts.last() + 1);
        }
        Subscription {
            bus: Arc::clone(self),
            generation: state.generation,
        }
    }

    /// Ends every stream, so that each reader must show its token again.
    pub fn disconnect_all(&self) {
        lock(&self.state).generation += 1;
        self.changed.notify_all();
    }

    /// Switches it off if nobody has read for long.
    pub fn stop_if_idle(&self) {
        let mut state = lock(&self.state);
        if state.readers == 0 && state.left_at.elapsed() > BUS_LINGER {
            self.is_on.store(false, SeqCst);
            state.posts = Ring::after(state.posts.last());
        }
    }
}

pub fn labelled(mut event: Value, session: Option<&SessionKey>, run_id: Option<&str>) -> Value {
    if let Some(session) = session {
        event["sessionKey"] = session.to_string().into();
    }
    if let Some(id) = run_id {
        event["runId"] = id.into();
    }
    event
}

impl Subscription {
    /// The posts after `seq`, waiting up to `wait` for one.
    pub fn read(&self, seq: u64, wait: Duration) -> Batch {
        let is_quiet =
            |state: &mut BusState| state.posts.last() == seq && state.generation == self.generation;
        let waited = self
            .bus
            .changed
            .wait_timeout_while(lock(&self.bus.state), wait, is_quiet);
        let (state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if state.generation != self.generation {
            Batch::Disconnected
        } else if (state.posts.evicted()..=state.posts.last()).contains(&seq) {
            Batch::New(state.posts.since(seq).cloned().collect())
        } else {
            Batch::Missed
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        let mut state = lock(&self.bus.state);
        (state.readers, state.left_at) = (state.readers - 1, Instant::now());
    }
}
