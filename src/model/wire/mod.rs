//! The wire formats. Encoding and decoding are free of network I/O.

mod anthropic;
mod body;
mod calls;
mod completions;
mod decoder;
mod draft;
mod responses;
mod seam;
pub mod text_calls;

pub use body::RequestBody;
pub use calls::{DraftCall, finish_calls};
pub use decoder::Decoder;
pub use draft::{Finish, Piece, Reply};
pub use seam::{Prompt, Wire};

use std::path::Path;

use ureq::RequestBuilder;

use crate::config::{Checked, Config, Mistake, Model, Provider, Quirks, unknown};

pub const WIRES: &[&Wire] = &[&completions::WIRE, &anthropic::WIRE, &responses::WIRE];

pub fn of(model: &Model) -> &'static Wire {
    let wire = WIRES.iter().find(|wire| wire.name == model.api);
    wire.expect("`check_config` has refused any other name")
}

pub fn check_config(config: &Config) -> Checked {
    let names: Vec<_> = WIRES.iter().map(|wire| wire.name).collect();
    let check = |key: String, provider: &Provider| match &provider.api {
        Some(api) if !names.contains(&api.as_str()) => {
            Err(Mistake::Key(key, unknown("value", api, &names)))
        }
        _ => Ok(()),
    };
    for (name, provider) in &config.providers {
        check(format!("providers.{name}.api"), provider)?;
        for (id, model) in &provider.models {
            check(format!("providers.{name}.models.{id}.api"), model)?;
        }
    }
    Ok(())
}

/// `images` is the folder of stored files.
pub fn encode(model: &Model, quirks: Quirks, prompt: &Prompt, images: &Path) -> RequestBody {
    RequestBody::write(model, quirks, images, |fields| {
        (of(model).encode)(fields, model, prompt)
    })
}

/// As `encode`, with a `response_format` if the server may take one.
#[cfg(feature = "guided")]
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
