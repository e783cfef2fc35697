//! The JSON schema that one reply must fit. It is built as text, since the fields must keep their order.

use std::ffi::OsStr;
use std::path::{Component, Path};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::limits::GUIDED_PATHS;
use super::verbs::{ANSWER, CALC, CHAT, DONE, LANGUAGE, THEN, Verb};
use super::{sum, when};

/// Servers match a pattern against the JSON as it is written, so each must rule out a bare quote.
const RELATIVE_PATH: &str = r#"^[^/~$ "\\\x00-\x1f][^"\\\x00-\x1f]*$"#;

/// The actions that are open.
pub struct Choices {
    actions: Vec<String>,
    /// The names that `then` may hold.
    next_names: Vec<&'static str>,
    /// The names that no verb may have just now.
    pub closed_names: Vec<&'static str>,
    pub knows_reminders: bool,
    pub may_repeat: bool,
    /// A reminder's time has been refused.
    pub was_refused: bool,
    /// The only ones that a verb's `text` may be.
    pub texts: Option<Value>,
}

impl Choices {
    pub fn new(offered: &[&Verb]) -> Choices {
        let names = offered.iter().flat_map(|verb| verb.names());
        Choices {
            actions: Vec::new(),
            closed_names: Vec::new(),
            knows_reminders: false,
            may_repeat: true,
            was_refused: false,
            texts: None,
            next_names: [DONE, ANSWER, CHAT, CALC]
                .into_iter()
                .chain(names)
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.actions.is_empty()
    }

    /// Adds the action of reading this one file.
    pub fn read(&mut self, path: &str) {
        let fields = vec![("path", json!({"enum": [path]})), self.then_field()];
        self.add(&["read"], fields);
    }

    fn then_field(&self) -> (&'static str, Value) {
        (THEN, json!({"$ref": "#/$defs/then"}))
    }

    pub fn speech(&mut self, names: &[&str], language: &str) {
        let language = (!language.is_empty()).then(|| (LANGUAGE, json!({"enum": [language]})));
        self.add(
            names,
            language
                .into_iter()
                .chain([("text", json!({"type": "string"}))])
                .collect(),
        );
    }

    /// Adds an action that has no fields.
    pub fn ending(&mut self, names: &[&str]) {
        self.add(names, Vec::new());
    }

    /// `most` is the sum's greatest length, if it needs one.
    pub fn calc(&mut self, most: Option<usize>) {
        self.add(&[CALC], vec![("sum", matching(&sum::pattern(most)))]);
    }

    /// `absolute` are the only absolute paths that it may name: small models invent others.
    pub fn verb(&mut self, verb: &Verb, absolute: &[&str]) {
        let path = match absolute {
            [] => matching(RELATIVE_PATH),
            _ => json!({"anyOf": [matching(RELATIVE_PATH), {"enum": absolute}]}),
        };
        self.verb_on(verb, path);
    }

    /// `path` is the schema of its paths.
    pub fn verb_on(&mut self, verb: &Verb, path: Value) {
        let form = |field: &str| match field {
            "path" | "to" => path.clone(),
            "offset" => json!({"type": "integer"}),
            when::FIELD => matching(&when::pattern(
                verb.name == "reschedule" && self.knows_reminders,
                self.may_repeat,
                self.was_refused,
            )),
            "text" if let Some(texts) = &self.texts => json!({"enum": texts}),
            _ => json!({"type": "string"}),
        };
        let fields = verb.fields.iter().map(|(field, _)| (*field, form(field)));
        let fields = fields.chain([self.then_field()]).collect();
        let mut names = verb.names();
        names.retain(|name| !self.closed_names.contains(name));
        self.add(&names, fields);
    }

    /// The gate checks its arguments. Its own schema might be one that the server cannot compile.
    pub fn tool(&mut self, name: &str) {
        let fields = vec![("arguments", json!({"type": "object"})), self.then_field()];
        self.add(&[name], fields);
    }

    fn add(&mut self, names: &[&str], mut fields: Vec<(&str, Value)>) {
        fields.insert(0, ("action", json!({"enum": names})));
        let required: Value = fields.iter().map(|(name, _)| *name).collect();
        let property = |(name, form): &(&str, Value)| format!("\"{name}\":{form}");
        let properties = fields.iter().map(property).collect::<Vec<_>>().join(",");
        self.actions.push(format!(
            r#"{{"type":"object","properties":{{{properties}}},"required":{required},"additionalProperties":false}}"#
        ));
    }

    pub fn response_format(&self) -> Box<RawValue> {
        let choices = self.actions.join(",");
        let shared = json!({THEN: {"enum": self.next_names}});
        let format = format!(
            r#"{{"type":"json_schema","json_schema":{{"name":"action","schema":{{"anyOf":[{choices}],"$defs":{shared}}}}}}}"#
        );
        RawValue::from_string(format).expect("it is made of JSON values")
    }
}

fn matching(pattern: &str) -> Value {
    json!({"type": "string", "pattern": pattern})
}

/// Without the punctuation around them.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let parts_words = |c: char| c.is_whitespace() || "\"'`()[]<>,;，。：？！、“”«»„¿".contains(c);
    let words = text.split(parts_words);
    words.map(|word| word.trim_end_matches(['.', ':', '?', '!']))
}

/// The first few words that could name a file in the workspace, such as `notes/todo.md`.
pub fn file_names(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |word: &&str| {
        let path = Path::new(word);
        let ending = path.extension().and_then(OsStr::to_str).unwrap_or("");
        let is_inside = path
            .components()
            .all(|part| matches!(part, Component::Normal(_)));
        is_inside && word.len() <= 256 && ending.starts_with(char::is_alphabetic)
    };
    // Chinese has no space before a name.
    let within = words(text).flat_map(|word| word.split(super::words::is_unspaced));
    let whole = words(text).filter(|word| word.contains(super::words::is_unspaced));
    within.chain(whole).filter(is_name).take(GUIDED_PATHS)
}

/// The last few paths in `texts` that are not relative.
pub fn absolute_paths<'a>(texts: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut paths = Vec::new();
    for path in texts.flat_map(words) {
        let is_absolute = path.starts_with('/') || path.starts_with("~/");
        if is_absolute && (2..=256).contains(&path.len()) && !paths.contains(&path) {
            paths.push(path);
            paths.drain(..paths.len().saturating_sub(GUIDED_PATHS));
        }
    }
    paths
}
