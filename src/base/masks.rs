//! Masks for the keys and tokens that this process knows. Nothing is guessed from a text's looks.

use std::sync::RwLock;

use crate::limits::SHORTEST_SECRET;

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
    let mut known = KNOWN
        .write()
        .unwrap_or_else(std::sync::PoisonError::into_inner);
    if value.len() < SHORTEST_SECRET || known.iter().any(|secret| secret.value == value) {
        return;
    }
    let mut mask = format!("[secret:{name}]");
    if known.iter().any(|secret| secret.mask == mask) {
        mask = format!("[secret:{name}.{}]", known.len());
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
    const ENDINGS: [&str; 9] = [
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
    if named_so && !value.starts_with('/') {
        register(name, value);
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
