//! A value in the wrong JSON type, as the type that its schema names, where it can mean only that.

use serde_json::{Value, json};

use crate::config::jsonc;

pub fn is_of_type(value: &Value, kind: &str) -> bool {
    match kind {
        "string" => value.is_string(),
        "integer" => value.is_i64() || value.is_u64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        "null" => value.is_null(),
        _ => false,
    }
}

pub fn convert(value: &Value, kind: &str) -> Option<Value> {
    let text = value.as_str().map(str::trim);
    let parsed = text.and_then(|text| jsonc::parse::<Value>(text).ok());
    let meant = parsed.as_ref().unwrap_or(value);
    match (kind, value) {
        (_, Value::Null) => None,
        ("array", _) if meant.is_array() => Some(meant.clone()),
        // Text that sets out as a list and is none has been cut or garbled.
        ("array", _) if text.is_some_and(|text| text.starts_with('[')) => None,
        ("array", _) => Some(json!([value])),
        (_, Value::Array(items)) => match &items[..] {
            [only] if is_of_type(only, kind) => Some(only.clone()),
            _ => None,
        },
        ("string", _) => Some(value.to_string().into()),
        ("integer", _) if !is_of_type(meant, kind) => {
            let whole = meant
                .as_f64()
                .filter(|number| number.fract() == 0.0 && number.abs() < 9e15)?;
            Some((whole as i64).into())
        }
        ("boolean", _) => match text.map_or(value.to_string(), str::to_lowercase).as_str() {
            "true" | "yes" | "1" => Some(true.into()),
            "false" | "no" | "0" => Some(false.into()),
            _ => None,
        },
        _ => Some(meant.clone()).filter(|meant| is_of_type(meant, kind)),
    }
}

pub(crate) fn in_words(kind: &str) -> &str {
    match kind {
        "string" => "text",
        "integer" => "a whole number",
        "number" => "a number",
        "boolean" => "true or false",
        "array" => "a list",
        "object" => "an object",
        other => other,
    }
}
