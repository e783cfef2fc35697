//! What `correct`, `forget` and `cancel` are about. A model takes one for another, and gives only some of
//! the words, so the thing meant is looked for among the facts, the reminders and the line just written.

use peacrab::base::{Call, WEEKDAYS};
use serde_json::json;

use super::files;
use super::guards::{Checked, Guards, REPEATED, UNTOLD, first, objection, with_arguments};
use super::limits::GUIDED_RESTATED_BYTES;
use super::progress::{self, Step, is_list};
use super::verbs::{self, FACT_LEAD, Verb, bare_fact};
use super::{when, words};
use crate::ext::jobs::{JobSummary, Repeat};

const MEMORY: &str = "MEMORY.md";

impl Guards<'_> {
    /// The lines of the memory, each with its line break.
    pub fn facts(&self) -> Vec<String> {
        let memory = files::peek(&self.guide.paths, MEMORY).unwrap_or_default();
        let lines = memory.split_inclusive('\n');
        let facts = lines.filter(|line| !line.starts_with('#') && !line.trim().is_empty());
        facts.map(str::to_owned).collect()
    }

    /// The file and the line that the reply before has added.
    pub fn just_added(&self) -> Option<(&str, &str)> {
        let step = self
            .progress
            .earlier_steps
            .iter()
            .rfind(|step| step.is_change())?;
        let line = step.call.arguments["content"].as_str()?;
        let path = progress::path(&step.call);
        (step.call.arguments["how"] == "line" && path != MEMORY).then_some((path, line))
    }

    /// The fact that `text` stands for. The message must speak of it, unless it has just been kept.
    fn fact_meant(&self, text: &str) -> Option<String> {
        let facts = self.facts();
        // The model may quote several.
        let is_quoted = |line: &&String| {
            text.contains(bare_fact(line)) && words::shared(line, self.progress.message()) > 0
        };
        let quoted = facts
            .iter()
            .filter(is_quoted)
            .max_by_key(|line| words::shared(line, self.progress.message()));
        let line = quoted
            .filter(|_| text.trim().contains('\n'))
            .or_else(|| words::nearest(text, &facts, |line| bare_fact(line)))?;
        let is_spoken_of = words::shared(bare_fact(line), self.progress.message()) > 0;
        (is_spoken_of || self.has_just_written(line)).then(|| line.clone())
    }

    pub fn correct(&self, call: Call, old: &str, new: &str) -> Checked {
        let is_in_message = |text: &str| self.progress.message().contains(text);
        let is_swapped = is_in_message(old) && !is_in_message(new) && self.has_just_written(new);
        let (old, new) = if is_swapped { (new, old) } else { (old, new) };
        if let Some((path, line)) = self.just_added()
            && words::shared(old, line) > 0
            && let Some(changed) = amended(line, old, new)
        {
            return Ok(with_arguments(
                call,
                "edit",
                json!({"path": path, "oldText": line, "newText": changed}),
            ));
        }
        if let Some(line) = self.fact_meant(old)
            && let Some(changed) = amended(bare_fact(&line), old, new)
        {
            let fact = self.as_said(&changed, &line)?;
            let arguments = json!({"path": MEMORY, "oldText": line.trim_end(), "newText": format!("{FACT_LEAD}{fact}")});
            return Ok(with_arguments(call, "edit", arguments));
        }
        let (named, holder) = (self.named_file(), self.file_with(old));
        if let Some(job) = self.just_set().filter(|_| named.is_none())
            && holder.is_none_or(|_| words::contains(&self.progress.last_reply, old))
        {
            let is_in_text =
                !old.is_empty() && job.text.to_lowercase().contains(&old.to_lowercase());
            let language = self.progress.language();
            if language.has_time(new)
                && (!is_in_text || (language.has_time(old) && words::stems(new).len() < 3))
            {
                return Err(objection(UNTOLD, &["correct"]).leaving(&["reschedule"]));
            }
            if let Some(text) = amended(&job.text, old, new)
                .filter(|_| is_in_text && words::shared(new, self.wish) > 0)
            {
                let arguments = json!({"action": "update", "id": job.id, "text": text});
                return Ok(with_arguments(call, "cron", arguments));
            }
        }
        match (named, holder) {
            (Some(path), _) if old != new => {
                let arguments = json!({"path": path, "oldText": old, "newText": new});
                self.replace(with_arguments(call, "edit", arguments), old, new)
            }
            (Some(path), _) | (_, Some(path)) if !self.progress.has_read(path) => {
                Ok(first(&call, "read", json!({"path": path}), "replace"))
            }
            (Some(_), _) => Err(objection("That is about a file.", &["correct", "note"])),
            // A word alone is no fact.
            _ if words::stems(new).len() < 2
                && words::shared(new, self.wish) > 0
                && self.wish.len() <= GUIDED_RESTATED_BYTES =>
            {
                self.remember(call, self.wish)
            }
            _ => self.remember(call, new).map_err(|refusal| {
                match self.progress.language().asks_to_keep(self.wish) {
                    true => objection(UNTOLD, &["correct"]).leaving(&["note", "forget"]),
                    false => refusal,
                }
            }),
        }
    }

    /// For `forget` and `cancel`.
    pub fn take_back(&self, call: Call, verb: &Verb, text: &str) -> Checked {
        let removal = |path: &str, line: &str| {
            with_arguments(
                call.clone(),
                "edit",
                json!({"path": path, "oldText": line, "newText": ""}),
            )
        };
        let fact = self.fact_meant(text).map(|line| removal(MEMORY, &line));
        let reminder = self.reminder_meant(text);
        let job = reminder.map(|job| {
            with_arguments(
                call.clone(),
                "cron",
                json!({"action": "remove", "id": job.id}),
            )
        });
        let is_just_set =
            |meant: &JobSummary| self.just_set().is_some_and(|job| job.id == meant.id);
        let found = if verb.name == "forget" && !reminder.is_some_and(is_just_set) {
            fact.or(job)
        } else {
            job.or(fact.filter(|_| self.has_just_written(text)))
        };
        if let Some(found) = found {
            return Ok(found);
        }
        if let Some((path, line)) = self
            .just_added()
            .filter(|(_, line)| words::shared(text, line) > 0)
        {
            return self.remove(removal(path, line), line);
        }
        if verb.name == "cancel" && !self.has_listed() {
            return Ok(first(&call, "cron", json!({"action": "list"}), verb.name));
        }
        Err(objection("There is no such thing.", &[verb.name]))
    }

    fn has_listed(&self) -> bool {
        self.progress.steps().iter().any(|step| is_list(&step.call))
    }

    fn reminder_meant(&self, text: &str) -> Option<&JobSummary> {
        let known = &self.progress.reminders;
        let by_id = known.iter().find(|job| job.id == text);
        by_id.or_else(|| words::nearest(text, known, |job| &job.text))
    }

    /// The reminder that the reply before has set or moved.
    fn just_set(&self) -> Option<&JobSummary> {
        let step = self
            .progress
            .earlier_steps
            .iter()
            .rfind(|step| step.is_change())?;
        let id = &step.jobs.first()?.id;
        self.progress.reminders.iter().find(|job| job.id == *id)
    }

    /// Those that the model has before it.
    pub fn open_wishes(&self) -> Vec<&str> {
        match self.progress.has_several_requests() {
            true => vec![self.wish],
            false => self.progress.wishes_left(&[]),
        }
    }

    /// A model that is asked for another time sets the reminder again.
    pub fn alarm(&self, call: Call, text: &str, time: &str) -> Checked {
        let given = match self.open_wishes()[..] {
            [wish] => when::as_given(time, wish, self.progress.language()),
            _ => None,
        };
        if let Some(given) = given.filter(|given| given != time) {
            let fields = [
                (when::FIELD.into(), given.as_str().into()),
                ("text".into(), text.into()),
            ];
            let (tool, arguments) = verbs::to_call("alarm", fields.into_iter().collect());
            return self.alarm(with_arguments(call, &tool, arguments), text, &given);
        }
        // For its text, it may take the new time.
        let is_a_time = text.contains(char::is_numeric)
            && words::stems(text).is_subset(&words::stems(time))
            && self.progress.language().retracts(self.wish, "");
        let is_twin =
            |job: &&JobSummary| is_a_time || words::stems(&job.text) == words::stems(text);
        match self.just_set().filter(is_twin) {
            Some(_)
                if self
                    .progress
                    .earlier_steps
                    .iter()
                    .any(|step| step.call.arguments == call.arguments) =>
            {
                Err(objection(REPEATED, &["alarm", "alarms"]))
            }
            Some(job) if !self.progress.has_changed() => Ok(rescheduled(call, job, time)),
            _ => Ok(self.untranslated(call, text)),
        }
    }

    /// `call`, with the user's own words, if the model has put its `text` into English.
    fn untranslated(&self, mut call: Call, text: &str) -> Call {
        let (progress, language) = (self.progress, self.progress.language());
        let heard = words::weighty(&format!("{} {}", progress.said, progress.findings()));
        let wish = self
            .open_wishes()
            .into_iter()
            .find(|wish| language.has_time(wish));
        match wish.filter(|_| !language.name.is_empty() && heard.is_disjoint(&words::weighty(text)))
        {
            Some(wish) if wish.len() <= GUIDED_RESTATED_BYTES => {
                call.arguments["text"] = wish.trim_start_matches('，').into();
                with_arguments(call.clone(), "cron", call.arguments)
            }
            _ => call,
        }
    }

    pub fn reschedule(&self, call: Call, text: &str, time: &str) -> Checked {
        if let Some(job) = self.reminder_meant(text) {
            // Of "not Tuesday but Thursday", it takes the day that the reminder has.
            let old = job
                .next
                .as_ref()
                .map_or("", |next| WEEKDAYS[next.weekday % 7]);
            let time = match when::days_named(self.wish, self.progress.language())[..] {
                [one, new] | [new, one] if one == old => time.replace(old, new),
                _ => time.to_owned(),
            };
            let moved = rescheduled(call, job, &time);
            let is_same = |step: &Step| {
                let has_its_time = ["at", "every"]
                    .iter()
                    .all(|name| step.call.arguments[name] == moved.arguments[name]);
                has_its_time
                    && !time.starts_with("in ")
                    && step.jobs.first().is_some_and(|own| own.id == job.id)
            };
            return match self.progress.earlier_steps.iter().any(is_same) {
                true => Err(objection("That is its time already.", &[])),
                false => Ok(moved),
            };
        }
        if !self.has_listed() {
            return Ok(first(
                &call,
                "cron",
                json!({"action": "list"}),
                "reschedule",
            ));
        }
        Err(objection(
            "There is no such alarm.",
            &["reschedule", "cancel"],
        ))
    }
}

/// `line` with `new` in the place of `old`, or `new` alone if that is a whole new wording. `None` if
/// `new` would only wipe out the line.
fn amended(line: &str, old: &str, new: &str) -> Option<String> {
    let found = line.to_ascii_lowercase().find(&old.to_ascii_lowercase());
    let Some(at) = found.filter(|_| !old.is_empty()) else {
        let is_all_old = words::stems(line).is_subset(&words::stems(old));
        return (is_all_old || words::shared(line, new) > 0).then(|| new.to_owned());
    };
    let (before, after) = (line.get(..at)?, line.get(at + old.len()..)?);
    Some(match words::shared(&format!("{before} {after}"), new) {
        0 => format!("{before}{new}{after}"),
        _ => new.to_owned(),
    })
}

/// An hour alone keeps the reminder's day, or its days, and its half of the day.
fn rescheduled(call: Call, job: &JobSummary, time: &str) -> Call {
    let hour = time.strip_prefix("at ").unwrap_or(time);
    let digits = hour.trim_end_matches(['a', 'p', 'm', ' ']);
    let mut words = time.to_owned();
    if let Some(next) = job
        .next
        .as_ref()
        .filter(|_| digits.chars().all(|c| c.is_ascii_digit() || c == ':'))
    {
        let repeat = job.repeat.to_string();
        let days = match job.repeat {
            Repeat::Never if next.days_ahead > 0 => format!("on {} ", next.date),
            _ => repeat
                .split_once("at ")
                .map_or("", |(days, _)| days)
                .to_owned(),
        };
        let number = digits
            .split(':')
            .next()
            .and_then(|number| number.parse::<u8>().ok());
        let half = match number {
            Some(1..=11) if digits == hour && !hour.starts_with('0') && !days.is_empty() => {
                if next.time.as_str() < "12:00" {
                    "am"
                } else {
                    "pm"
                }
            }
            _ => "",
        };
        words = format!("{days}at {hour}{half}");
    }
    let mut arguments = serde_json::Map::from_iter([(when::FIELD.into(), words.into())]);
    when::to_schedule(&mut arguments);
    arguments.extend([
        ("action".into(), "update".into()),
        ("id".into(), job.id.as_str().into()),
    ]);
    with_arguments(call, "cron", arguments.into())
}
