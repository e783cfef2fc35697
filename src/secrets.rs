//! Masks for the keys and tokens that this process knows. Nothing is guessed from a text's looks.

use std::sync::RwLock;

struct Secret {
    value: String,
    mask: String,
}

/// Global because the logger and every error need it. Longest first, so that no secret hides part of another.
static KNOWN: RwLock<Vec<Secret>> = RwLock::new(Vec::new());

/// Shorter values, such as the dummy key `none`, would mask ordinary words.
const SHORTEST: usize = 8;

fn known() -> std::sync::RwLockReadGuard<'static, Vec<Secret>> {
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
    if value.len() < SHORTEST || known.iter().any(|secret| secret.value == value) {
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

pub fn mask_json(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::String(text) => *text = mask(text),
        serde_json::Value::Array(items) => items.iter_mut().for_each(mask_json),
        serde_json::Value::Object(fields) => fields.values_mut().for_each(mask_json),
        _ => {}
    }
}

pub fn holds_mask(text: &str) -> bool {
    known().iter().any(|secret| text.contains(&secret.mask))
}

/// Puts back the secrets that `original` already holds, so that rewriting a file cannot destroy them.
/// Other masks stay masks: writing one must not be a way to obtain its value.
pub fn restore(text: &str, original: &str) -> String {
    let known = known();
    let held = known
        .iter()
        .filter(|secret| original.contains(&secret.value));
    held.fold(text.to_owned(), |text, secret| {
        text.replace(&secret.mask, &secret.value)
    })
}

/// Masks text that arrives in pieces, holding back an end that may be the start of a secret.
#[derive(Default)]
pub struct Masker {
    held: String,
}

impl Masker {
    pub fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        let mut ready = mask(&self.held);
        let begun = |secret: &Secret| {
            let lengths = (1..secret.value.len().min(ready.len() + 1)).rev();
            lengths
                .filter_map(|length| secret.value.get(..length))
                .find(|s| ready.ends_with(s))
                .map(str::len)
        };
        let hold = known().iter().filter_map(begun).max().unwrap_or(0);
        self.held = ready.split_off(ready.len() - hold);
        ready
    }

    pub fn finish(&mut self) -> String {
        std::mem::take(&mut self.held)
    }
}
