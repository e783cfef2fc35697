//! The HTTP API. A request passes the door, then tiny_http on a private socket, then `routes`.

pub mod door;
mod events;
pub mod framing;
mod inner;
mod jobs;
mod openai;
mod response;
pub mod routes;
mod runs;
mod status;

pub use response::{Body, Response};

use crate::error::{Code, Error, Result, invalid};
use crate::limits::JSON_VALUES;
use crate::session::entry::Caller;
use crate::text::{self, Hash};

/// A request in our own terms, so that nothing past `inner` depends on tiny_http.
#[derive(Default)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub accept: String,
    pub last_event_id: Option<String>,
    pub body: Vec<u8>,
}

impl Request {
    fn query(&self, name: &str) -> Option<String> {
        let pairs = self
            .target
            .split_once('?')?
            .1
            .split('&')
            .filter_map(|pair| pair.split_once('='));
        pairs
            .filter(|(key, _)| *key == name)
            .find_map(|(_, value)| text::percent_decode(value))
            .filter(|value| !value.is_empty())
    }

    fn number(&self, name: &str) -> Result<Option<u64>> {
        self.query(name)
            .map(|value| {
                value
                    .parse()
                    .map_err(|_| invalid(format!("`{name}` must be a whole number.")))
            })
            .transpose()
    }

    fn json<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T> {
        let body = self
            .body
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.body);
        if !body.trim_ascii_start().starts_with(b"{") {
            return Err(invalid("The body must be a JSON object, in UTF-8."));
        }
        if values_in(body) > JSON_VALUES {
            return Err(Code::TooLarge.error(format!(
                "The body has over {JSON_VALUES} items and fields. Send fewer messages or parts."
            )));
        }
        serde_json::from_slice(body).map_err(|cause| {
            let key = crate::lenient::key_before(body, cause.line(), cause.column())
                .filter(|_| cause.is_data());
            let key = key.map_or(String::new(), |key| format!(" at `{key}`"));
            invalid(format!(
                "The body is not valid{key}: {}.",
                text::preview(&cause.to_string(), 400)
            ))
        })
    }
}

/// Counts the commas outside strings.
fn values_in(json: &[u8]) -> usize {
    let (mut commas, mut in_string, mut escaped) = (0, false, false);
    for &byte in json {
        commas += usize::from(byte == b',' && !in_string);
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
    }
    commas
}

fn path_of(target: &str) -> &str {
    target.split('?').next().unwrap_or(target)
}

pub struct Tokens {
    pub owner: String,
    pub chat: Vec<String>,
}

impl Tokens {
    /// `None` for the few paths that need no token.
    fn caller(&self, target: &str, authorization: Option<&str>) -> Result<Option<Caller>, Error> {
        if routes::public(path_of(target)).is_some() {
            return Ok(None);
        }
        let bearer = authorization
            .and_then(|header| header.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let given = bearer.map_or("", |(_, token)| token.trim());
        if same(given, &self.owner) {
            return Ok(Some(Caller::Owner));
        }
        match self.chat.iter().find(|token| same(given, token.trim())) {
            Some(token) => Ok(Some(Caller::Guest(format!(
                "chat-{}:",
                text::tail(&Hash::of(token.trim()).hex(), 8)
            )))),
            None => Err(Code::Unauthorized.error(
                "Send `Authorization: Bearer TOKEN`, with the token in the home's `token` file.",
            )),
        }
    }
}

/// Takes the same time wherever the two differ.
fn same(given: &str, token: &str) -> bool {
    let difference = given
        .bytes()
        .zip(token.bytes())
        .fold(0, |sum, (a, b)| std::hint::black_box(sum | (a ^ b)));
    given.len() == token.len() && difference == 0
}
