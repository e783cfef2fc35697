//! The client's side of the server. The guard sets the bounds that tiny_http lacks: on connections,
//! on the size of a request, and on time.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, bounded};

use super::framing::{self, Head};
use super::response::Response;
use crate::base::{Cancel, Code, Counted, Lease, Result, spawn};
use crate::limits::{BODY_WAIT, HEAD_WAIT, KEEP_ALIVE, MEMORY_WAIT, REFUSAL_WAIT, WRITE_WAIT};
use crate::sys;

/// The client's socket, both ends of one to the backend, and five for the app's files and pipes.
const DESCRIPTORS_EACH: usize = 8;
const DESCRIPTORS_KEPT: usize = 32;
/// Closing a socket with unread input would destroy its refusal, so this many stay open a while.
const REFUSED_KEPT: usize = 16;
/// A body is held as it came, as what it was parsed into, and as what the app makes of that.
pub(crate) const BODY_COPIES: usize = 3;
/// A body up to this size is always let in, so that short commands work when memory is short.
const SMALL_BODY_BYTES: usize = 4096;

/// How large a body may be, and the leases that it is counted in.
pub struct Allowance {
    pub bytes: usize,
    pub leases: Vec<Lease>,
    /// Of the runs' memory. It counts one copy until the body is whole, so that no run waits for a slow sender.
    pub held: Option<Lease>,
}

/// Calls `serve` on a new thread for each client, up to `limit` at once, or fewer if descriptors are short.
pub fn listen(
    listener: TcpListener,
    limit: usize,
    serve: impl Fn(ClientSocket) + Send + Sync + 'static,
) -> io::Result<()> {
    let descriptors = sys::raise_descriptor_limit(limit * DESCRIPTORS_EACH + 1024);
    let affordable = descriptors.saturating_sub(DESCRIPTORS_KEPT) / DESCRIPTORS_EACH;
    let limit = limit.min(affordable).max(1);
    spawn("accept", move || accept(&listener, limit, Arc::new(serve))).map(drop)
}

fn accept(listener: &TcpListener, limit: usize, serve: Arc<dyn Fn(ClientSocket) + Send + Sync>) {
    let open = Arc::new(AtomicUsize::new(0));
    let mut refused = VecDeque::new();
    let mut spare = File::open("/dev/null").ok();
    loop {
        let Ok((socket, _)) = listener.accept() else {
            // Descriptors have run out. Giving up the spare one lets the next client be told so.
            refused.clear();
            spare = None;
            std::thread::sleep(Duration::from_millis(10));
            continue;
        };
        spare = spare.or_else(|| File::open("/dev/null").ok());
        let socket = Arc::new(socket);
        let work = {
            let (socket, open, serve) = (socket.clone(), open.clone(), serve.clone());
            move || {
                let _open = Counted(&open);
                serve(ClientSocket::new(socket));
            }
        };
        let has_room = open.fetch_add(1, SeqCst) < limit && spare.is_some();
        if has_room && spawn("connection", work).is_ok() {
            refused.pop_front();
            continue;
        }
        open.fetch_sub(1, SeqCst);
        turn_away(&socket);
        refused.push_back(socket);
        refused.drain(..refused.len().saturating_sub(REFUSED_KEPT));
    }
}

/// Never waits, because it runs on the thread that accepts.
fn turn_away(mut socket: &TcpStream) {
    let error = Code::Busy
        .error("There are too many connections. Try again shortly, or raise limits.connections.");
    let response = Response {
        status: 503,
        ..Response::error("", &error)
    };
    let _ = socket.set_nonblocking(true);
    let _ = send_refusal(response, socket);
    let _ = socket.read(&mut [0; 4096]);
}

/// One client's connection.
pub struct ClientSocket {
    input: BufReader<TimedReader>,
}

impl ClientSocket {
    fn new(socket: Arc<TcpStream>) -> ClientSocket {
        // Without `TCP_NODELAY`, each stream on a kept-alive connection stalls for 44 ms.
        let _ = socket.set_nodelay(true);
        let _ = socket.set_write_timeout(Some(WRITE_WAIT));
        let deadline = Instant::now() + HEAD_WAIT;
        ClientSocket {
            input: BufReader::with_capacity(2048, TimedReader { socket, deadline }),
        }
    }

    /// Waits for a request's first byte: `HEAD_WAIT` on a new connection, or as `keep_alive` has set.
    pub(crate) fn has_request(&mut self) -> bool {
        self.input.fill_buf().is_ok_and(|bytes| !bytes.is_empty())
    }

    pub fn keep_alive(&mut self) {
        self.allow(KEEP_ALIVE);
    }

    pub(crate) fn read_head(&mut self) -> Result<Head> {
        self.allow(HEAD_WAIT);
        framing::read_head(&mut self.input)
    }

    pub fn read_body(&mut self, head: &Head, allowance: &mut Allowance) -> Result<Vec<u8>> {
        if head.expects_continue && allowance.bytes > 0 {
            let mut socket: &TcpStream = self.socket();
            let _ = socket.write_all(b"HTTP/1.1 100 Continue\r\n\r\n");
        }
        self.allow(BODY_WAIT);
        let Allowance {
            bytes,
            leases,
            held,
        } = allowance;
        let mut hold = |need| held.iter_mut().try_for_each(|lease| reserve(lease, need));
        let mut need = 0;
        let body = framing::read_body(&mut self.input, head.length, *bytes, &mut |bytes| {
            need = bytes * BODY_COPIES;
            for lease in leases.iter_mut() {
                reserve(lease, need)?;
                // A need above one budget counts as all of that budget, in the next one too.
                need = lease.bytes();
            }
            hold(need / BODY_COPIES)
        })?;
        hold(need)?;
        Ok(body)
    }

    /// Copies the backend's reply to the client, on a thread of its own. The channel then says whether all of it went.
    pub fn relay(&self, reply: UnixStream, keep_alive: bool) -> io::Result<Receiver<bool>> {
        let socket = Arc::clone(self.socket());
        let (report, outcome) = bounded(1);
        spawn("relay", move || {
            let _ = report.send(copy_reply(reply, &socket, keep_alive).is_ok());
        })?;
        Ok(outcome)
    }

    pub fn refuse(mut self, response: Response) {
        let _ = send_refusal(response, self.socket());
        // A client that is still sending reads the refusal only afterwards.
        self.allow(REFUSAL_WAIT);
        let _ = io::copy(&mut self.input, &mut io::sink());
    }

    pub(crate) fn has_left(&self) -> bool {
        let socket: &TcpStream = self.socket();
        sys::readable(socket, Duration::ZERO) && !socket.peek(&mut [0]).is_ok_and(|bytes| bytes > 0)
    }

    /// Keeps from the client the 500 with which tiny_http answers a dropped request.
    pub(crate) fn hang_up(&self) {
        let _ = self.socket().shutdown(Shutdown::Both);
    }

    fn socket(&self) -> &Arc<TcpStream> {
        &self.input.get_ref().socket
    }

    fn allow(&mut self, time: Duration) {
        self.input.get_mut().deadline = Instant::now() + time;
    }
}

fn reserve(lease: &mut Lease, need: usize) -> Result<()> {
    if need <= SMALL_BODY_BYTES * BODY_COPIES || lease.try_resize(need) {
        return Ok(());
    }
    let max_wait = Cancel::default();
    max_wait.stop_after(MEMORY_WAIT);
    lease.wait_for(need, &max_wait).map_err(|_| {
        Code::Busy
            .error("Memory is short just now. Try again shortly, or raise limits.memoryBytes.")
    })
}

fn send_refusal(response: Response, socket: &TcpStream) -> io::Result<()> {
    copy_reply(&response.into_bytes()?[..], socket, false)?;
    socket.shutdown(Shutdown::Write)
}

/// Adds the `Connection` header after the status line, since only the guard knows what it should say.
fn copy_reply(reply: impl Read, mut socket: &TcpStream, keep_alive: bool) -> io::Result<()> {
    let mut reply = BufReader::with_capacity(2048, reply);
    let mut start = Vec::new();
    if reply.read_until(b'\n', &mut start)? == 0 {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let connection = if keep_alive { "keep-alive" } else { "close" };
    write!(start, "Connection: {connection}\r\n")?;
    // With what is already buffered, a short reply goes out as one packet.
    start.extend(reply.buffer());
    socket.write_all(&start)?;
    io::copy(&mut reply.into_inner(), &mut socket).map(drop)
}

/// A deadline for many reads together, which a client that sends a byte now and then cannot put off.
struct TimedReader {
    socket: Arc<TcpStream>,
    deadline: Instant,
}

impl Read for TimedReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self
            .deadline
            .checked_duration_since(Instant::now())
            .ok_or(io::ErrorKind::TimedOut)?;
        self.socket.set_read_timeout(Some(left))?;
        (&*self.socket).read(buffer)
    }
}
