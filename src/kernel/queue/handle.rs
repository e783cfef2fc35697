//! The small handle on an accepted run that front ends, the registry and the worker share.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::events::RunEvents;
use super::journal::{Open, Receipt};
use super::reply_to::ReplyTo;
use super::request::{Request, TimelineItem, Work};
use crate::base::{
    Cancel, Event, Millis, Numbered, Phase, QueueMode, RunResult, SessionKey, Status, Target,
    fingerprint, text,
};
use crate::sandbox::Scope;
use crate::sys;

/// Each restart moves a run's event numbers on by this much, so that none repeats.
const EVENTS_PER_START: u64 = 100_000_000;

pub struct RunHandle {
    pub id: String,
    pub session: SessionKey,
    pub person: Option<String>,
    pub accepted_at: Millis,
    pub since: Instant,
    pub preview: String,
    pub work: Work,
    pub mode: Option<QueueMode>,
    /// Messages can share a run only if this is equal: the same person, model, rights and reply path.
    pub terms: u64,
    /// The sync that makes its acceptance safe. It may not begin before that.
    pub receipt: Receipt,
    pub ephemeral: bool,
    pub one_shot: bool,
    pub waits_for_room: bool,
    pub is_report: bool,
    /// Set if this is no run, but a message to the worker: an item for the session's timeline.
    pub timeline_item: Option<Box<TimelineItem>>,
    /// Of a child run.
    pub parent: Option<Box<ReplyTo>>,
    /// The size of the request, which stays on disk until there is memory for it.
    pub bytes: usize,
    pub events: RunEvents,
    pub cancel: Cancel,
    /// What the journal knew of it at start, if it was accepted before that.
    pub recovered: Option<Open>,
    /// The run that this one has joined.
    pub host: OnceLock<Arc<RunHandle>>,
    claimed: AtomicBool,
}

impl RunHandle {
    pub fn new(
        id: String,
        request: &Request,
        receipt: Receipt,
        recovered: Option<Open>,
    ) -> RunHandle {
        let events = RunEvents::after(
            recovered
                .as_ref()
                .map_or(0, |open| open.resumes * EVENTS_PER_START),
            String::new(),
        );
        events.push(Event::Lifecycle(Phase::Accepted {
            run_id: id.clone(),
            session_key: request.session.clone(),
        }));
        let (grant, options) = (&request.grant, request.options());
        let reply_path = (
            options.in_chat,
            options.is_background(),
            options.to.as_ref().map(Target::to_string),
            options.attended,
            options.one_shot && recovered.is_some(),
        );
        let alone_with = options
            .speaker
            .as_ref()
            .filter(|_| grant.scope() == Scope::Private);
        let terms = fingerprint((
            &request.model,
            (grant.caller.person(), grant.workspace_scope(), alone_with),
            grant.scope(),
            grant.rights(),
            reply_path,
            &options.instructions,
        ));
        let (parent, title) = options.parent.clone().unzip();
        let quotes = request.quotes.iter().map(|quote| quote.text.len());
        RunHandle {
            id,
            parent,
            is_report: request.is_report(),
            timeline_item: request.timeline_item.clone(),
            session: request.session.clone(),
            person: grant.caller.person().map(str::to_owned),
            accepted_at: request.accepted_at,
            since: Instant::now(),
            preview: text::preview(title.as_ref().unwrap_or(&request.text), 200),
            work: request.work,
            mode: request.queue,
            terms,
            receipt,
            ephemeral: options.ephemeral,
            one_shot: options.one_shot,
            waits_for_room: request.waits_for_room(),
            bytes: request.text.len() + quotes.sum::<usize>() + request.origin.data.get().len(),
            events,
            cancel: Cancel::default(),
            recovered,
            host: OnceLock::new(),
            claimed: AtomicBool::new(false),
        }
    }

    /// For work that must be done although the journal has refused it.
    pub(crate) fn unrecorded(request: &Request) -> RunHandle {
        RunHandle::new(
            format!("0-{}", sys::random_hex(8)),
            request,
            Receipt::settled(),
            None,
        )
    }

    /// A run of which only the journal's result is left.
    pub fn finished(seq: u64, accepted_at: Millis, result: RunResult) -> Arc<RunHandle> {
        let request = Request {
            accepted_at,
            ..Request::own(result.session_key.clone(), Work::Answered, String::new())
        };
        let handle = RunHandle {
            events: RunEvents::after(seq, result.reply.clone()),
            claimed: true.into(),
            ..RunHandle::new(result.run_id.clone(), &request, Receipt::settled(), None)
        };
        handle.events.close(Some(result));
        Arc::new(handle)
    }

    /// Whoever claims a run first must end it, and nobody else may. That makes each ending happen once.
    pub fn claim(&self) -> bool {
        !self.claimed.swap(true, SeqCst)
    }

    pub fn is_claimed(&self) -> bool {
        self.claimed.load(SeqCst)
    }

    /// Gives `take` the events after `seq` until the run ends, with a `waiting` notice after each `silence`.
    /// The first batch comes at once, even if it is empty.
    pub fn follow<E>(
        &self,
        mut seq: u64,
        silence: Duration,
        mut take: impl FnMut(Vec<Numbered>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut wait = Duration::ZERO;
        while let Some(events) = self.events.read(seq, wait) {
            match events.last() {
                Some(last) => seq = last.seq,
                None => self.events.break_silence(silence),
            }
            take(events)?;
            wait = silence;
        }
        Ok(())
    }

    /// The result, or after `wait` the state so far.
    pub fn result(&self, wait: Duration) -> RunResult {
        self.events.result(wait).unwrap_or_else(|| {
            let status = if self.is_claimed() {
                Status::Running
            } else {
                Status::Queued
            };
            RunResult::new(&self.id, &self.session, status, &self.events.reply())
        })
    }
}
