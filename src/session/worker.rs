//! A session's thread. It drains its mailbox in order, and alone writes the session's transcript.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use crossbeam_channel::Receiver;

use super::desk::Desk;
use super::hub::Hub;
use super::results;
use super::sitting::Sitting;
use super::ticket::Ticket;
use crate::base::address::SessionKey;
use crate::base::error::Code;
use crate::base::event::{Event, Phase, QueueMode, RunResult, Status};
use crate::confine::grant::Caller;
use crate::limits::PLAIN_REPLY_BYTES;
use crate::run::Ended;
use crate::run::origin::Origin;
use crate::run::request::{Request, Work};
use crate::tool::hooks;

pub fn work(hub: &Arc<Hub>, session: &SessionKey, mailbox: &Receiver<Arc<Ticket>>) {
    let lease = hub.services().memory.lease();
    let mut desk = Desk {
        hub,
        session,
        mailbox,
        waiting: VecDeque::new(),
        transcript: None,
        lease,
        mode: QueueMode::default(),
        owed: None,
    };
    while let Some(ticket) = desk.next_ticket() {
        if hub.journal().commit(&ticket.receipt).is_err() {
            continue; // its sender has been refused
        }
        // A restart finds an ending only at its transcript's end. Most often the sync above was this one too.
        if let Some(owed) = desk.owed.take() {
            let _ = hub.journal().commit(&owed);
        }

        let mut registry = hub.registry();
        if registry.closing {
            return;
        }
        if ticket.claim() {
            registry.working += 1;
            drop(registry);
            if catch_unwind(AssertUnwindSafe(|| handle(&mut desk, &ticket))).is_err() {
                after_panic(&mut desk, &ticket);
            }
            hub.registry().working -= 1;
        }
    }
}

// Inlined, these would make one frame of 26 KiB, which each waiting session holds.
#[inline(never)]
fn handle(desk: &mut Desk, ticket: &Arc<Ticket>) {
    let config = desk.hub.config();
    ticket.cancel.stop_after(config.limits.run_seconds.0);
    ticket.feed.push(Event::Lifecycle(Phase::Start));
    let mut sitting = Sitting::new(desk, ticket, &config);
    match sitting.run() {
        Some(ended) => conclude(sitting, ended),
        None => sitting.suspend(),
    }
}

/// Delivers the result, ends the run and those that joined it, and then lets the hooks see it.
#[inline(never)]
fn conclude(
    sitting: Sitting,
    Ended {
        result,
        last_was_silent,
    }: Ended,
) {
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
    let request = request.or_else(|| hub.journal().request(&ticket.id).ok().map(Arc::new));
    if let Some(request) = &request
        && results::deliver(hub, request, &result, last_was_silent).is_err()
    {
        return; // the run stays open, and the next start delivers it
    }
    let is_plain = !ticket.scratch
        && joined.is_empty()
        && request
            .as_ref()
            .is_some_and(|request| is_plain(request, &result));
    let is_scheduled = request.is_some_and(|request| request.origin.is_scheduled());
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
    let hook_input = hooks::about_ending(config, &result).filter(|_| ticket.unheard.is_none());

    #[cfg(feature = "trace")]
    if ticket.scratch && is_scheduled {
        crate::trace::kept::keep_transcript(&config.home, &ticket.id, &path);
    }
    if is_plain && hook_input.is_none() {
        desk.owed = hub.conclude_early(Arc::clone(ticket), result);
    } else {
        endings.push((Arc::clone(ticket), result));
        hub.conclude(endings);
    }
    drop(announcing);
    if ticket.scratch {
        discard(desk, &path, worth_keeping);
    }
    hooks::run_end(config, hook_input);
}

/// Whether its stored ending gives this result again after a power cut, and nothing else follows
/// from it that would then happen twice.
fn is_plain(request: &Request, result: &RunResult) -> bool {
    let only_answers = matches!(
        request.origin,
        Origin::Client { to: None, .. } | Origin::OpenAi { .. }
    );
    // Anyone else could have been removed by then, and their run refused.
    only_answers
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
    let mut open = hub.open_runs(desk.session);
    open.retain(|ticket| Arc::ptr_eq(ticket.host.get().unwrap_or(ticket), host));
    let bug = Code::Internal
        .error("peacrab hit a bug in this run; the log has the place. The session can go on.");
    let failed = |ticket: &Ticket| RunResult {
        reply: ticket.feed.reply(),
        ..RunResult::failed(&ticket.id, &ticket.session, bug.clone())
    };
    if let Ok(request) = hub.journal().request(&host.id) {
        let deliver = || results::deliver(hub, &request, &failed(host), false);
        let _ = catch_unwind(AssertUnwindSafe(deliver));
    }
    hub.conclude(
        open.iter()
            .map(|ticket| (Arc::clone(ticket), failed(ticket)))
            .collect(),
    );
}
