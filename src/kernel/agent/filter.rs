//! The filter before every output. It takes one model message a character at a time,
//! so its result cannot depend on how the text was split.

use std::mem::take;

use super::bad_reply::BadReply;
use super::code_spans::CodeSpans;
use super::last_line::LastLine;
use super::markers::{self, CallParser, Fit, Marker, MarkerRole, TextCalls};
use crate::base::Call;
use crate::extension;
use crate::limits::{FALSE_STARTS, MARK_BYTES};

pub struct Filter {
    /// What may be shown. The caller takes these as they grow.
    pub text: String,
    pub reasoning: String,
    /// The text that the caller has taken so far has turned out to be reasoning.
    pub withdrawn: bool,
    /// A silent token or tag was seen.
    pub silenced: bool,
    pub bad_reply: Option<BadReply>,
    markers: Vec<Marker>,
    tools: Vec<String>,
    mode: Mode,
    /// The possible start of a mark, or all since a mark whose meaning is still open.
    held: String,
    /// The message has ended, and holds no further `</silent>`.
    never_closed: bool,
    /// Reasoning has ended, so no later mark can make reasoning of the answer.
    thought_ended: bool,
    /// The answer shows a pair of reasoning tags, so further closing ones are text too.
    is_about_tags: bool,
    answer_end: Option<&'static str>,
    false_starts: usize,
    passed: Passed,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Text,
    /// Up to this mark.
    Thinking(&'static str),
    Silent,
    /// Dropped if the message ends with it.
    Stamp,
    /// The rest of the message is held, and read when it has ended.
    Calls {
        bare: bool,
    },
    /// The rest of the message is dropped.
    Over,
}

/// What has been let through as text.
#[derive(Default)]
struct Passed {
    all: String,
    mid_line: bool,
    code: CodeSpans,
    last_line: LastLine,
}

impl Passed {
    /// Whether a mark at this place stands in a sentence that is about it.
    fn is_mid_sentence(&self) -> bool {
        let mut before = self.all.chars().rev();
        match before.next() {
            Some(' ') => before.next().is_some_and(|c| c.is_alphabetic() || c == ','),
            // A quotation mark that opens, and not one that closes.
            Some('"' | '\'' | '“' | '(') => before.next().is_none_or(char::is_whitespace),
            _ => false,
        }
    }
}

/// One that leaves calls as they are.
impl Default for Filter {
    fn default() -> Filter {
        Filter {
            text: String::new(),
            reasoning: String::new(),
            withdrawn: false,
            silenced: false,
            bad_reply: None,
            markers: markers::of_text(),
            tools: Vec::new(),
            mode: Mode::Text,
            held: String::new(),
            never_closed: false,
            thought_ended: false,
            is_about_tags: false,
            answer_end: None,
            false_starts: 0,
            passed: Passed::default(),
        }
    }
}

impl Filter {
    /// One that also finds calls, for an agent with tools of these names.
    pub fn with_tools(tools: Vec<String>) -> Filter {
        let mut filter = Filter::default();
        filter.markers.extend(markers::of_calls(&tools));
        filter.tools = tools;
        filter
    }

    pub fn push(&mut self, piece: &str) {
        piece.chars().for_each(|c| self.take(c));
    }

    /// The message ended properly, so what is held can be decided. Returns the calls written in it.
    pub fn finish(&mut self) -> Vec<Call> {
        let mut calls = Vec::new();
        while !self.held.is_empty() {
            let held = take(&mut self.held);
            match std::mem::replace(&mut self.mode, Mode::Text) {
                Mode::Stamp if markers::is_stamp(&held) => {}
                Mode::Text | Mode::Stamp | Mode::Over => self.release(&held),
                Mode::Thinking(_) => self.reasoning.push_str(&held),
                Mode::Silent => {
                    self.never_closed = true;
                    self.push(&held);
                }
                Mode::Calls { bare } => calls = self.read_calls(&held, bare),
            }
        }
        self.silenced |= self.passed.last_line.finish(&mut self.text);
        calls
    }

    /// The message was cut off. What is held is discarded, unless it was never a call.
    pub fn cut(&mut self) {
        while let Mode::Calls { bare } = self.mode {
            let held = take(&mut self.held);
            let is_text = bare || self.passed.is_mid_sentence();
            let is_prose = matches!(self.parse(&held, bare), TextCalls::Prose);
            if !is_text || !is_prose || self.false_starts >= FALSE_STARTS {
                return;
            }
            self.mode = Mode::Text;
            self.false_starts += 1;
            self.release(&held);
        }
    }

    /// The message stands inside a written tool call.
    pub(crate) fn is_in_call(&self) -> bool {
        matches!(self.mode, Mode::Calls { .. })
    }

    fn take(&mut self, c: char) {
        match self.mode {
            Mode::Text => self.take_text(c),
            Mode::Thinking(end) => self.take_thought(c, end),
            Mode::Silent => {
                self.held.push(c);
                if self.held.ends_with("</silent>") {
                    self.enter(Mode::Text);
                }
            }
            Mode::Stamp => {
                self.held.push(c);
                if self.held.len() > MARK_BYTES {
                    let held = take(&mut self.held);
                    self.mode = Mode::Text;
                    self.release(&held);
                }
            }
            Mode::Calls { .. } => self.held.push(c),
            Mode::Over => {}
        }
    }

    fn take_text(&mut self, c: char) {
        if self.held.is_empty() {
            let starts_word = !self.passed.mid_line && (c.is_alphabetic() || c == '{');
            let may_start_mark = starts_word || c == '<' || c == '[';
            if !may_start_mark || self.passed.code.covers_next() {
                return self.show(c);
            }
        }
        self.held.push(c);
        match self.find(|marker| self.counts(marker)) {
            Some((Fit::Whole, role)) => self.act(role),
            Some(_) => {}
            None => {
                let held = take(&mut self.held);
                self.release(&held);
            }
        }
    }

    fn take_thought(&mut self, c: char, end: &'static str) {
        if self.held.is_empty() && c != '<' && c != '[' {
            return self.reasoning.push(c);
        }
        self.held.push(c);
        let ends_it =
            |marker: &Marker| marker.text == end || matches!(marker.role, MarkerRole::Answer(_));
        match self.find(ends_it) {
            Some((Fit::Whole, role @ MarkerRole::Answer(_))) => self.act(role),
            Some((Fit::Whole, _)) => {
                self.thought_ended = true;
                self.enter(Mode::Text);
            }
            Some(_) => {}
            None => {
                let held = take(&mut self.held);
                let mut rest = held.chars();
                self.reasoning.extend(rest.next());
                self.push(rest.as_str());
            }
        }
    }

    /// The first marker that `held` is, or may become.
    fn find(&self, counts: impl Fn(&Marker) -> bool) -> Option<(Fit, MarkerRole)> {
        self.markers.iter().find_map(|marker| {
            let fit = marker.fit(&self.held);
            (fit != Fit::No && counts(marker)).then_some((fit, marker.role))
        })
    }

    fn counts(&self, marker: &Marker) -> bool {
        let passed = &self.passed;
        // Half of the false starts are kept for marks, where giving up fails the attempt.
        let reads_bare = self.false_starts < FALSE_STARTS / 2;
        match marker.role {
            MarkerRole::Silence | MarkerRole::SilentSpan | MarkerRole::Call => true,
            // Special tokens are in no document, so they need no line of their own.
            MarkerRole::Thought(_) | MarkerRole::Answer(_) if marker.text.starts_with("<|") => {
                !passed.is_mid_sentence()
            }
            MarkerRole::Thought(_) | MarkerRole::Answer(_) | MarkerRole::Stamp => !passed.mid_line,
            MarkerRole::Wrapper(_) => self.thought_ended && passed.last_line.is_untouched(),
            MarkerRole::AnswerEnd => self.answer_end == Some(&*marker.text),
            MarkerRole::BareJson => reads_bare && !passed.mid_line,
            MarkerRole::BareName => reads_bare && passed.last_line.is_untouched(),
            MarkerRole::ThoughtEnd if self.is_about_tags => false,
            MarkerRole::ThoughtEnd | MarkerRole::Echo | MarkerRole::TurnEnd | MarkerRole::Noise => {
                !passed.is_mid_sentence()
            }
        }
    }

    /// `held` is a whole mark.
    fn act(&mut self, role: MarkerRole) {
        let mode = match role {
            MarkerRole::Call | MarkerRole::BareJson | MarkerRole::BareName => {
                let bare = role != MarkerRole::Call;
                self.mode = Mode::Calls { bare };
                return;
            }
            MarkerRole::Stamp => {
                self.mode = Mode::Stamp;
                return;
            }
            MarkerRole::SilentSpan if !self.never_closed => Mode::Silent,
            MarkerRole::Thought(end) => Mode::Thinking(end),
            MarkerRole::Echo | MarkerRole::TurnEnd => Mode::Over,
            _ => Mode::Text,
        };
        match role {
            MarkerRole::Silence | MarkerRole::SilentSpan => self.silenced = true,
            MarkerRole::Echo => self.bad_reply = Some(BadReply::Echo),
            MarkerRole::ThoughtEnd if !self.thought_ended && self.was_opened_in_text() => {
                self.is_about_tags = true;
                let held = take(&mut self.held);
                return self.release(&held);
            }
            MarkerRole::ThoughtEnd if !self.thought_ended => self.withdraw(),
            MarkerRole::Answer(end) | MarkerRole::Wrapper(end) => self.answer_end = Some(end),
            MarkerRole::AnswerEnd => (self.answer_end, self.thought_ended) = (None, true),
            // What follows is the header of gpt-oss's next message, which may name a tool.
            MarkerRole::Noise => self.passed.mid_line = false,
            _ => {}
        }
        self.enter(mode);
    }

    /// Whether the end of a thought in `held` closes a tag that was shown as part of a sentence.
    fn was_opened_in_text(&self) -> bool {
        let opens = |marker: &Marker| match marker.role {
            MarkerRole::Thought(end) => end == self.held && self.passed.all.contains(&*marker.text),
            _ => false,
        };
        self.markers.iter().any(opens)
    }

    /// All the text so far was reasoning.
    fn withdraw(&mut self) {
        self.reasoning.push_str(&take(&mut self.passed).all);
        self.text.clear();
        (self.withdrawn, self.thought_ended, self.silenced) = (true, true, false);
    }

    fn parse<'a>(&self, held: &'a str, bare: bool) -> TextCalls<'a> {
        match extension::rows::<CallParser>().next() {
            Some(parser) => (parser.parse)(held, bare.then_some(&self.tools)),
            None => TextCalls::Prose,
        }
    }

    /// Decides what `held` was. What follows a call was written without its result, and is dropped.
    fn read_calls(&mut self, held: &str, bare: bool) -> Vec<Call> {
        let written = self.parse(held, bare);
        // A call that the model only considered, in reasoning that had no opening mark.
        if let TextCalls::Calls(_, rest) = written
            && !self.thought_ended
            && let Some((_, answer)) = rest.split_once("</think>")
        {
            let thought = held.split_at(held.len() - answer.len()).0;
            self.withdraw();
            self.reasoning += thought.trim_end_matches("</think>");
            self.push(answer);
            return Vec::new();
        }
        let is_prose = match written {
            TextCalls::Calls(calls, _) if !bare => return calls,
            TextCalls::Calls(calls, rest) => {
                if self.passed.last_line.is_untouched() && ends_turn(rest, &self.markers) {
                    return calls;
                }
                // With words on its line it is an example. On lines of its own it is in doubt.
                !rest.lines().next().unwrap_or("").trim().is_empty()
            }
            TextCalls::Prose => bare || self.passed.is_mid_sentence(),
            TextCalls::Broken => false,
        };
        if is_prose && self.false_starts < FALSE_STARTS {
            self.false_starts += 1;
            self.release(held);
        } else {
            self.bad_reply = Some(BadReply::BrokenCall);
        }
        Vec::new()
    }

    /// `held` does not start with a mark after all, but one may start within it.
    fn release(&mut self, held: &str) {
        let mut rest = held.chars();
        if let Some(first) = rest.next() {
            self.show(first);
        }
        self.push(rest.as_str());
    }

    fn enter(&mut self, mode: Mode) {
        self.mode = mode;
        self.held.clear();
    }

    fn show(&mut self, c: char) {
        let passed = &mut self.passed;
        passed.all.push(c);
        passed.mid_line = c != '\n' && (passed.mid_line || !c.is_whitespace());
        passed.code.see(c);
        let in_code = passed.code.is_open();
        passed.last_line.take(c, in_code, &mut self.text);
    }
}

/// Whether nothing follows a call but the end of the turn.
fn ends_turn(rest: &str, markers: &[Marker]) -> bool {
    let rest = rest.trim_start();
    let ends =
        |marker: &Marker| marker.role == MarkerRole::TurnEnd && rest.starts_with(&*marker.text);
    rest.is_empty() || markers.iter().any(ends)
}
