//! tiny_http, on a Unix socket in a private folder. It is rebuilt if its accepting thread dies.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use tiny_http::Server;

use super::bearers::Bearers;
use super::framing::{Head, PASSED};
use super::request::HttpRequest;
use super::response::{Body, Response};
use super::routes;
use crate::base::threads::{lock, spawn};
use crate::limits::{CLIENT_CHECK_EVERY, IDLE_HANDLERS};
use crate::session::Hub;
use crate::storage::disk;
use crate::sys;

/// Precedes every reply, and tells the door that the request's memory is free again.
/// It is repeated while the reply is delayed.
pub const BODY_DROPPED: &[u8] = b".";

pub struct Inner {
    hub: Arc<Hub>,
    tokens: Arc<Bearers>,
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
        Ok(Inner {
            current: listen(hub, tokens)?.into(),
            hub: Arc::clone(hub),
            tokens: Arc::clone(tokens),
        })
    }

    pub fn connect(&self) -> io::Result<UnixStream> {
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
                    std::mem::replace(&mut *current, listen(&self.hub, &self.tokens)?)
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
fn listen(hub: &Arc<Hub>, tokens: &Arc<Bearers>) -> io::Result<Listening> {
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

    fn serve(self: &Arc<Handlers>) {
        while let Ok(request) = self.server.recv() {
            let has_relief = self.idle.fetch_sub(1, SeqCst) > 1 || self.add().is_ok();
            if request
                .body_length()
                .is_some_and(|length| length > self.hub.config().limits.request_bytes)
            {
                // Dropping it would allocate the length that it claims. The door sends no such thing, but a tool could.
                std::mem::forget(request);
            } else if has_relief {
                let _ = handle(&self.hub, &self.tokens, request);
            }
            if self
                .idle
                .fetch_update(SeqCst, SeqCst, |idle| {
                    (idle < IDLE_HANDLERS).then_some(idle + 1)
                })
                .is_err()
            {
                return;
            }
        }
        self.server.unblock(); // the next one
    }
}

fn handle(hub: &Arc<Hub>, tokens: &Bearers, mut raw: tiny_http::Request) -> io::Result<()> {
    let header = |name| {
        raw.headers()
            .iter()
            .find(|header| header.field.equiv(name))
            .map(|header| header.value.to_string())
    };
    let (method, target) = (raw.method().to_string(), raw.url().to_owned());
    let (old_version, keep_alive) = (
        raw.http_version().1 == 0,
        header("x-keep-alive").is_some_and(|value| value == "true"),
    );
    let head = Head {
        method: method.clone(),
        target: target.clone(),
        old_version,
        keep_alive,
        ..Head::default()
    };
    // Checked again, since a tool might reach this socket without passing the door.
    let caller = tokens.caller(&target, header("authorization").as_deref());
    let headers = PASSED
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), header(name)?)))
        .collect();
    let length = raw.body_length().unwrap_or(0);
    let mut body = Vec::with_capacity(length);
    raw.as_reader().take(length as u64).read_to_end(&mut body)?;

    let request = HttpRequest {
        method,
        target,
        headers,
        body,
    };
    let answered = caller.and_then(|caller| routes::handle(hub, caller.as_ref(), &request));
    drop(request);
    let mut response = answered.unwrap_or_else(|error| Response::error(&head.target, &error));
    let mut out = BufWriter::with_capacity(1024, raw.into_writer());
    out.write_all(BODY_DROPPED)?;
    while let Body::Later(wait) = &mut response.body {
        out.flush()?;
        match wait(CLIENT_CHECK_EVERY) {
            Some(ready) => {
                response = ready.unwrap_or_else(|error| Response::error(&head.target, &error))
            }
            None => out.write_all(BODY_DROPPED)?,
        }
    }
    response.write(&mut out, &head)?;
    out.flush()
}
