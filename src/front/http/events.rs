//! A run's events as a stream: NDJSON, or server-sent events.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use super::request::HttpRequest;
use super::response::{Body, Response, Send};
use crate::base::event::Numbered;
use crate::session::Hub;
use crate::session::ticket::Ticket;
use crate::storage::records;

pub const SSE: &str = "text/event-stream";

pub fn respond(hub: &Hub, ticket: Arc<Ticket>, after: u64, request: &HttpRequest) -> Response {
    let (sse, silence) = (
        request
            .header("accept")
            .is_some_and(|types| types.contains(SSE)),
        hub.config().limits.waiting_seconds.0,
    );
    let stream = move |send: Send| {
        follow(&ticket, after, silence, send, &mut |event, out| {
            if sse {
                let _ = write!(out, "id: {}\ndata: ", event.seq);
            }
            records::encode(&event, out);
            out.extend(sse.then_some(b'\n'));
        })
    };
    Response::new(
        if sse { SSE } else { "application/x-ndjson" },
        Body::Stream(Box::new(stream)),
    )
}

/// Sends each batch of events as soon as it is there.
pub fn follow(
    ticket: &Ticket,
    after: u64,
    silence: Duration,
    send: Send,
    encode: &mut dyn FnMut(Numbered, &mut Vec<u8>),
) -> io::Result<()> {
    ticket.follow(after, silence, |events| {
        let mut batch = Vec::new();
        events
            .into_iter()
            .for_each(|event| encode(event, &mut batch));
        send(&batch)
    })
}
