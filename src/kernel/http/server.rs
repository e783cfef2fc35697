//! The HTTP server. tiny_http parses each request and writes each response, but must not own the TCP
//! port (docs/security.md). So the guard faces the client, as a reverse proxy would, with tiny_http as
//! its backend.

use std::io;
use std::net::TcpListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use super::backend::Backend;
use super::framing::{self, Head};
use super::guard::{self, Allowance, ClientSocket};
use super::request::HttpRequest;
use super::response::{Body, Response};
use crate::base::{Code, Counted, Error, Lease, Result, exhausted};
use crate::limits::{CLIENT_CHECK_EVERY, LAST_REPLIES_WAIT};

/// What a `Server` serves.
pub trait App: Send + Sync + 'static {
    /// Asked once, at the start.
    fn connection_limit(&self) -> usize;

    /// The most that anyone may send in a body.
    fn body_limit(&self) -> usize;

    /// Whether the body of `request`, which is still unread, may be read, and on what terms.
    fn admit(&self, request: &HttpRequest) -> Result<Allowance>;

    fn handle(&self, request: &HttpRequest) -> Result<Response>;

    /// An empty lease, to count a response in while it is being sent.
    fn response_lease(&self) -> Lease;
}

pub struct Server {
    app: Box<dyn App>,
    backend: Backend,
    replying: AtomicUsize,
}

impl Server {
    /// `run_folder` is for the backend's socket. It is emptied, so it must be this server's alone.
    pub fn start(
        listener: TcpListener,
        run_folder: PathBuf,
        app: impl App,
    ) -> io::Result<Arc<Server>> {
        let server = Arc::new(Server {
            app: Box::new(app),
            backend: Backend::start(run_folder)?,
            replying: 0.into(),
        });
        let serving = Arc::clone(&server);
        guard::listen(listener, server.app.connection_limit(), move |client| {
            serving.serve(client)
        })?;
        Ok(server)
    }

    /// Lets the last replies reach their clients.
    pub fn close(&self) {
        let deadline = Instant::now() + LAST_REPLIES_WAIT;
        while self.replying.load(SeqCst) > 0 && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.backend.stop();
    }

    fn serve(&self, mut client: ClientSocket) {
        while client.has_request() {
            let mut target = String::new();
            match self.exchange(&mut client, &mut target) {
                Ok(true) => client.keep_alive(),
                Ok(false) => return,
                Err(error) => return client.refuse(Response::error(&target, &error)),
            }
        }
    }

    /// Returns whether the connection can take another request. `target` is set as soon as it is
    /// known, because the shape of an error depends on it.
    fn exchange(&self, client: &mut ClientSocket, target: &mut String) -> Result<bool> {
        let head = client.read_head()?;
        let (parsed, reply) = self.backend.parse(&head).map_err(exhausted)?;
        let mut request = HttpRequest::without_body(&parsed);
        target.clone_from(&request.target);
        let mut allowance = self.admit(&head, &request)?;
        request.body = client.read_body(&head, &mut allowance)?;

        let _replying = Counted::new(&self.replying);
        // The relay starts first, so that a lack of threads refuses a request before it has any effect.
        let relayed = client.relay(reply, head.keep_alive).map_err(exhausted)?;
        let outcome = catch_unwind(AssertUnwindSafe(|| self.app.handle(&request)));
        drop((request, allowance));
        let Some(response) = await_response(outcome.unwrap_or_else(|_| Err(bug())), target, client)
        else {
            client.hang_up();
            return Ok(false);
        };

        // Large results can come faster than their clients take them.
        let mut sending = self.app.response_lease();
        if let Body::Bytes(bytes) = &response.body {
            sending.set(bytes.len());
        }
        let is_sent = response.send(parsed).is_ok();
        // The relay ends with the response, or when the client has taken nothing for `WRITE_WAIT`.
        let is_delivered = relayed.recv().unwrap_or(false);
        Ok(is_sent && is_delivered && head.keep_alive)
    }

    fn admit(&self, head: &Head, request: &HttpRequest) -> Result<Allowance> {
        let limit = self.app.body_limit();
        if head.length.is_some_and(|length| length > limit as u64) {
            return Err(framing::too_large(limit));
        }
        self.app.admit(request)
    }
}

/// Waits out a delayed response. `None` if the client leaves meanwhile, which frees its place.
fn await_response(
    mut outcome: Result<Response>,
    target: &str,
    client: &ClientSocket,
) -> Option<Response> {
    loop {
        let response = outcome.unwrap_or_else(|error| Response::error(target, &error));
        let Body::Later(mut wait) = response.body else {
            return Some(response);
        };
        outcome = loop {
            match wait(CLIENT_CHECK_EVERY) {
                Some(ready) => break ready,
                None if client.has_left() => return None,
                None => {}
            }
        };
    }
}

fn bug() -> Error {
    Code::Internal.error("peacrab hit a bug; the log has the place.")
}
