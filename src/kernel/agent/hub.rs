//! An open home: its config, its queue, and what its runs share. Every front end goes through this.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, unbounded};

use super::services::Services;
use super::source::{self, messenger};
use super::transcript::path_of;
use super::{service, worker};
use crate::base::{
    Code, Result, RunResult, SessionKey, Status, Stop, disk, exhausted, lock, spawn,
};
use crate::config::{Config, home};
use crate::extension::State;
use crate::limits::{DAMAGE_REPORTS, DELETE_WAIT};
use crate::queue::{Journal, Queue, Request, RunHandle, Work};
use crate::sandbox::Right;
use crate::sandbox::{Grant, Principal, child, confinement};

pub struct Hub {
    config: Mutex<Arc<Config>>,
    /// Held while the config is changed.
    changing: Mutex<()>,
    services: Services,
    pub queue: Queue,
    pub started: Instant,
}

impl Hub {
    /// The caller holds the home's lock. Unfinished runs wait until `resume`, or until their session is used.
    pub fn open(config: Config, _proof: &home::Lock, is_server: bool) -> Result<Arc<Hub>> {
        let home = config.home.clone();
        let (journal, mut reports) = Journal::open(&home, &config.limits, source::read_request)?;
        let hub = Arc::new(Hub {
            services: Services::new(&config),
            config: Mutex::new(Arc::new(config)),
            changing: Mutex::default(),
            queue: Queue::new(journal),
            started: Instant::now(),
        });
        if !hub.has_commands() {
            child::remove_tree(&home.join("tmp"));
        }
        reports.extend(hub.queue.recover());
        // A crash just after an ending leaves that run's ephemeral transcript behind.
        for path in disk::entries(&home.join("scratch")) {
            let id = disk::file_name(&path).trim_end_matches(".jsonl");
            if !hub.queue.journal.is_open(id) {
                let _ = std::fs::remove_file(path);
            }
        }
        for report in reports.iter().take(DAMAGE_REPORTS) {
            log::error!("{report}"); // a command shows only errors
            messenger().inspect(|messenger| messenger.tell_owner(&hub, report));
        }
        service::services().for_each(|service| service.open(&hub, is_server));
        Ok(hub)
    }

    /// A snapshot. Take one for each piece of work, and keep none.
    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&lock(&self.config))
    }

    /// The new config counts for the runs that begin later. `None` keeps the present one.
    pub fn replace_config(
        &self,
        read: impl FnOnce(&Config) -> Result<Option<Config>>,
    ) -> Result<()> {
        let _changing = lock(&self.changing);
        if let Some(new) = read(&self.config())? {
            *lock(&self.config) = Arc::new(new);
        }
        Ok(())
    }

    pub fn services(&self) -> &Services {
        &self.services
    }

    pub fn state<T: State>(&self) -> &T {
        self.services.state.get()
    }

    /// Writes to the log and to the owner's chat.
    pub fn tell_owner(self: &Arc<Hub>, message: &str) {
        log::warn!("{message}");
        messenger().inspect(|messenger| messenger.tell_owner(self, message));
    }

    /// Makes this a server's hub, and starts the runs that have no worker yet.
    pub fn resume(self: &Arc<Hub>) {
        self.queue.resume(&|session| self.start_worker(session));
    }

    fn start_worker(self: &Arc<Hub>, session: &SessionKey) -> Result<Sender<Arc<RunHandle>>> {
        let (sender, receiver) = unbounded(); // bounded by `Sessions::admit`
        let (hub, session) = (Arc::clone(self), session.clone());
        spawn("session", move || worker::work(&hub, &session, receiver)).map_err(exhausted)?;
        Ok(sender)
    }

    /// Makes a request durable and queues it, unless its key is known.
    pub fn accept(self: &Arc<Hub>, request: &Request, key: Option<&str>) -> Result<Arc<RunHandle>> {
        self.queue
            .once(&request.session, key, || self.push(request, key))
    }

    /// As `accept`, for a caller that is within `Queue::once` already.
    pub fn push(self: &Arc<Hub>, request: &Request, key: Option<&str>) -> Result<Arc<RunHandle>> {
        let starter = |session: &SessionKey| self.start_worker(session);
        self.queue
            .push(request, key, &self.config().limits, &starter)
    }

    fn post(self: &Arc<Hub>, request: &Request) -> Result<Arc<RunHandle>> {
        let starter = |session: &SessionKey| self.start_worker(session);
        self.queue.post(request, &self.config().limits, &starter)
    }

    /// Has the worker put on the timeline what was sent and never reached a model.
    /// Best effort: the message is missing from the timeline if this fails.
    pub(super) fn add_to_timeline(self: &Arc<Hub>, request: &Request, result: &RunResult) {
        let is_kept = request.options().always_stored
            || path_of(&self.config().home, &request.session).exists();
        let timeline_item = request.as_timeline_item(
            &result.run_id,
            &result.reply,
            result.status,
            result.error.as_ref(),
        );
        if let Some(timeline_item) = timeline_item.filter(|_| is_kept && self.queue.is_serving()) {
            let mut message = Request::own(request.session.clone(), Work::OwnerNote, String::new());
            message.timeline_item = Some(timeline_item.into());
            let _ = self.push(&message, None);
        }
    }

    /// Stops a run. One that has joined another stops that one.
    pub fn abort(self: &Arc<Hub>, handle: &Arc<RunHandle>) {
        handle.cancel.stop(Stop::Aborted);
        // One that had started before a restart has steps to close, which only its worker can do.
        let unstarted = handle
            .recovered
            .as_ref()
            .is_none_or(|open| open.started.is_none());
        if unstarted && handle.claim() {
            let result = RunResult::new(&handle.id, &handle.session, Status::Aborted, "");
            if let Ok(request) = self.queue.journal.request(&handle.id) {
                self.add_to_timeline(&request, &result);
            }
            self.queue.conclude(vec![(Arc::clone(handle), result)]);
        } else if let Some(host) = handle.host.get()
            && !handle.events.wait_for_close(Duration::ZERO)
        {
            host.cancel.stop(Stop::Aborted);
        }
    }

    /// Stops a session's run and its children, and cancels its queue. Returns how many runs that was.
    pub fn stop(self: &Arc<Hub>, session: &SessionKey) -> usize {
        self.stop_for(session, &Principal::Owner)
    }

    /// As `stop`. In a conversation that is not their own, a member or a guest stops only their own runs.
    pub fn stop_for(self: &Arc<Hub>, session: &SessionKey, caller: &Principal) -> usize {
        let is_theirs = |run: &Arc<RunHandle>| {
            caller
                .non_owner()
                .is_none_or(|name| run.person.as_deref() == Some(name) || caller.may_see(session))
        };
        let mut open = self.queue.open_runs(session);
        open.retain(is_theirs);
        open.retain(|handle| {
            handle.work.can_be_stopped() && (handle.is_claimed() || !handle.is_report)
        });
        // The last first, so that none starts when the one before it ends.
        open.iter().rev().for_each(|handle| self.abort(handle));
        let mut children = self.queue.all_open();
        children.retain(|run| {
            run.parent
                .as_ref()
                .is_some_and(|back| back.session == *session)
                && is_theirs(run)
        });
        children.iter().for_each(|child| self.abort(child));
        open.len() + children.len()
    }

    /// The worker deletes, since it alone touches its transcript. Returns what is to be said of what stays.
    pub fn delete(self: &Arc<Hub>, session: &SessionKey) -> Result<String> {
        self.stop(session);
        let request = Request::own(session.clone(), Work::Delete, String::new());
        let handle = match self.accept(&request, None) {
            // Deleting is how room is made, and is answered only once it is done, so it needs no record.
            Err(error) if error.code == Code::StorageFull => self.post(&request)?,
            accepted => accepted?,
        };
        let result = handle.events.result(DELETE_WAIT);
        let result = result.ok_or_else(|| {
            Code::Busy.error("The session is still busy. It is deleted as soon as it is free.")
        })?;
        result.error.map_or(Ok(result.reply), Err)
    }

    fn has_commands(&self) -> bool {
        service::services().any(|service| service.commands(self).iter().any(|own| own.is_confined))
    }

    /// Whether a confined command in the background can write files, under a grant for which `is_meant` holds.
    pub fn has_background_writer(&self, agent: &str, is_meant: impl Fn(&Grant) -> bool) -> bool {
        let commands = service::services().flat_map(|service| service.commands(self));
        let mut commands = commands
            .filter(|own| own.is_confined)
            .map(|own| own.reply_to);
        commands.any(|own| {
            own.session.agent == agent && own.grant.allows(Right::Write) && is_meant(&own.grant)
        })
    }

    /// Applies the retention rules, and retries what failed for want of disk or threads. Writes only if there is need.
    pub fn tidy(self: &Arc<Hub>) {
        super::stored_files::sweep(self);
        service::services().for_each(|service| service.tidy(self));
        if self.queue.all_open().is_empty() && !self.has_commands() {
            confinement::sweep(&self.config().home);
        }
        self.resume();
        let _ = self.queue.journal.flush();
        let _ = self.queue.erase(&Default::default());
        self.queue.journal.sweep();
        self.queue.journal.read_keys();
    }
}
