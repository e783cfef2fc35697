//! Responses, and how tiny_http is given them.

use std::fs::File;
use std::io::{self, Cursor, Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::json;
use tiny_http::{HTTPVersion, Header, Method, ResponseBox, StatusCode};

use super::route::ErrorShape;
use crate::base::{Code, Error, Result, RunResult, records};
use crate::extension;
use crate::queue::{RunHandle, shutting_down};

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

    /// The response that `shape` makes of a run's result, once the run has ended or `max_wait` has run out.
    pub fn after_run(
        handle: Arc<RunHandle>,
        max_wait: Option<Duration>,
        shape: impl Fn(RunResult) -> Result<Response> + Send + 'static,
    ) -> Response {
        let deadline = max_wait.map(|max_wait| Instant::now() + max_wait);
        let wait = move |most: Duration| {
            let left = deadline.map_or(most, |deadline| {
                deadline.saturating_duration_since(Instant::now())
            });
            if handle.events.wait_for_close(left.min(most)) {
                return Some(
                    handle
                        .events
                        .result(Duration::ZERO)
                        .ok_or_else(shutting_down)
                        .and_then(&shape),
                );
            }
            (left < most).then(|| shape(handle.result(Duration::ZERO)))
        };
        Response::new("", Body::Later(Box::new(wait)))
    }

    pub fn error(target: &str, error: &Error) -> Response {
        let has_path =
            |shape: &&ErrorShape| shape.paths.iter().any(|path| target.starts_with(path));
        let shape = extension::rows().find(has_path);
        let body = shape.map_or_else(|| json!({"error": error}), |shape| (shape.body)(error));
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

    pub fn send(self, request: tiny_http::Request) -> io::Result<()> {
        let (status, headers) = (StatusCode(self.status), self.all_headers());
        match self.body {
            Body::Stream(stream) => send_stream(request, status, &headers, stream),
            body => request.respond(sized(status, headers, body)?),
        }
    }

    /// For a refusal, which may have no parsed request to answer.
    pub fn into_bytes(self) -> io::Result<Vec<u8>> {
        let response = sized(StatusCode(self.status), self.all_headers(), self.body)?;
        let mut bytes = Vec::new();
        response.raw_print(&mut bytes, HTTPVersion(1, 1), &[], false, None)?;
        Ok(bytes)
    }

    fn all_headers(&self) -> Vec<Header> {
        let content_type = format!("Content-Type: {}", self.content_type);
        let usual = [
            content_type.as_str(),
            "Cache-Control: no-store",
            "X-Content-Type-Options: nosniff",
            // Otherwise tiny_http names itself.
            "Server: peacrab",
        ];
        let lines = usual.into_iter().chain(self.headers.lines());
        lines.filter_map(|line| line.parse().ok()).collect()
    }
}

fn sized(status: StatusCode, headers: Vec<Header>, body: Body) -> io::Result<ResponseBox> {
    let (length, content): (usize, Box<dyn Read + Send>) = match body {
        Body::Bytes(bytes) => (bytes.len(), Box::new(Cursor::new(bytes))),
        Body::File(file) => {
            let length = usize::try_from(file.metadata()?.len()).map_err(io::Error::other)?;
            (length, Box::new(file))
        }
        Body::Stream(_) | Body::Later(_) => return Err(io::Error::other("the body has no length")),
    };
    let response = tiny_http::Response::new(status, headers, content, Some(length), None);
    // By default tiny_http leaves out the `Content-Length` of a large body.
    Ok(response.with_chunked_threshold(usize::MAX))
}

/// `respond` would hold a stream back until it had 8 KiB, or all of it under HTTP/1.0. So a stream
/// goes through the request's writer, which leaves the head and the chunks to its user.
fn send_stream(
    request: tiny_http::Request,
    status: StatusCode,
    headers: &[Header],
    stream: impl FnOnce(Emit) -> io::Result<()>,
) -> io::Result<()> {
    let is_chunked = *request.http_version() == HTTPVersion(1, 1);
    let wants_body = *request.method() != Method::Head;
    let mut out = request.into_writer();

    let reason = status.default_reason_phrase();
    write!(out, "HTTP/1.1 {} {reason}\r\n", status.0)?;
    for header in headers {
        write!(out, "{header}\r\n")?;
    }
    if is_chunked {
        out.write_all(b"Transfer-Encoding: chunked\r\n")?;
    }
    out.write_all(b"X-Accel-Buffering: no\r\n\r\n")?;
    if !wants_body {
        return out.flush();
    }

    stream(&mut |piece| {
        // An empty chunk would end the stream.
        if is_chunked && !piece.is_empty() {
            let size = format!("{:x}\r\n", piece.len());
            out.write_all(&[size.as_bytes(), piece, b"\r\n"].concat())?;
        } else {
            out.write_all(piece)?;
        }
        out.flush()
    })?;
    if is_chunked {
        out.write_all(b"0\r\n\r\n")?;
    }
    out.flush()
}
