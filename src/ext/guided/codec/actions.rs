//! What an action comes to: a call, words of peacrab's own, or another attempt.

use peacrab::agent::model::ModelError;
use peacrab::base::Call;

use super::GuidedCodec;
use super::settle::{Settled, stand_in};
use crate::ext::guided::guards::{UNTOLD, objection};
use crate::ext::guided::verbs::{self, CALC, CANNOT, DONE, LACKING, UNKNOWN};
use crate::ext::guided::{grounding, language, progress, sum, when, words};

impl GuidedCodec {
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
                // "I ran 5k in 25 minutes" is a fact, and a note of it has the time.
                let objection =
                    match when::keeps_delay(&progress::values(&call), self.guards().wish) {
                        true => objection("A note reminds nobody. For that, use alarm.", &[])
                            .leaving(&["alarm", "note"]),
                        false => objection(UNTOLD, &[]).leaving(&["alarm"]),
                    };
                self.turn_down(verbs::to_action(&call, None), objection)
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
        let (language, message) = (self.progress.language(), self.guards().wish);
        let is_first_try = self.attempts == 0 && self.guards().looks.is_empty() && !self.must_reply;
        if language.asks(message)
            && self.attempt.overlooks_a_file
            && let Some(read) = self.read_likely_file()
        {
            return Ok(Settled::Call(read));
        }
        if is_first_try && language.asks(message) && !self.listing.files.is_empty() {
            let told = format!(
                "Result:\nRead a file, if one may say. {}\n\n{message}",
                self.listing.text()
            );
            return Err(self.ask_again(verbs::written(CANNOT, []), told));
        }
        let is_for_a_list = language.asks_to_change(message) && language::speaks_of_a_file(message);
        if is_first_try
            && (language.asks_to_keep(message) || is_for_a_list)
            && self.guide.has_verb("add")
        {
            let objection = objection(UNTOLD, &[]).leaving(self.likely_actions());
            return self.turn_down(verbs::written(CANNOT, []), objection);
        }
        if language.asks(message)
            && language.is_personal(message)
            && !message.contains(char::is_numeric)
        {
            return self.look_or_admit(&stand_in());
        }
        self.decline(CANNOT, &language.cannot)
    }

    /// Nothing is unknown before it has been looked for.
    pub(super) fn look_or_admit(&mut self, call: &Call) -> Result<Settled, ModelError> {
        let guards = self.guards();
        let look = guards
            .look_in_file(call, "")
            .or_else(|| guards.search_first(call, guards.wish));
        match look.filter(|_| !self.must_reply) {
            Some(look) => Ok(Settled::Call(look)),
            None => self.decline(UNKNOWN, &self.progress.language().unknown),
        }
    }

    /// Whether `call` is a note, for a wish that has a delay.
    fn notes_a_reminder(&self, call: &Call) -> bool {
        let guards = self.guards();
        let wishes = guards.open_wishes();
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
            if self.must_reply {
                return self.decline(UNKNOWN, &self.progress.language().unknown);
            }
            let hint = self.hint();
            let closes: &[_] = if hint.is_empty() { &[CALC] } else { &[] };
            return self.turn_down(
                action,
                objection(format!("Nobody gave those numbers.{hint}"), closes),
            );
        }
        if is_doubtful && self.attempts == 0 && !self.must_reply {
            let told = format!(
                "Result:\nWrong numbers. Use only those that were given, each once.\n\n{}",
                self.progress.message()
            );
            let failure = self.ask_again(action, told);
            self.left = if self.progress.steps().is_empty() {
                &[CALC]
            } else {
                &[]
            };
            return Err(failure);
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
}
