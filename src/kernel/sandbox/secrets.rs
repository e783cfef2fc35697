//! Keeping secrets from what a model reads and writes. `base::masks` knows which they are.

use serde_json::Value;

use crate::base::{Secret, known, mask};

pub fn mask_json(value: &mut Value) {
    match value {
        Value::String(text) => *text = mask(text),
        Value::Array(items) => items.iter_mut().for_each(mask_json),
        Value::Object(fields) => fields.values_mut().for_each(mask_json),
        _ => {}
    }
}

pub(crate) fn holds_mask(text: &str) -> bool {
    known().iter().any(|secret| text.contains(&secret.mask))
}

/// Puts back the secrets that `original` already holds, so that rewriting a file cannot destroy them.
/// Any other mask is refused: writing one must not be a way to obtain its value, nor pass for it.
pub fn restore(text: &str, original: &str) -> Result<String, String> {
    let mut restored = text.to_owned();
    let shown = mask(original);
    for Secret { value, mask } in known().iter().filter(|secret| text.contains(&secret.mask)) {
        let literal = original.matches(mask).count();
        match (literal, shown.matches(mask).count() > literal) {
            (0, true) => restored = restored.replace(mask, value),
            (0, false) => {
                return Err(format!(
                    "the text holds the mask {mask}, and not that secret's value"
                ));
            }
            (_, true) => return Err(format!("the file holds both a secret and its mask, {mask}")),
            (_, false) => {} // the file's own text
        }
    }
    Ok(restored)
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
