//! The filter before every output. It takes one model message a character at a time,
//! so its result cannot depend on how the text was split.

use crate::base::message::Call;
use crate::model::wire::text_calls;

const TOKENS: [&str; 2] = ["NO_REPLY", "HEARTBEAT_OK"];
const TAGS: [&str; 5] = [
    "<silent>",
    "<silent/>",
    "<silent />",
    "<think>",
    text_calls::OPEN,
];
const END_OF_THOUGHT: &str = "</think>";

#[derive(Default)]
pub struct Filter {
    /// What may be shown. The caller takes these as they grow.
    pub text: String,
    pub reasoning: String,
    /// A silent token or tag was seen.
    pub hushed: bool,
    finds_calls: bool,
    mode: Mode,
    /// The possible start of a tag, or all since a tag whose meaning is still open.
    held: String,
    /// The message has ended, and holds no further `</silent>`.
    never_closed: bool,
    code: CodeSpans,
    last_line: LastLine,
}

#[derive(Default, PartialEq)]
enum Mode {
    #[default]
    Text,
    Thinking,
    Silent,
    Calls,
}

impl Filter {
    pub fn new(finds_calls: bool) -> Filter {
        Filter {
            finds_calls,
            ..Filter::default()
        }
    }

    pub fn push(&mut self, piece: &str) {
        piece.chars().for_each(|c| self.take(c));
    }

    /// The message ended properly, so what is held can be decided. Returns the calls written in it.
    /// A message that was cut off is simply not finished, which discards what is held.
    pub fn finish(&mut self) -> Vec<Call> {
        let mut calls = Vec::new();
        while self.mode != Mode::Text || !self.held.is_empty() {
            let held = std::mem::take(&mut self.held);
            match std::mem::take(&mut self.mode) {
                Mode::Text => held.chars().for_each(|c| self.show(c)),
                Mode::Thinking => self.reasoning.push_str(&held),
                Mode::Silent => {
                    self.never_closed = true;
                    self.push(&held);
                }
                Mode::Calls => {
                    calls = text_calls::parse(&held);
                    self.finds_calls = false;
                    self.push(if calls.is_empty() { &held } else { "" });
                }
            }
        }
        self.hushed |= self.last_line.finish(&mut self.text);
        calls
    }

    /// The message stands inside a written tool call.
    pub fn is_in_call(&self) -> bool {
        self.mode == Mode::Calls
    }

    fn take(&mut self, c: char) {
        if self.mode == Mode::Text && self.held.is_empty() && (c != '<' || self.code.covers_next())
        {
            return self.show(c);
        }
        self.held.push(c);
        match self.mode {
            Mode::Text => self.match_tag(),
            Mode::Thinking if self.held == END_OF_THOUGHT => self.enter(Mode::Text),
            Mode::Thinking if !END_OF_THOUGHT.starts_with(&self.held) => {
                let restart = self.held.split_off(self.held.len() - usize::from(c == '<'));
                self.reasoning
                    .push_str(&std::mem::replace(&mut self.held, restart));
            }
            Mode::Silent if self.held.ends_with("</silent>") => self.enter(Mode::Text),
            _ => {}
        }
    }

    fn match_tag(&mut self) {
        let counts = |tag: &&&str| match **tag {
            "<think>" => self.last_line.is_untouched(),
            text_calls::OPEN => self.finds_calls,
            _ => true,
        };
        match TAGS
            .iter()
            .filter(counts)
            .find(|tag| tag.starts_with(&self.held))
        {
            Some(tag) if *tag != self.held => {}
            Some(&"<think>") => self.enter(Mode::Thinking),
            Some(&text_calls::OPEN) => self.mode = Mode::Calls,
            Some(&tag) => {
                self.hushed = true;
                self.enter(if tag == "<silent>" && !self.never_closed {
                    Mode::Silent
                } else {
                    Mode::Text
                });
            }
            None => {
                let rest = self.held.split_off(1);
                self.held.clear();
                self.show('<');
                self.push(&rest);
            }
        }
    }

    fn enter(&mut self, mode: Mode) {
        self.mode = mode;
        self.held.clear();
    }

    fn show(&mut self, c: char) {
        self.code.see(c);
        self.last_line
            .take(c, self.code.open.is_some(), &mut self.text);
    }
}

/// Tracks Markdown code, in which tags and tokens are only text.
#[derive(Default)]
struct CodeSpans {
    open: Option<Marks>,
    run: Option<Marks>,
    mid_line: bool,
    /// The open code began on this line.
    opened_here: bool,
}

/// A run of backticks or tildes.
#[derive(Clone, Copy)]
struct Marks {
    mark: char,
    count: usize,
    starts_line: bool,
}

impl Marks {
    fn is_fence(self) -> bool {
        self.starts_line && self.count >= 3
    }
}

impl CodeSpans {
    /// Whether a next character that is no mark would be code.
    fn covers_next(&mut self) -> bool {
        if let Some(run) = self.run.take() {
            match self.open {
                None if run.is_fence() || run.mark == '`' => {
                    (self.open, self.opened_here) = (Some(run), true)
                }
                Some(open) if open.mark == run.mark => {
                    let closes_fence =
                        run.count >= open.count && (run.starts_line || self.opened_here);
                    self.open.take_if(|open| {
                        if open.is_fence() {
                            closes_fence
                        } else {
                            run.count == open.count
                        }
                    });
                }
                _ => {}
            }
        }
        self.open.is_some()
    }

    fn see(&mut self, c: char) {
        if let Some(run) = self.run.as_mut().filter(|run| run.mark == c) {
            run.count += 1;
            return;
        }
        self.covers_next();
        match c {
            '`' | '~' => {
                self.run = Some(Marks {
                    mark: c,
                    count: 1,
                    starts_line: !self.mid_line,
                })
            }
            '\n' => {
                self.open.take_if(|open| !open.is_fence()); // a stray backtick ends with its line
                self.opened_here = false;
            }
            _ => {}
        }
        self.mid_line = c != '\n' && (self.mid_line || !c.is_whitespace());
    }
}

/// Holds back outer space, and a line that may turn out to be a silent token at the very end.
#[derive(Default)]
struct LastLine {
    space: String,
    token: String,
    after: String,
    started: bool,
    mid_line: bool,
}

impl LastLine {
    fn is_untouched(&self) -> bool {
        !self.started && self.token.is_empty()
    }

    fn take(&mut self, c: char, in_code: bool, shown: &mut String) {
        if !self.token.is_empty() {
            if c.is_whitespace() && TOKENS.contains(&self.token.as_str()) {
                return self.after.push(c);
            }
            let goes_on = |token: &&str| {
                token
                    .strip_prefix(&self.token)
                    .is_some_and(|rest| rest.starts_with(c))
            };
            if self.after.is_empty() && TOKENS.iter().any(goes_on) {
                return self.token.push(c);
            }
            self.release(shown);
        }
        if c.is_whitespace() {
            self.mid_line &= c != '\n';
            return self.space.push(c);
        }
        self.token.push(c);
        if self.mid_line || in_code || !TOKENS.iter().any(|token| token.starts_with(c)) {
            self.release(shown);
        }
    }

    fn release(&mut self, shown: &mut String) {
        shown.push_str(if self.started { &self.space } else { "" });
        shown.push_str(&self.token);
        self.token.clear();
        self.space.clear();
        std::mem::swap(&mut self.space, &mut self.after);
        (self.started, self.mid_line) = (true, !self.space.contains('\n'));
    }

    /// Returns whether the last line was a token.
    fn finish(&mut self, shown: &mut String) -> bool {
        let silent = TOKENS.contains(&self.token.as_str());
        if !silent && !self.token.is_empty() {
            self.release(shown);
        }
        silent
    }
}
