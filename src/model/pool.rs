//! The fixed pool of threads that make model calls. A slot is held for one attempt, and for nothing else.

use std::collections::{HashMap, VecDeque};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};

use super::attempt::{self, Clients, Line};
use super::failure::{Class, Failure};
use super::wire::{Body, Piece, Reply};
use crate::cancel::{Cancel, Stop};
use crate::config::Model;
use crate::memory::Memory;
use crate::threads::{lock, spawn};

pub struct Pool {
    size: usize,
    memory: Arc<Memory>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    work: Condvar,
}

#[derive(Default)]
struct State {
    waiting: VecDeque<Job>,
    /// Calls in flight, for providers and models with a `maxConcurrent`.
    limited: HashMap<String, usize>,
    threads: usize,
    busy: usize,
    closed: bool,
}

struct Job {
    model: Arc<Model>,
    body: Body,
    line: Arc<Line>,
    updates: Sender<Update>,
}

enum Update {
    Started,
    /// The model made progress, and these pieces of it can be shown.
    Pieces(Vec<Piece>),
    Done(Result<Reply, Failure>),
}

impl Pool {
    pub fn new(size: usize, memory: &Arc<Memory>) -> Pool {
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
    /// since a server's pings would defeat a timeout on the socket.
    pub fn call(
        &self,
        model: &Arc<Model>,
        body: Body,
        cancel: &Cancel,
        show: &mut dyn FnMut(Piece),
    ) -> Result<Result<Reply, Failure>, Stop> {
        // Short, so that what a model has said is counted against the memory budget before its slot is free.
        let (sender, updates) = bounded(4);
        let ticket = Ticket {
            shared: &self.shared,
            line: Arc::default(),
        };
        if let Err(cause) = self.submit(Job {
            model: Arc::clone(model),
            body,
            line: Arc::clone(&ticket.line),
            updates: sender,
        }) {
            return Ok(Err(
                Class::Local.failure(format!("cannot start a thread: {cause}"))
            ));
        }
        let (mut patience, mut awaited) = (Duration::from_secs(100_000_000), "free slot");
        loop {
            let since = Instant::now();
            match cancel.recv(&updates, patience)? {
                Some(Update::Started) => (patience, awaited) = (model.first_token, "first token"),
                Some(Update::Pieces(pieces)) => {
                    (patience, awaited) = (model.stall, "further token");
                    pieces.into_iter().for_each(&mut *show);
                }
                Some(Update::Done(outcome)) => {
                    // The connection stays warm only if its last bytes are read before the ticket closes it.
                    let _ = updates.recv_timeout(Duration::from_millis(50));
                    return Ok(outcome);
                }
                None if since.elapsed() < patience => {
                    return Ok(Err(Class::Local.failure("the model call panicked")));
                }
                None => {
                    return Ok(Err(
                        Class::Timeout.failure(format!("no {awaited} within {patience:?}"))
                    ));
                }
            }
        }
    }

    /// Threads start when first needed, so that an idle server has none.
    fn submit(&self, job: Job) -> std::io::Result<()> {
        let mut state = lock(&self.shared.state);
        if state.threads < self.size && state.busy + state.waiting.len() >= state.threads {
            let (shared, memory) = (Arc::clone(&self.shared), Arc::clone(&self.memory));
            match spawn("model", move || serve(&shared, &memory)) {
                Ok(_) => state.threads += 1,
                Err(cause) if state.threads == 0 => return Err(cause),
                Err(_) => {}
            }
        }
        state.waiting.push_back(job);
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
struct Ticket<'a> {
    shared: &'a Shared,
    line: Arc<Line>,
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.shared.state)
            .waiting
            .retain(|job| !Arc::ptr_eq(&job.line, &self.line));
        self.line.hang_up();
    }
}

fn serve(shared: &Shared, memory: &Memory) {
    let mut clients = Clients::default();
    while let Some(Job {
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
            let progress = |pieces| drop(updates.send(Update::Pieces(pieces)));
            attempt::run(&mut clients, &model, body, &line, &progress, &|outcome| {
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
fn next_job(shared: &Shared) -> Option<Job> {
    let mut state = lock(&shared.state);
    while !state.closed {
        let has_room = |job: &Job| {
            job.model
                .max_concurrent
                .as_ref()
                .is_none_or(|(name, most)| state.limited.get(name).unwrap_or(&0) < most)
        };
        if let Some(job) = state
            .waiting
            .iter()
            .position(has_room)
            .and_then(|at| state.waiting.remove(at))
        {
            state.busy += 1;
            if let Some((name, _)) = &job.model.max_concurrent {
                *state.limited.entry(name.clone()).or_default() += 1;
            }
            return Some(job);
        }
        state = shared
            .work
            .wait(state)
            .unwrap_or_else(PoisonError::into_inner);
    }
    None
}
