//! Reading a provider's JSON at a bounded cost. Parsed, a value takes far more than its few bytes.

use serde::Deserialize;
use serde_json::value::RawValue;

/// No fewer than the items, fields, lists and objects in `json`.
pub fn weight(json: &str) -> usize {
    let (mut marks, mut in_string, mut escaped) = (0, false, false);
    for byte in json.bytes() {
        marks += usize::from(!in_string && matches!(byte, b',' | b':' | b'[' | b'{'));
        in_string ^= byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
    }
    marks
}

/// A field that servers give in several types, if it has this one.
pub fn field<'a, T: Deserialize<'a>>(raw: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(raw?.get()).ok()
}
