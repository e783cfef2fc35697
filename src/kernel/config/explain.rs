//! What is wrong with a config, in words that name the key and the line.

use std::path::Path;

use super::jsonc::Key;
use crate::base::{Error, invalid, text};

pub enum ConfigError {
    /// serde's complaint, at its position in the file.
    Json(serde_json::Error),
    /// In another file that the config depends on.
    Elsewhere(Error),
    /// The key at fault, and what is wrong with it.
    Key(String, String),
    /// The path of a key that nothing claims, its own name, and the names that are valid there.
    UnknownKey(String, String, Vec<String>),
}

impl From<serde_json::Error> for ConfigError {
    fn from(cause: serde_json::Error) -> ConfigError {
        ConfigError::Json(cause)
    }
}

pub type Checked = Result<(), ConfigError>;

pub fn require(holds: bool, key: impl Into<String>, problem: &str) -> Checked {
    if holds {
        Ok(())
    } else {
        Err(ConfigError::Key(key.into(), problem.to_owned()))
    }
}

impl ConfigError {
    pub fn locate(self, file: &Path, keys: &[Key]) -> Error {
        match self {
            ConfigError::Json(cause) => {
                let key = key_at(keys, &cause);
                let line = key
                    .filter(|_| cause.is_data())
                    .map_or(cause.line(), |key| key.line);
                located(file, Some(line), key, &explain(&cause))
            }
            ConfigError::UnknownKey(path, name, valid) => {
                let valid: Vec<_> = valid.iter().map(String::as_str).collect();
                ConfigError::Key(path, unknown("key", &name, &valid)).locate(file, keys)
            }
            ConfigError::Elsewhere(error) => error,
            ConfigError::Key(path, problem) => {
                let line = keys
                    .iter()
                    .rfind(|key| path.starts_with(&key.path))
                    .map(|key| key.line);
                located(
                    file,
                    line,
                    Some(&Key {
                        path,
                        ..Key::default()
                    }),
                    &problem,
                )
            }
        }
    }
}

pub(crate) fn key_at<'a>(keys: &'a [Key], cause: &serde_json::Error) -> Option<&'a Key> {
    keys.iter()
        .rfind(|key| (key.line, key.column) <= (cause.line(), cause.column()))
}

/// `kind` is "key" or "value".
pub fn unknown(kind: &str, wrong: &str, valid: &[&str]) -> String {
    if wrong == "model" && valid.contains(&"agents") {
        let example = r#""agents": {"main": {"model": …}}"#;
        return format!("unknown key `model`; it belongs to an agent, as in {example}");
    }
    let guess = text::nearest(wrong, valid.iter().copied())
        .map_or(".".into(), |near| format!("; did you mean `{near}`?"));
    format!(
        "unknown {kind} `{wrong}`{guess} Valid: {}",
        valid.join(", ")
    )
}

/// serde's complaint, with the nearest valid name, and without a wrong value that might be a secret.
fn explain(cause: &serde_json::Error) -> String {
    let said = cause.to_string();
    let said = said
        .rsplit_once(" at line ")
        .map_or(said.as_str(), |(said, _)| said);
    let mut names = said.split('`').skip(1).step_by(2);
    if let (true, Some(wrong)) = (said.starts_with("unknown "), names.next()) {
        let valid: Vec<&str> = names.collect();
        let kind = if said.starts_with("unknown field") {
            "key"
        } else {
            "value"
        };
        return unknown(kind, wrong, &valid);
    }
    let said = match said.rsplit_once(", expected ") {
        Some((_, expected)) if said.starts_with("invalid type: string") => {
            format!("found text, expected {expected}")
        }
        _ if cause.is_data() => said.to_owned(),
        _ => format!(
            "not valid JSON here ({said}); look for a missing comma, bracket or plain double quote"
        ),
    };
    ["usize", "u64", "u32", "i64"]
        .iter()
        .fold(said, |said, name| said.replace(name, "a whole number"))
        .replace("f64", "a number")
        .replace("sequence", "list")
        .replace("a map", "an object")
        .replace("type: map", "type: object")
}

pub(crate) fn located(file: &Path, line: Option<usize>, key: Option<&Key>, problem: &str) -> Error {
    let line = line.map_or(String::new(), |line| format!(", line {line}"));
    let key = key.map_or(String::new(), |key| format!(", `{}`", key.path));
    invalid(format!("{}{line}{key}: {problem}", file.display()))
}
