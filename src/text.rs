//! String helpers. Every cut goes through `head` or `tail`, so none can split a character.

use std::fmt::Write;
use std::time::Duration;

/// The longest start of `text` that has at most `bytes` bytes.
pub fn head(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len()))
        .rev()
        .find(|&at| text.is_char_boundary(at));
    text.split_at(end.unwrap_or(0)).0
}

/// The longest end of `text` that has at most `bytes` bytes.
pub fn tail(text: &str, bytes: usize) -> &str {
    let start =
        (text.len().saturating_sub(bytes)..text.len()).find(|&at| text.is_char_boundary(at));
    text.split_at(start.unwrap_or(text.len())).1
}

/// About `bytes` of `text`: its start and its end, and a count of what lay between.
pub fn excerpt(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let (start, end) = (head(text, bytes - bytes / 4), tail(text, bytes / 4));
    format!(
        "{start}\n[{} bytes left out]\n{end}",
        text.len() - start.len() - end.len()
    )
}

/// One short line, safe for a log or a terminal.
pub fn preview(text: &str, bytes: usize) -> String {
    let text = text.trim();
    let start = head(text, bytes);
    let line = printable(&start.split_whitespace().collect::<Vec<_>>().join(" "));
    if start.len() < text.len() {
        line + "…"
    } else {
        line
    }
}

/// Shows as escapes the characters that could steer a terminal or reorder what a reader sees.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if reorders || (c.is_control() && c != '\n' && c != '\t') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// A message without BOM, carriage returns, control characters or outer space.
pub fn normalise(text: &str) -> String {
    let mut clean = text.replace("\r\n", "\n").replace('\r', "\n");
    clean.retain(|c| c == '\n' || c == '\t' || !(c.is_control() || c == '\u{feff}'));
    clean.trim().to_owned()
}

/// A file as editors save it (UTF-8, UTF-16 or Latin-1; any line ending) as plain UTF-8 with line feeds.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes
            .chunks_exact(2)
            .map(|pair| unit([pair[0], pair[1]]))
            .collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0xff, 0xfe, ..] | [1..=0x7f, 0, 1..=0x7f, 0, ..] => utf16(bytes, u16::from_le_bytes),
        [0xfe, 0xff, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] => utf16(bytes, u16::from_be_bytes),
        _ => {
            let mut text = String::with_capacity(bytes.len());
            for chunk in bytes.utf8_chunks() {
                text.push_str(chunk.valid());
                text.extend(chunk.invalid().iter().map(|&byte| from_windows_1252(byte)));
            }
            text
        }
    };
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
}

fn from_windows_1252(byte: u8) -> char {
    const FROM_0X80: &str = "€\u{fffd}‚ƒ„…†‡ˆ‰Š‹Œ\u{fffd}Ž\u{fffd}\u{fffd}‘’“”•–—˜™š›œ\u{fffd}žŸ";
    FROM_0X80
        .chars()
        .nth(usize::from(byte).wrapping_sub(0x80))
        .unwrap_or(char::from(byte))
}

/// A guess at the tokens in `text`. Runs correct it with the usage that providers report.
pub fn tokens(text: &str) -> usize {
    let quarters = text.bytes().map(|byte| match byte {
        b'a'..=b'z' | b'A'..=b'Z' | b' ' => 1,
        0x80..=0xbf => 0,
        0xe1..=0xef => 4, // CJK: about a token a character
        0xf0.. => 8,
        _ => 2,
    });
    quarters.sum::<usize>().div_ceil(4)
}

/// The longest start of `text` that has about `budget` tokens at most.
pub fn head_tokens(text: &str, budget: usize) -> &str {
    let mut kept = head(text, budget.saturating_mul(4));
    while tokens(kept) > budget {
        kept = head(kept, kept.len() * 7 / 8);
    }
    kept
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..10_240 => format!("{bytes} bytes"),
        10_240..10_485_760 => format!("{} KiB", bytes >> 10),
        10_485_760..10_737_418_240 => format!("{} MiB", bytes >> 20),
        _ => format!("{} GiB", bytes >> 30),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// FNV-1a. Stored names depend on it, so it must never change. It is no defence against forgery.
#[derive(Clone, Copy)]
pub struct Hash(pub u64);

impl Hash {
    pub fn of(bytes: impl AsRef<[u8]>) -> Hash {
        Hash(0xcbf2_9ce4_8422_2325).and(bytes)
    }

    pub fn and(self, bytes: impl AsRef<[u8]>) -> Hash {
        let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        Hash(bytes.as_ref().iter().fold(self.0, step))
    }

    pub fn hex(self) -> String {
        format!("{:016x}", self.0)
    }
}

pub fn percent_encode(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            let _ = write!(encoded, "%{byte:02X}");
        }
    }
    encoded
}

pub fn percent_decode(text: &str) -> Option<String> {
    let mut bytes = text.bytes();
    let mut decoded = Vec::new();
    while let Some(byte) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        decoded.push(if byte == b'%' {
            (digit()? * 16 + digit()?) as u8
        } else {
            byte
        });
    }
    String::from_utf8(decoded).ok()
}

/// `90s`, `20m`, `1h30m`, `2 days`, `1.5s`, `250ms`. At most ten years.
pub fn duration(text: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_lowercase();
    let mut rest = text.as_str();
    let mut seconds = 0.0;
    loop {
        let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.')?);
        let (unit, after) = after.split_at(
            after
                .find(|c: char| c.is_ascii_digit())
                .unwrap_or(after.len()),
        );
        let scale = match unit.trim() {
            "ms" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            "w" | "week" | "weeks" => 604_800.0,
            _ => return None,
        };
        seconds += number.parse::<f64>().ok()? * scale;
        rest = after;
        if rest.is_empty() {
            return (seconds <= 3.2e8).then(|| Duration::from_secs_f64(seconds));
        }
    }
}

/// The choice with the smallest edit distance to `word`, ignoring case.
pub fn nearest<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 64).to_ascii_lowercase().into_bytes();
    choices.into_iter().min_by_key(|choice| {
        let mut row: Vec<usize> = (0..=word.len()).collect();
        for letter in choice.to_ascii_lowercase().bytes() {
            let mut diagonal = row[0];
            row[0] += 1;
            for at in 0..word.len() {
                let replaced = diagonal + usize::from(word[at] != letter);
                diagonal = row[at + 1];
                row[at + 1] = replaced.min(row[at] + 1).min(diagonal + 1);
            }
        }
        row[word.len()]
    })
}
