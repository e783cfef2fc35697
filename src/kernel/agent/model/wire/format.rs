//! What a wire format is.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::body::Fields;
use super::draft::Draft;
use crate::agent::model::failure::{Class, ModelError};
use crate::agent::model::json::weight;
use crate::base::{ToolSpec, Turn};
use crate::config::Model;
use crate::extension::Row;
use crate::limits::JSON_VALUES;

pub struct WireFormat {
    /// As `api` in the config names it, and as transcripts store it.
    pub name: &'static str,
    /// From a provider's base URL.
    pub url: fn(&str) -> String,
    /// From the key, if there is one.
    pub headers: fn(Option<&str>) -> Headers,
    pub encode: fn(&mut Fields, &Model, &Prompt),
    /// Takes one event, or a whole reply from a server that does not stream.
    pub decode: fn(&mut Draft, &str) -> Result<(), ModelError>,
    /// Data that is no JSON and ends the stream. Servers leave it out, so a finish reason will do.
    pub done_mark: Option<&'static str>,
}

impl Row for WireFormat {}

pub type Headers = Vec<(&'static str, String)>;

pub fn bearer(key: Option<&str>) -> Headers {
    Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}"))))
}

pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub turns: &'a [Turn<'a>],
    /// The tools stay in the request, so that its start is unchanged, but may not be called.
    pub forbid_tools: bool,
    /// The room kept for the reply. It is sent only where the API demands it or the config sets it.
    pub reserve: usize,
}

/// Reads an event into a type without lists or `Value`s. What that ignores costs nothing, and
/// what it holds as `RawValue` goes through `parse`.
pub fn skim<'a, T: Deserialize<'a>>(data: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(data)
        .map_err(|cause| Class::Transient.failure(format!("the stream was garbled: {cause}")))
}

pub fn parse<'a, T: Deserialize<'a>>(part: &'a RawValue) -> Result<T, ModelError> {
    check_weight(part).and_then(|()| skim(part.get()))
}

pub(crate) fn check_weight(part: &RawValue) -> Result<(), ModelError> {
    if weight(part.get()) > JSON_VALUES {
        let problem = format!("the server sent an event of over {JSON_VALUES} values");
        return Err(Class::BadRequest.failure(problem));
    }
    Ok(())
}
