//! JSON as people write it: with comments, trailing commas, bare keys and single quotes.

use std::ops::Range;

use serde::de::DeserializeOwned;

use crate::base::text;

/// Where a key stands in the text, by its dotted path, such as `agents.main.model` or `hooks[0].on`.
#[derive(Default)]
pub struct Key {
    pub path: String,
    pub line: usize,
    pub column: usize,
    /// In the strict JSON: the key, and the first token of its value.
    pub name: Range<usize>,
    pub value: Range<usize>,
}

#[derive(Default)]
pub struct Strict {
    /// Strict JSON with the same lines as the source, so that a parser's positions still hold.
    pub json: String,
    pub keys: Vec<Key>,
}

enum Level {
    Object(String),
    Array(usize),
}

/// `rewrite` may change each string value (given with its quotes and escapes), seeing the key it belongs to.
pub fn to_strict<E>(
    source: &str,
    mut rewrite: impl FnMut(&str, Option<&Key>) -> Result<String, E>,
) -> Result<Strict, E> {
    let mut strict = Strict::default();
    let mut levels = Vec::new();
    let (mut line, mut line_start) = (1, 0);
    let mut previous = "";
    let mut rest = source;
    while !rest.is_empty() {
        let blank = blank_len(rest);
        let (token, after) = rest.split_at(if blank > 0 { blank } else { token_len(rest) });
        rest = after;
        if blank > 0 {
            let breaks = token.matches('\n').count();
            strict.json.push_str(&"\n".repeat(breaks));
            if breaks > 0 {
                (line, line_start) = (line + breaks, strict.json.len());
            }
            strict.json.push(' ');
            continue;
        }
        let column = strict.json.len() - line_start + 1;
        let starts_item = matches!(previous, "{" | "[" | ",") && !matches!(token, "}" | "]");
        let is_key = starts_item && matches!(levels.last(), Some(Level::Object(_)));
        if let (true, Some(Level::Object(name))) = (is_key, levels.last_mut()) {
            *name = text::head(token.trim_matches(['"', '\'']), 100).to_owned();
        }
        let is_listed = levels.len() <= 8 && strict.keys.len() < 10_000;
        if starts_item && is_listed {
            strict.keys.push(Key {
                path: path(&levels),
                line,
                column,
                ..Key::default()
            });
        }
        let start = strict.json.len();
        match (token, levels.last_mut()) {
            ("{", _) => levels.push(Level::Object(String::new())),
            ("[", _) => levels.push(Level::Array(0)),
            ("}" | "]", _) => drop(levels.pop()),
            (",", Some(Level::Array(index))) => *index += 1,
            _ => {}
        }
        if token == "," && rest.split_at(blank_len(rest)).1.starts_with(['}', ']']) {
            strict.json.push(' ');
        } else {
            let token = in_double_quotes(token, is_key);
            let is_text = token.starts_with('"') && !is_key;
            strict.json.push_str(&if is_text {
                rewrite(&token, strict.keys.last())?
            } else {
                token
            });
        }
        match strict.keys.last_mut().filter(|_| is_listed) {
            Some(key) if is_key => key.name = start..strict.json.len(),
            Some(key) if starts_item || previous == ":" => key.value = start..strict.json.len(),
            _ => {}
        }
        previous = token;
    }
    Ok(strict)
}

pub fn plain(source: &str) -> Strict {
    let Ok(strict) =
        to_strict::<std::convert::Infallible>(source, |string, _| Ok(string.to_owned()));
    strict
}

pub fn parse<T: DeserializeOwned>(source: &str) -> serde_json::Result<T> {
    serde_json::from_str(&plain(source).json)
}

/// Where each string, word and mark stands in `source`. Space and comments are passed over.
pub fn tokens(source: &str) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + blank_len(source.get(end..)?);
        end = start + token_len(source.get(start..)?);
        (start < end).then_some(start..end)
    })
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || "_$.+-".contains(c)
}

/// A bare key or a string in single quotes, as JSON has them. Any other token stays as it is.
fn in_double_quotes(token: &str, is_key: bool) -> String {
    if is_key && token.starts_with(is_word) {
        return format!("\"{token}\"");
    }
    let Some(inner) = token
        .strip_prefix('\'')
        .and_then(|rest| rest.strip_suffix('\''))
    else {
        return token.to_owned();
    };
    let (mut string, mut chars) = (String::from('"'), inner.chars());
    while let Some(c) = chars.next() {
        match (c, (c == '\\').then(|| chars.next()).flatten()) {
            (_, Some('\'')) => string.push('\''),
            (_, Some(escaped)) => string.extend(['\\', escaped]),
            ('"', None) => string.push_str("\\\""),
            (c, None) => string.push(c),
        }
    }
    string + "\""
}

/// The length of the space and comments that `text` starts with.
fn blank_len(text: &str) -> usize {
    let mut rest = text;
    loop {
        rest = rest.trim_start();
        if rest.starts_with("//") {
            rest = rest.trim_start_matches(|c| c != '\n');
        } else if let Some(comment) = rest.strip_prefix("/*") {
            rest = comment.split_once("*/").map_or("", |(_, after)| after);
        } else {
            return text.len() - rest.len();
        }
    }
}

/// The length of the string, the word or the single character that `text` starts with.
fn token_len(text: &str) -> usize {
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let word = text.len() - text.trim_start_matches(is_word).len();
        return word.max(text.chars().next().map_or(0, char::len_utf8));
    };
    let mut escaped = false;
    for (at, c) in text.char_indices().skip(1) {
        match c {
            '\n' => return at,
            _ if c == quote && !escaped => return at + 1,
            _ => escaped = c == '\\' && !escaped,
        }
    }
    text.len()
}

fn path(levels: &[Level]) -> String {
    let steps = levels.iter().map(|level| match level {
        Level::Object(name) => format!(".{name}"),
        Level::Array(index) => format!("[{index}]"),
    });
    steps.collect::<String>().trim_start_matches('.').to_owned()
}

/// The last key that starts before a position that serde reported, for an error about a small document.
pub fn key_before(json: &[u8], line: usize, column: usize) -> Option<String> {
    let lines = json
        .split_inclusive(|&byte| byte == b'\n')
        .take(line.checked_sub(1)?);
    let before = json
        .get(..lines.map(<[u8]>::len).sum::<usize>() + column)
        .filter(|before| before.len() <= 1 << 16)?;
    let Ok(mut strict) =
        to_strict::<std::convert::Infallible>(&String::from_utf8_lossy(before), |_, _| {
            Ok(String::new())
        });
    strict.keys.pop().map(|key| text::preview(&key.path, 100))
}
