//! What a whole reply comes to: a call, words for the user, or another attempt.

use peacrab::agent::model::wire::{DraftCall, finish_calls};
use peacrab::agent::model::{Class, ModelError};
use peacrab::base::{Call, text};

use super::GuidedCodec;
use crate::ext::guided::guards::{Guards, Objection, REPEATED, objection};
use crate::ext::guided::limits::{GUIDED_OBJECTIONS, GUIDED_RESTATED_BYTES};
use crate::ext::guided::verbs::{self, ANSWER, CALC, CANNOT, DONE, LACKING, UNKNOWN};
use crate::ext::guided::{grounding, progress, render, sum, when, wishes, words};

const UNDONE: &str = "You have not done that. Do it with an action, or say that you cannot.";
const INVENTED: &str = "The results do not say that.";
const MAY_BE_A_SUM: &str = " For a total, use calc.";
const GUESSED: &str = "It has looked nothing up.";

/// What a reply of the model comes to.
pub enum Settled {
    Call(Call),
    /// Those of them that have not been shown yet.
    Words(String),
}

impl GuidedCodec {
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
        // By a repeat, the model takes the wish that is left for the one that it has met.
        let is_met = objection.reason == REPEATED;
        // If it has done its work, it only casts about for more.
        let may_retry = match self.wish() {
            Some(_) => !is_met && self.closed.is_empty() && !objection.closes.is_empty(),
            None => !self.progress.has_changed() || self.progress.owes_an_answer(),
        };
        if self.must_reply || !may_retry {
            return Ok(Settled::Words(if is_met {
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
        let wish = self
            .wish()
            .or(Some(self.progress.message()).filter(is_unmet));
        let wish = wish
            .filter(|_| !is_met)
            .map_or(String::new(), |wish| format!("\n\n{wish}"));
        Err(self.ask_again(action, format!("Result:\n{}{wish}", objection.reason)))
    }

    pub(super) fn settle_action(&mut self, call: Call) -> Result<Settled, ModelError> {
        let language = self.progress.language();
        let look = |query| {
            self.guards()
                .look_in_file(&call, query)
                .filter(|_| !self.must_reply)
        };
        match call.name.as_str() {
            DONE => {
                let is_unanswered =
                    self.progress.failure().is_some() && language.asks(self.progress.message());
                let read = is_unanswered.then(|| look("")).flatten();
                Ok(read.map_or(Settled::Words(self.skipped()), Settled::Call))
            }
            name if name == CANNOT
                || LACKING.contains(&name)
                    && call.arguments.as_object().is_some_and(|own| own.is_empty()) =>
            {
                self.refuse()
            }
            UNKNOWN => self.look_or_admit(&call),
            CALC => {
                // Its numbers are made up, and may be in a file.
                let has_numbers = self.progress.said.contains(char::is_numeric);
                match (!has_numbers).then(|| look("")).flatten() {
                    Some(read) => Ok(Settled::Call(read)),
                    None => self.calculate(&call),
                }
            }
            _ if self.must_reply => Ok(Settled::Words(self.skipped())),
            _ if self.attempts == 0 && self.notes_a_reminder(&call) => {
                let told = format!(
                    "Result:\nA note reminds nobody. For that, use alarm.\n\n{}",
                    self.wish().unwrap_or(self.progress.message())
                );
                Err(self.ask_again(verbs::to_action(&call, None), told))
            }
            _ if self.stores_own_reply(&call) => Ok(Settled::Words(self.skipped())),
            _ => match self.guards().check(call.clone()) {
                Ok(call) => Ok(Settled::Call(call)),
                Err(objection) => self.turn_down(verbs::to_action(&call, None), objection),
            },
        }
    }

    /// A model that is asked for a password thinks of what it cannot do, and not of the user's files.
    fn refuse(&mut self) -> Result<Settled, ModelError> {
        let (language, message) = (self.progress.language(), self.progress.message());
        let is_first_try =
            self.attempts == 0 && self.progress.steps().is_empty() && !self.must_reply;
        if is_first_try && language.asks(message) && !self.listing.files.is_empty() {
            let told = format!(
                "Result:\nRead a file, if one may say. {}\n\n{message}",
                self.listing.text()
            );
            return Err(self.ask_again(verbs::written(CANNOT, []), told));
        }
        self.decline(CANNOT, &language.cannot)
    }

    /// Nothing is unknown before it has been looked for.
    fn look_or_admit(&mut self, call: &Call) -> Result<Settled, ModelError> {
        let guards = self.guards();
        let look = match self.wish() {
            Some(wish) => guards.search_first(call, wish),
            None => guards
                .look_in_file(call, "")
                .or_else(|| guards.search_first(call, self.progress.message())),
        };
        match look.filter(|_| !self.must_reply) {
            Some(look) => Ok(Settled::Call(look)),
            None => self.decline(UNKNOWN, &self.progress.language().unknown),
        }
    }

    /// Whether `call` is a note, for a wish that has a delay.
    fn notes_a_reminder(&self, call: &Call) -> bool {
        let wishes = self.progress.wishes_left(&[]);
        verbs::of_call(call).is_some_and(|(verb, _)| verb.name == "note")
            && self.guide.has_verb("alarm")
            && matches!(wishes[..], [wish] if when::has_delay(wish))
    }

    /// Whether `call` would keep as a fact what has no word of the wish that follows a reply.
    fn stores_own_reply(&self, call: &Call) -> bool {
        let is_unrelated = |wish: &String| words::shared(wish, &progress::values(call)) == 0;
        verbs::of_call(call).is_some_and(|(verb, _)| verb.is_for_memory())
            && self.next_wish.as_ref().is_some_and(is_unrelated)
    }

    /// The wish that the model is asked for, if it has met another of the message's.
    fn wish(&self) -> Option<&str> {
        match self.replies.is_empty() {
            true => self.progress.wish_left(),
            false => self.next_wish.as_deref(),
        }
    }

    /// What the user is told if nothing comes of that wish.
    fn skipped(&self) -> String {
        let wish = self
            .wish()
            .filter(|wish| wishes::is_missed(&self.progress, wish, !self.replies.is_empty()));
        wish.map_or(String::new(), |wish| {
            format!("{} {wish}", self.progress.language().skipped)
        })
    }

    /// For `cannot` and `unknown`. Among several wishes, it says which is meant.
    fn decline(&mut self, action: &str, phrase: &str) -> Result<Settled, ModelError> {
        let reply = match self.wish() {
            _ if self.replies.iter().any(|said| said == phrase) => {
                return Ok(Settled::Words(String::new()));
            }
            Some(wish) => format!("“{wish}”: {phrase}"),
            None => phrase.to_owned(),
        };
        self.go_on_after(verbs::written(action, []), reply)
    }

    fn calculate(&mut self, call: &Call) -> Result<Settled, ModelError> {
        let written = call.arguments["sum"].as_str().unwrap_or("").trim();
        let action = verbs::written(CALC, [("sum", &written.into())]);
        if grounding::was_found(written, &self.progress) {
            return self.go_on_after(action, written.to_owned());
        }
        // A sum that has run on until it was cut off is empty. A new number may be right, as for a
        // discount, so the model is asked only once.
        let is_doubtful = written.is_empty() || grounding::swaps_a_number(written, &self.progress);
        if !written.is_empty() && grounding::is_made_up(written, &self.progress) {
            return self.turn_down(action, objection("Nobody gave those numbers.", &[CALC]));
        }
        if is_doubtful && self.attempts == 0 && !self.must_reply {
            let told = format!(
                "Result:\nWrong numbers. Use only those that were given, each once.\n\n{}",
                self.progress.message()
            );
            return Err(self.ask_again(action, told));
        }

        // A number alone is a guess.
        match sum::value(written).filter(|value| value != written) {
            Some(value) => self.go_on_after(
                action,
                format!("{} {written} = {value}", self.progress.language().sum),
            ),
            None => self.turn_down(action, objection("That is no sum.", &[CALC])),
        }
    }

    pub(super) fn settle_words(&mut self) -> Result<Settled, ModelError> {
        if self.progress.speech().is_none() || self.owes_a_change() {
            return Ok(Settled::Words(self.skipped()));
        }
        let action = render::speech(&self.progress, &self.attempt.words);
        match self.fault_of_words() {
            // Its command may have made the change, and the user is told of that.
            Some(_) if self.progress.steps().iter().any(|step| step.is_opaque()) => {
                Ok(Settled::Words(String::new()))
            }
            Some(objection) if objection.reason == GUESSED => {
                let draft = DraftCall {
                    name: UNKNOWN.into(),
                    ..DraftCall::default()
                };
                self.look_or_admit(&finish_calls(vec![draft]).remove(0))
            }
            Some(objection) if objection.reason.starts_with(INVENTED) && self.must_reply => {
                self.decline(UNKNOWN, &self.progress.language().unknown)
            }
            Some(objection) => self.turn_down(action, objection),
            None if self.attempt.streams => Ok(Settled::Words(
                self.attempt.words.split_off(self.attempt.shown),
            )),
            None => self.go_on_after(action, self.attempt.words.clone()),
        }
    }

    /// Whether its change was turned down. Its words would tell of that change all the same.
    fn owes_a_change(&self) -> bool {
        let planned = self.progress.plan().and_then(verbs::named);
        let was_due = planned.is_some_and(|verb| verb.tool == "edit") && self.attempts > 0;
        let has_run_out = self.attempts >= GUIDED_OBJECTIONS
            && !self.closed.is_empty()
            && self.progress.steps().is_empty();
        (was_due || has_run_out) && self.replies.is_empty() && !self.progress.is_question()
    }

    /// What is wrong with the model's own words so far.
    pub(super) fn fault_of_words(&self) -> Option<Objection> {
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

        let is_lookup = progress.speech() == Some(ANSWER)
            && progress.steps().iter().all(|step| !step.is_opaque());
        if progress.steps().is_empty() && grounding::is_guess(words, progress, &self.guide.setting)
        {
            return Some(objection(GUESSED, &[]));
        }
        // It may have misread the results, and may try once more.
        let has_figures = words.contains(char::is_numeric) && findings.contains(char::is_numeric);
        let hint = if has_figures { MAY_BE_A_SUM } else { "" };
        let closes: &[_] = if self.attempts == 0 { &[] } else { &[ANSWER] };
        (is_lookup
            && self.replies.is_empty()
            && grounding::is_invented(words, progress, &self.guide.setting))
        .then(|| objection(format!("{INVENTED}{hint}"), closes))
    }

    /// The last attempt can only reply, which will do for a question.
    fn may_ask_for(&self, wish: &str) -> bool {
        !self.must_reply
            && (self.attempts + 1 < GUIDED_OBJECTIONS || self.progress.language().asks(wish))
    }

    /// Ends with `reply`, unless the message has a further wish.
    fn go_on_after(&mut self, action: String, reply: String) -> Result<Settled, ModelError> {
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
