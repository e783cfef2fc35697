//! One round in the guided style: the request, and the call or the words that the reply comes to.

use std::path::Path;
use std::sync::Arc;

use peacrab::agent::Codec;
use peacrab::agent::model::wire::{self, Finish, Piece, Prompt, Reply, RequestBody};
use peacrab::agent::model::{Class, ModelError};
use peacrab::agent::transcript::History;
use peacrab::base::{Call, Message, text, text_of};
use peacrab::config::{Model, Quirks};

use super::files::Listing;
use super::guards::{Guards, Objection, REPEATED, objection};
use super::guide::{Guide, SPEECH_TOKENS};
use super::language::fill;
use super::limits::{GUIDED_OBJECTIONS, GUIDED_RESTATED_BYTES};
use super::menu::Menu;
use super::progress::{self, Progress};
use super::reader::ActionReader;
use super::verbs::{self, ANSWER, CALC, CANNOT, DONE, LACKING, UNKNOWN};
use super::{confirm, render, sum, words};

const UNDONE: &str = "You have not done that. Do it with an action, or say that you cannot.";

/// What a reply of the model comes to.
enum Settled {
    Call(Call),
    /// Those of them that have not been shown yet.
    Words(String),
}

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
    /// Its reply to one wish, while it is asked for the next.
    reply: Option<String>,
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
            reply: None,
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

    fn guards(&self) -> Guards<'_> {
        Guards {
            guide: &self.guide,
            progress: &self.progress,
            listing: &self.listing,
        }
    }

    /// Fails the attempt, so that the model is asked again, with `told` as the result of `action`.
    fn ask_again(&mut self, action: String, told: String) -> ModelError {
        let failure = format!("its action made no call: {}", text::preview(&told, 200));
        self.attempts += 1;
        if !told.ends_with(REPEATED) {
            self.asides.push((action, told));
        }
        Class::Repairable(self.quirks).failure(failure)
    }

    fn turn_down(&mut self, action: String, objection: Objection) -> Result<Settled, ModelError> {
        // A model that has done its work and is turned down only casts about for more.
        if self.must_reply || self.progress.has_changed() || self.reply.is_some() {
            return Ok(Settled::Words(String::new()));
        }
        self.closed.extend(objection.closes);
        Err(self.ask_again(action, format!("Result:\n{}", objection.reason)))
    }

    fn settle_action(&mut self, call: Call) -> Result<Settled, ModelError> {
        let language = self.progress.language();
        let look = |query| {
            self.guards()
                .look_in_file(&call, query)
                .filter(|_| !self.must_reply)
        };
        match call.name.as_str() {
            DONE => Ok(Settled::Words(String::new())),
            name if name == CANNOT
                || LACKING.contains(&name)
                    && call.arguments.as_object().is_some_and(|own| own.is_empty()) =>
            {
                Ok(Settled::Words(language.cannot.clone()))
            }
            UNKNOWN => Ok(look("").map_or(Settled::Words(language.unknown.clone()), Settled::Call)),
            CALC => {
                // Its numbers are made up, and may be in a file.
                let has_numbers = self.progress.said.contains(char::is_numeric);
                match (!has_numbers).then(|| look("")).flatten() {
                    Some(read) => Ok(Settled::Call(read)),
                    None => self.calculate(&call),
                }
            }
            _ if self.must_reply => Ok(Settled::Words(String::new())),
            _ => match self.guards().check(call.clone()) {
                Ok(call) => Ok(Settled::Call(call)),
                Err(objection) => match self
                    .wish_behind(&call)
                    .filter(|_| objection.reason != REPEATED)
                {
                    Some(wish) => Ok(Settled::Words(fill(&language.failed, &[wish]))),
                    None => self.turn_down(verbs::to_action(&call, None), objection),
                },
            },
        }
    }

    /// The further wish that `call` was meant for. The model is not asked for it again.
    fn wish_behind(&self, call: &Call) -> Option<&str> {
        let wish = self.progress.wish_left();
        wish.filter(|wish| words::shared(wish, &progress::values(call)) > 0)
    }

    fn calculate(&mut self, call: &Call) -> Result<Settled, ModelError> {
        let written = call.arguments["sum"].as_str().unwrap_or("").trim();
        let action = verbs::written(CALC, [("sum", &written.into())]);
        // A number alone is a guess.
        match sum::value(written).filter(|value| value != written) {
            Some(value) => self.go_on_after(
                action,
                format!("{} {written} = {value}", self.progress.language().sum),
            ),
            None => self.turn_down(action, objection("That is no sum.", &[CALC])),
        }
    }

    fn settle_words(&mut self) -> Result<Settled, ModelError> {
        if self.progress.speech().is_none() || self.reply.is_some() {
            return Ok(Settled::Words(String::new()));
        }
        let action = render::speech(&self.progress, &self.attempt.words);
        match self.fault_of_words() {
            // Its command may have made the change, and the user is told of that.
            Some(_) if self.progress.steps().iter().any(|step| step.is_opaque()) => {
                Ok(Settled::Words(String::new()))
            }
            Some(objection) => self.turn_down(action, objection),
            None if self.attempt.streams => Ok(Settled::Words(
                self.attempt.words.split_off(self.attempt.shown),
            )),
            None => self.go_on_after(action, self.attempt.words.clone()),
        }
    }

    /// What is wrong with the model's own words so far.
    fn fault_of_words(&self) -> Option<Objection> {
        let (progress, words) = (&self.progress, &self.attempt.words);
        let findings = progress.findings();
        // A job or a report starts with a note in brackets, and tells of what others have done.
        let relayed = Some(progress.message()).filter(|message| message.starts_with('['));
        let is_report = relayed.is_some()
            && self.must_reply
            && self.attempts == 0
            && progress.steps().is_empty();
        if !is_report
            && progress
                .language()
                .claims(words, &format!("{findings} {}", relayed.unwrap_or("")))
        {
            return Some(objection(UNDONE, &[]));
        }
        // A short number may be a count, or an hour on another clock.
        let is_lookup = progress.speech() == Some(ANSWER)
            && progress.steps().iter().all(|step| !step.is_opaque());
        let told = [&findings, &progress.said, &self.guide.setting];
        let is_invented = |word: &String| {
            words::is_number(word)
                && word.len() > 2
                && !told
                    .iter()
                    .any(|text| text.replace([',', '.'], "").contains(word))
        };
        (is_lookup && words::split(words).iter().any(is_invented))
            .then(|| objection("The results do not say that.", &[ANSWER]))
    }

    /// Ends with `reply`, unless the message has a further wish.
    fn go_on_after(&mut self, action: String, reply: String) -> Result<Settled, ModelError> {
        let wish =
            later_wish(&self.progress, &reply).filter(|_| !self.must_reply && self.reply.is_none());
        let Some(wish) = wish.map(str::to_owned) else {
            return Ok(Settled::Words(reply));
        };
        self.reply = Some(reply);
        Err(self.ask_again(action, wish))
    }
}

/// A wish that is left after `reply`. It follows a question, or has none of a sum's numbers.
fn later_wish<'a>(progress: &'a Progress, reply: &str) -> Option<&'a str> {
    let is_sum = reply.starts_with(&progress.language().sum);
    let (before, _) = progress
        .message()
        .rsplit_once(['?', '？'])
        .unwrap_or_default();
    let is_apart = |wish: &&str| match is_sum {
        true => !words::stems(wish)
            .iter()
            .any(|stem| words::is_number(stem) && reply.contains(stem.as_str())),
        false => !before.is_empty() || progress.speech() == Some(ANSWER),
    };
    let asked = progress
        .steps()
        .iter()
        .map(|step| progress::values(&step.call));
    let deed = asked
        .chain([reply.to_owned()])
        .collect::<Vec<_>>()
        .join(" ");
    let is_order = |wish: &&str| {
        !wish.contains(['?', '？']) && !before.contains(*wish) && words::stems(wish).len() > 2
    };
    let is_later = |wish: &&str| !progress.message().trim_start().starts_with(*wish);
    progress
        .wishes_left(&[deed])
        .into_iter()
        .filter(is_later)
        .filter(is_order)
        .find(is_apart)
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
                && later_wish(&progress, "").is_none(),
            ..Attempt::default()
        };
        (self.progress, self.quirks) = (progress, quirks);
        let menu = Menu {
            guide,
            prompt,
            progress: &self.progress,
            listing: &self.listing,
            closed: &self.closed,
            must_reply: self.must_reply,
            has_replied: self.reply.is_some(),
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
        if !self.attempt.streams || self.fault_of_words().is_some() {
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
        let (rest, call) = std::mem::take(&mut attempt.reader).finish();
        attempt.words += &rest;
        let is_empty = attempt.words.trim().is_empty() && call.is_none();
        // The layout describes the action's JSON, which is not what is stored.
        reply.layout.clear();
        let settled = match call {
            Some(call) => self.settle_action(call)?,
            None => self.settle_words()?,
        };
        let mut lines = [
            self.reply.clone().unwrap_or_default(),
            String::new(),
            String::new(),
        ];
        match settled {
            Settled::Call(call) => reply.calls.push(call),
            Settled::Words(words) => lines[1] = words,
        }
        if reply.calls.is_empty() {
            lines[2] = confirm::confirmation(&self.progress);
            if lines.iter().all(String::is_empty) && self.attempt.shown == 0 && !is_empty {
                lines[2] = confirm::without_change(&self.progress);
            }
        }
        let lines: Vec<_> = lines.into_iter().filter(|line| !line.is_empty()).collect();
        show(Piece::Text(lines.join("\n\n")));
        Ok(reply)
    }
}
