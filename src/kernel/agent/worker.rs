//! A session's thread. It drains its mailbox in order, and alone writes the session's transcript.

use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use crossbeam_channel::Receiver;

use super::desk::Desk;
use super::hook::{RunEnd, hooks};
use super::hub::Hub;
use super::sitting::Sitting;
use super::transcript::entry::{Custom, Ending};
use super::transcript::paths::path_of;
use super::{Ended, source};
use crate::base::address::SessionKey;
use crate::base::error::Code;
use crate::base::event::{Event, Phase, QueueMode, RunResult, Status};
use crate::config::Config;
use crate::limits::PLAIN_REPLY_BYTES;
use crate::queue::mailbox::Mailbox;
use crate::queue::request::{Request, Work};
use crate::queue::ticket::Ticket;
use crate::sandbox::principal::Caller;

pub fn work(hub: &Arc<Hub>, session: &SessionKey, receiver: Receiver<Arc<Ticket>>) {
    let mut desk = Desk {
        hub,
        session,
        mailbox: Mailbox::new(&hub.queue, session, receiver),
        transcript: None,
        lease: hub.services().memory.lease(),
        mode: QueueMode::default(),
    };
    while let Some(ticket) = desk.next_ticket() {
        if catch_unwind(AssertUnwindSafe(|| handle(&mut desk, &ticket))).is_err() {
            after_panic(&mut desk, &ticket);
        }
        desk.mailbox.done();
    }
}

// Inlined, these would make one frame of 26 KiB, which each waiting session holds.
#[inline(never)]
fn handle(desk: &mut Desk, ticket: &Arc<Ticket>) {
    let config = desk.hub.config();
    ticket.cancel.stop_after(config.limits.run_seconds.0);
    ticket.feed.push(Event::Lifecycle(Phase::Start));
    if ticket.unheard.is_some() {
        return add_to_timeline(desk, ticket, &config);
    }
    let mut sitting = Sitting::new(desk, ticket, &config);
    match sitting.run() {
        Some(ended) => conclude(sitting, ended),
        None => sitting.suspend(),
    }
}

#[inline(never)]
fn add_to_timeline(desk: &mut Desk, ticket: &Arc<Ticket>, config: &Config) {
    let ending = Ending {
        run_id: ticket.id.clone(),
        status: Status::Ok,
        error: None,
        withdrawn: false,
        unheard: ticket.unheard.as_deref().cloned(),
        counts: None,
    };
    if let Ok(mut transcript) = desk.load(&path_of(&config.home, desk.session), ticket, config) {
        let _ = transcript
            .append(ending.body())
            .and_then(|()| transcript.sync());
        desk.publish_mode(&transcript);
        desk.transcript = Some(transcript);
    }
    desk.rest();
    let result = RunResult::new(&ticket.id, desk.session, Status::Ok, "");
    match ticket.recovered {
        Some(_) => desk.hub.queue.conclude(vec![(Arc::clone(ticket), result)]),
        None => desk.hub.queue.announce(Arc::clone(ticket), result),
    }
}

/// Delivers the result, ends the run and those that joined it, and then lets the hooks see it.
#[inline(never)]
fn conclude(sitting: Sitting, ended: Ended) {
    let Sitting {
        desk,
        ticket,
        config,
        path,
        request,
        joined,
        ..
    } = sitting;
    let hub = desk.hub;
    let request = request.or_else(|| hub.queue.journal.request(&ticket.id).ok().map(Arc::new));
    if let Some(request) = &request
        && source::deliver(hub, request, &ended).is_err()
    {
        return; // the run stays open, and the next start delivers it
    }
    let (request, result) = (request.as_deref(), ended.result);
    let is_plain = !ticket.scratch
        && joined.is_empty()
        && request.is_some_and(|request| is_plain(request, &result));
    let is_scheduled = request.is_some_and(|request| request.options().is_background());
    let worth_keeping = is_scheduled && !result.tools.is_empty();
    desk.transcript.take_if(|_| ticket.scratch);
    // The result is copied for the journal, the feed and the client.
    let mut announcing = hub.services().memory.lease();
    announcing.set(4 * (result.reply.len() + result.text.len()));

    desk.rest();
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
        desk.mailbox.owed = hub.queue.conclude_early(Arc::clone(ticket), result);
    } else {
        endings.push((Arc::clone(ticket), result));
        hub.queue.conclude(endings);
    }
    drop(announcing);
    if ticket.scratch {
        discard(desk, &path, worth_keeping);
    }
    follow_ups.into_iter().for_each(|follow_up| follow_up());
}

/// Whether its stored ending gives this result again after a power cut, and nothing else follows
/// from it that would then happen twice.
fn is_plain(request: &Request, result: &RunResult) -> bool {
    // Anyone else could have been removed by then, and their run refused.
    request.options().returned_only
        && request.grant.caller == Caller::Owner
        && request.work == Work::Message
        && result.status == Status::Ok
        && result.tools.is_empty()
        && result.reply.len() <= PLAIN_REPLY_BYTES
}

fn merged(joined: &Ticket, host: &RunResult) -> RunResult {
    let (merged_into, error) = (Some(host.run_id.clone()), host.error.clone());
    RunResult {
        merged_into,
        error,
        ..RunResult::new(&joined.id, &joined.session, host.status, "")
    }
}

/// What an unattended run did with its tools is kept for the owner, under the rule for stored files.
fn discard(desk: &Desk, path: &Path, keep_copy: bool) {
    let store = &desk.hub.services().toolbox.store;
    if keep_copy && let Ok(stored) = File::open(path).and_then(|file| store.put(file, "jsonl")) {
        log::info!(
            "the transcript of {} is in {}",
            desk.session,
            stored.path.display()
        );
    }
    let _ = fs::remove_file(path);
}

/// A panic fails its own run and those that joined it, with proper endings.
#[inline(never)]
fn after_panic(desk: &mut Desk, host: &Arc<Ticket>) {
    let hub = desk.hub;
    desk.transcript = None;
    desk.rest();
    let mut open = hub.queue.open_runs(desk.session);
    open.retain(|ticket| Arc::ptr_eq(ticket.host.get().unwrap_or(ticket), host));
    let bug = Code::Internal
        .error("peacrab hit a bug in this run; the log has the place. The session can go on.");
    let failed = |ticket: &Ticket| RunResult {
        reply: ticket.feed.reply(),
        ..RunResult::failed(&ticket.id, &ticket.session, bug.clone())
    };
    if let Ok(request) = hub.queue.journal.request(&host.id) {
        let deliver = || source::deliver(hub, &request, &failed(host).into());
        let _ = catch_unwind(AssertUnwindSafe(deliver));
    }
    hub.queue.conclude(
        open.iter()
            .map(|ticket| (Arc::clone(ticket), failed(ticket)))
            .collect(),
    );
}
