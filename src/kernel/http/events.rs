//! A run's events as a stream: NDJSON, or server-sent events.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use super::request::HttpRequest;
use super::response::{Body, Emit, Response};
use crate::agent::Hub;
use crate::base::{Numbered, Result, invalid, records};
use crate::queue::RunHandle;

pub const SSE: &str = "text/event-stream";

pub const NDJSON: &str = "application/x-ndjson";

pub fn wants_sse(request: &HttpRequest) -> bool {
    request
        .header("accept")
        .is_some_and(|types| types.contains(SSE))
}

/// The number of the last event that a returning client has.
pub fn last_seen(request: &HttpRequest) -> Result<Option<u64>> {
    let header = request.header("last-event-id").map(|id| {
        id.parse()
            .map_err(|_| invalid("Last-Event-ID must be a seq."))
    });
    Ok(header.transpose()?.or(request.number("after")?))
}

pub fn respond(hub: &Hub, handle: Arc<RunHandle>, after: u64, request: &HttpRequest) -> Response {
    let (sse, silence) = (wants_sse(request), hub.config().limits.waiting_seconds.0);
    let stream = move |send: Emit| {
        follow(&handle, after, silence, send, &mut |event, out| {
            if sse {
                let _ = write!(out, "id: {}\ndata: ", event.seq);
            }
            records::encode(&event, out);
            out.extend(sse.then_some(b'\n'));
        })
    };
    Response::new(
        if sse { SSE } else { NDJSON },
        Body::Stream(Box::new(stream)),
    )
}

/// Sends each batch of events as soon as it is there.
pub fn follow(
    handle: &RunHandle,
    after: u64,
    silence: Duration,
    send: Emit,
    encode: &mut dyn FnMut(Numbered, &mut Vec<u8>),
) -> io::Result<()> {
    handle.follow(after, silence, |events| {
        let mut batch = Vec::new();
        events
            .into_iter()
            .for_each(|event| encode(event, &mut batch));
        send(&batch)
    })
}
