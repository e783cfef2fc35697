//! tiny_http, behind the door. It has one connection, which is ours, and listens for no other.
//! Checked requests pass through it one at a time, and come out as what the routes take.

use std::io::{self, ErrorKind, Write};
use std::mem::ManuallyDrop;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use tiny_http::Server;

use super::framing::{Head, PASSED};
use super::request::HttpRequest;
use crate::base::threads::lock;
use crate::limits::WRITE_WAIT;
use crate::sys;

/// One thread both writes a body and reads it, so a piece must fit in the socket's buffer.
const PIECE_BYTES: usize = 16 << 10;

/// Empty after a failure, until the next request.
pub struct Inner(Mutex<Option<Duct>>);

struct Duct {
    /// Dropping it would panic, since its socket has no path. Its thread ends with `socket`.
    server: ManuallyDrop<Server>,
    socket: UnixStream,
    /// Marks our requests, in case another process connected in the instant of listening.
    mark: String,
}

impl Inner {
    pub fn start() -> io::Result<Inner> {
        Ok(Inner(Some(Duct::new()?).into()))
    }

    pub fn pass(&self, head: &Head, body: Vec<u8>) -> io::Result<HttpRequest> {
        let mut held = lock(&self.0);
        let duct = held.take().map_or_else(Duct::new, Ok)?;
        let request = duct.pass(head, body)?;
        *held = Some(duct);
        Ok(request)
    }
}

impl Duct {
    fn new() -> io::Result<Duct> {
        let address = SocketAddr::from_abstract_name(sys::random_hex(16))?;
        let listener = UnixListener::bind_addr(&address)?;
        let socket = UnixStream::connect_addr(&address)?;
        socket.set_write_timeout(Some(WRITE_WAIT))?;
        // So its second `accept` fails, at which tiny_http closes the listener and lets its spare threads go.
        listener.set_nonblocking(true)?;
        // It panics if it cannot start a thread.
        let server = std::panic::catch_unwind(|| Server::from_listener(listener, None))
            .map_err(|_| ErrorKind::WouldBlock)?
            .map_err(io::Error::other)?;
        Ok(Duct {
            server: ManuallyDrop::new(server),
            socket,
            mark: sys::random_hex(8),
        })
    }

    /// Nothing that the client wrote frames the inner request.
    fn pass(&self, head: &Head, mut body: Vec<u8>) -> io::Result<HttpRequest> {
        let headers: String = head
            .passed
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let (Head { method, target, .. }, length, mark) = (head, body.len(), &self.mark);
        let head = format!(
            "{method} {target} HTTP/1.1\r\n{headers}content-length: {length}\r\nx-door: {mark}\r\n\r\n"
        );
        let (first, rest) = body.split_at_mut(length.min(PIECE_BYTES));
        (&self.socket).write_all(&[head.as_bytes(), first].concat())?;

        let mut raw = self.receive()?;
        raw.as_reader().read_exact(first)?;
        for piece in rest.chunks_mut(PIECE_BYTES) {
            (&self.socket).write_all(piece)?;
            raw.as_reader().read_exact(piece)?;
        }
        let passed = |name: &'static str| Some((name.to_owned(), header(&raw, name)?.to_owned()));
        let request = HttpRequest {
            method: raw.method().to_string(),
            target: raw.url().to_owned(),
            headers: PASSED.into_iter().filter_map(passed).collect(),
            body,
        };
        // The door sends the response. Without this, tiny_http would send one too.
        drop(raw.into_writer());
        Ok(request)
    }

    fn receive(&self) -> io::Result<tiny_http::Request> {
        let deadline = Instant::now() + WRITE_WAIT;
        while Instant::now() < deadline {
            match self.server.recv_timeout(Duration::from_millis(100)) {
                Ok(Some(raw)) if header(&raw, "x-door") == Some(&self.mark) => return Ok(raw),
                // Dropping it would allocate the length that it claims.
                Ok(Some(foreign)) => std::mem::forget(foreign),
                // That is a refusal, or the end of tiny_http's thread.
                _ if sys::readable(&self.socket, Duration::ZERO) => break,
                _ => {}
            }
        }
        Err(io::Error::other("the inner HTTP server did not answer"))
    }
}

fn header<'a>(raw: &'a tiny_http::Request, name: &'static str) -> Option<&'a str> {
    let found = raw.headers().iter().find(|header| header.field.equiv(name));
    found.map(|header| header.value.as_str())
}
