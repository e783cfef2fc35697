//! What a whole reply comes to: a call, words for the user, or another attempt.

use peacrab::agent::model::wire::{DraftCall, finish_calls};
use peacrab::agent::model::{Class, ModelError};
use peacrab::base::{Call, text};

use super::GuidedCodec;
use crate::ext::guided::guards::{Guards, LOOKS, Objection, REPEATED, UNTOLD, objection};
use crate::ext::guided::limits::{GUIDED_OBJECTIONS, GUIDED_RESTATED_BYTES};
use crate::ext::guided::verbs::{self, ANSWER, CALC, CANNOT, CHAT, DONE, LACKING, UNKNOWN};
use crate::ext::guided::{grounding, language, progress, render, rows, sum, when, wishes, words};

const UNDONE: &str = "You have not done that. Do it with an action, or say that you cannot.";
const INVENTED: &str = "The results do not say that.";

const GUESSED: &str = "It has looked nothing up.";

/// What a reply of the model comes to.
pub enum Settled {
    Call(Call),
    /// Those of them that have not been shown yet.
    Words(String),
}

/// A call with an id of its own, for a look that takes the place of words.
fn stand_in() -> Call {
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

    /// Whether the model's own words would come before it has read a file that bears on the wish.
    pub(super) fn overlooks_a_file(&self) -> bool {
        let guards = self.guards();
        !self.must_reply && guards.looks.is_empty() && guards.likely_file().is_some()
    }

    /// Fails the attempt, so that the model is asked again, with `told` as the result of `action`.
    fn ask_again(&mut self, action: String, told: String) -> ModelError {
        let failure = format!("its action made no call: {}", text::preview(&told, 200));
        (self.attempts, self.left) = (self.attempts + 1, &[]);
        if !told.contains(REPEATED) && !told.contains(UNTOLD) {
            self.asides.push((action, told));
        }
        Class::Repairable(self.quirks).failure(failure)
    }

    fn turn_down(&mut self, action: String, objection: Objection) -> Result<Settled, ModelError> {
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
        let failure = self.ask_again(action, format!("Result:\n{}{wish}", objection.reason));
        self.left = objection.leaves;
        Err(failure)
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
                // "I ran 5k in 25 minutes" is a fact, and a note of it has the time.
                let objection = match when::has_delay(&progress::values(&call)) {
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
        let (language, message) = (self.progress.language(), self.progress.message());
        let is_first_try =
            self.attempts == 0 && self.progress.steps().is_empty() && !self.must_reply;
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
        self.decline(CANNOT, &language.cannot)
    }

    /// Nothing is unknown before it has been looked for.
    fn look_or_admit(&mut self, call: &Call) -> Result<Settled, ModelError> {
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

    /// Whether `wish` is a sentence of its own, of which no step has a word.
    fn is_untouched(&self, wish: &str) -> bool {
        let mut steps = self.progress.steps().iter();
        words::stems(wish).len() > 3 && steps.all(|step| words::shared(wish, &step.deed()) < 2)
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

    pub(super) fn settle_words(&mut self) -> Result<Settled, ModelError> {
        if self.progress.speech().is_none() || self.owes_a_change() {
            return Ok(Settled::Words(self.skipped()));
        }
        let action = render::speech(&self.progress, &self.attempt.words);
        let is_read_instead = self.attempt.overlooks_a_file && self.progress.is_question();
        if self.only_echoes() && !is_read_instead {
            return self.turn_down(
                action,
                objection(UNTOLD, &[CHAT]).leaving(self.likely_actions()),
            );
        }
        match self.fault_of_words() {
            // Its command may have made the change, and the user is told of that.
            Some(_) if self.progress.steps().iter().any(|step| step.is_opaque()) => {
                Ok(Settled::Words(String::new()))
            }
            Some(objection) if objection.reason == GUESSED => match self.read_likely_file() {
                Some(read) => Ok(Settled::Call(read)),
                None => self.look_or_admit(&stand_in()),
            },
            Some(objection)
                if objection.reason.starts_with(INVENTED)
                    && let Some(row) = self.row_instead() =>
            {
                self.go_on_after(render::speech(&self.progress, &row), row)
            }
            Some(objection)
                if objection.reason.starts_with(INVENTED)
                    && let Some(read) = self.read_likely_file() =>
            {
                Ok(Settled::Call(read))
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

    fn read_likely_file(&self) -> Option<Call> {
        let read = self.guards().read_likely_file(&stand_in());
        read.filter(|_| !self.must_reply)
    }

    /// Whether its words so far could be the start of that.
    pub(super) fn may_echo(&self) -> bool {
        let guards = self.guards();
        !self.must_reply
            && guards.looks.is_empty()
            && grounding::starts_to_echo(&self.attempt.words, guards.wish)
    }

    /// Whether it has only said the wish back, which a model does with one that it has not understood.
    fn only_echoes(&self) -> bool {
        let wish = self.guards().wish;
        self.may_echo()
            && self.attempt.shown == 0
            && 3 * words::shared(wish, &self.attempt.words) >= 2 * words::stems(wish).len()
    }

    /// The actions that the form of the wish points to, if it points to any.
    fn likely_actions(&self) -> &'static [&'static str] {
        let (wish, language) = (self.guards().wish, self.progress.language());
        let numbers = words::split(wish)
            .into_iter()
            .filter(|word| words::is_number(word));
        match () {
            _ if language.asks(wish) && numbers.count() > 1 => &[CALC],
            _ if language.asks(wish) => LOOKS,
            _ if language.has_clock_time(wish) => &["alarm", "reschedule", "add", "note"],
            _ if language::speaks_of_a_file(wish) => &["add", "remove", "read", "create"],
            _ => &[],
        }
    }

    /// The row that was asked for, as it stands, if the model has misread it. One that it may have
    /// reckoned with, it can try once more.
    fn row_instead(&self) -> Option<String> {
        let (progress, findings) = (&self.progress, self.progress.findings());
        let mut parts = wishes::parts(self.guards().wish, progress.language()).into_iter();
        let row = parts.find_map(|part| rows::named_in(&findings, part))?;
        let has_only_read = progress
            .steps()
            .iter()
            .all(|step| step.call.name != "memory_search");
        let may_reckon = row.value.contains(char::is_numeric)
            && grounding::has_reckoned(&self.attempt.words, progress)
            && (self.attempts == 0 || grounding::total(progress).is_some());
        (has_only_read && !may_reckon).then(|| row.line.to_owned())
    }

    /// What the model is told of results that it cannot add up.
    fn hint(&self) -> String {
        let (findings, wish) = (self.progress.findings(), self.guards().wish);
        match (
            grounding::total(&self.progress),
            rows::named_in(&findings, wish),
        ) {
            (Some(sum), _) => format!(" For the total of all, calc {sum}"),
            (None, Some(row)) => format!(" They say: {}. For a sum, use calc.", row.line),
            (None, None) => String::new(),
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
        let is_guess = progress.steps().is_empty()
            && grounding::is_guess(words, progress, &self.guide.setting);
        if is_guess || self.attempt.overlooks_a_file {
            return Some(objection(GUESSED, &[]));
        }
        // It may have misread the results, and may try once more.
        let closes: &[_] = if self.attempts == 0 { &[] } else { &[ANSWER] };
        (is_lookup
            && self.replies.is_empty()
            && grounding::is_invented(words, progress, &self.guide.setting))
        .then(|| {
            let hint = grounding::has_reckoned(words, progress).then(|| self.hint());
            objection(format!("{INVENTED}{}", hint.unwrap_or_default()), closes)
        })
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
