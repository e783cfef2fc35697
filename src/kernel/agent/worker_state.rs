//! What a session's worker holds between runs: its mailbox, its transcript, and the memory for that.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::hub::Hub;
use super::transcript::Transcript;
use crate::base::{Halt, Lease, QueueMode, SessionKey};
use crate::config::Config;
use crate::limits::HISTORY_BYTES;
use crate::queue::{Mailbox, RunHandle};

/// A history is held twice during an attempt: as messages, and as the request's body.
pub const COPIES: usize = 2;

pub struct WorkerState<'a> {
    pub hub: &'a Arc<Hub>,
    pub session: &'a SessionKey,
    pub mailbox: Mailbox<'a>,
    pub transcript: Option<Transcript>,
    pub lease: Lease,
    pub mode: QueueMode,
}

impl WorkerState<'_> {
    /// `None` once the worker has retired.
    pub(crate) fn next_run(&mut self) -> Option<Arc<RunHandle>> {
        // With no history in memory there is nothing to stay for.
        let idle = match self.transcript {
            Some(_) => self.hub.config().limits.idle_seconds.0,
            None => Duration::from_millis(20),
        };
        self.mailbox
            .next(idle, &self.hub.services().memory.evictions)
    }

    /// The transcript, with memory for working on it. While it waits for that, the worker holds none.
    pub fn load(
        &mut self,
        path: &Path,
        handle: &RunHandle,
        config: &Config,
    ) -> Result<Transcript, Halt> {
        let need = |history: usize| COPIES * (history + 2 * handle.bytes);
        if let Some(cached) = self.transcript.take()
            && cached.path == path
            && cached.is_current()
            && self.lease.try_resize(need(cached.bytes))
        {
            return Ok(cached);
        }
        self.lease.set(0);
        handle.events.awaiting("free memory");
        // How much of a long file is still in use shows only after loading it.
        let most = HISTORY_BYTES.min(config.limits.memory_bytes / (2 * COPIES));
        self.lease
            .wait_for(need(length(path).min(most as u64) as usize), &handle.cancel)?;
        let workspace = &config.agent(&self.session.agent)?.workspace;
        let mut loaded = Transcript::load(path.to_owned(), self.session, workspace)?;
        loaded.history.relocate(&self.hub.services().toolbox.store);
        loaded.is_published = !handle.ephemeral;
        self.lease.set(need(loaded.bytes));
        Ok(loaded)
    }

    pub fn rest(&mut self) {
        self.transcript
            .take_if(|_| self.hub.services().memory.is_overdrawn());
        self.transcript.iter_mut().for_each(Transcript::close);
        self.lease.set(
            self.transcript
                .as_ref()
                .map_or(0, |transcript| transcript.bytes),
        );
    }

    pub(crate) fn publish_mode(&mut self, transcript: &Transcript) {
        self.mode = transcript.history.settings.queue;
        self.mailbox.set_mode(self.mode);
    }
}

pub fn length(path: &Path) -> u64 {
    path.metadata().map_or(0, |file| file.len())
}
