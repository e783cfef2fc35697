//! The door owns the TCP port, which tiny_http must not (docs/security.md). It caps connections, sizes and time,
//! checks the token before it reads a body, and passes each checked request through tiny_http to its route.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::bearers::Bearers;
use super::framing::{self, Head};
use super::inner::Inner;
use super::request::{HttpRequest, path_in};
use super::response::{Body, Response};
use super::routes;
use crate::base::budget::{Budget, Lease};
use crate::base::cancel::Cancel;
use crate::base::error::{Code, Error, Result, exhausted};
use crate::base::threads::{Counted, spawn};
#[cfg(feature = "webhooks")]
use crate::limits::SIGNED_BODY_BYTES;
use crate::limits::{
    BODY_WAIT, CLIENT_CHECK_EVERY, HEAD_WAIT, KEEP_ALIVE, MEMORY_WAIT, WRITE_WAIT,
};
use crate::session::Hub;
use crate::sys;

/// The client's socket, a transcript, and the files and pipes of its run's tool.
const DESCRIPTORS_EACH: usize = 6;
const DESCRIPTORS_KEPT: usize = 32;
/// A body is held by the door, by the route, and once more as what it was parsed into.
const BODY_COPIES: usize = 3;

pub struct Door {
    hub: Arc<Hub>,
    tokens: Arc<Bearers>,
    inner: Inner,
    /// For bodies whose senders are not known yet, so that strangers cannot take the runs' memory.
    #[cfg(feature = "webhooks")]
    unproven: Arc<Budget>,
    /// How much of the runs' memory may go to bodies that are not an owner's, which may come slowly on purpose.
    others_share: Arc<Budget>,
    connections: AtomicUsize,
    replying: AtomicUsize,
}

impl Door {
    pub fn open(
        listener: TcpListener,
        hub: &Arc<Hub>,
        tokens: Arc<Bearers>,
    ) -> io::Result<Arc<Door>> {
        let inner = Inner::start()?;
        let door = Arc::new(Door {
            hub: Arc::clone(hub),
            tokens,
            inner,
            #[cfg(feature = "webhooks")]
            unproven: Budget::new(2 * BODY_COPIES * SIGNED_BODY_BYTES),
            others_share: Budget::new(hub.config().limits.memory_bytes / 4 * 3),
            connections: 0.into(),
            replying: 0.into(),
        });
        let wanted = hub.config().limits.connections;
        let descriptors = sys::raise_descriptor_limit(wanted * DESCRIPTORS_EACH + 1024);
        let most = wanted
            .min(descriptors.saturating_sub(DESCRIPTORS_KEPT) / DESCRIPTORS_EACH)
            .max(1);
        let accepting = Arc::clone(&door);
        spawn("door", move || accepting.accept(&listener, most))?;
        Ok(door)
    }

    /// Lets the last replies reach their clients.
    pub fn close(&self) {
        let deadline = Instant::now() + Duration::from_secs(1);
        while self.replying.load(SeqCst) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn accept(self: &Arc<Door>, listener: &TcpListener, most: usize) {
        // Closing a socket with unread input would destroy the refusal, so the last few stay open a while.
        let mut refused: VecDeque<Arc<TcpStream>> = VecDeque::new();
        let mut spare = File::open("/dev/null").ok();
        loop {
            let Ok((client, _)) = listener.accept() else {
                // Out of descriptors: give up the spare one, to be able to say so.
                refused.clear();
                spare = None;
                std::thread::sleep(Duration::from_millis(10));
                continue;
            };
            spare = spare.or_else(|| File::open("/dev/null").ok());
            let (client, door) = (Arc::new(client), Arc::clone(self));
            let theirs = Arc::clone(&client);
            let room = self.connections.fetch_add(1, SeqCst) < most && spare.is_some();
            if room && spawn("connection", move || door.serve(&theirs)).is_ok() {
                refused.pop_front();
                continue;
            }
            self.connections.fetch_sub(1, SeqCst);
            let _ = client.set_nonblocking(true);
            refuse(
                &client,
                "",
                Code::Busy.error("There are too many connections. Try again shortly, or raise limits.connections."),
            );
            let _ = (&*client).read(&mut [0; 4096]);
            refused.push_back(client);
            refused.drain(..refused.len().saturating_sub(16));
        }
    }

    fn serve(&self, client: &TcpStream) {
        let _connection = Counted(&self.connections);
        let _ = client
            .set_nodelay(true)
            .and(client.set_write_timeout(Some(WRITE_WAIT)));
        let mut source = BufReader::with_capacity(
            2048,
            Timed {
                client,
                deadline: Instant::now() + HEAD_WAIT,
            },
        );
        while source.fill_buf().is_ok_and(|waiting| !waiting.is_empty()) {
            source.get_mut().deadline = Instant::now() + HEAD_WAIT;
            let outcome = framing::read_head(&mut source).map_err(|error| (String::new(), error));
            let outcome = outcome.and_then(|head| {
                self.exchange(&mut source, &head)
                    .map_err(|error| (head.target, error))
            });
            match outcome {
                Ok(true) => source.get_mut().deadline = Instant::now() + KEEP_ALIVE,
                Ok(false) => return,
                Err((target, error)) => {
                    refuse(client, &target, error);
                    // A client that is still sending reads the refusal only afterwards.
                    source.get_mut().deadline = Instant::now() + Duration::from_secs(2);
                    return drop(io::copy(&mut source, &mut io::sink()));
                }
            }
        }
    }

    /// Returns whether the connection can take another request.
    fn exchange(&self, source: &mut BufReader<Timed>, head: &Head) -> Result<bool> {
        let mut client = source.get_ref().client;
        let limit = self.hub.config().limits.request_bytes;
        if head.length.is_some_and(|length| length > limit as u64) {
            return Err(framing::too_large(limit));
        }
        let (limit, mut leases) = self.allowance(head, limit)?;
        if head.expects_continue && limit > 0 {
            let _ = client.write_all(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        source.get_mut().deadline = Instant::now() + BODY_WAIT;
        let body = framing::read_body(source, head, limit, &mut |bytes| {
            // A need above the first budget counts as all of it, in the second too.
            leases
                .iter_mut()
                .try_fold(bytes * BODY_COPIES, reserve)
                .map(drop)
        })?;

        let _replying = Counted::new(&self.replying);
        let request = self.inner.pass(head, body).map_err(exhausted)?;
        let mut response = catch_unwind(AssertUnwindSafe(|| self.answer(&request)))
            .map_err(|_| Code::Internal.error("peacrab hit a bug; the log has the place."))?
            .unwrap_or_else(|error| Response::error(&head.target, &error));
        drop((request, leases));
        while let Body::Later(wait) = &mut response.body {
            match wait(CLIENT_CHECK_EVERY) {
                Some(ready) => {
                    response = ready.unwrap_or_else(|error| Response::error(&head.target, &error))
                }
                None if has_left(client) => return Ok(false), // its place is free for another
                None => {}
            }
        }
        // Large results can come faster than their clients take them.
        let mut sending = self.hub.services().memory.lease();
        if let Body::Bytes(bytes) = &response.body {
            sending.set(bytes.len());
        }
        let mut out = BufWriter::with_capacity(2048, client);
        let sent = response.write(&mut out, head).and_then(|()| out.flush());
        // Dropping it would try again what has just timed out.
        drop(out.into_parts());
        Ok(sent.is_ok() && head.keep_alive)
    }

    fn answer(&self, request: &HttpRequest) -> Result<Response> {
        let identify = || {
            self.tokens
                .caller(&request.target, request.header("authorization"))
        };
        let caller = identify()?;
        let response = routes::handle(&self.hub, caller.as_ref(), request)?;
        // A reload ends the streams that it finds, and this one may have begun just after that.
        if path_in(&request.target) == "/v1/events" && identify()? != caller {
            return Err(Code::Busy.error("The config has just been reloaded. Try again."));
        }
        Ok(response)
    }

    /// How large a body this caller may send, and from whose memory it is taken.
    fn allowance(&self, head: &Head, limit: usize) -> Result<(usize, Vec<Lease>)> {
        let memory = &self.hub.services().memory;
        let from_share = || vec![self.others_share.lease(), memory.lease()];
        #[cfg(feature = "webhooks")]
        if let Some(is_proven) = super::webhooks::admit(&self.hub.config(), head)? {
            return Ok(if is_proven {
                (limit, from_share())
            } else {
                (limit.min(SIGNED_BODY_BYTES), vec![self.unproven.lease()])
            });
        }
        let caller = self
            .tokens
            .caller(&head.target, head.header("authorization"))?;
        Ok(match caller {
            None => (0, Vec::new()),
            Some(caller) if caller.is_owner() => (limit, vec![memory.lease()]),
            Some(_) => (limit, from_share()),
        })
    }
}

fn has_left(client: &TcpStream) -> bool {
    sys::readable(client, Duration::ZERO) && !client.peek(&mut [0]).is_ok_and(|bytes| bytes > 0)
}

/// Small bodies are always let in, so that `/stop` and approvals work when memory is short.
/// Returns what the lease then holds.
fn reserve(need: usize, lease: &mut Lease) -> Result<usize> {
    if need <= 4096 * BODY_COPIES || lease.try_resize(need) {
        return Ok(lease.bytes());
    }
    let patience = Cancel::default();
    patience.stop_after(MEMORY_WAIT);
    let short = |_| {
        Code::Busy
            .error("Memory is short just now. Try again shortly, or raise limits.memoryBytes.")
    };
    lease.wait_for(need, &patience).map_err(short)?;
    Ok(lease.bytes())
}

fn refuse(mut client: &TcpStream, target: &str, error: Error) {
    let too_many = target.is_empty() && error.code == Code::Busy;
    let mut response = Response::error(target, &error);
    response.status = if too_many { 503 } else { response.status };
    let mut bytes = Vec::new();
    let _ = response.write(&mut bytes, &Head::default());
    let _ = client
        .write_all(&bytes)
        .and_then(|()| client.shutdown(Shutdown::Write));
}

/// A deadline for many reads together, which a client that sends a byte now and then cannot put off.
struct Timed<'a> {
    client: &'a TcpStream,
    deadline: Instant,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self
            .deadline
            .checked_duration_since(Instant::now())
            .ok_or(io::ErrorKind::TimedOut)?;
        self.client.set_read_timeout(Some(left))?;
        self.client.read(buffer)
    }
}
