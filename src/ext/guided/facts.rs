//! The guard of `note`: a fact is kept once, and only as it was said.

use peacrab::base::Call;
use serde_json::json;

use super::guards::{Checked, Guards, LOOKS, Objection, UNTOLD, objection, with_arguments};
use super::limits::GUIDED_RESTATED_BYTES;
use super::verbs::{CANNOT, CHAT, FACT_LEAD, LACKING, bare_fact};
use super::{language, wishes, words};

impl Guards<'_> {
    /// `fact`, if each of its words was said or is in `known`. Where the model has only reworded the
    /// message, the message itself.
    pub fn as_said(&self, fact: &str, known: &str) -> Result<String, Objection> {
        let progress = self.progress;
        let heard = words::weighty(&format!(
            "{} {known} {}",
            progress.said,
            progress.findings()
        ));
        let (said, unsaid): (Vec<_>, Vec<_>) = words::weighty(fact)
            .into_iter()
            .partition(|word| heard.contains(word));
        let lines = progress
            .message()
            .lines()
            .filter(|line| !line.starts_with('['));
        let whole = match progress.has_several_requests() {
            true => self.wish.to_owned(),
            false => lines.collect::<Vec<_>>().join(" "),
        };
        // Of several wishes, the one that it is about.
        let mut parts = wishes::parts(&whole, progress.language());
        parts.retain(|part| words::shared(part, fact) > 0);
        let message = if let [part] = parts[..] {
            part.to_owned()
        } else {
            whole.clone()
        };
        let is_translated = !progress.language().name.is_empty();
        // A model that is asked for a fact may note its answer.
        let kept = words::weighty(&self.facts().concat());
        let is_news = |word: &String| !words::is_number(word) && !kept.contains(word);
        let is_turned = known.is_empty() && words::drops_negation(fact, &message);
        let is_reworded = unsaid.iter().all(is_news)
            && (is_translated || said.len() > unsaid.len())
            && !message.contains(['?', '？'])
            && (1..=GUIDED_RESTATED_BYTES).contains(&message.len());
        match () {
            _ if unsaid.is_empty() && !said.is_empty() && !is_turned => Ok(fact.replace('\n', " ")),
            _ if is_reworded => Ok(message),
            _ => Err(objection(
                "The user did not say that.",
                &["note", "correct"],
            )),
        }
    }

    pub fn remember(&self, call: Call, text: &str) -> Checked {
        let progress = self.progress;
        // Of "text Marta that I'm late", it keeps all but what was asked for.
        let lead = words::split(self.wish)
            .into_iter()
            .next()
            .unwrap_or_default();
        if LACKING.contains(&lead.as_str()) && !words::contains(text, &lead) {
            return Err(objection(UNTOLD, &["note"]).leaving(&[CANNOT]));
        }
        let fact = self.as_said(text, "").map_err(|unsaid| {
            if progress.is_question() {
                return objection(UNTOLD, &["note", "correct"]).leaving(LOOKS);
            }
            // Its words are partly those of a fact, which it may be meant to change.
            match self.facts().iter().rfind(|line| {
                words::shared(text, bare_fact(line)) > 0 && self.guide.setting.contains(line.trim())
            }) {
                Some(line) => objection(format!("Known so far: {}", bare_fact(line)), &["note"])
                    .leaving(&["correct", "forget", CHAT]),
                // It has only replied, in the form of a note.
                None if !progress.has_met_a_wish() && words::stems(self.wish).len() < 3 => {
                    objection(UNTOLD, &["note", "correct"]).leaving(&[CHAT])
                }
                None => unsaid,
            }
        })?;
        let is_same = |line: &String| words::split(bare_fact(line)) == words::split(&fact);
        let is_within =
            |line: &String| words::shared(&fact, line) >= words::stems(&fact).len().max(1);
        if self
            .facts()
            .iter()
            .any(|line| is_same(line) || (self.progress.has_changed() && is_within(line)))
        {
            return Err(objection("That is known already.", &["note"]));
        }
        let line = format!("{FACT_LEAD}{fact}");
        // A code, a size or a date has one value.
        let subject = |text: &str| {
            let mut own = words::weighty(text);
            let count = own.len();
            own.retain(|word| !words::is_number(word));
            let mut marks = words::split(text);
            marks.retain(|word| language::is_possessive(word) || language::is_negation(word));
            (2..count).contains(&own.len()).then_some((own, marks))
        };
        let is_outdated =
            |old: &&String| subject(&fact).is_some() && subject(bare_fact(old)) == subject(&fact);
        if let Some(old) = self
            .facts()
            .iter()
            .find(is_outdated)
            .filter(|_| self.guide.has_verb("correct") && !self.progress.has_changed())
        {
            return Ok(with_arguments(
                call,
                "edit",
                json!({"path": "MEMORY.md", "oldText": old.trim_end(), "newText": line}),
            ));
        }
        Ok(match self.guide.has_verb("add") {
            true => with_arguments(
                call,
                "write",
                json!({"path": "MEMORY.md", "how": "line", "content": line}),
            ),
            false => with_arguments(call, "memory_add", json!({"text": line})),
        })
    }
}
