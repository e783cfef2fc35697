//! A value as JSON, Python or Gemma spells it, turned into the text of strict JSON. It stays
//! text, so that its size is checked before it becomes a tree. Nothing open is ever closed for it.

use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::cursor::Cursor;
use super::limits::WRITTEN_DEPTH;

/// Between two of these, nothing is escaped.
const GEMMA_QUOTE: &str = "<|\"|>";
const QUOTES: [&str; 4] = ["\"\"\"", "'''", "\"", "'"];

pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The text of an object, with its fields in the order in which they were written.
#[derive(Default)]
pub struct ObjectText(String);

impl ObjectText {
    pub fn add(&mut self, key: &str, json: &str) {
        if !self.is_empty() {
            self.0.push(',');
        }
        self.0 += &format!("{}:{json}", quoted(key));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn finish(self) -> String {
        format!("{{{}}}", self.0)
    }
}

/// An object. One that is strict already keeps its spelling.
pub fn object(cursor: &mut Cursor) -> Option<String> {
    if !cursor.sees("{") {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(cursor.rest).into_iter::<&RawValue>();
    let Some(Ok(strict)) = values.next() else {
        return value(cursor);
    };
    cursor.rest = cursor.rest.split_at(values.byte_offset()).1;
    Some(strict.get().to_owned())
}

pub fn value(cursor: &mut Cursor) -> Option<String> {
    let mut json = String::new();
    write_value(cursor, &mut json, 0)?;
    Some(json)
}

/// A key, with or without quotes.
pub fn key(cursor: &mut Cursor) -> Option<String> {
    if let Some(word) = cursor.word() {
        return Some(word.to_owned());
    }
    serde_json::from_str(&string(cursor)?).ok()
}

fn write_value(cursor: &mut Cursor, json: &mut String, depth: usize) -> Option<()> {
    if depth > WRITTEN_DEPTH {
        return None;
    }
    let (open, close) = if cursor.eat("{") {
        ("{", "}")
    } else if cursor.eat("[") {
        ("[", "]")
    } else {
        json.push_str(&scalar(cursor)?);
        return Some(());
    };
    json.push_str(open);
    let mut separator = "";
    while !cursor.eat(close) {
        json.push_str(separator);
        separator = ",";
        if open == "{" {
            json.push_str(&quoted(&key(cursor)?));
            cursor.expect(":")?;
            json.push(':');
        }
        write_value(cursor, json, depth + 1)?;
        if !cursor.sees(close) {
            cursor.expect(",")?;
        }
    }
    json.push_str(close);
    Some(())
}

fn scalar(cursor: &mut Cursor) -> Option<String> {
    let json = match cursor.word() {
        None => return string(cursor),
        Some("true" | "True") => "true",
        Some("false" | "False") => "false",
        Some("null" | "None") => "null",
        Some(number) if number.parse::<Number>().is_ok() => number,
        Some(_) => return None,
    };
    Some(json.to_owned())
}

fn string(cursor: &mut Cursor) -> Option<String> {
    if cursor.eat(GEMMA_QUOTE) {
        return cursor.until(GEMMA_QUOTE).map(quoted);
    }
    let quote = QUOTES.into_iter().find(|quote| cursor.eat(quote))?;
    let (mut json, mut chars) = (String::from('"'), cursor.rest.chars());
    while !chars.as_str().starts_with(quote) {
        match chars.next()? {
            '\\' => write_escape(chars.next()?, &mut json)?,
            c => write_char(c, &mut json),
        }
    }
    cursor.rest = chars.as_str().strip_prefix(quote)?;
    Some(json + "\"")
}

fn write_escape(c: char, json: &mut String) -> Option<()> {
    match c {
        '"' | '\\' | '/' | 'b' | 'f' | 'n' | 'r' | 't' | 'u' => json.extend(['\\', c]),
        '\'' => json.push(c),
        // Python gives these a meaning, and a model that writes JSON may mean the backslash.
        '0'..='7' | 'a' | 'v' | 'x' | 'N' | 'U' | '\n' => return None,
        // As in a pattern's `\d`.
        _ => {
            json.push_str("\\\\");
            write_char(c, json);
        }
    }
    Some(())
}

fn write_char(c: char, json: &mut String) {
    match c {
        '"' => json.push_str("\\\""),
        c if c < ' ' => json.push_str(&format!("\\u{:04x}", u32::from(c))),
        c => json.push(c),
    }
}
