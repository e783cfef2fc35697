//! Whether a warm-up is due, and for whom.

use std::path::Path;
use std::sync::{Arc, Mutex};

use peacrab::base::{Cancel, Stop, lock};
use peacrab::config::Model;
use peacrab::extension::State;
use peacrab::sandbox::Grant;

/// All that a conversation's prompt starts from.
#[derive(Clone)]
pub struct Listener {
    pub agent: String,
    pub grant: Grant,
    pub model: Arc<Model>,
}

pub struct WarmUp {
    pub listener: Listener,
    /// A hash of the start of the prompt that the model was last sent, if that is known.
    pub held: Option<String>,
    pub cancel: Arc<Cancel>,
}

#[derive(Default)]
pub struct Warmth(Mutex<WarmState>);

#[derive(Default)]
struct WarmState {
    listener: Option<Listener>,
    held: Option<String>,
    is_due: bool,
    under_way: Option<Arc<Cancel>>,
}

impl State for Warmth {
    fn new(_: &Path) -> Warmth {
        Warmth::default()
    }
}

impl Warmth {
    /// A conversation that ran before this call is a better guess than `listener`.
    pub fn expect(&self, listener: Option<Listener>) {
        let mut state = lock(&self.0);
        if state.listener.is_none() {
            (state.listener, state.is_due) = (listener, true);
        }
    }

    /// Call before each real request, which then waits for no warm-up. `listener` is given if the
    /// request is a conversation's, and `start` unless it is a summary's.
    pub fn make_way(&self, model: &Model, start: Option<String>, listener: Option<Listener>) {
        let mut state = lock(&self.0);
        if let Some(cancel) = state.under_way.take() {
            cancel.stop(Stop::Shutdown);
            (state.is_due, state.held) = (true, None);
        }
        if listener.is_some() {
            (state.listener, state.is_due) = (listener, false);
            return;
        }
        let Some(wanted) = state.listener.as_ref().map(|listener| &listener.model) else {
            return;
        };
        if wanted.base_url == model.base_url {
            state.held = start.filter(|_| wanted.name == model.name);
            state.is_due = true;
        }
    }

    /// `is_idle` is asked under the lock, so a run either counts there or finds the warm-up and ends it.
    pub fn take_due(&self, is_idle: impl FnOnce() -> bool) -> Option<WarmUp> {
        let mut state = lock(&self.0);
        if !state.is_due || state.listener.is_none() || !is_idle() {
            return None;
        }
        state.is_due = false;
        Some(WarmUp {
            listener: state.listener.clone()?,
            held: state.held.take(),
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
