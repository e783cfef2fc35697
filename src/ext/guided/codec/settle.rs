//! How a round goes on once a reply is whole: with another attempt, with the next wish, or not at all.

use peacrab::agent::model::wire::{DraftCall, finish_calls};
use peacrab::agent::model::{Class, ModelError};
use peacrab::base::{Call, text};

use super::GuidedCodec;
use crate::ext::guided::guards::{Guards, LOOKS, Objection, REPEATED, UNTOLD};
use crate::ext::guided::limits::{GUIDED_OBJECTIONS, GUIDED_RESTATED_BYTES};
use crate::ext::guided::verbs::{self, CALC, CANNOT, UNKNOWN};
use crate::ext::guided::{language, when, wishes, words};

/// What a reply of the model comes to.
pub enum Settled {
    Call(Call),
    /// Those of them that have not been shown yet.
    Words(String),
}

/// A call with an id of its own, for a look that takes the place of words.
pub fn stand_in() -> Call {
    let draft = DraftCall {
        name: UNKNOWN.into(),
        ..DraftCall::default()
    };
    finish_calls(vec![draft]).remove(0)
}

impl GuidedCodec {
    pub(super) fn guards(&self) -> Guards<'_> {
        let next_wish = self.next_wish.as_deref();
        Guards {
            guide: &self.guide,
            progress: &self.progress,
            listing: &self.listing,
            lists: self.attempt.lists,
            wish: next_wish.unwrap_or(self.progress.wish()),
            looks: if next_wish.is_some() {
                &[]
            } else {
                self.progress.looks()
            },
        }
    }

    /// Fails the attempt, so that the model is asked again, with `told` as the result of `action`.
    pub(super) fn ask_again(&mut self, action: String, told: String) -> ModelError {
        let failure = format!("its action made no call: {}", text::preview(&told, 200));
        (self.attempts, self.left) = (self.attempts + 1, &[]);
        if !told.contains(REPEATED) && !told.contains(UNTOLD) {
            self.asides.push((action, told));
        }
        Class::Repairable(self.quirks).failure(failure)
    }

    pub(super) fn turn_down(
        &mut self,
        action: String,
        objection: Objection,
    ) -> Result<Settled, ModelError> {
        // By a repeat, the model takes the wish that is left for the one that it has met.
        let is_met = objection.reason == REPEATED;
        // If it has done its work, it only casts about for more.
        let may_retry = match self.wish() {
            Some(wish) => {
                let narrows = !objection.closes.is_empty() || !objection.leaves.is_empty();
                narrows && self.closed.is_empty() && (!is_met || self.is_untouched(wish))
            }
            None => !self.progress.has_changed() || self.progress.owes_an_answer(),
        };
        if self.must_reply || !may_retry {
            let is_a_request = self
                .wish()
                .is_some_and(|wish| self.progress.requests().contains(&wish));
            return Ok(Settled::Words(if is_met && !is_a_request {
                String::new()
            } else {
                self.skipped()
            }));
        }
        self.closed.extend(objection.closes);
        // Otherwise it replies to the objection.
        let is_unmet = |message: &&str| {
            !self.progress.has_met_a_wish() && message.len() <= GUIDED_RESTATED_BYTES
        };
        let wish = self.wish().or(Some(self.progress.wish()).filter(is_unmet));
        let wish = wish
            .filter(|_| !is_met)
            .map_or(String::new(), |wish| format!("\n\n{wish}"));
        let failure = self.ask_again(action, format!("Result:\n{}{wish}", objection.reason));
        self.left = objection.leaves;
        Err(failure)
    }

    /// Whether the next wish seems to be for a reminder, and none has been set.
    pub(super) fn owes_a_reminder(&self) -> bool {
        let mut steps = self.progress.steps().iter();
        self.wish().is_some_and(|wish| {
            self.is_for_a_reminder(wish) && !self.progress.language().asks(wish)
        }) && steps.all(|step| step.call.name != "cron")
            && self
                .progress
                .plan()
                .and_then(verbs::named)
                .is_none_or(|verb| verb.name != "add")
    }

    /// Whether `wish` starts like "remind me", and has a time.
    fn is_for_a_reminder(&self, wish: &str) -> bool {
        self.guide.has_verb("alarm")
            && when::has_clock_time(wish)
            && language::is_for_the_speaker(wish)
    }

    /// The wish that the model is asked for, if it has met another of the message's.
    fn wish(&self) -> Option<&str> {
        match self.replies.is_empty() {
            true => self.progress.wish_left(),
            false => self.next_wish.as_deref(),
        }
    }

    /// Whether `wish` is a sentence of its own, of which no step has a word.
    fn is_untouched(&self, wish: &str) -> bool {
        let mut steps = self.progress.steps().iter();
        (words::stems(wish).len() > 3 || self.progress.requests().contains(&wish))
            && steps.all(|step| words::shared(wish, &step.deed()) < 2)
    }

    /// What the user is told if nothing comes of that wish.
    pub(super) fn skipped(&self) -> String {
        let wish = self
            .wish()
            .filter(|wish| wishes::is_missed(&self.progress, wish, !self.replies.is_empty()));
        wish.map_or(String::new(), |wish| {
            format!("{} {wish}", self.progress.language().skipped)
        })
    }

    /// For `cannot` and `unknown`. Among several wishes, it says which is meant.
    pub(super) fn decline(&mut self, action: &str, phrase: &str) -> Result<Settled, ModelError> {
        let reply = match self.wish() {
            _ if self.replies.iter().any(|said| said == phrase) => {
                return Ok(Settled::Words(String::new()));
            }
            Some(wish) => format!("“{wish}”: {phrase}"),
            None => phrase.to_owned(),
        };
        self.go_on_after(verbs::written(action, []), reply)
    }

    pub(super) fn first_part(&self) -> &str {
        let wish = self.guards().wish;
        wishes::parts(wish, self.progress.language())
            .first()
            .copied()
            .unwrap_or(wish)
    }

    /// The actions that the form of the wish points to, if it points to any.
    pub(super) fn likely_actions(&self) -> &'static [&'static str] {
        let (wish, language) = (self.first_part(), self.progress.language());
        let numbers = words::split(wish)
            .into_iter()
            .filter(|word| words::is_number(word));
        match () {
            _ if language.asks(wish) && numbers.count() > 1 => &[CALC],
            _ if language.asks(wish) => LOOKS,
            _ if self.is_for_a_reminder(wish) => &["alarm", "reschedule"],
            _ if when::has_clock_time(wish) => &["alarm", "reschedule", "note", CANNOT],
            _ if language.asks_to_keep(wish) => &["note", "forget"],
            _ if language.asks_to_change(wish) && language::speaks_of_a_file(wish) => {
                &["add", "remove"]
            }
            _ if language::speaks_of_a_file(wish) => &["add", "remove", "read"],
            _ => &[],
        }
    }

    /// The last attempt can only reply, which will do for a question.
    fn may_ask_for(&self, wish: &str) -> bool {
        !self.must_reply
            && (self.attempts + 1 < GUIDED_OBJECTIONS || self.progress.language().asks(wish))
    }

    /// Ends with `reply`, unless the message has a further wish.
    pub(super) fn go_on_after(
        &mut self,
        action: String,
        reply: String,
    ) -> Result<Settled, ModelError> {
        if self.replies.contains(&reply) {
            return Ok(Settled::Words(String::new()));
        }
        self.replies.push(reply);
        self.next_wish = wishes::after(&self.progress, &self.replies).map(str::to_owned);
        match self.next_wish.clone() {
            Some(wish) if self.may_ask_for(&wish) => Err(self.ask_again(action, wish)),
            _ => Ok(Settled::Words(self.skipped())),
        }
    }
}
