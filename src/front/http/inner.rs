//! tiny_http, on a Unix socket in a private folder. It is rebuilt if its accepting thread dies.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use tiny_http::Server;

use super::bearers::Bearers;
use super::framing::{Head, PASSED};
use super::request::{HttpRequest, path_in};
use super::response::Response;
use super::routes;
use crate::base::error::{Code, Result};
use crate::base::threads::{lock, spawn};
use crate::limits::{FOREVER, SPARE_THREAD_WAIT, WRITE_WAIT};
use crate::session::Hub;
use crate::storage::disk;
use crate::sys;

/// Where a request's thread leaves the response for the door's, which sends it. So a stream that
/// lasts holds one thread, and no inner connection. An entry's name is known only to those two.
type Hatch = Mutex<HashMap<String, Option<Response>>>;

pub struct Inner {
    hub: Arc<Hub>,
    tokens: Arc<Bearers>,
    hatch: Arc<Hatch>,
    current: Mutex<Listening>,
}

struct Listening {
    server: Arc<Server>,
    socket: PathBuf,
    folder: PathBuf,
    /// Keeps `socket` valid when that leads through `/proc/self/fd`.
    _held: File,
}

impl Inner {
    pub fn start(hub: &Arc<Hub>, tokens: &Arc<Bearers>) -> io::Result<Inner> {
        disk::entries(&hub.config().home.join("run"))
            .for_each(|stale| drop(fs::remove_file(stale)));
        let hatch = Arc::default();
        Ok(Inner {
            current: listen(hub, tokens, &hatch)?.into(),
            hatch,
            hub: Arc::clone(hub),
            tokens: Arc::clone(tokens),
        })
    }

    /// Passes on one checked request. `None` if no thread could take it.
    pub fn exchange(&self, head: &Head, body: Vec<u8>) -> io::Result<Option<Response>> {
        let name = sys::random_hex(8);
        lock(&self.hatch).insert(name.clone(), None);
        // The connection closes once the request has been dealt with, however that went.
        let closed = self
            .send(head, body, &name)
            .and_then(|mut inner| io::copy(&mut inner, &mut io::sink()));
        let response = lock(&self.hatch).remove(&name).flatten();
        response.map_or_else(|| closed.map(|_| None), |response| Ok(Some(response)))
    }

    /// Nothing that the client wrote frames the inner request.
    fn send(&self, head: &Head, body: Vec<u8>, name: &str) -> io::Result<UnixStream> {
        let headers: String = head
            .passed
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let (Head { method, target, .. }, length) = (head, body.len());
        let head = format!(
            "{method} {target} HTTP/1.1\r\n{headers}content-length: {length}\r\nconnection: close\r\nx-hatch: {name}\r\n\r\n"
        );
        let mut inner = self.connect()?;
        if length <= 4096 {
            inner.write_all(&[head.as_bytes(), &body].concat())?;
        } else {
            inner.set_write_timeout(Some(WRITE_WAIT))?;
            inner
                .write_all(head.as_bytes())
                .and_then(|()| inner.write_all(&body))?;
        }
        Ok(inner)
    }

    fn connect(&self) -> io::Result<UnixStream> {
        let socket = lock(&self.current).socket.clone();
        match UnixStream::connect(&socket) {
            Err(cause)
                if matches!(
                    cause.kind(),
                    io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound
                ) =>
            {
                let mut current = lock(&self.current);
                if current.socket == socket {
                    log::warn!("restarting the inner HTTP server");
                    std::mem::replace(&mut *current, listen(&self.hub, &self.tokens, &self.hatch)?)
                        .server
                        .unblock();
                }
                UnixStream::connect(&current.socket)
            }
            connected => connected,
        }
    }

    pub fn remove(&self) {
        let current = lock(&self.current);
        let _ = fs::remove_file(&current.socket).and_then(|()| fs::remove_dir(&current.folder));
    }
}

/// In the home, or in the temporary folder if the home's disk is full or has no sockets.
fn listen(hub: &Arc<Hub>, tokens: &Arc<Bearers>, hatch: &Arc<Hatch>) -> io::Result<Listening> {
    let bind = |folder: PathBuf| {
        fs::DirBuilder::new()
            .mode(0o700)
            .recursive(true)
            .create(&folder)?;
        let (held, name) = (File::open(&folder)?, sys::random_hex(4));
        // A socket's path must be under 108 bytes, and a home can lie deeper.
        let short = folder.as_os_str().len() < 90;
        let socket = if short {
            folder.join(name)
        } else {
            format!("/proc/self/fd/{}/{name}", held.as_raw_fd()).into()
        };
        let server = std::panic::catch_unwind(|| Server::http_unix(&socket))
            .map_err(|_| io::ErrorKind::WouldBlock)?;
        Ok::<_, io::Error>(Listening {
            server: Arc::new(server.map_err(io::Error::other)?),
            socket,
            folder,
            _held: held,
        })
    };
    let elsewhere = |_| bind(std::env::temp_dir().join(format!("peacrab-{}", sys::random_hex(8))));
    let listening = bind(hub.config().home.join("run")).or_else(elsewhere)?;
    let server = Arc::clone(&listening.server);
    Arc::new(Handlers {
        server,
        hub: Arc::clone(hub),
        tokens: Arc::clone(tokens),
        hatch: Arc::clone(hatch),
        idle: 0.into(),
    })
    .add()?;
    Ok(listening)
}

/// Threads that each take a request and answer it. One that takes the last place adds another first.
struct Handlers {
    server: Arc<Server>,
    hub: Arc<Hub>,
    tokens: Arc<Bearers>,
    hatch: Arc<Hatch>,
    idle: AtomicUsize,
}

impl Handlers {
    fn add(self: &Arc<Handlers>) -> io::Result<()> {
        let handlers = Arc::clone(self);
        self.idle.fetch_add(1, SeqCst);
        spawn("request", move || handlers.serve())
            .map(drop)
            .inspect_err(|_| _ = self.idle.fetch_sub(1, SeqCst))
    }

    /// `None` once this thread is not needed. The last idle one stays.
    fn next(&self) -> Option<tiny_http::Request> {
        loop {
            let (since, wait) = (
                Instant::now(),
                if self.idle.load(SeqCst) > 1 {
                    SPARE_THREAD_WAIT
                } else {
                    FOREVER
                },
            );
            match self.server.recv_timeout(wait) {
                Ok(Some(request)) => return Some(request),
                Ok(None) if since.elapsed() >= wait / 2 => {}
                _ => {
                    self.server.unblock(); // it is being replaced, which the next one must hear too
                    return None;
                }
            }
            if self
                .idle
                .fetch_update(SeqCst, SeqCst, |idle| (idle > 1).then(|| idle - 1))
                .is_ok()
            {
                return None;
            }
        }
    }

    fn serve(self: &Arc<Handlers>) {
        while let Some(request) = self.next() {
            let has_relief = self.idle.fetch_sub(1, SeqCst) > 1 || self.add().is_ok();
            if request
                .body_length()
                .is_some_and(|length| length > self.hub.config().limits.request_bytes)
            {
                // Dropping it would allocate the length that it claims. The door sends no such thing, but a tool could.
                std::mem::forget(request);
            } else if has_relief {
                let _ = self.handle(request);
            }
            self.idle.fetch_add(1, SeqCst);
        }
    }

    fn handle(&self, mut raw: tiny_http::Request) -> io::Result<()> {
        let header = |name| {
            let found = raw.headers().iter().find(|header| header.field.equiv(name));
            found.map(|header| header.value.to_string())
        };
        // A tool might reach this socket without passing the door.
        let Some(name) = header("x-hatch").filter(|name| lock(&self.hatch).contains_key(name))
        else {
            return raw.respond(tiny_http::Response::empty(401));
        };
        let headers = PASSED
            .into_iter()
            .filter_map(|name| Some((name.to_owned(), header(name)?)))
            .collect();
        let length = raw.body_length().unwrap_or(0);
        let mut body = Vec::with_capacity(length);
        raw.as_reader().take(length as u64).read_to_end(&mut body)?;

        let request = HttpRequest {
            method: raw.method().to_string(),
            target: raw.url().to_owned(),
            headers,
            body,
        };
        let response = self
            .answer(&request)
            .unwrap_or_else(|error| Response::error(&request.target, &error));
        drop(request);
        if let Some(place) = lock(&self.hatch).get_mut(&name) {
            *place = Some(response);
        }
        drop(raw.into_writer());
        Ok(())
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
}
