//! The sanitiser. It takes a tool's output as it comes and holds only what will be shown:
//! valid UTF-8, secrets masked, payloads replaced by references, and the middle left in a file.

use std::io::Write;

use super::payloads::Payloads;
use crate::base::{Block, Spool, Store, text};
use crate::sandbox::Masker;

pub struct Output<'a> {
    store: &'a Store,
    limit: usize,
    /// The start of a character whose end has not come yet.
    undecoded: Vec<u8>,
    masker: Masker,
    payloads: Payloads<'a>,
    /// All the text, until it outgrows the limit; then its start.
    head: String,
    tail: String,
    bytes: usize,
    spill: Option<Spool<'a>>,
    column: usize,
    has_bad_bytes: bool,
}

impl<'a> Output<'a> {
    pub fn new(store: &'a Store, limit: usize) -> Output<'a> {
        Output {
            store,
            limit,
            undecoded: Default::default(),
            masker: Default::default(),
            payloads: Payloads::new(store),
            head: Default::default(),
            tail: Default::default(),
            bytes: 0,
            spill: None,
            column: 0,
            has_bad_bytes: false,
        }
    }

    /// The size of the text so far.
    pub fn bytes(&self) -> usize {
        self.bytes + self.payloads.held()
    }

    /// Whether what has been pushed, if that is all, is not UTF-8.
    pub(crate) fn has_bad_bytes(&self) -> bool {
        self.has_bad_bytes || !self.undecoded.is_empty()
    }

    pub fn push(&mut self, bytes: &[u8]) {
        for block in bytes.chunks(16 << 10) {
            self.undecoded.extend_from_slice(block);
            let unfinished = text::unfinished_end(&self.undecoded);
            let rest = self.undecoded.split_off(self.undecoded.len() - unfinished);
            self.has_bad_bytes |= str::from_utf8(&self.undecoded).is_err();
            let masked = self
                .masker
                .push(&String::from_utf8_lossy(&std::mem::replace(
                    &mut self.undecoded,
                    rest,
                )));
            let text = self.payloads.push(&masked);
            self.keep(&text);
        }
    }

    fn keep(&mut self, text: &str) {
        let was_whole = self.bytes <= self.limit;
        self.bytes += text.len();
        if !was_whole {
            self.tail = text::tail(&(self.tail.clone() + text), self.limit / 4).to_owned();
            return self.spill(text);
        }
        self.head.push_str(text);
        if self.bytes > self.limit {
            let all = std::mem::take(&mut self.head);
            self.spill = self.store.spool().ok();
            self.spill(&all);
            // The rest of the limit is left for the marker.
            self.head = text::head(
                &all,
                (self.limit * 3 / 4).saturating_sub(220).max(self.limit / 4),
            )
            .to_owned();
            self.tail = text::tail(&all, self.limit / 4).to_owned();
        }
    }

    /// Long lines are broken, since `read` pages by lines.
    fn spill(&mut self, text: &str) {
        let Some(spool) = &mut self.spill else { return };
        let mut wrapped = String::with_capacity(text.len());
        for c in text.chars() {
            if self.column >= self.limit / 2 && c != '\n' {
                wrapped.push('\n');
                self.column = 0;
            }
            wrapped.push(c);
            self.column = if c == '\n' {
                0
            } else {
                self.column + c.len_utf8()
            };
        }
        if spool.write_all(wrapped.as_bytes()).is_err() {
            self.spill = None;
        }
    }

    /// The text, ending with our own `last_line` if that is not empty, and then any images.
    pub fn finish(mut self, last_line: &str) -> Vec<Block> {
        let rest =
            self.masker.push(&String::from_utf8_lossy(&self.undecoded)) + &self.masker.finish();
        let rest = self.payloads.push(&rest) + &self.payloads.finish();
        self.keep(&rest);
        let mut shown = self.head;
        if self.bytes > self.limit {
            let next_line = shown.matches('\n').count() + 1;
            let way = match self.spill.map(|spool| spool.keep("txt")) {
                Some(Ok(stored)) => {
                    format!(
                        "For the rest, read {} with offset {next_line}",
                        stored.path.display()
                    )
                }
                _ => "The rest could not be stored; ask for less at a time".to_owned(),
            };
            shown = format!(
                "{shown}\n[Cut: {} in all. {way}.]\n{}",
                text::size(self.bytes as u64),
                self.tail
            );
        }
        if !last_line.is_empty() {
            let line_break = if shown.is_empty() || shown.ends_with('\n') {
                ""
            } else {
                "\n"
            };
            shown = format!("{shown}{line_break}[{last_line}]");
        }
        [Block::text(shown)]
            .into_iter()
            .chain(self.payloads.images)
            .collect()
    }
}
