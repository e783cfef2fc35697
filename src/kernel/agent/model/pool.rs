//! The fixed pool of threads that make model calls. A slot is held for one attempt, and for nothing else.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};

use super::exchange::{self, Clients, Connection, Heard};
use super::failure::{AttemptError, Class, ModelError};
use super::wire::{Piece, Reply, RequestBody};
use crate::base::{Budget, Cancel, lock, spawn};
use crate::config::Model;
use crate::limits::{FOREVER, SPARE_THREAD_WAIT};

pub struct Pool {
    size: usize,
    memory: Arc<Budget>,
    shared: Arc<Backlog>,
}

#[derive(Default)]
struct Backlog {
    state: Mutex<PoolState>,
    work: Condvar,
}

#[derive(Default)]
struct PoolState {
    waiting: VecDeque<Waiting>,
    /// Calls in flight, for providers and models with a `maxConcurrent`.
    limited: HashMap<String, usize>,
    threads: usize,
    busy: usize,
    closed: bool,
}

struct Waiting {
    model: Arc<Model>,
    body: RequestBody,
    line: Arc<Connection>,
    updates: Sender<Update>,
}

enum Update {
    Started,
    Heard(Heard),
    Done(Result<Reply, ModelError>),
}

impl Pool {
    pub fn new(size: usize, memory: &Arc<Budget>) -> Pool {
        Pool {
            size,
            memory: Arc::clone(memory),
            shared: Arc::default(),
        }
    }

    /// Attempts in flight, and attempts waiting.
    pub fn load(&self) -> (usize, usize) {
        let state = lock(&self.shared.state);
        (state.busy, state.waiting.len())
    }

    /// Makes one attempt, passing on its text as it comes. The caller's thread keeps the time limits,
    /// since a server's pings would defeat a timeout on the socket. `is_billed` is set unless the attempt
    /// was never sent, or was turned away before the model began.
    pub fn call(
        &self,
        model: &Arc<Model>,
        body: RequestBody,
        cancel: &Cancel,
        is_billed: &mut bool,
        show: &mut dyn FnMut(Piece),
    ) -> Result<Reply, AttemptError> {
        // Short, so that what a model has said is counted against the memory budget before its slot is free.
        let (sender, updates) = bounded(4);
        let hold = Hold {
            shared: &self.shared,
            line: Arc::default(),
        };
        if let Err(cause) = self.submit(Waiting {
            model: Arc::clone(model),
            body,
            line: Arc::clone(&hold.line),
            updates: sender,
        }) {
            return Err(Class::Local
                .failure(format!("cannot start a thread: {cause}"))
                .into());
        }
        let (mut max_wait, mut awaited) = (FOREVER, "free slot");
        let mut has_begun = false;
        loop {
            let since = Instant::now();
            let update = cancel.recv(&updates, max_wait)?;
            has_begun |= matches!(update, Some(Update::Heard(_)));
            *is_billed |= update.is_some();
            match update {
                Some(Update::Started) => (max_wait, awaited) = (model.first_token, "first token"),
                Some(Update::Heard(Heard::Thinking)) => {
                    (max_wait, awaited) = (model.thinking, "end of its thinking");
                }
                Some(Update::Heard(Heard::Pieces(pieces))) => {
                    (max_wait, awaited) = (model.stall, "further token");
                    pieces.into_iter().for_each(&mut *show);
                }
                Some(Update::Done(outcome)) => {
                    *is_billed = has_begun || outcome.is_ok();
                    // The connection stays warm only if its last bytes are read before the hold closes it.
                    let _ = updates.recv_timeout(Duration::from_millis(50));
                    return Ok(outcome?);
                }
                None if since.elapsed() < max_wait => {
                    return Err(Class::Local.failure("the model call panicked").into());
                }
                None => {
                    return Err(Class::Timeout
                        .failure(format!("no {awaited} within {max_wait:?}"))
                        .into());
                }
            }
        }
    }

    /// Threads start when they are needed, so that an idle server has one at most.
    fn submit(&self, call: Waiting) -> std::io::Result<()> {
        let mut state = lock(&self.shared.state);
        if state.threads < self.size && state.busy + state.waiting.len() >= state.threads {
            let (shared, memory) = (Arc::clone(&self.shared), Arc::clone(&self.memory));
            match spawn("model", move || serve(&shared, &memory)) {
                Ok(_) => state.threads += 1,
                Err(cause) if state.threads == 0 => return Err(cause),
                Err(_) => {}
            }
        }
        state.waiting.push_back(call);
        self.shared.work.notify_one();
        Ok(())
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        lock(&self.shared.state).closed = true;
        self.shared.work.notify_all();
    }
}

/// However `call` returns, its attempt leaves the queue and its socket is closed.
struct Hold<'a> {
    shared: &'a Backlog,
    line: Arc<Connection>,
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        lock(&self.shared.state)
            .waiting
            .retain(|call| !Arc::ptr_eq(&call.line, &self.line));
        self.line.hang_up();
    }
}

fn serve(shared: &Backlog, memory: &Budget) {
    let mut clients = Clients::default();
    while let Some(Waiting {
        model,
        body,
        line,
        updates,
    }) = next_job(shared)
    {
        // Large replies can come faster than their runs can be stored. The wait is short, since memory
        // may also be held by the very runs that need this attempt.
        for _ in (0..100).take_while(|_| memory.is_overdrawn()) {
            std::thread::sleep(Duration::from_millis(10));
        }
        let _ = updates.send(Update::Started);
        let _ = catch_unwind(AssertUnwindSafe(|| {
            let progress = |heard| drop(updates.send(Update::Heard(heard)));
            exchange::run(&mut clients, &model, body, &line, &progress, &|outcome| {
                drop(updates.send(Update::Done(outcome)))
            });
        }));
        let mut state = lock(&shared.state);
        state.busy -= 1;
        if let Some(count) = model
            .max_concurrent
            .as_ref()
            .and_then(|(name, _)| state.limited.get_mut(name))
        {
            *count -= 1;
            shared.work.notify_one();
        }
    }
}

/// The oldest attempt whose provider has room, so that a full provider does not hold up the others.
fn next_job(shared: &Backlog) -> Option<Waiting> {
    let mut state = lock(&shared.state);
    while !state.closed {
        let has_room = |call: &Waiting| {
            call.model
                .max_concurrent
                .as_ref()
                .is_none_or(|(name, most)| state.limited.get(name).unwrap_or(&0) < most)
        };
        if let Some(call) = state
            .waiting
            .iter()
            .position(has_room)
            .and_then(|at| state.waiting.remove(at))
        {
            state.busy += 1;
            if let Some((name, _)) = &call.model.max_concurrent {
                *state.limited.entry(name.clone()).or_default() += 1;
            }
            return Some(call);
        }
        let wait = if state.threads > 1 {
            SPARE_THREAD_WAIT
        } else {
            FOREVER
        };
        let waited;
        (state, waited) = shared
            .work
            .wait_timeout(state, wait)
            .unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() && state.threads > 1 && state.waiting.is_empty() {
            state.threads -= 1;
            return None;
        }
    }
    None
}
