//! Masks for the keys and tokens that this process knows. Nothing is guessed from a text's looks.

use std::path::Path;
use std::sync::{PoisonError, RwLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::net;
use crate::limits::SHORTEST_SECRET;

/// How every mask begins.
pub const OPENING: &str = "[secret:";

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Secret {
    pub value: String,
    pub mask: String,
}

/// Global because the logger and every error need it. Longest first, so that no secret hides part of another.
static KNOWN: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

pub fn known() -> std::sync::RwLockReadGuard<'static, Vec<Secret>> {
    KNOWN
        .read()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
}

pub fn register(name: &str, value: &str) {
    let value = value.trim();
    let value = value.strip_prefix("Bearer ").unwrap_or(value);
    if value.len() >= SHORTEST_SECRET {
        add(name, value);
        for (form, encoded) in encodings(value) {
            add(&format!("{name}.{form}"), &encoded);
        }
    }
}

/// How common programs print a value that they were given.
fn encodings(value: &str) -> Vec<(&'static str, String)> {
    let escaped = |is_special: &dyn Fn(char) -> bool| -> String {
        value
            .chars()
            .flat_map(|c| is_special(c).then_some('\\').into_iter().chain([c]))
            .collect()
    };
    let (percent, json) = (net::percent_encode(value), Value::from(value).to_string());
    let json = json
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(value);
    let in_ascii = |unit: u16| {
        char::from_u32(unit.into())
            .filter(char::is_ascii)
            .map_or(format!("\\u{unit:04x}"), String::from)
    };
    let lower_hex = |(at, part): (usize, &str)| match part.split_at_checked(2).filter(|_| at > 0) {
        Some((hex, rest)) => format!("%{}{rest}", hex.to_lowercase()),
        None => part.to_owned(),
    };
    let lower: String = percent.split('%').enumerate().map(lower_hex).collect();
    let mut forms = vec![
        ("url", percent.replace("%20", "+")),
        ("url", percent.replace("%2F", "/")),
        ("url", lower.replace("%20", "+")),
        ("url", lower),
        ("url", percent),
        ("json", json.to_owned()),
        ("json", json.replace('/', "\\/")),
        ("json", json.encode_utf16().map(in_ascii).collect()),
        ("shell", escaped(&|c| "$`\"\\".contains(c))),
        (
            "shell",
            escaped(&|c| " !\"$&'()*,;<>?[\\]^`{|}".contains(c)),
        ),
        ("shell", value.replace('\'', r"'\''")),
        ("shell", value.replace('\'', r#"'"'"'"#)),
        ("base64", BASE64_STANDARD.encode(value)),
    ];
    // After other bytes, as in `user:password`, its base64 depends on their number. The characters
    // at either end also depend on those bytes.
    for before in 0..3usize {
        let whole = BASE64_STANDARD.encode([&[0; 2][..before], value.as_bytes()].concat());
        let own = (before * 4).div_ceil(3)..(before + value.len()) * 4 / 3;
        let own = whole.get(own).unwrap_or_default();
        forms.extend([
            ("base64", own.to_owned()),
            ("base64", own.replace('+', "-").replace('/', "_")),
        ]);
    }
    forms
}

/// For a process of ours that reads no config.
pub fn take_over(secrets: Vec<Secret>) {
    *KNOWN.write().unwrap_or_else(PoisonError::into_inner) = secrets;
}

fn add(name: &str, value: &str) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    if known.iter().any(|secret| secret.value == value) {
        return;
    }
    let mut mask = format!("{OPENING}{name}]");
    if known.iter().any(|secret| secret.mask == mask) {
        mask = format!("{OPENING}{name}.{}]", known.len());
    }
    let at = known.partition_point(|secret| secret.value.len() >= value.len());
    known.insert(
        at,
        Secret {
            value: value.to_owned(),
            mask,
        },
    );
}

/// Registers a variable or header whose name says that it is a credential.
pub fn register_if_named_so(name: &str, value: &str) {
    const ENDINGS: [&str; 11] = [
        "PW",
        "PWD",
        "KEY",
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASS",
        "CREDENTIALS",
        "AUTHORIZATION",
        "COOKIE",
    ];
    let upper = name.to_ascii_uppercase();
    let named_so = upper
        .split(['_', '-'])
        .any(|word| ENDINGS.iter().any(|ending| word.ends_with(ending)));
    // A key in base64 may start with a slash too, but not with a folder that exists.
    let top = value
        .strip_prefix('/')
        .and_then(|rest| rest.split('/').next());
    let is_path = top.is_some_and(|top| !top.is_empty() && Path::new("/").join(top).exists());
    if named_so && !is_path {
        register(name, value);
    }
}

/// Registers the credentials in an address or a command line that the owner wrote: a password
/// before `@`, and the value after a name that says that it is one.
pub fn register_within(name: &str, text: &str) {
    for (_, rest) in text
        .match_indices("://")
        .map(|(at, mark)| text.split_at(at + mark.len()))
    {
        let authority = rest
            .split(['/', '?', '#', ' ', '"', '\''])
            .next()
            .unwrap_or("");
        if let Some((login, _)) = authority.rsplit_once('@') {
            // With its user and `@`, even a short password is no ordinary word.
            add(name, &format!("{login}@"));
            let password = login
                .split_once(':')
                .map_or(login, |(_, password)| password);
            register(name, password);
            register(
                name,
                &percent_encoding::percent_decode_str(password).decode_utf8_lossy(),
            );
            register(name, &BASE64_STANDARD.encode(login));
        }
    }
    let words: Vec<_> = text
        .split([' ', '\n', '"', '\'', '?', '&', ';'])
        .filter(|word| !["", "Bearer", "Basic"].contains(word))
        .collect();
    for (at, word) in words.iter().enumerate() {
        let next = words
            .get(at + 1)
            .filter(|_| word.starts_with("--") || word.ends_with([':', '=']));
        let (label, value) = match (next, word.split_once('=')) {
            (_, Some(pair)) if !pair.1.is_empty() => pair,
            (Some(next), _) => (word.trim_end_matches([':', '=']), *next),
            _ => continue,
        };
        if !value.starts_with(['$', '-']) {
            register_if_named_so(label.trim_start_matches('-'), value);
        }
    }
}

pub fn mask(text: &str) -> String {
    let mut masked = text.to_owned();
    for secret in known().iter() {
        if masked.contains(&secret.value) {
            masked = masked.replace(&secret.value, &secret.mask);
        }
    }
    masked
}
