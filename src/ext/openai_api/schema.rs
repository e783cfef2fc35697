//! The part of JSON Schema that `response_format` may use. A rule that we cannot check is refused.
//!
//! The check of a tool's arguments cannot serve here: it repairs values, treats `oneOf` as `anyOf`, and
//! refuses the unlisted properties that the standard allows.

use peacrab::agent::tool::arguments::list;
use peacrab::agent::tool::scalars;
use peacrab::base::text;
use serde_json::{Map, Value};

use super::limits::{FORMAT_DEPTH, FORMAT_STEPS};

/// The first keyword of `schema` that `misfit` would pass over although it sets a rule.
pub fn unsupported(schema: &Value) -> Option<&str> {
    schema
        .as_object()?
        .iter()
        .find_map(|(keyword, value)| match keyword.as_str() {
            "properties" | "$defs" | "definitions" => {
                value.as_object()?.values().find_map(unsupported)
            }
            "anyOf" | "oneOf" | "allOf" => value.as_array()?.iter().find_map(unsupported),
            "items" | "additionalProperties" if !value.is_array() => unsupported(value),
            "$ref" if value.as_str().is_some_and(|target| target.starts_with('#')) => None,
            "type" | "enum" | "const" | "required" | "nullable" | "minimum" | "maximum"
            | "exclusiveMinimum" | "exclusiveMaximum" | "minLength" | "maxLength" | "minItems"
            | "maxItems" => None,
            "title" | "description" | "default" | "examples" | "format" | "deprecated"
            | "$schema" | "$id" | "$comment" => None,
            other => Some(other),
        })
}

/// Where and how `value` breaks `schema`.
pub fn misfit(schema: &Value, value: &Value) -> Option<String> {
    let mut validator = Validator {
        root: schema,
        steps: 0,
    };
    validator.check(schema, value, "$", 0).err()
}

struct Validator<'a> {
    root: &'a Value,
    steps: usize,
}

impl Validator<'_> {
    fn check(
        &mut self,
        schema: &Value,
        value: &Value,
        path: &str,
        depth: usize,
    ) -> Result<(), String> {
        self.steps += 1;
        if self.steps > FORMAT_STEPS || depth > FORMAT_DEPTH {
            return Err("the schema takes too long to check".into());
        }
        let rules = match schema {
            Value::Bool(false) => return Err(format!("{path} is not allowed")),
            Value::Object(_) if value.is_null() && schema["nullable"] == true => return Ok(()),
            Value::Object(rules) => rules,
            _ => return Ok(()),
        };
        for (keyword, rule) in rules {
            let choices = list(rule).iter();
            let mut fits = |choice: &&Value| self.check(choice, value, path, depth + 1).is_ok();
            let holds = match keyword.as_str() {
                "anyOf" => choices.filter(fits).count() > 0,
                "oneOf" => choices.filter(fits).count() == 1,
                "allOf" => choices.into_iter().all(|choice| fits(&choice)),
                _ => plain_rule_holds(keyword, rule, value),
            };
            if !holds {
                return Err(format!("{path} breaks `{keyword}`"));
            }
        }
        self.check_within(rules, value, path, depth + 1)
    }

    fn check_within(
        &mut self,
        rules: &Map<String, Value>,
        value: &Value,
        path: &str,
        depth: usize,
    ) -> Result<(), String> {
        if let Some(target) = rules.get("$ref").and_then(Value::as_str) {
            let schema = self.root.pointer(target.trim_start_matches('#'));
            self.check(
                schema.ok_or(format!("the schema has no {target}"))?,
                value,
                path,
                depth,
            )?;
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let named = rules
                .get("properties")
                .and_then(|properties| properties.get(name));
            if let Some(schema) = named.or(rules.get("additionalProperties")) {
                self.check(
                    schema,
                    field,
                    &format!("{path}.{}", text::head(name, 64)),
                    depth,
                )?;
            }
        }
        if let Some(schema) = rules.get("items") {
            for (at, item) in list(value).iter().enumerate() {
                self.check(schema, item, &format!("{path}[{at}]"), depth)?;
            }
        }
        Ok(())
    }
}

/// A rule about numbers says nothing of a string, and so on.
fn plain_rule_holds(keyword: &str, rule: &Value, value: &Value) -> bool {
    let measure = match keyword {
        "type" => {
            return is_of_type(value, rule)
                || list(rule).iter().any(|name| is_of_type(value, name));
        }
        "enum" => return list(rule).contains(value),
        "const" => return rule == value,
        "required" => {
            let mut names = list(rule).iter().filter_map(Value::as_str);
            return !value.is_object() || names.all(|name| value.get(name).is_some());
        }
        "minLength" | "maxLength" => value.as_str().map(|text| text.chars().count() as f64),
        "minItems" | "maxItems" => value.as_array().map(|items| items.len() as f64),
        _ => value.as_f64(),
    };
    let (Some(measure), Some(bound)) = (measure, rule.as_f64()) else {
        return true;
    };
    match keyword {
        "minimum" | "minLength" | "minItems" => measure >= bound,
        "maximum" | "maxLength" | "maxItems" => measure <= bound,
        "exclusiveMinimum" => measure > bound,
        "exclusiveMaximum" => measure < bound,
        _ => true,
    }
}

/// Unlike a tool's integer, which is repaired, a reply's may be written as `1.0`.
fn is_of_type(value: &Value, name: &Value) -> bool {
    let is_whole = value.as_f64().is_some_and(|number| number.fract() == 0.0);
    name.as_str()
        .is_some_and(|name| scalars::is_of_type(value, name) || (name == "integer" && is_whole))
}
