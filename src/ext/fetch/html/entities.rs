//! Character references. One that is not known stays as it was written.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use encoding_rs::WINDOWS_1252;

/// From the HTML standard's table: all of HTML 4, the Latin and Cyrillic letters, fractions and
/// common signs. The rest is mostly for mathematics, and would triple its size.
static NAMED: LazyLock<BTreeMap<&str, char>> = LazyLock::new(|| {
    let entry = |entry: &'static str| {
        let (name, code) = entry.split_once('=')?;
        Some((name, char::from_u32(u32::from_str_radix(code, 16).ok()?)?))
    };
    let entries = include_str!("entities.txt").split_whitespace();
    entries.filter_map(entry).collect()
});
/// The longest name that may lack its semicolon.
const LONGEST_OLD_NAME: usize = 6;

pub fn decode(text: &str, in_attribute: bool) -> Cow<'_, str> {
    if !text.contains('&') {
        return text.into();
    }
    let mut pieces = text.split('&');
    let mut plain = pieces.next().unwrap_or("").to_owned();
    for piece in pieces {
        let found = match piece.strip_prefix('#') {
            Some(code) => numeric(code),
            None => named(piece, in_attribute),
        };
        let (c, rest) = found.unwrap_or(('&', piece));
        plain.push(c);
        plain.push_str(rest);
    }
    plain.into()
}

fn numeric(text: &str) -> Option<(char, &str)> {
    let (text, radix) = text
        .strip_prefix(['x', 'X'])
        .map_or((text, 10), |hex| (hex, 16));
    let length = text.find(|c: char| !c.is_digit(radix));
    let (digits, rest) = text.split_at(length.unwrap_or(text.len()));
    let c = match u32::from_str_radix(digits, radix) {
        _ if digits.is_empty() => return None,
        // Browsers read these as Windows does: `&#128;` is the euro sign.
        Ok(code @ 0x80..=0x9f) => WINDOWS_1252.decode(&[code as u8]).0.chars().next(),
        Ok(code @ 1..) => char::from_u32(code),
        _ => None,
    };
    let rest = rest.strip_prefix(';').unwrap_or(rest);
    Some((c.unwrap_or(char::REPLACEMENT_CHARACTER), rest))
}

fn named(text: &str, in_attribute: bool) -> Option<(char, &str)> {
    let length = text.find(|c: char| !c.is_ascii_alphanumeric());
    let (name, rest) = text.split_at(length.unwrap_or(text.len()));
    if let Some(rest) = rest.strip_prefix(';') {
        return Some((*NAMED.get(name)?, rest));
    }
    // In an address, `&copy=1` is a parameter.
    if in_attribute || rest.starts_with('=') {
        return None;
    }
    // The oldest names work without a semicolon, as in `&pound5`.
    (2..=name.len().min(LONGEST_OLD_NAME))
        .rev()
        .find_map(|length| {
            let (name, rest) = text.split_at(length);
            let c = *NAMED.get(name)?;
            let is_old = matches!(c, '&' | '<' | '>' | '"' | '\u{a0}'..='\u{ff}');
            (is_old && !rest.starts_with(char::is_alphabetic)).then_some((c, rest))
        })
}
