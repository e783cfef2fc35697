//! Masks for the keys and tokens that this process knows. Nothing is guessed from a text's looks.

use std::path::Path;
use std::sync::{PoisonError, RwLock};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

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
    }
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
