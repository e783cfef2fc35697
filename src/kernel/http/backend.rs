//! tiny_http, on a Unix socket that only this process can find. It gets one connection for each request.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::framing::Head;
use crate::base::lock;
use crate::limits::BACKEND_WAIT;
use crate::sys;

const REQUEST_ID: &str = "x-guard-request-id";

pub struct Backend {
    run_folder: PathBuf,
    /// Locked from connecting until the request comes out. So each caller gets its own request, and
    /// tiny_http's pool, which strands connections that arrive together, sees one at a time.
    instance: Mutex<Option<Instance>>,
}

impl Backend {
    pub fn start(run_folder: PathBuf) -> io::Result<Backend> {
        // A crash leaves its socket behind.
        let _ = fs::remove_dir_all(&run_folder);
        let instance = Mutex::new(Some(Instance::start(&run_folder)?));
        Ok(Backend {
            run_folder,
            instance,
        })
    }

    /// Returns the parsed request, and the socket on which the response to it will come.
    pub fn parse(&self, head: &Head) -> io::Result<(tiny_http::Request, UnixStream)> {
        let mut instance = lock(&self.instance);
        if let Some(running) = &*instance {
            match running.connect() {
                Err(cause) if is_gone(&cause) => log::warn!("restarting the HTTP backend: {cause}"),
                socket => return running.parse(socket?, head),
            }
        }
        *instance = None;
        let restarted = instance.insert(Instance::start(&self.run_folder)?);
        restarted.parse(restarted.connect()?, head)
    }

    /// Removes the socket. Responses that have begun go on.
    pub fn stop(&self) {
        *lock(&self.instance) = None;
    }
}

/// tiny_http stops listening for good at any error in accepting, and anyone may delete a file.
fn is_gone(cause: &io::Error) -> bool {
    matches!(
        cause.kind(),
        ErrorKind::ConnectionRefused | ErrorKind::NotFound
    )
}

struct Instance {
    /// Declared first, because dropping it uses the socket's path, which needs `folder` open.
    server: tiny_http::Server,
    folder: SocketFolder,
}

impl Instance {
    /// The other places are for a disk that is full or has no sockets.
    fn start(run_folder: &Path) -> io::Result<Instance> {
        Instance::start_in(run_folder)
            .or_else(|_| Instance::start_in(Path::new("/dev/shm")))
            .or_else(|_| Instance::start_in(&std::env::temp_dir()))
    }

    fn start_in(parent: &Path) -> io::Result<Instance> {
        let folder = SocketFolder::create(parent)?;
        // tiny_http panics if it cannot start a thread.
        let server = std::panic::catch_unwind(|| tiny_http::Server::http_unix(&folder.socket()))
            .map_err(|_| ErrorKind::WouldBlock)?
            .map_err(io::Error::other)?;
        Ok(Instance { server, folder })
    }

    fn connect(&self) -> io::Result<UnixStream> {
        UnixStream::connect(self.folder.socket())
    }

    fn parse(
        &self,
        mut socket: UnixStream,
        head: &Head,
    ) -> io::Result<(tiny_http::Request, UnixStream)> {
        // `Connection: close` frees tiny_http's thread as soon as it has parsed the request.
        let id = sys::random_hex(8);
        let text = format!(
            "{}Connection: close\r\n{REQUEST_ID}: {id}\r\n\r\n",
            head.forwarded
        );
        socket.set_write_timeout(Some(BACKEND_WAIT))?;
        socket.write_all(text.as_bytes())?;

        let deadline = Instant::now() + BACKEND_WAIT;
        while Instant::now() < deadline {
            match self.server.recv_timeout(Duration::from_millis(100)) {
                // A request with another id came too late for its caller, or did not pass the guard.
                Ok(Some(request)) if has_id(&request, &id) => return Ok((request, socket)),
                // tiny_http has closed the connection, which is the only sign that its thread has panicked.
                _ if sys::readable(&socket, Duration::ZERO) => break,
                _ => {}
            }
        }
        Err(io::Error::other("the HTTP backend did not answer"))
    }
}

fn has_id(request: &tiny_http::Request, id: &str) -> bool {
    let last = request.headers().last();
    last.is_some_and(|header| header.field.equiv(REQUEST_ID) && header.value == id)
}

/// Its mode keeps other users out. A confined command is the same user, and may connect to any socket
/// whose path it knows. So the folder's name is random, and its parent is one that the command cannot list.
struct SocketFolder {
    path: PathBuf,
    handle: File,
}

impl SocketFolder {
    fn create(parent: &Path) -> io::Result<SocketFolder> {
        let path = parent.join(format!("peacrab-{}", sys::random_hex(16)));
        DirBuilder::new()
            .mode(0o700)
            .recursive(true)
            .create(&path)?;
        let handle = File::open(&path).inspect_err(|_| drop(fs::remove_dir(&path)))?;
        Ok(SocketFolder { path, handle })
    }

    /// Anyone can read a socket's path in `/proc/net/unix`, so this one does not name the folder.
    /// It also stays under the limit of 108 bytes, however deep the folder lies.
    fn socket(&self) -> PathBuf {
        format!("/proc/self/fd/{}/http", self.handle.as_raw_fd()).into()
    }
}

impl Drop for SocketFolder {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.socket());
        let _ = fs::remove_dir(&self.path);
    }
}
