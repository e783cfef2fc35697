//! Whether a warm-up is due, and for whom.

use std::path::Path;
use std::sync::{Arc, Mutex};

use peacrab::base::{Cancel, Stop, lock};
use peacrab::config::Model;
use peacrab::extension::State;
use peacrab::sandbox::Grant;

/// What decides the start of a conversation's prompt.
#[derive(Clone)]
pub struct Conversation {
    pub agent: String,
    pub grant: Grant,
    pub model: Arc<Model>,
}

pub struct WarmUp {
    pub conversation: Conversation,
    /// A hash of the start of the prompt that the model was last sent, if that is known.
    pub last_prefix: Option<String>,
    pub cancel: Arc<Cancel>,
}

#[derive(Default)]
pub struct Scheduler(Mutex<Schedule>);

#[derive(Default)]
struct Schedule {
    conversation: Option<Conversation>,
    last_prefix: Option<String>,
    is_due: bool,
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
    /// is a conversation's, and `start` unless it is a summary's.
    pub fn before_request(
        &self,
        model: &Model,
        start: Option<String>,
        conversation: Option<Conversation>,
    ) {
        let mut state = lock(&self.0);
        if let Some(cancel) = state.under_way.take() {
            cancel.stop(Stop::Shutdown);
            (state.is_due, state.last_prefix) = (true, None);
        }
        if conversation.is_some() {
            (state.conversation, state.is_due) = (conversation, false);
            return;
        }
        let Some(wanted) = state
            .conversation
            .as_ref()
            .map(|conversation| &conversation.model)
        else {
            return;
        };
        if wanted.base_url == model.base_url {
            state.last_prefix = start.filter(|_| wanted.name == model.name);
            state.is_due = true;
        }
    }

    /// `is_idle` is asked under the lock, so a run either counts there or finds the warm-up and ends it.
    pub fn take_due(&self, is_idle: impl FnOnce() -> bool) -> Option<WarmUp> {
        let mut state = lock(&self.0);
        if !state.is_due || state.conversation.is_none() || !is_idle() {
            return None;
        }
        state.is_due = false;
        Some(WarmUp {
            conversation: state.conversation.clone()?,
            last_prefix: state.last_prefix.take(),
            cancel: state.under_way.insert(Arc::default()).clone(),
        })
    }

    pub fn finish(&self, warm_up: &WarmUp) {
        let mut state = lock(&self.0);
        if warm_up.cancel.check().is_ok() {
            state.under_way = None;
        }
    }
}
