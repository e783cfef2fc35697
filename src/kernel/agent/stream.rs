//! Stage 4. Passes a model's text on as it comes, and keeps the reply equal to what clients have been told.

use super::bad_reply::BadReply;
use super::filter::Filter;
use super::model::wire::{Finish, Piece};
use crate::base::{Call, Event, mask};
use crate::queue::RunEvents;
use crate::sandbox::Masker;

pub struct Stream<'a> {
    events: &'a RunEvents,
    /// The visible text of all rounds.
    pub reply: String,
    /// The length of `reply` before the message in progress.
    settled: usize,
    filter: Filter,
    text_masker: Masker,
    reasoning_masker: Masker,
    /// Reasoning that came as text.
    thought: String,
}

/// One model message, after the filter.
pub struct FilteredReply {
    pub text: String,
    pub thought: String,
    pub silenced: bool,
    pub written_calls: Vec<Call>,
    /// It was cut off inside a written call.
    pub cut_in_call: bool,
    pub bad_reply: Option<BadReply>,
}

impl<'a> Stream<'a> {
    pub fn new(events: &'a RunEvents) -> Stream<'a> {
        Stream {
            events,
            reply: Default::default(),
            settled: 0,
            filter: Default::default(),
            text_masker: Default::default(),
            reasoning_masker: Default::default(),
            thought: Default::default(),
        }
    }

    pub fn begin(&mut self, filter: Filter) {
        *self = Stream {
            reply: std::mem::take(&mut self.reply),
            filter,
            ..Stream::new(self.events)
        };
        self.settle();
    }

    pub fn take(&mut self, piece: Piece) {
        match piece {
            Piece::Text(text) => self.filter.push(&self.text_masker.push(&text)),
            Piece::Reasoning(text) => {
                let delta = self.reasoning_masker.push(&text);
                self.reason(delta);
            }
        }
        self.flush();
    }

    pub fn finish(&mut self, finish: Finish) -> FilteredReply {
        let mut written_calls = Vec::new();
        let rest = self.reasoning_masker.finish();
        self.reason(rest);
        if finish == Finish::Stop {
            self.filter.push(&self.text_masker.finish());
            written_calls = self.filter.finish();
        } else {
            self.filter.cut();
        }
        self.flush();
        let (text, thought) = (self.unsettled().to_owned(), mask(self.thought.trim()));
        FilteredReply {
            text,
            thought,
            silenced: self.filter.silenced,
            written_calls,
            cut_in_call: self.filter.is_in_call(),
            bad_reply: self.filter.bad_reply,
        }
    }

    /// The text of the message in progress.
    pub(crate) fn unsettled(&self) -> &str {
        self.reply.split_at(self.settled).1.trim_start_matches('\n')
    }

    /// The message in progress is stored, and can no longer be taken back.
    pub fn settle(&mut self) {
        self.settled = self.reply.len();
        self.events.settle(self.settled);
    }

    /// Takes back the message in progress.
    pub(crate) fn retract(&mut self) {
        if self.reply.len() > self.settled {
            self.reply.truncate(self.settled);
            self.events.push(Event::Reset {
                text: self.reply.clone(),
            });
        }
    }

    /// Adds text that needs no filter: a command's answer, or a message stored before a restart.
    pub fn say(&mut self, text: &str) {
        self.settle();
        self.show(text);
        self.settle();
    }

    fn flush(&mut self) {
        if std::mem::take(&mut self.filter.withdrawn) {
            self.retract();
        }
        let thought = std::mem::take(&mut self.filter.reasoning);
        self.thought.push_str(&thought);
        self.reason(thought);
        let text = std::mem::take(&mut self.filter.text);
        self.show(&text);
    }

    fn reason(&self, delta: String) {
        if !delta.is_empty() {
            self.events.push(Event::Reasoning { delta });
        }
    }

    fn show(&mut self, text: &str) {
        if !text.is_empty() {
            let starts_later_round = self.settled > 0 && self.reply.len() == self.settled;
            let delta = if starts_later_round {
                format!("\n\n{text}")
            } else {
                text.to_owned()
            };
            self.reply.push_str(&delta);
            self.events.push(Event::Text { delta });
        }
    }
}
