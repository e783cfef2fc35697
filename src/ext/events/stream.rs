//! `GET /v1/events`: all that the caller may see, as one stream.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use peacrab::agent::Hub;
use peacrab::base::Result;
use peacrab::extension;
use peacrab::http::{Body, Emit, HttpRequest, NDJSON, Response, SSE, events};
use peacrab::sandbox::Principal;
use serde_json::json;

use super::ReadsAlong;
use super::bus::{Batch, BusEvent, Subscription};
use super::publisher::{self, BUS};

struct Subscriber {
    hub: Arc<Hub>,
    caller: Principal,
    subscription: Subscription,
    sse: bool,
    /// The last post that has been dealt with.
    seq: u64,
    /// A client that leaves in the middle of a sync must start over, so nothing is numbered then.
    is_syncing: bool,
    /// The ids of those that it was last sent.
    approvals: Option<Vec<String>>,
    out: Vec<u8>,
}

pub fn respond(hub: &Arc<Hub>, caller: &Principal, request: &HttpRequest) -> Result<Response> {
    let (sse, seq) = (
        events::wants_sse(request),
        events::last_seen(request)?.unwrap_or(0),
    );
    let follower = Subscriber {
        hub: Arc::clone(hub),
        caller: caller.clone(),
        subscription: BUS.subscribe(),
        sse,
        seq,
        is_syncing: false,
        approvals: None,
        out: Vec::new(),
    };
    let stream = Box::new(move |send: Emit| follower.follow(send));
    Ok(Response::new(
        if sse { SSE } else { NDJSON },
        Body::Stream(stream),
    ))
}

impl Subscriber {
    fn follow(mut self, send: Emit) -> io::Result<()> {
        let silence = self.hub.config().limits.waiting_seconds.0;
        let mut due = Instant::now();
        loop {
            match self
                .subscription
                .read(self.seq, due.saturating_duration_since(Instant::now()))
            {
                Batch::New(posts) => self.forward(&posts, &HashMap::new()),
                Batch::Missed => self.sync(),
                Batch::Disconnected => return Ok(()),
            }
            if Instant::now() >= due && !self.is_syncing {
                self.break_silence(silence);
                due = Instant::now() + silence;
            }
            send(&std::mem::take(&mut self.out))?;
        }
    }

    /// `told` has, for some runs, the post up to which the client knows them already.
    fn forward(&mut self, posts: &[Arc<BusEvent>], told: &HashMap<String, u64>) {
        for post in posts {
            self.seq = post.seq;
            if post.session.is_none() && !self.caller.is_owner() {
                self.write_approvals();
            }
            let may_see = post
                .session
                .as_ref()
                .map_or(self.caller.is_owner(), |session| {
                    self.caller.may_see(session)
                });
            let told = post.run_id.as_ref().and_then(|id| told.get(id));
            if may_see && told.is_none_or(|told| post.seq > *told) {
                self.write(&post.json);
            }
            if let Some(session) = post
                .session
                .as_ref()
                .filter(|_| !may_see && post.run_id.is_none())
                && extension::rows()
                    .any(|ReadsAlong(reads)| reads(&self.hub.config(), &self.caller, session))
            {
                self.write(
                    &json!({"stream": "changed", "sessionKey": session, "seq": post.seq})
                        .to_string(),
                );
            }
        }
    }

    /// The bus has the whole list, so a member or a guest gets their own, whenever that has changed.
    fn write_approvals(&mut self) {
        let pending = self.hub.services().approvals.pending(&self.caller);
        let ids = Some(pending.iter().map(|own| own.id.clone()).collect());
        if self.approvals != ids {
            self.approvals = ids;
            self.write(&publisher::approvals(&pending).to_string());
        }
    }

    /// Starts over, from what is going on now. What is past is in the sessions' records.
    fn sync(&mut self) {
        (self.seq, self.is_syncing) = (BUS.last(), true);
        self.write(&json!({"stream": "sync"}).to_string());
        let mut told = HashMap::new();
        for run in self.hub.queue.all_open() {
            if self.caller.may_see(&run.session)
                && let Some((events, seq)) = publisher::catch_up(&run)
            {
                events
                    .iter()
                    .for_each(|event| self.write(&event.to_string()));
                told.insert(run.id.clone(), seq);
            }
        }
        self.approvals = None;
        self.write_approvals();
        if let Batch::New(meanwhile) = self.subscription.read(self.seq, Duration::ZERO) {
            self.forward(&meanwhile, &told);
            self.is_syncing = false;
            self.write(&json!({"stream": "synced", "seq": self.seq}).to_string());
        }
    }

    /// Shows that the connection lives, and has each silent run say what it waits for.
    fn break_silence(&mut self, silence: Duration) {
        let open = self.hub.queue.all_open();
        let running = open
            .iter()
            .filter(|run| run.is_claimed() && self.caller.may_see(&run.session));
        running.for_each(|run| run.events.break_silence(silence));
        self.write(&json!({"stream": "alive", "seq": self.seq}).to_string());
    }

    fn write(&mut self, json: &str) {
        let _ = if self.sse {
            let id = if self.is_syncing { 0 } else { self.seq };
            write!(self.out, "id: {id}\ndata: {json}\n\n")
        } else {
            writeln!(self.out, "{json}")
        };
    }
}
