//! The text as it is written. Spaces, line breaks and opening marks wait until a word follows, so an
//! empty element leaves nothing behind.

use peacrab::base::text;

use crate::ext::fetch::limits::{HTML_INDENT_BYTES, HTML_SPARE_BYTES};

/// The longest superscript or subscript that may lose its parentheses.
const SHORT_SCRIPT_BYTES: usize = 16;

/// What must lie before the next word. Of several, the greatest counts.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Gap {
    #[default]
    None,
    /// An element's edge. It is a space only between digits.
    Edge,
    /// One element ends and another begins. It is a space unless both seem to be one word.
    Join,
    Space,
    /// A line break within a table's row.
    Clause,
    Line,
    Paragraph,
}

/// The state of the text where an element began.
#[derive(Clone, Copy)]
pub struct Position {
    pub length: usize,
    writes: usize,
    pending: usize,
    indent: usize,
}

#[derive(Default)]
pub struct Layout {
    text: String,
    pub gap: Gap,
    /// Opening marks that wait for a word.
    pending: String,
    indent: String,
    /// The indentation of the line that `pending` would start.
    pending_indent: usize,
    writes: usize,
    /// Where the exponent that ends the text has lost its parentheses.
    bare_script: Option<usize>,
    /// How much of the page has been read.
    pub read: usize,
    extras: usize,
    has_omitted: bool,
}

impl Layout {
    pub fn position(&self) -> Position {
        Position {
            length: self.text.len(),
            writes: self.writes,
            pending: self.pending.len(),
            indent: self.indent.len(),
        }
    }

    pub fn has_written_since(&self, position: Position) -> bool {
        self.writes > position.writes
    }

    pub fn ends_with(&self, end: &str) -> bool {
        self.text.ends_with(end)
    }

    pub fn widen(&mut self, gap: Gap) {
        if gap > self.gap {
            self.gap = gap;
        }
    }

    /// Reserves room for bytes that are not in the page, such as indentation. False if the bound is reached.
    pub fn reserve(&mut self, bytes: usize) -> bool {
        let used = self.extras.max(self.text.len() + self.pending.len());
        let fits = used + bytes <= 2 * self.read + HTML_SPARE_BYTES;
        self.extras += if fits { bytes } else { 0 };
        self.has_omitted |= !fits;
        fits
    }

    pub fn open(&mut self, mark: &str) {
        if self.pending.is_empty() {
            self.pending_indent = self.indent.len();
        }
        self.pending.push_str(mark);
    }

    /// Indents the lines after the one that is next to start.
    pub fn add_indent(&mut self, indent: &str) {
        if self.indent.len() < HTML_INDENT_BYTES {
            self.indent.push_str(indent);
        }
    }

    /// Ends what began at `position`: with `mark` if it had words, and else without a trace.
    pub fn close(&mut self, position: Position, mark: &str) {
        self.indent.truncate(position.indent);
        if !self.has_written_since(position) {
            self.pending.truncate(position.pending);
        } else if !mark.is_empty() {
            self.text.push_str(mark);
            self.bare_script = None;
        }
    }

    /// Turns the `^(2)` that has just been closed into `^2`.
    pub fn shorten_script(&mut self, position: Position) {
        let own = (self.text.len() - position.length).min(SHORT_SCRIPT_BYTES);
        let end = text::tail(&self.text, own).strip_suffix(')');
        let Some((before, script)) = end.and_then(|end| end.split_once('(')) else {
            return;
        };
        let is_word = script
            .trim_start_matches(['-', '−'])
            .chars()
            .all(char::is_alphanumeric);
        let is_footnote = script.starts_with('[') && script.ends_with(']');
        if before.ends_with(['^', '_']) && (is_word || is_footnote || script.chars().count() == 1) {
            let parenthesis = self.text.len() - script.len() - 2;
            self.text.pop();
            self.text.remove(parenthesis);
            self.bare_script = Some(parenthesis);
        }
    }

    pub fn words(&mut self, words: &str) {
        for c in words.chars() {
            match c {
                // Places where a word may be broken.
                '\u{ad}' | '\u{200b}' | '\u{2060}' | '\u{feff}' => {}
                _ if c.is_whitespace() => self.widen(Gap::Space),
                _ => {
                    self.flush(c);
                    self.text.push(c);
                }
            }
        }
    }

    pub fn verbatim(&mut self, text: &str) {
        if let Some(first) = text.chars().next() {
            // Indenting only the first line would misalign it.
            if self.gap >= Gap::Line && self.pending.is_empty() {
                self.break_line();
            }
            self.flush(first);
            self.text.push_str(text);
        }
    }

    /// Writes the pending marks, though no word follows them on their line.
    pub fn write_marks(&mut self) {
        if !self.pending.is_empty() {
            self.pending.truncate(self.pending.trim_end().len());
            self.flush(' ');
        }
    }

    fn break_line(&mut self) {
        if !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        if std::mem::take(&mut self.gap) == Gap::Paragraph {
            self.text.push('\n');
        }
        self.bare_script = None;
    }

    /// Writes the pending gap and marks before the character `next`.
    fn flush(&mut self, next: char) {
        let last = self.text.chars().next_back().unwrap_or('\n');
        let next = self.pending.chars().next().unwrap_or(next);
        let both = |is: fn(char) -> bool| is(last) && is(next);
        let two_words =
            last.is_numeric() || next.is_numeric() || (last.is_lowercase() && next.is_uppercase());
        match self.gap {
            Gap::Line | Gap::Paragraph => {
                self.break_line();
                let own = if self.pending.is_empty() {
                    self.indent.len()
                } else {
                    self.pending_indent
                };
                if self.reserve(own) {
                    self.text.push_str(text::head(&self.indent, own));
                }
            }
            _ if last.is_whitespace() => {}
            Gap::Clause if !".,:;!?。".contains(last) => self.text.push_str("; "),
            Gap::Clause | Gap::Space => self.text.push(' '),
            Gap::Join if both(char::is_alphanumeric) && two_words => self.text.push(' '),
            Gap::Join | Gap::Edge if both(char::is_numeric) => self.text.push(' '),
            // `H_2O` would read as an index of `2O`.
            _ if next.is_alphanumeric() => {
                if let Some(parenthesis) = self.bare_script {
                    self.text.insert(parenthesis, '(');
                    self.text.push(')');
                }
            }
            _ => {}
        }
        self.text.push_str(&self.pending);
        self.pending.clear();
        (self.gap, self.bare_script) = (Gap::None, None);
        self.writes += 1;
    }

    pub fn finish(mut self) -> String {
        self.text.truncate(self.text.trim_end().len());
        self.text
            .drain(..self.text.len() - self.text.trim_start().len());
        if self.has_omitted {
            self.text += "\n[Some link addresses, indentation or spanned cells were left out.]";
        }
        self.text
    }
}
