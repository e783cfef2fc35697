//! A session's thread. It drains its mailbox in order, and alone writes the session's transcript.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam_channel::Receiver;

use super::active_run::ActiveRun;
use super::hook::{RunEnd, hooks};
use super::hub::Hub;
use super::transcript::{Custom, Ending, mend, path_of};
use super::worker_state::WorkerState;
use super::{Ended, source};
use crate::base::{Code, Event, Halt, Phase, QueueMode, RunResult, SessionKey, Status};
use crate::config::Config;
use crate::limits::PLAIN_REPLY_BYTES;
use crate::queue::{Mailbox, Request, RunHandle, Work};
use crate::sandbox::Principal;

pub fn work(hub: &Arc<Hub>, session: &SessionKey, receiver: Receiver<Arc<RunHandle>>) {
    let mut worker = WorkerState {
        hub,
        session,
        mailbox: Mailbox::new(&hub.queue, session, receiver),
        transcript: None,
        lease: hub.services().memory.lease(),
        mode: QueueMode::default(),
    };
    while let Some(handle) = worker.next_run() {
        if catch_unwind(AssertUnwindSafe(|| take_up(&mut worker, &handle))).is_err() {
            after_panic(&mut worker, &handle);
        }
        worker.mailbox.done();
    }
}

// Inlined, these would make one frame of 26 KiB, which each waiting session holds.
#[inline(never)]
fn take_up(worker: &mut WorkerState, handle: &Arc<RunHandle>) {
    let config = worker.hub.config();
    handle.cancel.stop_after(config.limits.run_seconds.0);
    handle.events.push(Event::Lifecycle(Phase::Start));
    if handle.timeline_item.is_some() {
        return add_to_timeline(worker, handle, &config);
    }
    let mut active = ActiveRun::new(worker, handle, &config);
    match active.run() {
        Some(ended) => conclude(active, ended),
        None => active.suspend(),
    }
}

#[inline(never)]
fn add_to_timeline(worker: &mut WorkerState, handle: &Arc<RunHandle>, config: &Config) {
    let queue = &worker.hub.queue;
    // Best effort: the item is missing from the timeline if this fails, unless a restart comes next.
    if store_timeline_item(worker, handle, config).is_err() && queue.is_closing() {
        return;
    }
    worker.rest();
    let result = RunResult::new(&handle.id, worker.session, Status::Ok, "");
    queue.conclude(vec![(Arc::clone(handle), result)]);
}

fn store_timeline_item(
    worker: &mut WorkerState,
    handle: &RunHandle,
    config: &Config,
) -> Result<(), Halt> {
    let path = path_of(&config.home, worker.session);
    if handle.recovered.is_some() {
        mend::after_crash(config, worker.session, &path, &handle.id)?;
    }
    let mut transcript = worker.load(&path, handle, config)?;
    let is_stored = match &handle.recovered {
        Some(open) => open.has_ended || transcript.steps_of(&handle.id)?.ending.is_some(),
        None => false,
    };
    if !is_stored {
        let ending = Ending {
            run_id: handle.id.clone(),
            status: Status::Ok,
            error: None,
            withdrawn: false,
            timeline_item: handle.timeline_item.as_deref().cloned(),
            counts: None,
        };
        transcript.append(ending.body())?;
    }
    transcript.sync()?;
    worker.publish_mode(&transcript);
    worker.transcript = Some(transcript);
    Ok(())
}

/// Delivers the result, ends the run and those that joined it, and then lets the hooks see it.
#[inline(never)]
fn conclude(active: ActiveRun, ended: Ended) {
    let ActiveRun {
        worker,
        handle,
        config,
        path,
        request,
        joined,
        ..
    } = active;
    let hub = worker.hub;
    let request = request.or_else(|| hub.queue.journal.request(&handle.id).ok().map(Arc::new));
    if let Some(request) = &request
        && source::deliver(hub, request, &ended).is_err()
    {
        return; // the run stays open, and the next start delivers it
    }
    let (request, result) = (request.as_deref(), ended.result);
    let is_plain = !handle.ephemeral
        && joined.is_empty()
        && request.is_some_and(|request| is_plain(request, &result));

    worker.transcript.take_if(|_| handle.ephemeral);
    // The result is copied for the journal, the run's events and the client.
    let mut announcing = hub.services().memory.lease();
    announcing.set(4 * (result.reply.len() + result.text.len()));

    worker.rest();
    let mut endings: Vec<_> = joined
        .iter()
        .map(|joined| (Arc::clone(joined), merged(joined, &result)))
        .collect();
    let end = RunEnd {
        config,
        request,
        result: &result,
        transcript: &path,
    };
    let follow_ups: Vec<_> = hooks().filter_map(|hook| hook.after_run(&end)).collect();
    if is_plain && follow_ups.is_empty() {
        worker.mailbox.owed = hub.queue.conclude_early(Arc::clone(handle), result);
    } else {
        endings.push((Arc::clone(handle), result));
        hub.queue.conclude(endings);
    }
    drop(announcing);
    if handle.ephemeral {
        let _ = fs::remove_file(&path);
    }
    follow_ups.into_iter().for_each(|follow_up| follow_up());
}

/// Whether its stored ending gives this result again after a power cut, and nothing else follows
/// from it that would then happen twice.
fn is_plain(request: &Request, result: &RunResult) -> bool {
    // Anyone else could have been removed by then, and their run refused.
    request.options().returned_only
        && request.grant.caller == Principal::Owner
        && request.work == Work::Message
        && result.status == Status::Ok
        && result.tools.is_empty()
        && result.reply.len() <= PLAIN_REPLY_BYTES
}

fn merged(joined: &RunHandle, host: &RunResult) -> RunResult {
    let (merged_into, error) = (Some(host.run_id.clone()), host.error.clone());
    RunResult {
        merged_into,
        error,
        ..RunResult::new(&joined.id, &joined.session, host.status, "")
    }
}

/// A panic fails its own run and those that joined it, with proper endings.
#[inline(never)]
fn after_panic(worker: &mut WorkerState, host: &Arc<RunHandle>) {
    let hub = worker.hub;
    worker.transcript = None;
    worker.rest();
    let mut open = hub.queue.open_runs(worker.session);
    open.retain(|handle| Arc::ptr_eq(handle.host.get().unwrap_or(handle), host));
    let bug = Code::Internal
        .error("peacrab hit a bug in this run; the log has the place. The session can go on.");
    let failed = |handle: &RunHandle| RunResult {
        reply: handle.events.reply(),
        ..RunResult::failed(&handle.id, &handle.session, bug.clone())
    };
    if let Ok(request) = hub.queue.journal.request(&host.id) {
        let deliver = || source::deliver(hub, &request, &failed(host).into());
        let _ = catch_unwind(AssertUnwindSafe(deliver));
    }
    hub.queue.conclude(
        open.iter()
            .map(|handle| (Arc::clone(handle), failed(handle)))
            .collect(),
    );
}
