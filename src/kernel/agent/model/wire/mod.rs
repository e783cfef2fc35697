//! The wire formats. Encoding and decoding are free of network I/O.

mod body;
mod calls;
pub(crate) mod completions;
mod decoder;
mod draft;
mod format;

use std::path::Path;

use ureq::RequestBuilder;

use crate::config::{Model, Quirks};
use crate::extension;

pub use body::{Fields, Items, RequestBody};
pub use calls::{DraftCall, argument_text, finish_calls};
pub use completions::Counts;
pub use decoder::Decoder;
pub use draft::{Draft, Finish, Piece, Reply};
pub use format::{Headers, Prompt, WireFormat, bearer, parse, skim};

pub fn all() -> impl Iterator<Item = &'static WireFormat> {
    [&completions::WIRE].into_iter().chain(extension::rows())
}

pub fn of(model: &Model) -> &'static WireFormat {
    let wire = all().find(|wire| wire.name == model.api);
    wire.expect("the config has refused any other name")
}

/// `images` is the folder of stored files.
pub fn encode(model: &Model, quirks: Quirks, prompt: &Prompt, images: &Path) -> RequestBody {
    RequestBody::write(model, quirks, images, |fields| {
        (of(model).encode)(fields, model, prompt)
    })
}

/// As `encode`, with a `response_format` if the server may take one.
pub fn encode_with_format(
    model: &Model,
    quirks: Quirks,
    prompt: &Prompt,
    images: &Path,
    format: &serde_json::value::RawValue,
) -> RequestBody {
    let has_format = model.api == completions::WIRE.name && !quirks.no_response_format;
    let mut body = RequestBody::write(model, quirks, images, |fields| {
        (of(model).encode)(fields, model, prompt);
        // It comes last, since it changes from round to round.
        if has_format {
            fields.field("response_format", format);
        }
    });
    body.sent.has_format = has_format;
    body
}

/// Adds the key and the configured headers, which win over ours.
pub fn authorise<B>(mut request: RequestBuilder<B>, model: &Model) -> RequestBuilder<B> {
    for (name, value) in (of(model).headers)(model.api_key.as_deref()) {
        if !model
            .headers
            .keys()
            .any(|configured| configured.eq_ignore_ascii_case(name))
        {
            request = request.header(name, value);
        }
    }
    model
        .headers
        .iter()
        .fold(request, |request, (name, value)| {
            request.header(name, value)
        })
}
