//! String helpers. Every cut goes through `head` or `tail`, so none can split a character.

use std::fmt;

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

/// Shows as escapes the characters that could steer a terminal, or reorder or hide what a reader sees.
pub fn printable(text: &str) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n')) {
        return text.to_owned();
    }
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        // No font shows these, and models read them.
        let hides = matches!(c, '\u{e0000}'..='\u{e01ef}');
        if reorders || hides || (c.is_control() && c != '\n' && c != '\t') {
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

/// Puts `> ` before each line but the first, whatever character breaks them.
pub(crate) fn mark_further_lines(text: &str) -> String {
    const BREAKS: [char; 7] = [
        '\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}',
    ];
    text.replace("\r\n", "\n").replace(BREAKS, "\n> ")
}

/// A file's text with plain line feeds, and no byte order mark.
pub struct Decoded {
    pub text: String,
    /// Why some of the text is not what its author wrote.
    pub flaw: Option<&'static str>,
}

/// Reads UTF-8, or what a byte order mark announces. Nothing is guessed.
pub fn decode(bytes: &[u8]) -> Decoded {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let flaw = if malformed {
        Some("is not UTF-8, so some of its characters were read as \u{fffd}")
    } else if text.contains('\0') {
        Some("is not UTF-8 text: it has NUL bytes, as UTF-16 without a byte order mark does")
    } else {
        None
    };
    Decoded {
        text: text.replace("\r\n", "\n").replace('\r', "\n"),
        flaw,
    }
}

/// How many bytes at the end are no whole character.
pub fn unfinished_end(bytes: &[u8]) -> usize {
    bytes
        .utf8_chunks()
        .last()
        .map_or(0, |chunk| chunk.invalid().len())
}

impl Decoded {
    /// What the owner of the file called `name` should be told.
    pub fn warning(&self, name: impl fmt::Display) -> Option<String> {
        self.flaw
            .map(|flaw| format!("{name} {flaw}. Save it as UTF-8."))
    }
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
        0..10_240 => count(bytes as usize, "byte"),
        10_240..10_485_760 => format!("{} KiB", bytes >> 10),
        10_485_760..10_737_418_240 => format!("{} MiB", bytes >> 20),
        _ => format!("{} GiB", bytes >> 30),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Whether the two differ only in letter case, outer space, `_` and `-`.
pub(crate) fn is_spelling_of(written: &str, name: &str) -> bool {
    let letters = |text: &str| text.trim().replace(['_', '-'], "").to_lowercase();
    letters(written) == letters(name)
}

/// ` Did you mean `…`?`, or nothing if no choice is near.
pub fn suggestion<'a>(word: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    nearest(word, choices).map_or(String::new(), |near| format!(" Did you mean `{near}`?"))
}

/// The choice that `word` is most likely a slip for, if any is that near.
pub(crate) fn nearest<'a>(
    word: &str,
    choices: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let word = head(word, 64).to_ascii_lowercase().into_bytes();
    let distance = |choice: &str| {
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
    };
    let (slips, choice) = choices
        .into_iter()
        .map(|choice| (distance(choice), choice))
        .min_by_key(|(slips, _)| *slips)?;
    // Two letters that have changed places count as two slips.
    (slips <= (word.len() / 3).max(2) && slips * 2 <= word.len().max(choice.len()))
        .then_some(choice)
}
