//! What the black-box tests and the unit tests share.

#![allow(dead_code, unused_imports, reason = "each user takes a part")]

pub mod replies;
pub mod strict;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use serde_json::{Value, json};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

pub fn capture(name: &str) -> String {
    fs::read_to_string(fixture(&format!("captures/{name}.body"))).unwrap()
}

/// Waits for a state, never for a time. The limit only keeps a broken build from hanging.
#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(300);
    while !holds() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[track_caller]
pub fn has(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(whole.contains(part), "expected {part:?} in: {whole:.3000}");
}

#[track_caller]
pub fn lacks(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(
        !whole.contains(part),
        "did not expect {part:?} in: {whole:.3000}"
    );
}

/// The text of valid HTML: only Telegram's tags, balanced, and no bare `>` or `&`.
pub fn visible(html: &str) -> Option<String> {
    let mut pieces = html.split('<');
    let (mut text, mut open) = (pieces.next()?.to_owned(), Vec::new());
    for piece in pieces {
        let (tag, after) = piece.split_once('>')?;
        match (tag.strip_prefix('/'), tag.split(' ').next()?) {
            (Some(closed), _) => _ = open.pop().filter(|name| *name == closed)?,
            (None, name @ ("b" | "i" | "s" | "a" | "code" | "pre" | "blockquote")) => {
                open.push(name)
            }
            _ => return None,
        }
        text += after;
    }
    let plain = text
        .replace("&lt;", "<")
        .replace("&gt;", "<")
        .replace("&amp;", "+");
    (open.is_empty() && !plain.contains(['>', '&'])).then_some(plain)
}
