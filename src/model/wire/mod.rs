//! The three wire formats. Encoding and decoding are free of network I/O.

mod anthropic;
mod body;
mod completions;
mod draft;
mod responses;
pub mod text_calls;

pub use body::Body;
use draft::Draft;
pub use draft::{Finish, Piece, Reply};
use ureq::RequestBuilder;

use super::failure::{Class, Failure, Sent};
use crate::config::{Api, Model, Quirks};
use crate::limits::EVENT_BYTES;
use crate::message::{ToolSpec, Turn};
use crate::sse;

pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub turns: &'a [Turn<'a>],
    /// The tools stay in the request, so that its start is unchanged, but may not be called.
    pub forbid_tools: bool,
    /// The room kept for the reply. It is sent only where the API demands it or the config sets it.
    pub reserve: usize,
}

pub fn encode(model: &Model, quirks: Quirks, prompt: &Prompt, images: &std::path::Path) -> Body {
    let mut body = Body::start(model, quirks, images);
    match model.api {
        Api::Completions => completions::encode(&mut body, model, prompt),
        Api::Anthropic => anthropic::encode(&mut body, prompt),
        Api::Responses => responses::encode(&mut body, model, prompt),
    }
    body.end()
}

pub fn url(model: &Model) -> String {
    let base = &model.base_url;
    match model.api {
        Api::Completions => format!("{base}/chat/completions"),
        Api::Responses => format!("{base}/responses"),
        // Anthropic's own SDK takes the base without `/v1`, so gateways document it both ways.
        Api::Anthropic if base.ends_with("/v1") => format!("{base}/messages"),
        Api::Anthropic => format!("{base}/v1/messages"),
    }
}

/// Adds the key and the configured headers, which win over ours.
pub fn authorise<B>(request: RequestBuilder<B>, model: &Model) -> RequestBuilder<B> {
    let ours = match model.api {
        Api::Anthropic => {
            vec![
                ("x-api-key", model.api_key.clone()),
                ("anthropic-version", Some("2023-06-01".into())),
            ]
        }
        _ => vec![(
            "authorization",
            model.api_key.as_ref().map(|key| format!("Bearer {key}")),
        )],
    };
    let overridden = |name: &str| {
        model
            .headers
            .keys()
            .any(|configured| configured.eq_ignore_ascii_case(name))
    };
    let ours = ours
        .into_iter()
        .filter_map(|(name, value)| Some((name, value.filter(|_| !overridden(name))?)));
    let configured = model
        .headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.clone()));
    ours.chain(configured)
        .fold(request, |request, (name, value)| {
            request.header(name, value)
        })
}

/// Turns a response's bytes, however they are split, into pieces to show and then a whole reply.
pub struct Decoder {
    api: Api,
    framing: Framing,
    draft: Draft,
}

enum Framing {
    Undecided,
    Events(sse::Decoder),
    /// Some proxies answer a streaming request with one JSON document.
    Whole(Vec<u8>),
}

impl Decoder {
    pub fn new(api: Api, sent: Sent) -> Decoder {
        Decoder {
            api,
            framing: Framing::Undecided,
            draft: Draft::new(sent),
        }
    }

    /// The server has said that nothing more follows.
    pub fn is_done(&self) -> bool {
        self.draft.done
    }

    pub fn is_complete(&self) -> bool {
        self.draft.done || (self.api == Api::Completions && self.draft.finish.is_some())
    }

    pub fn push(&mut self, bytes: &[u8], progress: &dyn Fn(Vec<Piece>)) -> Result<(), Failure> {
        if let (Framing::Undecided, Some(first)) = (&self.framing, bytes.trim_ascii_start().first())
        {
            let whole = b"{[<".contains(first);
            self.framing = if whole {
                Framing::Whole(Vec::new())
            } else {
                Framing::Events(sse::Decoder::default())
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

    pub fn finish(mut self, progress: &dyn Fn(Vec<Piece>)) -> Result<Reply, Failure> {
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

    fn decode(&mut self, events: &[String], progress: &dyn Fn(Vec<Piece>)) -> Result<(), Failure> {
        let before = self.draft.bytes;
        let decoded = events
            .iter()
            .try_for_each(|data| match (data.trim(), self.api) {
                _ if self.draft.done => Ok(()),
                ("[DONE]", Api::Completions) => {
                    self.draft.done = true;
                    Ok(())
                }
                (data, _) if !data.starts_with('{') => Ok(()),
                (data, Api::Completions) => completions::decode(&mut self.draft, data),
                (data, Api::Anthropic) => anthropic::decode(&mut self.draft, data),
                (data, Api::Responses) => responses::decode(&mut self.draft, data),
            });
        if self.draft.bytes > before {
            progress(std::mem::take(&mut self.draft.pieces));
        }
        decoded.and_then(|()| self.draft.check_size())
    }
}

fn parse<'a, T: serde::Deserialize<'a>>(data: &'a str) -> Result<T, Failure> {
    serde_json::from_str(data)
        .map_err(|cause| Class::Transient.failure(format!("the stream was garbled: {cause}")))
}
