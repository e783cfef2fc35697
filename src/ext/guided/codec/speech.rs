//! Whether the model's own words reach the user, and what takes their place if not.

use peacrab::agent::model::ModelError;
use peacrab::base::Call;

use super::GuidedCodec;
use super::settle::{Settled, stand_in};
use crate::ext::guided::guards::{Objection, UNTOLD, objection};
use crate::ext::guided::limits::GUIDED_OBJECTIONS;
use crate::ext::guided::verbs::{self, ANSWER, CALC, CHAT, UNKNOWN};
use crate::ext::guided::{grounding, language, render, rows, wishes, words};

const UNDONE: &str = "You have not done that. Do it with an action, or say that you cannot.";
const INVENTED: &str = "The results do not say that.";

const GUESSED: &str = "It has looked nothing up.";

impl GuidedCodec {
    /// Whether the model's own words would come before it has read a file that bears on the wish.
    pub(super) fn overlooks_a_file(&self) -> bool {
        let guards = self.guards();
        !self.must_reply && guards.looks.is_empty() && guards.likely_file().is_some()
    }

    pub(super) fn settle_words(&mut self) -> Result<Settled, ModelError> {
        if self.progress.speech().is_none() || self.owes_a_change() {
            return Ok(Settled::Words(self.skipped()));
        }
        let action = render::speech(&self.progress, &self.attempt.words);
        let is_read_instead = self.attempt.overlooks_a_file && self.progress.is_question();
        if self.only_echoes() && !is_read_instead {
            return self.turn_down_echo(action);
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

    pub(super) fn read_likely_file(&self) -> Option<Call> {
        let read = self.guards().read_likely_file(&stand_in());
        read.filter(|_| !self.must_reply && self.attempt.shown == 0)
    }

    /// Whether its words so far could be the start of the wish, said back.
    pub(super) fn may_echo(&self) -> bool {
        let guards = self.guards();
        !self.must_reply
            && guards.looks.is_empty()
            && grounding::starts_to_echo(&self.attempt.words, guards.wish)
    }

    /// Whether it has only said the wish back, which a model does with one that it has not understood.
    fn only_echoes(&self) -> bool {
        let (wish, language, reply) = (
            self.guards().wish,
            self.progress.language(),
            &self.attempt.words,
        );
        // An answer has the words of its question, and one more. A greeting may be long.
        let is_answer = language.asks(wish)
            && !language.asks(reply)
            && !words::stems(reply).is_subset(&words::stems(wish));
        let may_be_a_greeting = language.name.is_empty() && self.likely_actions().is_empty();
        self.may_echo()
            && !is_answer
            && !may_be_a_greeting
            && self.attempt.shown == 0
            && 3 * words::shared(wish, &self.attempt.words) >= 2 * words::stems(wish).len()
    }

    /// Of several wishes, the model is then given the first alone.
    fn turn_down_echo(&mut self, action: String) -> Result<Settled, ModelError> {
        let (left, part) = (self.likely_actions(), self.first_part().to_owned());
        if part.len() == self.guards().wish.trim().len() || self.attempts > 0 {
            return self.turn_down(action, objection(UNTOLD, &[CHAT]).leaving(left));
        }
        let failure = self.ask_again(action, part);
        (self.left, self.closed) = (left, vec![CHAT.into()]);
        Err(failure)
    }

    /// The row that was asked for, as it stands, if the model has misread it. One that it may have
    /// reckoned with, it can try once more.
    fn row_instead(&self) -> Option<String> {
        let (progress, findings) = (&self.progress, self.progress.findings());
        if let Some(listing) = grounding::listing(progress) {
            return (self.attempts > 0 || self.attempt.shown == 0).then(|| listing.to_owned());
        }
        let mut parts = wishes::parts(self.guards().wish, progress.language()).into_iter();
        let row = parts.find_map(|part| rows::named_in(&findings, part))?;
        let has_only_read = progress
            .steps()
            .iter()
            .all(|step| step.call.name != "memory_search");
        let may_reckon = row.value.contains(char::is_numeric)
            && grounding::has_reckoned(&self.attempt.words, progress)
            && (self.attempts == 0 || grounding::total(progress).is_some());
        let is_anothers =
            progress.language().is_personal(self.guards().wish) && words::contains(row.name, "s");
        (has_only_read && !may_reckon && !is_anothers && self.attempt.shown == 0)
            .then(|| row.line.to_owned())
    }

    /// What the model is told of results that it cannot add up.
    pub(super) fn hint(&self) -> String {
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
            let is_for_a_list =
                language::speaks_of_a_file(self.first_part()) && !progress.is_question();
            return Some(objection(UNDONE, &[]).leaving(if is_for_a_list {
                self.likely_actions()
            } else {
                &[]
            }));
        }

        let guards = self.guards();
        let wish = guards.wish;
        let is_to_be_kept = progress.language().asks_to_keep(wish)
            && !wish.contains(['?', '？'])
            && self.guide.has_verb("note");
        if is_to_be_kept && guards.looks.is_empty() && self.attempts == 0 && !self.must_reply {
            return Some(objection(UNTOLD, &[]).leaving(&["note", "forget"]));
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
            if !grounding::has_reckoned(words, progress) {
                return objection(INVENTED, closes);
            }
            let leaves: &[_] = if grounding::total(progress).is_some() {
                &[CALC, UNKNOWN]
            } else {
                &[]
            };
            objection(format!("{INVENTED}{}", self.hint()), closes).leaving(leaves)
        })
    }
}
