//! A run's events, for any number of readers. Writing never waits for a reader: the backlog is bounded,
//! and a reader that falls behind it catches up through a `reset`.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::handle::RunHandle;
use crate::base::{Event, Notice, Numbered, Phase, Ring, RunResult, SessionKey, lock};
use crate::extension::{self, Row};
use crate::limits::{BACKLOG_BYTES, UNSTORED_NOTICES};

pub struct RunEvents {
    state: Mutex<Backlog>,
    changed: Condvar,
    /// Apart from `changed`, so that who waits only for the result is not woken by every delta.
    closing: Condvar,
}

struct Backlog {
    ring: Ring<Numbered>,
    /// The reply as it stood after the last event that is no longer held.
    forgotten_reply: String,
    /// What the run is waiting for, and since when nothing has been said.
    awaited: String,
    quiet_since: Instant,
    sealed: bool,
    closed: bool,
    /// The run's session and id, once observers know of it.
    observed: Option<(SessionKey, String)>,
    /// The last event whose text is in the transcript, and the reply's length after it.
    settled: (u64, usize),
    has_draft: bool,
    unstored: Vec<(Notice, String)>,
}

/// Sees the events of all runs. It is called under a run's lock, so it has them in their order,
/// and must not wait.
pub trait Observer: Sync {
    fn accepted(&self, run: &RunHandle);
    fn on_event(&self, session: &SessionKey, run_id: &str, event: &Event);
    /// The text so far can no longer be taken back.
    fn settled(&self, session: &SessionKey, run_id: &str);
}

impl Row for &'static dyn Observer {}

fn observers() -> impl Iterator<Item = &'static dyn Observer> {
    extension::rows().copied()
}

fn weight(event: &Event) -> usize {
    64 + match event {
        Event::Text { delta: text } | Event::Reasoning { delta: text } | Event::Reset { text } => {
            text.len()
        }
        Event::Notice { message, .. } => message.len(),
        Event::Tool(tool) => tool.line.summary.len(),
        Event::End { result } => result.reply.len() + result.text.len(),
        _ => 0,
    }
}

/// Brings a reply up to date with one event.
pub fn apply(reply: &mut String, event: &Event) {
    match event {
        Event::Text { delta } => reply.push_str(delta),
        Event::Reset { text } => text.clone_into(reply),
        _ => {}
    }
}

impl Backlog {
    fn add(&mut self, event: Event) {
        if let Some((session, id)) = &self.observed {
            observers().for_each(|observer| observer.on_event(session, id, &event));
        }
        self.has_draft |= matches!(event, Event::Text { .. } | Event::Reasoning { .. });
        let (seq, bytes) = (self.ring.last() + 1, weight(&event));
        self.ring.push(Numbered { seq, event }, bytes);
        self.quiet_since = Instant::now();
    }
}

impl RunEvents {
    /// Numbering starts after `seq`, at which point the reply was `reply`.
    pub fn after(seq: u64, reply: String) -> RunEvents {
        let state = Backlog {
            ring: Ring::after(seq),
            forgotten_reply: reply,
            awaited: "the messages before this one".into(),
            quiet_since: Instant::now(),
            sealed: false,
            closed: false,
            observed: None,
            settled: (seq, 0),
            has_draft: false,
            unstored: Vec::new(),
        };
        RunEvents {
            state: state.into(),
            changed: Condvar::new(),
            closing: Condvar::new(),
        }
    }

    /// Tells the observers of the run, and from now on of its events.
    pub(super) fn announce(&self, run: &RunHandle) {
        let mut state = lock(&self.state);
        observers().for_each(|observer| observer.accepted(run));
        state.observed = Some((run.session.clone(), run.id.clone()));
    }

    /// The reply so far, which is this long, is stored or will never be.
    pub fn settle(&self, bytes: usize) {
        let mut state = lock(&self.state);
        state.settled = (state.ring.last(), bytes);
        if std::mem::take(&mut state.has_draft)
            && let Some((session, id)) = &state.observed
        {
            observers().for_each(|observer| observer.settled(session, id));
        }
    }

    /// Gives `read` the settled part of the reply and the events since, while no event can be added.
    /// `None` if the run has ended.
    pub fn snapshot<T>(&self, read: impl FnOnce(String, Vec<Event>) -> T) -> Option<T> {
        let state = lock(&self.state);
        state.observed.as_ref().filter(|_| !state.closed)?;
        let (seq, bytes) = state.settled;
        let mut text = state.forgotten_reply.clone();
        let (stored, draft): (Vec<_>, Vec<_>) = state.ring.since(0).partition(|own| own.seq <= seq);
        stored.iter().for_each(|own| apply(&mut text, &own.event));
        let delta = text.split_off(crate::base::text::head(&text, bytes).len());
        let mut events = Vec::from_iter((!delta.is_empty()).then_some(Event::Text { delta }));
        events.extend(draft.iter().map(|own| own.event.clone()));
        Some(read(text, events))
    }

    /// The notices since the last call, for the transcript.
    pub(crate) fn take_unstored(&self) -> Vec<(Notice, String)> {
        std::mem::take(&mut lock(&self.state).unstored)
    }

    pub fn push(&self, event: Event) {
        let mut state = lock(&self.state);
        if state.sealed {
            return;
        }
        while let Some(old) = state.ring.evict(BACKLOG_BYTES) {
            apply(&mut state.forgotten_reply, &old.event);
        }
        state.add(event);
        drop(state);
        self.changed.notify_all();
    }

    pub fn notice(&self, kind: Notice, message: impl Into<String>) {
        let message = message.into();
        if kind != Notice::Waiting {
            log::info!("{message}"); // a channel that does not stream never shows it
            let unstored = &mut lock(&self.state).unstored;
            unstored.push((kind, message.clone()));
            unstored.truncate(UNSTORED_NOTICES);
        }
        self.push(Event::Notice { kind, message });
    }

    pub fn awaiting(&self, what: &str) {
        what.clone_into(&mut lock(&self.state).awaited);
    }

    /// Takes no more events but the ending. Returns the last one's number, for the journal.
    pub(crate) fn seal(&self) -> u64 {
        let mut state = lock(&self.state);
        state.sealed = true;
        state.ring.last()
    }

    /// Sends the two last events. Without a result, the process is leaving and readers are only let go.
    pub fn close(&self, result: Option<RunResult>) {
        let mut state = lock(&self.state);
        if let Some(result) = result.filter(|_| !state.closed) {
            state.add(Event::Lifecycle(Phase::End {
                status: result.status,
            }));
            state.add(Event::End {
                result: Box::new(result),
            });
        }
        (state.sealed, state.closed) = (true, true);
        drop(state);
        self.closing.notify_all();
        self.changed.notify_all();
    }

    /// The events after `seq`, waiting up to `wait` for one. `None` when no more will come.
    pub fn read(&self, seq: u64, wait: Duration) -> Option<Vec<Numbered>> {
        let nothing_new = |state: &mut Backlog| state.ring.last() <= seq && !state.closed;
        let (state, _) = self
            .changed
            .wait_timeout_while(lock(&self.state), wait, nothing_new)
            .unwrap_or_else(PoisonError::into_inner);
        let reset = || Numbered {
            seq: state.ring.evicted(),
            event: Event::Reset {
                text: state.forgotten_reply.clone(),
            },
        };

        let events: Vec<_> = (seq < state.ring.evicted())
            .then(reset)
            .into_iter()
            .chain(state.ring.since(seq).cloned())
            .collect();
        (!events.is_empty() || !state.closed).then_some(events)
    }

    /// Readers call this when all is silent, so that a run that nobody watches makes no such events.
    pub fn break_silence(&self, after: Duration) {
        let state = lock(&self.state);
        if state.quiet_since.elapsed() >= after {
            let message = format!("Waiting for {}.", state.awaited);
            drop(state);
            self.notice(Notice::Waiting, message);
        }
    }

    /// Whether the run has ended, waiting up to `wait` for that.
    pub fn wait_for_close(&self, wait: Duration) -> bool {
        let open = |state: &mut Backlog| !state.closed;
        self.closing
            .wait_timeout_while(lock(&self.state), wait, open)
            .unwrap_or_else(PoisonError::into_inner)
            .0
            .closed
    }

    /// The result, waiting up to `wait` for the run to end.
    pub fn result(&self, wait: Duration) -> Option<RunResult> {
        self.wait_for_close(wait);
        match &lock(&self.state).ring.since(0).next_back()?.event {
            Event::End { result } => Some(RunResult::clone(result)),
            _ => None,
        }
    }

    pub fn reply(&self) -> String {
        let state = lock(&self.state);
        let mut reply = state.forgotten_reply.clone();
        state
            .ring
            .since(0)
            .for_each(|numbered| apply(&mut reply, &numbered.event));
        reply
    }

    pub fn bytes(&self) -> usize {
        let state = lock(&self.state);
        state.ring.bytes() + state.forgotten_reply.len()
    }
}
