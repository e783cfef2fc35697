//! Typos in a config that can mean only one thing: a name in other letter case, a number in
//! quotes, one item where a list is wanted. Each is mended where serde complains of it.

use serde_json::{Value, json};

use super::explain::{ConfigError, key_at};
use super::jsonc::Strict;
use crate::base::text;

/// The document with the mistake mended, on the same lines.
pub fn mend(strict: &Strict, mistake: &ConfigError) -> Option<String> {
    let spelt = |written: &str, valid: &[&str]| {
        valid
            .iter()
            .find(|name| text::is_spelling_of(written, name) && written != **name)
            .map(|name| json!(name).to_string())
    };
    let (span, meant) = match mistake {
        ConfigError::UnknownKey(path, name, valid) => {
            let valid: Vec<_> = valid.iter().map(String::as_str).collect();
            let key = strict.keys.iter().find(|key| key.path == *path)?;
            (key.name.clone(), spelt(name, &valid)?)
        }
        ConfigError::Json(cause) if cause.is_data() => {
            let (key, said) = (key_at(&strict.keys, cause)?, cause.to_string());
            let names: Vec<&str> = said.split('`').skip(1).step_by(2).collect();
            match names.split_first() {
                Some((wrong, valid)) if said.starts_with("unknown field") => {
                    (key.name.clone(), spelt(wrong, valid)?)
                }
                Some((wrong, valid)) if said.starts_with("unknown variant") => {
                    (key.value.clone(), spelt(wrong, valid)?)
                }
                _ => (
                    key.value.clone(),
                    retyped(
                        strict.json.get(key.value.clone())?,
                        said.rsplit_once(", expected ")?.1,
                    )?,
                ),
            }
        }
        ConfigError::Key(path, _) if path.ends_with(".api") || path.ends_with(".toolStyle") => {
            let value = strict
                .keys
                .iter()
                .find(|key| key.path == *path)?
                .value
                .clone();
            let written: String = serde_json::from_str(strict.json.get(value.clone())?).ok()?;
            (
                value,
                json!(written.trim().to_lowercase().replace('_', "-")).to_string(),
            )
        }
        _ => return None,
    };
    let mut mended = strict.json.clone();
    mended.replace_range(span, &meant);
    (mended != strict.json).then_some(mended)
}

fn retyped(written: &str, expected: &str) -> Option<String> {
    let value: Value = serde_json::from_str(written).ok()?;
    let text = value
        .as_str()
        .map_or(written.to_owned(), |text| text.trim().to_lowercase());
    let number = text
        .parse::<f64>()
        .ok()
        .filter(|number| number.abs() < 9e15);
    match expected.split(" at line").next()? {
        "usize" | "u64" | "u32" | "i64" => number
            .filter(|number| number.fract() == 0.0)
            .map(|whole| (whole as i64).to_string()),
        "f64" => number.map(|number| number.to_string()),
        "a boolean" => ["true", "false"].contains(&text.as_str()).then_some(text),
        "a string" if value.is_number() || value.is_boolean() => Some(json!(written).to_string()),
        // Words with spaces between them could be one item or several.
        "a sequence" if !value.is_null() && !text.contains([' ', ',']) => {
            Some(format!("[{written}]"))
        }
        _ => None,
    }
}
