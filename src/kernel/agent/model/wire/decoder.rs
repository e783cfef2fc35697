//! Reading a response in any wire format.

use super::draft::{Draft, Piece, Reply};
use super::format::WireFormat;
use crate::agent::model::failure::{Class, ModelError, Sent};
use crate::base::sse;
use crate::limits::EVENT_BYTES;

/// Turns a response's bytes, however they are split, into pieces to show and then a whole reply.
pub struct Decoder {
    wire: &'static WireFormat,
    framing: Framing,
    draft: Draft,
}

enum Framing {
    Undecided,
    Events(sse::EventReader),
    /// Some proxies answer a streaming request with one JSON document.
    Whole(Vec<u8>),
}

impl Decoder {
    pub fn new(wire: &'static WireFormat, sent: Sent) -> Decoder {
        Decoder {
            wire,
            framing: Framing::Undecided,
            draft: Draft::new(sent),
        }
    }

    /// The server has said that nothing more follows.
    pub fn is_done(&self) -> bool {
        self.draft.done
    }

    pub fn is_thinking(&self) -> bool {
        self.draft.is_thinking
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.draft.done || (self.wire.done_mark.is_some() && self.draft.finish.is_some())
    }

    pub fn push(&mut self, bytes: &[u8], progress: &dyn Fn(Vec<Piece>)) -> Result<(), ModelError> {
        if let (Framing::Undecided, Some(first)) = (&self.framing, bytes.trim_ascii_start().first())
        {
            let whole = b"{[<".contains(first);
            self.framing = if whole {
                Framing::Whole(Vec::new())
            } else {
                Framing::Events(sse::EventReader::default())
            };
        }
        let events = match &mut self.framing {
            Framing::Undecided => Ok(Vec::new()),
            Framing::Events(decoder) => decoder.push(bytes),
            Framing::Whole(held) if held.len() > EVENT_BYTES => Err(sse::TooLong),
            Framing::Whole(held) => {
                held.extend_from_slice(bytes);
                Ok(Vec::new())
            }
        };
        self.decode(
            &events
                .map_err(|_| Class::BadRequest.failure("the server sent an event of over 2 MiB"))?,
            progress,
        )
    }

    pub fn finish(mut self, progress: &dyn Fn(Vec<Piece>)) -> Result<Reply, ModelError> {
        match std::mem::replace(&mut self.framing, Framing::Undecided) {
            Framing::Undecided => {}
            Framing::Events(_) if self.is_complete() && self.draft.usage.is_some() => {}
            Framing::Events(mut decoder) => self.decode(decoder.finish().as_slice(), progress)?,
            Framing::Whole(held) => {
                let document = String::from_utf8_lossy(&held).into_owned();
                self.decode(std::slice::from_ref(&document), progress)?;
                if !self.is_complete() {
                    return Err(self.draft.error(&document));
                }
            }
        }
        if !self.is_complete() {
            return Err(Class::Transient.failure("the stream ended before the reply did"));
        }
        Ok(self.draft.into_reply())
    }

    fn decode(
        &mut self,
        events: &[String],
        progress: &dyn Fn(Vec<Piece>),
    ) -> Result<(), ModelError> {
        let before = (self.draft.bytes, self.draft.is_thinking);
        let decoded = events.iter().try_for_each(|data| match data.trim() {
            _ if self.draft.done => Ok(()),
            data if data.starts_with('{') => (self.wire.decode)(&mut self.draft, data),
            data => {
                self.draft.done = self.wire.done_mark == Some(data);
                Ok(())
            }
        });
        if (self.draft.bytes, self.draft.is_thinking) != before {
            progress(std::mem::take(&mut self.draft.pieces));
        }
        decoded.and_then(|()| self.draft.check_size())
    }
}
