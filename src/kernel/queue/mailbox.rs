//! A worker's end of its session's queue: it gives the runs in the order in which they were journalled.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crossbeam_channel::Receiver;

use super::handle::RunHandle;
use super::journal::Receipt;
use super::runs::Queue;
use crate::base::{QueueMode, SessionKey};

pub struct Mailbox<'a> {
    queue: &'a Queue,
    session: &'a SessionKey,
    receiver: Receiver<Arc<RunHandle>>,
    /// Taken from the channel to see whether they join the running run.
    waiting: VecDeque<Arc<RunHandle>>,
    /// The sync of the last ending, where the transcript's has stood in for it so far.
    pub owed: Option<Receipt>,
}

impl<'a> Mailbox<'a> {
    pub fn new(
        queue: &'a Queue,
        session: &'a SessionKey,
        receiver: Receiver<Arc<RunHandle>>,
    ) -> Self {
        Mailbox {
            queue,
            session,
            receiver,
            waiting: VecDeque::new(),
            owed: None,
        }
    }

    /// The next run, which is then claimed and safely on disk. Call `done` after it.
    /// `None` once the worker has retired, as it does after `idle` or a message on `evictions`.
    pub fn next(&mut self, idle: Duration, evictions: &Receiver<()>) -> Option<Arc<RunHandle>> {
        loop {
            let handle = self.receive(idle, evictions)?;
            if self.queue.journal.commit(&handle.receipt).is_err() {
                continue; // its sender has been refused
            }
            // A restart finds an ending only at its transcript's end. Most often the sync above was this one too.
            if let Some(owed) = self.owed.take() {
                let _ = self.queue.journal.commit(&owed);
            }
            let mut sessions = self.queue.sessions();
            if sessions.closing {
                return None;
            }
            if handle.claim() {
                sessions.working += 1;
                return Some(handle);
            }
        }
    }

    pub fn done(&self) {
        self.queue.sessions().working -= 1;
    }

    fn receive(&mut self, idle: Duration, evictions: &Receiver<()>) -> Option<Arc<RunHandle>> {
        while self.waiting.is_empty() {
            crossbeam_channel::select_biased! {
                recv(self.receiver) -> handle => return handle.ok(),
                recv(evictions) -> _ => {}
                default(idle) => {}
            }
            if self.queue.sessions().retire(self.session) {
                return None;
            }
        }
        self.waiting.pop_front()
    }

    /// The runs behind the running one that are safely on disk, and that nobody has claimed.
    pub fn waiting(&mut self) -> &VecDeque<Arc<RunHandle>> {
        let journal = &self.queue.journal;
        self.waiting.extend(self.receiver.try_iter());
        self.waiting
            .retain(|handle| !handle.is_claimed() && journal.commit(&handle.receipt).is_ok());
        &self.waiting
    }

    /// Makes known what a message does during a run, since entry decides whether it interrupts.
    pub(crate) fn set_mode(&self, mode: QueueMode) {
        self.queue.sessions().slot(self.session).mode = mode;
    }
}
