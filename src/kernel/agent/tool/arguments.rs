//! The one check of a call's arguments against its tool's schema, for built-in and MCP tools alike.
//! What can mean only one thing is repaired. The rest is refused by name, and nothing is dropped.
//!
//! It knows types, properties, items, enums, ranges, alternatives and local references. A property
//! may list its other names under `aka`. What else a schema asks is left to its tool.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::outcome::{ToolError, tool_error};
use super::scalars;
use crate::base::{Call, text};
use crate::limits::{SCHEMA_DEPTH, SCHEMA_STEPS};

/// Arguments that have passed `check`.
pub struct Arguments(pub Value);

const HINT: &str = "Nothing was done. Call it again with the arguments in its schema.";

impl Arguments {
    pub fn check(schema: &Value, given: &Value) -> Result<Arguments, ToolError> {
        let mut checker = Checker {
            root: schema,
            steps: 0,
        };
        checker
            .value(schema, given, "", 0)
            .map(Arguments)
            .map_err(|problem| tool_error(problem, HINT))
    }

    /// `T` must deny unknown fields, so that what a schema lets in cannot be overlooked.
    pub fn read<T: DeserializeOwned>(self) -> Result<T, ToolError> {
        serde_json::from_value(self.0).map_err(|cause| tool_error(cause.to_string(), HINT))
    }
}

struct Checker<'a> {
    root: &'a Value,
    steps: usize,
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl<'a> Checker<'a> {
    /// `name` is the path to the value, for messages.
    fn value(
        &mut self,
        schema: &'a Value,
        given: &Value,
        name: &str,
        depth: usize,
    ) -> Result<Value, String> {
        self.steps += 1;
        if depth > SCHEMA_DEPTH || self.steps > SCHEMA_STEPS {
            return Err("the arguments are too many, or nested too deeply, to be checked".into());
        }
        let referred = schema["$ref"]
            .as_str()
            .and_then(|path| self.root.pointer(path.strip_prefix('#')?));
        if let Some(referred) = referred {
            return self.value(referred, given, name, depth + 1);
        }
        let alternatives: Vec<_> = list(&schema["anyOf"])
            .iter()
            .chain(list(&schema["oneOf"]))
            .collect();
        if !alternatives.is_empty() && schema.get("properties").is_none() {
            return self.one_of(&alternatives, given, name, depth);
        }
        let value = match of_type(schema, given, name)? {
            Value::Object(fields) => self.object(schema, fields, name, depth)?,
            Value::Array(items) if schema.get("prefixItems").is_none() => {
                let check = |(at, item)| {
                    self.value(&schema["items"], item, &format!("{name}[{at}]"), depth + 1)
                };
                items
                    .iter()
                    .enumerate()
                    .map(check)
                    .collect::<Result<_, _>>()?
            }
            other => other,
        };
        in_range(schema, value, name)
    }

    /// As it is, if any alternative takes it so; else repaired, if all that can be agree.
    fn one_of(
        &mut self,
        alternatives: &[&'a Value],
        given: &Value,
        name: &str,
        depth: usize,
    ) -> Result<Value, String> {
        let (mut repairs, mut problems) = (Vec::new(), Vec::new());
        for schema in alternatives {
            match self.value(schema, given, name, depth + 1) {
                Ok(value) if value == *given => return Ok(value),
                Ok(value) => repairs.push(value),
                Err(problem) => problems.push(problem),
            }
        }
        repairs.dedup();
        match repairs.len() {
            0 => Err(problems.join(", or ")),
            1 => Ok(repairs.remove(0)),
            _ => Err(format!(
                "`{name}` is of the wrong type, and could be meant in several ways"
            )),
        }
    }

    fn object(
        &mut self,
        schema: &'a Value,
        given: Map<String, Value>,
        name: &str,
        depth: usize,
    ) -> Result<Value, String> {
        let path = |key: &str| {
            if name.is_empty() {
                key.to_owned()
            } else {
                format!("{name}.{key}")
            }
        };
        let is_required = |key: &str| {
            list(&schema["required"])
                .iter()
                .any(|required| required == key)
        };
        let mut checked = Map::new();
        for (written, value) in given {
            let (key, property) = match property(schema, &written) {
                Some((key, property)) => (key.as_str(), property),
                None if is_open(schema) => (written.as_str(), &schema["additionalProperties"]),
                None if value.is_null() => continue,
                None => return Err(unknown_argument(schema, &path(&written), &written)),
            };
            let value = match self.value(property, &value, &path(key), depth + 1) {
                // Models write null or "" for an argument that they mean to leave out.
                Err(_) if (value.is_null() || value == "") && !is_required(key) => continue,
                checked => checked?,
            };
            if checked
                .insert(key.to_owned(), value.clone())
                .is_some_and(|other| other != value)
            {
                return Err(format!(
                    "`{}` is given twice, under different names",
                    path(key)
                ));
            }
        }
        let mut required = list(&schema["required"]).iter().filter_map(Value::as_str);
        match required.find(|key| !checked.contains_key(*key)) {
            Some(missing) => Err(format!("`{}` must be given", path(missing))),
            None => Ok(checked.into()),
        }
    }
}

/// The property that `written` names: exactly, or else the only one that it can be a spelling of.
fn property<'a>(schema: &'a Value, written: &str) -> Option<(&'a String, &'a Value)> {
    let properties = schema["properties"].as_object()?;
    let mut spelt = properties.iter().filter(|(key, property)| {
        let mut names = list(&property["aka"])
            .iter()
            .filter_map(Value::as_str)
            .chain([key.as_str()]);
        names.any(|name| text::is_spelling_of(written, name))
    });
    properties
        .get_key_value(written)
        .or_else(|| spelt.next().filter(|_| spelt.next().is_none()))
}

/// Servers drop what their schema does not list, so unlisted names pass only where it invites them.
fn is_open(schema: &Value) -> bool {
    let lists_none = schema["properties"].as_object().is_none_or(Map::is_empty);
    let has_more = ["patternProperties", "allOf", "anyOf", "oneOf"]
        .iter()
        .any(|key| schema.get(key).is_some());
    schema
        .get("additionalProperties")
        .map_or(lists_none, |more| *more != false)
        || has_more
}

fn unknown_argument(schema: &Value, path: &str, written: &str) -> String {
    let properties = schema["properties"].as_object().into_iter().flatten();
    let known: Vec<_> = properties.map(|(key, _)| key.as_str()).collect();
    let guess = text::nearest(written, known.iter().copied())
        .map_or(String::new(), |near| format!(" (`{near}`?)"));
    format!(
        "there is no argument `{}`{guess}; there are: {}",
        text::preview(path, 64),
        known.join(", ")
    )
}

fn of_type(schema: &Value, given: &Value, name: &str) -> Result<Value, String> {
    let kinds = list(&schema["type"]).iter().chain([&schema["type"]]);
    let kinds: Vec<_> = kinds.filter_map(Value::as_str).collect();
    if kinds.is_empty() || kinds.iter().any(|kind| scalars::is_of_type(given, kind)) {
        return Ok(given.clone());
    }
    kinds
        .iter()
        .find_map(|kind| scalars::convert(given, kind))
        .ok_or_else(|| {
            let expected: Vec<_> = kinds.iter().map(|kind| scalars::in_words(kind)).collect();
            format!("`{name}` must be given as {}", expected.join(" or "))
        })
}

fn in_range(schema: &Value, value: Value, name: &str) -> Result<Value, String> {
    if let Some(number) = value.as_f64() {
        if let Some(least) = schema["minimum"].as_f64().filter(|least| number < *least) {
            return Err(format!("`{name}` must be at least {least}"));
        }
        if let Some(most) = schema["maximum"].as_f64().filter(|most| number > *most) {
            return Err(format!("`{name}` must be at most {most}"));
        }
    }
    let choices = schema
        .get("const")
        .map_or(list(&schema["enum"]), std::slice::from_ref);
    if choices.is_empty() || choices.contains(&value) {
        return Ok(value);
    }
    let word = |value: &Value| {
        value
            .as_str()
            .map_or(value.to_string(), |text| text.trim().to_owned())
    };
    match choices
        .iter()
        .filter(|choice| word(choice).eq_ignore_ascii_case(&word(&value)))
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only.clone()),
        _ => Err(format!(
            "`{name}` must be one of: {}",
            choices.iter().map(word).collect::<Vec<_>>().join(", ")
        )),
    }
}

/// What a call is about, in a few words. Its arguments need not have passed.
pub fn subject(call: &Call) -> String {
    const MAIN: [&str; 14] = [
        "path", "filePath", "file", "fileName", "command", "cmd", "url", "uri", "query", "q",
        "action", "target", "label", "task",
    ];
    let fields = || call.arguments.as_object().into_iter().flatten();
    let named = |name| {
        fields()
            .find(|(key, _)| text::is_spelling_of(key, name))?
            .1
            .as_str()
            .map(str::to_owned)
    };
    let main = MAIN.into_iter().find_map(named);
    text::preview(
        &main.unwrap_or_else(|| call.arguments.to_string().replace("{}", "")),
        100,
    )
}
