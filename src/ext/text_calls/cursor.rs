//! A position in a text. Whitespace before a mark or a word is skipped.

use super::wrapping::CLOSERS;

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub rest: &'a str,
}

impl<'a> Cursor<'a> {
    pub fn new(rest: &'a str) -> Cursor<'a> {
        Cursor { rest }
    }

    pub fn sees(self, mark: &str) -> bool {
        self.sees_any([mark])
    }

    pub fn sees_any<'m>(self, marks: impl IntoIterator<Item = &'m str>) -> bool {
        let rest = self.rest.trim_start();
        marks.into_iter().any(|mark| rest.starts_with(mark))
    }

    /// The model has ended the call, or the whole reply.
    pub fn is_at_close(self) -> bool {
        self.rest.trim_start().is_empty() || self.sees_any(CLOSERS.iter().copied())
    }

    pub fn eat(&mut self, mark: &str) -> bool {
        self.eat_any(&[mark])
    }

    pub fn eat_any(&mut self, marks: &[&str]) -> bool {
        let rest = self.rest.trim_start();
        let Some(after) = marks.iter().find_map(|mark| rest.strip_prefix(mark)) else {
            return false;
        };
        self.rest = after;
        true
    }

    pub fn expect(&mut self, mark: &str) -> Option<()> {
        self.eat(mark).then_some(())
    }

    /// A name or a number.
    pub fn word(&mut self) -> Option<&'a str> {
        let rest = self.rest.trim_start();
        let after = rest.trim_start_matches(|c: char| c.is_alphanumeric() || "_-+.".contains(c));
        let word = rest.split_at(rest.len() - after.len()).0;
        if word.is_empty() {
            return None;
        }
        self.rest = after;
        Some(word)
    }

    /// All before `mark`, space included. The mark is passed.
    pub fn until(&mut self, mark: &str) -> Option<&'a str> {
        let (before, after) = self.rest.split_once(mark)?;
        self.rest = after;
        Some(before)
    }
}
