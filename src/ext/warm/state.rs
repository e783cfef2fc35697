//! Whether a warm-up is due, and for whom.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use peacrab::base::{Cancel, SessionKey, Stop, lock};
use peacrab::config::Model;
use peacrab::extension::State;
use peacrab::sandbox::Grant;

use super::limits::KEEP_WARM;

/// What decides the start of a conversation's prompt.
#[derive(Clone)]
pub struct Conversation {
    pub agent: String,
    /// `None` until someone has written.
    pub session: Option<SessionKey>,
    pub grant: Grant,
    pub model: Arc<Model>,
}

pub struct WarmUp {
    pub conversation: Conversation,
    pub cancel: Arc<Cancel>,
}

#[derive(Default)]
pub struct Scheduler(Mutex<Schedule>);

#[derive(Default)]
struct Schedule {
    conversation: Option<Conversation>,
    is_due: bool,
    /// When the model was last sent anything, unless that was a warm-up which failed.
    last_used: Option<Instant>,
    under_way: Option<Arc<Cancel>>,
}

impl State for Scheduler {
    fn new(_: &Path) -> Scheduler {
        Scheduler::default()
    }
}

impl Scheduler {
    /// Sets the conversation to warm up for, unless one has run already, which is a better guess.
    pub fn expect(&self, conversation: Option<Conversation>) {
        let mut state = lock(&self.0);
        if state.conversation.is_none() {
            (state.conversation, state.is_due) = (conversation, true);
        }
    }

    /// Cancels any warm-up, so that a real request waits for none. `conversation` is given if the request
    /// is a conversation's.
    pub fn before_request(&self, model: &Model, conversation: Option<Conversation>) {
        let mut state = lock(&self.0);
        if let Some(cancel) = state.under_way.take() {
            cancel.stop(Stop::Shutdown);
            state.is_due = true;
        }
        if conversation.is_some() {
            (state.conversation, state.is_due) = (conversation, false);
            state.last_used = Some(Instant::now());
        } else if let Some(wanted) = &state.conversation {
            state.is_due |= wanted.model.base_url == model.base_url;
        }
    }

    /// `is_idle` is asked under the lock, so a run either counts there or finds the warm-up and ends it.
    pub fn take_due(
        &self,
        now: Instant,
        unloads: impl FnOnce(&Model) -> bool,
        is_idle: impl FnOnce() -> bool,
    ) -> Option<WarmUp> {
        let mut state = lock(&self.0);
        let is_cooling = state.last_used.is_some_and(|at| now >= at + KEEP_WARM);
        let conversation = state.conversation.as_ref()?;
        if !(state.is_due || (is_cooling && unloads(&conversation.model))) || !is_idle() {
            return None;
        }
        (state.is_due, state.last_used) = (false, None);
        Some(WarmUp {
            conversation: state.conversation.clone()?,
            cancel: state.under_way.insert(Arc::default()).clone(),
        })
    }

    pub fn finish(&self, warm_up: &WarmUp, has_worked: bool) {
        let mut state = lock(&self.0);
        if warm_up.cancel.check().is_ok() {
            (state.under_way, state.last_used) = (None, has_worked.then(Instant::now));
        }
    }
}
