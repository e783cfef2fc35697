//! From the calls that a server sent to calls that can be stored, run and sent back.

use serde_json::Value;
use serde_json::value::RawValue;

use crate::agent::model::json::{field, weight};
use crate::base::{Call, Digest, mask, portable_call_id};
use crate::config::jsonc;
use crate::limits::JSON_VALUES;
use crate::sandbox::secrets;
use crate::sys;

#[derive(Default)]
pub struct DraftCall {
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
    pub signature: Option<String>,
}

impl DraftCall {
    pub fn new(name: &str, arguments: String) -> DraftCall {
        DraftCall {
            name: name.to_owned(),
            arguments,
            ..DraftCall::default()
        }
    }
}

/// Gives each call an id of its own, a name that providers accept, and an object for arguments.
pub fn finish_calls(drafts: Vec<DraftCall>) -> Vec<Call> {
    let mut calls: Vec<Call> = Vec::new();
    let mut allowance = JSON_VALUES;
    for DraftCall {
        mut id,
        name,
        arguments: written,
        signature,
        ..
    } in drafts
    {
        if name.is_empty() && written.is_empty() {
            continue;
        }
        if id.is_empty() || id.len() > 64 || calls.iter().any(|call| call.id == id) {
            id = portable_call_id(Digest::of(sys::random_hex(8)));
        }
        let plain = |c: char| {
            if c.is_ascii_alphanumeric() || c == '-' {
                c
            } else {
                '_'
            }
        };
        let name = Some(name.trim())
            .filter(|name| !name.is_empty())
            .unwrap_or("unnamed");
        let name = name
            .trim_start_matches("functions.")
            .chars()
            .take(64)
            .map(plain)
            .collect();
        let parsed = parse_arguments(&written, &mut allowance);
        let broken = parsed.is_none();
        let unmasked = parsed.unwrap_or_else(|| serde_json::json!({}));
        let mut arguments = unmasked.clone();
        secrets::mask_json(&mut arguments);
        calls.push(Call {
            id,
            name,
            argument_text: if broken {
                None
            } else {
                spelling(&written, &arguments)
            },
            unmasked: (unmasked != arguments).then_some(unmasked),
            arguments,
            thought_signature: signature,
            broken,
            then: None,
        });
    }
    calls
}

/// `written`, if it says just what the masked `arguments` say, and not in the same letters.
fn spelling(written: &str, arguments: &Value) -> Option<String> {
    let masked = mask(written.trim());
    let same = serde_json::from_str::<Value>(&masked).is_ok_and(|value| value == *arguments);
    let plain = arguments.to_string();
    (same && masked != plain).then_some(masked)
}

/// `allowance` is the number of values that this reply's calls may still have.
fn parse_arguments(text: &str, allowance: &mut usize) -> Option<Value> {
    let text = Some(text.trim())
        .filter(|text| !matches!(*text, "" | "null"))
        .unwrap_or("{}");
    let twice_encoded = serde_json::from_str::<String>(text).ok();
    let text = twice_encoded.as_deref().unwrap_or(text);
    let is_strict = serde_json::from_str::<&RawValue>(text).is_ok();
    // In loose JSON a quote may be part of a comment, so what looks like a string proves nothing.
    let values = if is_strict {
        weight(text)
    } else {
        weight(&text.replace('"', ""))
    };
    *allowance = allowance.checked_sub(values)?;
    let value = if is_strict {
        serde_json::from_str(text)
    } else {
        jsonc::parse(text)
    };
    let value: Value = value.ok()?;
    // Stored lines are parsed with a limit on nesting, so arguments must stay well within it.
    (value.is_object() && depth(&value) <= 64).then_some(value)
}

fn depth(value: &Value) -> usize {
    let items = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|o| o.values()));
    1 + items.map(depth).max().unwrap_or(0)
}

/// Arguments as text, whether the server sent text or an object.
pub fn argument_text(arguments: Option<&RawValue>) -> String {
    field(arguments).unwrap_or_else(|| arguments.map_or("", RawValue::get).to_owned())
}
