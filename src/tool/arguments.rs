//! A call's arguments, read with the tolerance that small models need.

use serde_json::Value;

use super::outcome::{Fault, fault};
use crate::base::message::Call;
use crate::base::text;

// Each name, then its near misses. Letter case and underscores never matter.
pub const PATH: &[&str] = &["path", "filePath", "file", "fileName"];
pub const COMMAND: &[&str] = &["command", "cmd"];
pub const URL: &[&str] = &["url", "uri"];
pub const QUERY: &[&str] = &["query", "q"];
const OLD: &[&str] = &["oldText", "oldString", "oldStr", "old"];
const NEW: &[&str] = &["newText", "newString", "newStr", "new"];

#[derive(Clone, Copy)]
pub struct Arguments<'a>(pub &'a Value);

fn wrong(name: &str, expected: &str) -> Fault {
    fault(
        format!("`{name}` must be given, as {expected}"),
        "Call it again with the arguments in its schema.",
    )
}

impl<'a> Arguments<'a> {
    fn get(self, names: &[&str]) -> Option<&'a Value> {
        let fields = self.0.as_object()?;
        let named = |name: &&str| {
            fields
                .iter()
                .find(|(key, _)| key.replace(['_', '-'], "").eq_ignore_ascii_case(name))
        };
        names
            .iter()
            .filter_map(named)
            .map(|(_, value)| value)
            .find(|value| !value.is_null())
    }

    /// Text that may be empty. Anything else is taken as its JSON.
    pub fn text(self, names: &[&str]) -> Result<String, Fault> {
        match self.get(names).ok_or_else(|| wrong(names[0], "text"))? {
            Value::String(text) => Ok(text.clone()),
            other => Ok(other.to_string()),
        }
    }

    pub fn optional(self, names: &[&str]) -> Option<String> {
        let plain = self
            .get(names)
            .is_some_and(|value| value.is_string() || value.is_number());
        self.text(names)
            .ok()
            .map(|text| text.trim().to_owned())
            .filter(|text| plain && !text.is_empty())
    }

    pub fn required(self, names: &[&str]) -> Result<String, Fault> {
        self.optional(names).ok_or_else(|| wrong(names[0], "text"))
    }

    /// Zero counts as not given.
    pub fn number(self, names: &[&str]) -> Result<Option<f64>, Fault> {
        let Some(written) = self.optional(names) else {
            return Ok(None);
        };
        let number = written
            .parse::<f64>()
            .ok()
            .filter(|number| (0.0..1e15).contains(number));
        Ok(
            Some(number.ok_or_else(|| wrong(names[0], "a positive number"))?)
                .filter(|&number| number > 0.0),
        )
    }

    pub fn flag(self, names: &[&str]) -> bool {
        self.text(names)
            .is_ok_and(|text| text.eq_ignore_ascii_case("true"))
    }

    /// A list of edits, one edit, a list written as text, or one edit's fields at the top.
    pub fn edits(self) -> Result<Vec<(String, String)>, Fault> {
        let given = self.get(&["edits"]).unwrap_or(self.0);
        let parsed: Option<Value> = given
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok());
        let given = parsed.as_ref().unwrap_or(given);
        let edits = given
            .as_array()
            .map_or(std::slice::from_ref(given), Vec::as_slice);
        if edits.is_empty() || edits.len() > 200 {
            return Err(wrong("edits", "a list of 1 to 200 {oldText, newText}"));
        }
        edits
            .iter()
            .map(|edit| Ok((Arguments(edit).text(OLD)?, Arguments(edit).text(NEW)?)))
            .collect()
    }
}

/// What a call is about, in a few words.
pub fn subject(call: &Call) -> String {
    let arguments = Arguments(&call.arguments);
    let main = [PATH, COMMAND, URL, QUERY, &["action"]]
        .iter()
        .find_map(|names| arguments.optional(names));
    text::preview(
        &main.unwrap_or_else(|| call.arguments.to_string().replace("{}", "")),
        100,
    )
}
