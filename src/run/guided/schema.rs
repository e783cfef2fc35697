//! The JSON schema that one reply must fit. It is built as text, since the fields must keep their order.

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::verbs::Verb;
use super::when;
use crate::limits::GUIDED_PATHS;

/// Servers match a pattern against the JSON as it is written, so each must rule out a bare quote.
const RELATIVE_PATH: &str = r#"^[^/~$ "\\\x00-\x1f][^"\\\x00-\x1f]*$"#;
const ADMISSION: &str = r#"^I could not [^"\\\x00-\x1f]+$"#;

/// The actions that are open.
#[derive(Default)]
pub struct Choices(Vec<String>);

impl Choices {
    pub fn speech(&mut self, action: &str, has_failed: bool) {
        let text = if has_failed {
            matching(ADMISSION)
        } else {
            json!({"type": "string"})
        };
        self.add(action, &[], vec![("text", text)]);
    }

    /// `absolute` are the only absolute paths that it may name: small models invent others.
    pub fn verb(&mut self, verb: &Verb, absolute: &[&str]) {
        let form = |field: &str| match field {
            "path" | "to" if absolute.is_empty() => matching(RELATIVE_PATH),
            "path" | "to" => json!({"anyOf": [matching(RELATIVE_PATH), {"enum": absolute}]}),
            "offset" => json!({"type": "integer"}),
            when::FIELD => matching(&when::pattern()),
            _ => json!({"type": "string"}),
        };
        let fields = verb.fields.iter().map(|(field, _)| (*field, form(field)));
        self.add(verb.name, verb.aliases, fields.collect());
    }

    /// The gate checks its arguments. Its own schema might be one that the server cannot compile.
    pub fn tool(&mut self, name: &str) {
        self.add(name, &[], vec![("arguments", json!({"type": "object"}))]);
    }

    fn add(&mut self, action: &str, aliases: &[&str], mut fields: Vec<(&str, Value)>) {
        let names = [&[action], aliases].concat();
        fields.insert(0, ("action", json!({"enum": names})));
        let required: Value = fields.iter().map(|(name, _)| *name).collect();
        let property = |(name, form): &(&str, Value)| format!("\"{name}\":{form}");
        let properties = fields.iter().map(property).collect::<Vec<_>>().join(",");
        self.0.push(format!(
            r#"{{"type":"object","properties":{{{properties}}},"required":{required},"additionalProperties":false}}"#
        ));
    }

    pub fn response_format(&self) -> Box<RawValue> {
        let choices = self.0.join(",");
        let format = format!(
            r#"{{"type":"json_schema","json_schema":{{"name":"action","schema":{{"anyOf":[{choices}]}}}}}}"#
        );
        RawValue::from_string(format).expect("it is made of JSON values")
    }
}

fn matching(pattern: &str) -> Value {
    json!({"type": "string", "pattern": pattern})
}

/// The last few paths in `texts` that are not relative.
pub fn absolute_paths<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let parts_words = |c: char| c.is_whitespace() || "\"'`()[]<>,;".contains(c);
    let mut paths = Vec::new();
    for word in texts.flat_map(|text| text.split(parts_words)) {
        let path = word.trim_end_matches(['.', ':', '?', '!']);
        let is_absolute = path.starts_with('/') || path.starts_with("~/");
        if is_absolute && (2..=256).contains(&path.len()) && !paths.contains(&path) {
            paths.push(path);
            paths.drain(..paths.len().saturating_sub(GUIDED_PATHS));
        }
    }
    paths
}
