//! One round in the guided style: the request, and the reply as it streams.

mod actions;
mod settle;
mod speech;

use std::path::Path;
use std::sync::Arc;

use peacrab::agent::Codec;
use peacrab::agent::model::wire::{self, Finish, Piece, Prompt, Reply, RequestBody};
use peacrab::agent::model::{Class, ModelError};
use peacrab::agent::transcript::History;
use peacrab::base::{Message, text, text_of};
use peacrab::config::{Model, Quirks};

use self::settle::Settled;
use super::files::Listing;
use super::guide::{Guide, SPEECH_TOKENS};
use super::limits::{GUIDED_OBJECTIONS, GUIDED_RESTATED_BYTES};
use super::menu::Menu;
use super::progress::{self, Progress};
use super::reader::ActionReader;
use super::verbs::CANNOT;
use super::{confirm, render, verbs, wishes};

/// It lasts through one round's attempts with one model.
pub struct GuidedCodec {
    guide: Arc<Guide>,
    progress: Progress,
    listing: Listing,
    quirks: Quirks,
    must_reply: bool,
    attempt: Attempt,
    /// How often the model has been asked again in this round.
    attempts: usize,
    /// The actions of this round that made no call, each with what the model was told. They are not stored.
    asides: Vec<(String, String)>,
    /// The actions that the model has misused in this round.
    closed: Vec<String>,
    /// The only ones that the last objection has left it, if there are any.
    left: &'static [&'static str],
    /// Its replies to the wishes so far, while it is asked for the next.
    replies: Vec<String>,
    /// That wish.
    next_wish: Option<String>,
}

#[derive(Default)]
struct Attempt {
    reader: ActionReader,
    has_text: bool,
    reasoning: String,
    /// The model's own words, and how many bytes of them the user has been shown.
    words: String,
    shown: usize,
    /// Words stream unless a confirmation may have to take their place.
    streams: bool,
    /// A file that has not been read seems to answer the question.
    overlooks_a_file: bool,
    /// Its action is `list`, which the call does not tell from `read`.
    lists: bool,
}

impl GuidedCodec {
    pub fn new(guide: Arc<Guide>) -> GuidedCodec {
        GuidedCodec {
            guide,
            progress: Progress::default(),
            listing: Listing::default(),
            quirks: Quirks::default(),
            must_reply: false,
            attempt: Attempt::default(),
            attempts: 0,
            asides: Vec::new(),
            closed: Vec::new(),
            left: &[],
            replies: Vec::new(),
            next_wish: None,
        }
    }

    /// The most tokens that the history grows by when it is rendered as actions.
    pub fn surplus(history: &History) -> usize {
        let (mut surplus, mut restated) = (0, 0);
        for item in history.items.iter() {
            match &item.message {
                Message::User(user) => {
                    let message = text_of(&user.content);
                    restated = text::tokens(text::head(&message, GUIDED_RESTATED_BYTES));
                }
                Message::Assistant(reply) if reply.calls().next().is_none() => {
                    surplus += SPEECH_TOKENS;
                }
                Message::Assistant(reply) => {
                    let looks = reply.calls().filter(|call| progress::is_read_only(call));
                    surplus += restated * looks.count();
                }
                _ => {}
            }
        }
        surplus
    }
}

impl Codec for GuidedCodec {
    /// `prompt` is what a model would be sent in the native style.
    fn encode(
        &mut self,
        model: &Model,
        quirks: Quirks,
        prompt: &Prompt,
        images: &Path,
    ) -> RequestBody {
        let (guide, progress) = (&*self.guide, Progress::of(prompt.turns));
        if guide.has_verb("read") {
            self.listing = Listing::of(&guide.paths, &progress.made);
        }
        self.must_reply =
            prompt.forbid_tools || progress.must_give_up() || self.attempts >= GUIDED_OBJECTIONS;
        let has_only_looked = progress
            .steps()
            .iter()
            .all(|step| progress::is_read_only(&step.call));
        self.attempt = Attempt {
            streams: !self.must_reply
                && progress.speech().is_some()
                && self.attempts == 0
                && has_only_looked
                && confirm::confirmation(&progress).is_empty()
                && wishes::after(&progress, &[String::new()]).is_none(),
            ..Attempt::default()
        };
        (self.progress, self.quirks) = (progress, quirks);
        self.attempt.overlooks_a_file = self.overlooks_a_file();
        let menu = Menu {
            guide,
            prompt,
            progress: &self.progress,
            listing: &self.listing,
            closed: &self.closed,
            left: match self.left {
                _ if self.must_reply => &[],
                [] if self.owes_a_reminder() && self.progress.reminders.is_empty() => {
                    &["alarm", CANNOT]
                }
                left => left,
            },
            wish: self.guards().wish,
            must_reply: self.must_reply,
            has_replied: !self.replies.is_empty(),
        };
        let format = menu.choices().response_format();
        let mut turns = guide.turns(&self.listing, prompt.turns);
        for (action, told) in &self.asides {
            turns.extend([render::reply(action.clone()), render::message(told.clone())]);
        }
        let guided = Prompt {
            tools: &[],
            turns: &turns,
            ..*prompt
        };
        // Sampling only leads so small a model astray. At temperature 0 it may never stop, hence the
        // output cap. A model that cannot be kept from thinking would loop, and be cut off.
        let (mut quirks, mut model) = (quirks, model.clone());
        quirks.skips_thinking = quirks.can_skip_thinking;
        if !quirks.thinks {
            (quirks.temperature, model.needs_output_cap) = (Some(0.0), true);
        }
        wire::encode_with_format(&model, quirks, &guided, images, &format)
    }

    fn on_piece(&mut self, piece: Piece) -> Piece {
        let text = match &piece {
            Piece::Text(text) => text,
            Piece::Reasoning(text) => {
                self.attempt.reasoning += text;
                return piece;
            }
        };
        self.attempt.has_text |= !text.trim().is_empty();
        self.attempt.words += &self.attempt.reader.push(text);
        let thought = std::mem::take(&mut self.attempt.reader.thought);
        self.attempt.reasoning += &thought;
        if !thought.is_empty() {
            return Piece::Reasoning(thought);
        }
        if !self.attempt.streams || self.may_echo() || self.fault_of_words().is_some() {
            return Piece::Text(String::new());
        }
        let Attempt { words, shown, .. } = &mut self.attempt;
        let from = std::mem::replace(shown, words.len());
        Piece::Text(words.split_at(from).1.to_owned())
    }

    fn finish(
        &mut self,
        mut reply: Reply,
        show: &mut dyn FnMut(Piece),
    ) -> Result<Reply, ModelError> {
        let attempt = &mut self.attempt;
        // Under a schema, some servers file the whole reply as reasoning.
        let is_misfiled = !attempt.has_text && attempt.reasoning.trim_start().starts_with('{');
        if is_misfiled {
            attempt.words = attempt.reader.push(attempt.reasoning.trim_start());
            attempt.shown = 0;
            reply.thinking.clear();
        }
        let has_thought = !is_misfiled && !attempt.reasoning.trim().is_empty();
        if has_thought && reply.finish == Finish::Length && !self.quirks.thinks {
            let quirks = Quirks {
                thinks: true,
                ..self.quirks
            };
            return Err(Class::Repairable(quirks).failure("it was cut off after thinking"));
        }
        attempt.lists = verbs::named(attempt.reader.name()).is_some_and(|verb| verb.name == "list");
        let (rest, call) = std::mem::take(&mut attempt.reader).finish();
        attempt.words += &rest;
        let is_empty = attempt.words.trim().is_empty() && call.is_none();
        // The layout describes the action's JSON, which is not what is stored.
        reply.layout.clear();
        let settled = match call {
            Some(call) => self.settle_action(call)?,
            None => self.settle_words()?,
        };
        let mut lines = [self.replies.join("\n\n"), String::new(), String::new()];
        match settled {
            Settled::Call(call) => {
                // A look can take the place of an action that was cut off.
                if progress::is_read_only(&call) && !call.broken {
                    reply.finish = Finish::Stop;
                }
                reply.calls.push(call);
            }
            Settled::Words(words) => lines[1] = words,
        }
        if reply.calls.is_empty() {
            lines[2] = confirm::confirmation(&self.progress);
            if lines.iter().all(String::is_empty) && self.attempt.shown == 0 && !is_empty {
                lines[2] = confirm::without_change(&self.progress);
            }
        }
        let mut lines: Vec<_> = lines.into_iter().filter(|line| !line.is_empty()).collect();
        if reply.calls.is_empty() && !confirm::ends_early(&self.progress) {
            lines.extend(confirm::unreached(&self.progress, &self.replies));
        }
        show(Piece::Text(lines.join("\n\n")));
        Ok(reply)
    }
}
