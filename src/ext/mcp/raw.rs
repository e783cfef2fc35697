//! Reading JSON in place. A parsed tree of it could take a hundred times its size.

use std::fmt;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// A field that may be missing or null, and may be of any type: a flaw in one field spoils no other.
pub type RawField<'a> = Option<&'a RawValue>;

/// The fields of an object. serde alone would also take a list for one.
pub fn fields<'a, T: Deserialize<'a>>(json: &'a str) -> Option<T> {
    if !json.trim_start().starts_with('{') {
        return None;
    }
    serde_json::from_str(json).ok()
}

/// Passes the content of a string to `take`. It comes as bytes, since JavaScript servers cut strings
/// between the halves of a surrogate pair, and that is no reason to lose the rest.
pub fn with_bytes<T>(field: RawField, take: impl FnOnce(&[u8]) -> T) -> Option<T> {
    let string = field.filter(|json| json.get().starts_with('"'))?;
    string.deserialize_bytes(BytesVisitor(take)).ok()
}

/// A string, if it has at most `bytes` bytes.
pub fn string(field: RawField, bytes: usize) -> Option<String> {
    with_bytes(field, |all| {
        (all.len() <= bytes).then(|| String::from_utf8_lossy(all).into_owned())
    })?
}

/// The start of a string, marked if there was more. Empty for anything else.
pub fn start(field: RawField, bytes: usize) -> String {
    let cut = |all: &[u8]| {
        if all.len() <= bytes {
            return String::from_utf8_lossy(all).into_owned();
        }
        let start = String::from_utf8_lossy(&all[..bytes]);
        format!("{}…", start.trim_end_matches(char::REPLACEMENT_CHARACTER))
    };
    with_bytes(field, cut).unwrap_or_default()
}

/// Calls `take` with each item of a list. False if it is no list.
pub fn each<'a>(field: RawField<'a>, take: impl FnMut(&'a RawValue)) -> bool {
    let list = field.filter(|json| json.get().starts_with('['));
    list.is_some_and(|list| list.deserialize_seq(SeqVisitor(take)).is_ok())
}

struct BytesVisitor<F>(F);

impl<T, F: FnOnce(&[u8]) -> T> Visitor<'_> for BytesVisitor<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<T, E> {
        Ok(self.0(bytes))
    }
}

struct SeqVisitor<F>(F);

impl<'a, F: FnMut(&'a RawValue)> Visitor<'a> for SeqVisitor<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.0(item);
        }
        Ok(())
    }
}
