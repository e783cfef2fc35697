//! A request, and the reading of its query and body.

use percent_encoding::percent_decode_str;

use crate::base::{Code, Result, invalid, text};
use crate::config::jsonc;
use crate::limits::JSON_VALUES;

/// A request in our own terms, so that no route depends on tiny_http.
#[derive(Default)]
pub struct HttpRequest {
    pub method: String,
    /// The path and the query.
    pub target: String,
    /// With names in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpRequest {
    pub(crate) fn without_body(parsed: &tiny_http::Request) -> HttpRequest {
        let headers = parsed.headers().iter().map(|header| {
            let name = header.field.as_str().as_str();
            (name.to_ascii_lowercase(), header.value.to_string())
        });
        HttpRequest {
            method: parsed.method().to_string(),
            target: parsed.url().to_owned(),
            headers: headers.collect(),
            body: Vec::new(),
        }
    }

    pub fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or("")
    }

    pub fn only_reads(&self) -> bool {
        matches!(self.method.as_str(), "GET" | "HEAD")
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(own, _)| own == name);
        found.map(|(_, value)| value.as_str())
    }

    pub fn query(&self, name: &str) -> Option<String> {
        let mut pairs = self
            .target
            .split_once('?')?
            .1
            .split('&')
            .filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(key, _)| *key == name)?;
        // In words it is a form's space. In a key it is itself, as in a phone number.
        let plus = if matches!(name, "q" | "title") {
            " "
        } else {
            "+"
        };
        let value = value.replace('+', plus);
        let value = percent_decode_str(&value).decode_utf8_lossy();
        (!value.is_empty()).then(|| value.into_owned())
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>> {
        self.query(name)
            .map(|value| {
                value
                    .parse()
                    .map_err(|_| invalid(format!("`{name}` must be a whole number.")))
            })
            .transpose()
    }

    pub fn json<'a, T: serde::Deserialize<'a>>(&'a self) -> Result<T> {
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
            let key =
                jsonc::key_before(body, cause.line(), cause.column()).filter(|_| cause.is_data());
            let key = key.map_or(String::new(), |key| format!(" at `{key}`"));
            invalid(format!(
                "The body is not valid{key}: {}.",
                text::preview(&cause.to_string(), 400)
            ))
        })
    }
}

/// The commas outside strings, or the lists and objects if those are more.
fn values_in(json: &[u8]) -> usize {
    let (mut commas, mut nests, mut in_string, mut escaped) = (0, 0, false, false);
    for &byte in json {
        match byte {
            b',' if !in_string => commas += 1,
            b'[' | b'{' if !in_string => nests += 1,
            b'"' if !escaped => in_string = !in_string,
            _ => {}
        }
        escaped = byte == b'\\' && !escaped;
    }
    commas.max(nests)
}
