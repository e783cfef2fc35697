//! Whether a result's text already says all that its `structuredContent` does. Both may be large, so
//! they are compared by fingerprints, which ignore spacing, escapes and the order of keys.

use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};

use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::raw::{self, RawField};

#[derive(Default)]
pub struct ShownTexts {
    /// Random, so that no server can choose two values that look alike.
    keys: RandomState,
    /// Each text's fingerprint as a string, and as the JSON that it may hold.
    hashes: Vec<[Option<u64>; 2]>,
}

/// How the official servers and SDKs wrap a value that is no object.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrappedValue<'a> {
    #[serde(borrow, alias = "content")]
    result: RawField<'a>,
}

impl ShownTexts {
    pub fn add(&mut self, text: &[u8]) {
        let as_string = std::str::from_utf8(text).ok();
        let as_string = as_string.map(|text| Fingerprint(&self.keys).of(("string", text)));
        self.hashes.push([as_string, self.fingerprint(text)]);
    }

    pub fn repeat(&self, structured: &RawValue) -> bool {
        let wrapped = raw::fields::<WrappedValue>(structured.get());
        let inner = wrapped.and_then(|wrapped| wrapped.result);
        !self.hashes.is_empty()
            && (self.have(structured) || inner.is_some_and(|inner| self.have(inner)))
    }

    /// As one text, or as one text for each item.
    fn have(&self, value: &RawValue) -> bool {
        let is = |value: &RawValue| self.fingerprint(value.get().as_bytes());
        let whole = is(value);
        if whole.is_some() && self.hashes.iter().any(|text| text.contains(&whole)) {
            return true;
        }
        let (mut texts, mut same) = (self.hashes.iter(), true);
        let is_list = raw::each(Some(value), |item| {
            let item = is(item);
            same &= item.is_some() && texts.next().is_some_and(|text| text.contains(&item));
        });
        is_list && same && texts.next().is_none()
    }

    fn fingerprint(&self, json: &[u8]) -> Option<u64> {
        let mut reader = serde_json::Deserializer::from_slice(json);
        let fingerprint = Fingerprint(&self.keys).deserialize(&mut reader).ok()?;
        reader.end().ok().map(|()| fingerprint)
    }
}

#[derive(Clone, Copy)]
struct Fingerprint<'a>(&'a RandomState);

impl Fingerprint<'_> {
    fn of(self, value: impl Hash) -> u64 {
        self.0.hash_one(value)
    }
}

impl<'de> DeserializeSeed<'de> for Fingerprint<'_> {
    type Value = u64;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<u64, D::Error> {
        json.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Fingerprint<'_> {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<u64, E> {
        Ok(self.of("null"))
    }

    fn visit_bool<E>(self, value: bool) -> Result<u64, E> {
        Ok(self.of(("boolean", value)))
    }

    fn visit_i64<E>(self, value: i64) -> Result<u64, E> {
        Ok(self.of(("negative", value)))
    }

    fn visit_u64<E>(self, value: u64) -> Result<u64, E> {
        Ok(self.of(("natural", value)))
    }

    fn visit_f64<E>(self, value: f64) -> Result<u64, E> {
        Ok(self.of(("fraction", value.to_bits())))
    }

    fn visit_str<E>(self, value: &str) -> Result<u64, E> {
        Ok(self.of(("string", value)))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<u64, A::Error> {
        let mut fingerprint = self.of("list");
        while let Some(item) = items.next_element_seed(self)? {
            fingerprint = self.of((fingerprint, item));
        }
        Ok(fingerprint)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<u64, A::Error> {
        let mut sum = 0_u64;
        while let Some(field) = fields.next_entry_seed(self, self)? {
            sum = sum.wrapping_add(self.of(field));
        }
        Ok(self.of(("object", sum)))
    }
}
