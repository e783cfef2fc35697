//! Responses and their framing. tiny_http's own would buffer a stream, so we write it ourselves.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

use super::framing::Head;
use crate::base::error::{Code, Error, Result};
use crate::base::event::RunResult;
use crate::session::shutting_down;
use crate::session::ticket::Ticket;
use crate::storage::records;

/// Sends one piece of a stream at once.
pub type Emit<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;

pub struct Response {
    pub status: u16,
    pub content_type: &'static str,
    /// Further header lines, each ending in CRLF. They never hold text from outside.
    pub headers: &'static str,
    pub body: Body,
}

pub enum Body {
    Bytes(Vec<u8>),
    File(File),
    Stream(Box<dyn FnOnce(Emit) -> io::Result<()> + Send>),
    /// The response is known only after a wait, during which the request is no longer held.
    Later(Box<dyn FnMut(Duration) -> Option<Result<Response>> + Send>),
}

impl Response {
    pub fn new(content_type: &'static str, body: Body) -> Response {
        Response {
            status: 200,
            content_type,
            headers: "",
            body,
        }
    }

    pub fn json(value: &impl Serialize) -> Response {
        let mut line = Vec::new();
        records::encode(value, &mut line);
        Response::new("application/json", Body::Bytes(line))
    }

    /// The response that `shape` makes of a run's result, once the run has ended or `patience` has run out.
    pub fn after_run(
        ticket: Arc<Ticket>,
        patience: Option<Duration>,
        shape: impl Fn(RunResult) -> Result<Response> + Send + 'static,
    ) -> Response {
        let deadline = patience.map(|patience| Instant::now() + patience);
        let wait = move |most: Duration| {
            let left = deadline.map_or(most, |deadline| {
                deadline.saturating_duration_since(Instant::now())
            });
            if ticket.feed.wait_for_close(left.min(most)) {
                return Some(
                    ticket
                        .feed
                        .result(Duration::ZERO)
                        .ok_or_else(shutting_down)
                        .and_then(&shape),
                );
            }
            (left < most).then(|| shape(ticket.result(Duration::ZERO)))
        };
        Response::new("", Body::Later(Box::new(wait)))
    }

    pub fn error(target: &str, error: &Error) -> Response {
        let is_openai = target.starts_with("/v1/chat/") || target.starts_with("/v1/models");
        let body = if is_openai {
            openai_error(error)
        } else {
            json!({"error": error})
        };
        let headers = match error.code {
            Code::Unauthorized => "WWW-Authenticate: Bearer\r\n",
            Code::Busy | Code::QueueFull => "Retry-After: 1\r\n",
            // An SDK that sent the message again by itself would run its tools again.
            _ => "X-Should-Retry: false\r\n",
        };
        Response {
            status: error.code.http_status(),
            headers,
            ..Response::json(&body)
        }
    }

    pub fn write(self, out: &mut impl Write, request: &Head) -> io::Result<()> {
        let Response {
            status,
            content_type,
            headers,
            body,
        } = self;
        let reason = tiny_http::StatusCode(status).default_reason_phrase();
        let connection = if request.keep_alive {
            "keep-alive"
        } else {
            "close"
        };
        let framing = match &body {
            Body::Bytes(bytes) => format!("Content-Length: {}\r\n", bytes.len()),
            Body::File(file) => format!("Content-Length: {}\r\n", file.metadata()?.len()),
            _ if request.old_version => "X-Accel-Buffering: no\r\n".into(),
            _ => "Transfer-Encoding: chunked\r\nX-Accel-Buffering: no\r\n".into(),
        };
        write!(
            out,
            "HTTP/1.1 {status} {reason}\r\nContent-Type: {content_type}\r\nConnection: {connection}\r\n\
             Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n{framing}{headers}\r\n"
        )?;
        match body {
            _ if request.method == "HEAD" => Ok(()),
            Body::Bytes(bytes) => out.write_all(&bytes),
            Body::File(mut file) => io::copy(&mut file, out).map(drop),
            Body::Stream(stream) if request.old_version => {
                stream(&mut |piece| out.write_all(piece).and_then(|()| out.flush()))
            }
            Body::Stream(stream) => {
                stream(&mut |piece| {
                    if !piece.is_empty() {
                        out.write_all(
                            &[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat(),
                        )?;
                    }
                    out.flush()
                })?;
                out.write_all(b"0\r\n\r\n")
            }
            Body::Later(_) => Err(io::Error::other("a delayed response was not awaited")),
        }
    }
}

/// An error in the shape that OpenAI's clients read.
pub fn openai_error(error: &Error) -> Value {
    let kind = match error.code.http_status() {
        401 => "authentication_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    json!({"error": {"message": error.message, "type": kind, "param": null, "code": error.code}})
}
