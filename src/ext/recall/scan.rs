//! Finding what was said in a transcript's line without parsing it, which would take ten times as long.

use peacrab::base::{AS_DATA, Millis};
use peacrab::sys::find;

/// An entry says what it is within so many bytes.
const HEAD_BYTES: usize = 200;

pub enum LineKind {
    User,
    Assistant,
    Settings,
    Other,
}

/// What follows `key`, which ends in a colon. A quote inside a string is escaped, so no text can pass for a key.
fn after<'a>(json: &'a [u8], key: &[u8]) -> Option<&'a [u8]> {
    Some(json[find(json, key)? + key.len()..].trim_ascii_start())
}

pub fn kind(line: &[u8]) -> LineKind {
    let head = &line[..line.len().min(HEAD_BYTES)];
    match after(head, b"\"role\":") {
        Some([b'"', b'u', ..]) => LineKind::User,
        Some([b'"', b'a', ..]) => LineKind::Assistant,
        None if find(head, b"\"peacrab.settings\"").is_some() => LineKind::Settings,
        _ => LineKind::Other,
    }
}

/// The inside of the string that `json` starts with, and what follows it.
fn string(json: &[u8]) -> Option<(&[u8], &[u8])> {
    let (json, mut end) = (json.strip_prefix(b"\"")?, 0);
    while let Some(skipped) = find(&json[end..], b"\"") {
        end += skipped;
        if json[..end]
            .iter()
            .rev()
            .take_while(|byte| **byte == b'\\')
            .count()
            % 2
            == 0
        {
            return Some(json.split_at(end));
        }
        end += 1;
    }
    Some((json, &[]))
}

/// The next text block. A call's arguments may have a key `text` too.
fn block(mut json: &[u8]) -> Option<(&[u8], &[u8])> {
    loop {
        let at = find(json, b"\"text\":")?;
        let (before, value) = (json[..at].trim_ascii_end(), &json[at + 7..]);
        if before.ends_with(b"\"text\",") {
            return string(value.trim_ascii_start());
        }
        json = value;
    }
}

pub fn reply(line: &[u8]) -> Option<&[u8]> {
    block(line).map(|(text, _)| text)
}

/// A user's words and what came with them, but not the time, nor a note of peacrab's own.
pub fn each_text(line: &[u8], visit: &mut dyn FnMut(&[u8])) {
    let mut next = block(line).or_else(|| string(after(line, b"\"content\":")?));
    let mut is_first = true;
    while let Some((text, rest)) = next {
        next = block(rest);
        let is_ours = text.starts_with(b"[")
            && next.is_none()
            && (!is_first
                || (find(rest, b"\"note\":").is_some()
                    && find(text, AS_DATA.as_bytes()).is_none()));
        if !is_ours {
            visit(text);
        }
        is_first = false;
    }
}

/// The entry's time, or its message's.
pub fn time(line: &[u8]) -> Option<Millis> {
    let value = after(line, b"\"timestamp\":")?;
    match string(value) {
        Some((iso, _)) => Some(
            str::from_utf8(iso)
                .ok()?
                .parse::<jiff::Timestamp>()
                .ok()?
                .as_millisecond(),
        ),
        None => str::from_utf8(value.split(|byte| !byte.is_ascii_digit()).next()?)
            .ok()?
            .parse()
            .ok(),
    }
}
