//! Holds back outer space, and words that may turn out to be a silent token at the very end.

use crate::limits::TOKEN_TRIMMINGS;

const TOKENS: [&str; 2] = ["NO_REPLY", "HEARTBEAT_OK"];
/// What models put around a token.
const BEFORE: [char; 6] = ['*', '_', '"', '\'', '[', '('];
const AFTER: [char; 9] = ['*', '_', '"', '\'', ']', ')', '.', '!', '。'];

#[derive(Default)]
pub struct LastLine {
    space: String,
    token: String,
    after: String,
    /// Whole tokens before `token`, with their spaces. They go with it, or are shown with it.
    earlier: String,
    started: bool,
    mid_line: bool,
    /// Without one, a full stop belongs to a list's number.
    line_has_letter: bool,
    /// The last character shown, but for emphasis.
    last: char,
}

impl LastLine {
    pub(crate) fn is_untouched(&self) -> bool {
        !self.started && self.token.is_empty()
    }

    pub fn take(&mut self, c: char, in_code: bool, shown: &mut String) {
        if !self.token.is_empty() {
            if c.is_whitespace() && is_token(&self.token) {
                return self.after.push(c);
            }
            if self.after.is_empty() && may_become_token(&format!("{}{c}", self.token)) {
                return self.token.push(c);
            }
            if is_token(&self.token) && !in_code && may_become_token(&c.to_string()) {
                self.earlier += &std::mem::replace(&mut self.token, c.into());
                self.earlier += &std::mem::take(&mut self.after);
                return;
            }
            self.release(shown);
        }
        if c.is_whitespace() {
            self.mid_line &= c != '\n';
            return self.space.push(c);
        }
        self.token.push(c);
        if in_code || !self.is_between_sentences() || !may_become_token(&self.token) {
            self.release(shown);
        }
    }

    fn is_between_sentences(&self) -> bool {
        if !self.mid_line {
            return true;
        }
        let is_spaced = !self.space.is_empty();
        let is_emoji = self.last >= '\u{2600}' && !self.last.is_alphanumeric();
        let has_ended = ".!?…".contains(self.last) || is_emoji;
        self.line_has_letter && ("。！？".contains(self.last) || (is_spaced && has_ended))
    }

    fn release(&mut self, shown: &mut String) {
        shown.push_str(if self.started { &self.space } else { "" });
        self.token.insert_str(0, &std::mem::take(&mut self.earlier));
        shown.push_str(&self.token);
        self.line_has_letter &= self.mid_line;
        self.line_has_letter |= self.token.contains(char::is_alphabetic);
        if let Some(last) = self.token.trim_end_matches(['*', '_']).chars().next_back() {
            self.last = last;
        }
        self.token.clear();
        self.space.clear();
        std::mem::swap(&mut self.space, &mut self.after);
        (self.started, self.mid_line) = (true, !self.space.contains('\n'));
    }

    /// Returns whether the message ended with a token.
    pub fn finish(&mut self, shown: &mut String) -> bool {
        let silent = is_token(&self.token);
        if !silent && !self.token.is_empty() {
            self.release(shown);
        }
        silent
    }
}

fn is_token(text: &str) -> bool {
    let word = text.trim_start_matches(BEFORE).trim_end_matches(AFTER);
    TOKENS.iter().any(|token| token.eq_ignore_ascii_case(word))
}

fn may_become_token(text: &str) -> bool {
    let word = text.trim_start_matches(BEFORE);
    if text.len() - word.len() > TOKEN_TRIMMINGS {
        return false;
    }
    if is_token(text) {
        return word.len() - word.trim_end_matches(AFTER).len() <= TOKEN_TRIMMINGS;
    }
    let mut starts = TOKENS.iter().filter_map(|token| token.get(..word.len()));
    starts.any(|start| start.eq_ignore_ascii_case(word))
}
