//! A session's thread. It drains its mailbox in order, and alone writes the session's transcript.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::{Receiver, select_biased};

use super::ticket::Ticket;
use super::turn::Turn;
use super::{Hub, delivery};
use crate::address::SessionKey;
use crate::cancel::Stop;
use crate::error::{Code, Error};
use crate::event::{Event, Phase, QueueMode, RunResult};
use crate::limits::HISTORY_BYTES;
use crate::memory::Lease;
use crate::run::Ended;
use crate::sys;
use crate::threads::lock;
use crate::tool::hooks;
use crate::transcript::{self, Transcript};

/// A history is held twice during an attempt: as messages, and as the request's body.
pub const COPIES: usize = 2;

pub struct Worker<'a> {
    pub hub: &'a Arc<Hub>,
    session: &'a SessionKey,
    pub mailbox: &'a Receiver<Arc<Ticket>>,
    /// Taken from the mailbox to see whether they join the running run.
    pub waiting: VecDeque<Arc<Ticket>>,
    pub transcript: Option<Transcript>,
    pub lease: Lease,
    pub mode: QueueMode,
    has_worked: bool,
}

pub fn work(hub: &Arc<Hub>, session: &SessionKey, mailbox: &Receiver<Arc<Ticket>>) {
    let lease = hub.services.memory.lease();
    let mut worker = Worker {
        hub,
        session,
        mailbox,
        waiting: VecDeque::new(),
        transcript: None,
        lease,
        mode: QueueMode::default(),
        has_worked: false,
    };
    while let Some(ticket) = worker.next() {
        let mut registry = lock(&hub.registry);
        if registry.closing {
            return;
        }
        if ticket.claim() {
            registry.working += 1;
            drop(registry);
            if catch_unwind(AssertUnwindSafe(|| worker.handle(Arc::clone(&ticket)))).is_err() {
                worker.after_panic(&ticket);
            }
            lock(&hub.registry).working -= 1;
        }
    }
    drop(worker);
    if lock(&hub.registry).sessions.len() <= 1 {
        sys::release_memory();
    }
}

impl Worker<'_> {
    fn next(&mut self) -> Option<Arc<Ticket>> {
        // With no history in memory there is nothing to stay for, once a first message has come.
        let idle = if self.has_worked && self.transcript.is_none() {
            Duration::from_millis(20)
        } else {
            self.hub.config().limits.idle_seconds.0
        };
        self.has_worked = true;
        while self.waiting.is_empty() {
            select_biased! {
                recv(self.mailbox) -> ticket => return ticket.ok(),
                recv(self.hub.services.memory.evictions) -> _ => {}
                default(idle) => {}
            }
            if lock(&self.hub.registry).retire(self.session) {
                return None;
            }
        }
        self.waiting.pop_front()
    }

    fn handle(&mut self, ticket: Arc<Ticket>) {
        let hub = self.hub;
        let failed = |error| {
            Some(Ended {
                result: RunResult::failed(&ticket.id, &ticket.session, error),
                last_was_silent: false,
            })
        };
        ticket.cancel.stop_after(hub.config().limits.run_seconds.0);
        ticket.feed.push(Event::Lifecycle(Phase::Start));
        let (home, scratch) = (&hub.config().home, ticket.scratch);
        let path = if scratch {
            home.join("scratch").join(format!("{}.jsonl", ticket.id))
        } else {
            transcript::path_of(home, self.session)
        };
        let mut turn = Turn {
            worker: self,
            ticket: &ticket,
            path,
            request: None,
            joined: Vec::new(),
            fruitless_starts: 0,
        };
        let ended = turn.run();
        let Turn {
            path,
            joined,
            request,
            ..
        } = turn;
        let Some(Ended {
            result,
            last_was_silent,
        }) = ended.unwrap_or_else(failed)
        else {
            // Being shut down is not the run's fault, so its count of starts begins anew.
            return drop(lock(&hub.journal).started(&ticket.id, 0, 0, true));
        };
        let request = request.or_else(|| lock(&hub.journal).request(&ticket.id).ok().map(Arc::new));
        let scheduled = request.is_some_and(|request| {
            delivery::deliver_result(hub, &request, &result, last_was_silent);
            request.options.scheduled.is_some()
        });
        self.transcript.take_if(|_| scratch);
        // The result is copied for the journal, the feed and the client.
        let mut announcing = hub.services.memory.lease();
        announcing.set(4 * (result.reply.len() + result.text.len()));
        self.rest();
        let mut endings: Vec<_> = joined
            .iter()
            .map(|joined| (Arc::clone(joined), merged(joined, &result)))
            .collect();
        let hook_input = hooks::about_ending(hub.config(), &result);
        let used_tools = !result.tools.is_empty();
        endings.push((ticket, result));
        hub.conclude(endings);
        drop(announcing);
        if scratch {
            self.discard(&path, scheduled && used_tools);
        }
        hooks::run_end(hub.config(), hook_input);
    }

    /// A panic fails its own run and those that joined it, with proper endings.
    fn after_panic(&mut self, host: &Arc<Ticket>) {
        self.transcript = None;
        self.rest();
        let mut open = lock(&self.hub.registry).open_runs(self.session);
        open.retain(|ticket| Arc::ptr_eq(ticket.host.get().unwrap_or(ticket), host));
        let bug = Code::Internal
            .error("peacrab hit a bug in this run; the log has the place. The session can go on.");
        let failed = |ticket: &Ticket| RunResult {
            reply: ticket.feed.reply(),
            ..RunResult::failed(&ticket.id, &ticket.session, bug.clone())
        };
        let request = lock(&self.hub.journal).request(&host.id);
        if let Ok(request) = request {
            let _ = catch_unwind(AssertUnwindSafe(|| {
                delivery::deliver_result(self.hub, &request, &failed(host), false)
            }));
        }
        self.hub.conclude(
            open.iter()
                .map(|ticket| (Arc::clone(ticket), failed(ticket)))
                .collect(),
        );
    }

    /// What an unattended run did with its tools is kept for the owner, under the rule for stored files.
    fn discard(&self, path: &Path, keep_copy: bool) {
        if keep_copy
            && let Ok(stored) = std::fs::File::open(path)
                .and_then(|file| self.hub.services.toolbox.store.put(file, "jsonl"))
        {
            log::info!(
                "the transcript of {} is in {}",
                self.session,
                stored.path.display()
            );
        }
        let _ = std::fs::remove_file(path);
    }

    fn rest(&mut self) {
        self.transcript
            .take_if(|_| self.hub.services.memory.is_overdrawn());
        self.transcript.iter_mut().for_each(Transcript::close);
        self.lease.set(
            self.transcript
                .as_ref()
                .map_or(0, |transcript| transcript.bytes),
        );
    }

    /// The transcript, with memory for working on it. While it waits for that, the worker holds none.
    pub fn load(
        &mut self,
        path: &Path,
        ticket: &Ticket,
    ) -> Result<Result<Transcript, Error>, Stop> {
        let need = |history: usize| COPIES * (history + 2 * ticket.bytes);
        let cached = self
            .transcript
            .take()
            .filter(|cached| cached.path == path && cached.is_current());
        if let Some(cached) = cached.filter(|cached| self.lease.try_resize(need(cached.bytes))) {
            return Ok(Ok(cached));
        }
        self.lease.set(0);
        ticket.feed.awaiting("free memory");
        // How much of a long file is still in use shows only after loading it.
        let most = HISTORY_BYTES.min(self.hub.config().limits.memory_bytes / (2 * COPIES));
        self.lease
            .wait_for(need(length(path).min(most as u64) as usize), &ticket.cancel)?;
        let workspace = self
            .hub
            .config()
            .agent(&self.session.agent)
            .map(|agent| &agent.workspace);
        let loaded = workspace
            .and_then(|workspace| Transcript::load(path.to_owned(), self.session, workspace));
        self.lease
            .set(need(loaded.as_ref().map_or(0, |loaded| loaded.bytes)));
        Ok(loaded)
    }

    pub fn publish_mode(&mut self, transcript: &Transcript) {
        self.mode = transcript.history.settings.queue;
        lock(&self.hub.registry).slot(self.session).mode = self.mode;
    }
}

pub fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}

fn merged(joined: &Ticket, host: &RunResult) -> RunResult {
    let (merged_into, error) = (Some(host.run_id.clone()), host.error.clone());
    RunResult {
        merged_into,
        error,
        ..RunResult::new(&joined.id, &joined.session, host.status, "")
    }
}
