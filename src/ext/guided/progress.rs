//! What has been done since the user last wrote, and what the conversation knows. It decides what the
//! next reply may be.

use std::collections::HashSet;
use std::path::Path;

use peacrab::agent::tool::{EXISTS, PATTERN, SUGGESTS, UNMATCHED};
use peacrab::base::{Call, Exchange, Turn};
use serde::Deserialize;

use super::language::{self, Language};
use super::limits::GUIDED_FAILURES;
use super::render::without_time;
use super::verbs::{self, ANSWER, CALC, CHAT};
use super::{requests, wishes, words};
use crate::ext::jobs::JobSummary;

/// A call with its result.
pub struct Step {
    pub call: Call,
    pub failed: bool,
    pub result: String,
    /// The reminders that it has set, changed, cancelled or listed.
    pub jobs: Vec<JobSummary>,
}

impl Step {
    pub fn of(made: &Exchange) -> Step {
        Step {
            call: made.call.clone(),
            failed: made.is_error,
            result: made.result.to_string(),
            jobs: Vec::deserialize(made.data).unwrap_or_default(),
        }
    }

    /// Whether it is a command or another program's tool, of which nobody knows what it changes.
    pub fn is_opaque(&self) -> bool {
        let verb = verbs::of_call(&self.call);
        verb.is_none_or(|(verb, _)| matches!(verb.name, "shell" | "elevated"))
    }

    pub fn is_change(&self) -> bool {
        !self.failed && !is_read_only(&self.call) && !self.is_opaque()
    }

    /// The texts of the call, and of the reminder that it has changed.
    pub fn deed(&self) -> String {
        let job = self.jobs.first().filter(|_| !is_list(&self.call));
        format!("{} {}", values(&self.call), job.map_or("", |job| &job.text))
    }

    /// Whether it meets a wish with no word of the model's: a change, or the list of reminders, unless
    /// that was fetched to find one of them.
    pub fn is_confirmed(&self) -> bool {
        let planned = self.call.then.as_deref().and_then(verbs::named);
        let is_for_one = planned.is_some_and(|verb| matches!(verb.name, "cancel" | "reschedule"));
        self.is_change() || (is_list(&self.call) && !self.failed && !is_for_one)
    }
}

#[derive(Default)]
pub struct Progress {
    steps: Vec<Step>,
    /// Those for the message before, which this one may correct.
    pub earlier_steps: Vec<Step>,
    file_to_read: Option<String>,
    plan: Option<String>,

    /// How many of the steps came before the wish that is open.
    steps_for_others: usize,
    message: String,
    /// How many of the steps came before that message, which has joined the run.
    steps_before: usize,
    /// What the model has said beside its calls since then.
    remarks: Vec<String>,
    language: Option<&'static Language>,
    /// All that the user has written.
    pub said: String,
    /// To the message before.
    pub last_reply: String,
    /// The files that the whole conversation has read and has created.
    read: HashSet<String>,
    pub made: Vec<String>,
    /// Those that it has had to do with in any way.
    pub used: HashSet<String>,
    /// The reminders that it knows of. The one that was touched last comes last.
    pub reminders: Vec<JobSummary>,
}

impl Progress {
    pub fn of(turns: &[Turn]) -> Progress {
        let mut progress = Progress::default();
        turns.iter().for_each(|turn| progress.see(turn));
        progress
    }

    pub fn see(&mut self, turn: &Turn) {
        match turn {
            Turn::Assistant { text, calls, .. } if calls.is_empty() => {
                self.last_reply = text.to_string();
                (self.earlier_steps, self.steps_before) = (std::mem::take(&mut self.steps), 0);
            }
            Turn::Assistant { text, calls, .. } => {
                if !text.is_empty() {
                    self.remarks.push(text.to_string());
                    self.steps_for_others = self.steps.len();
                }
                calls.iter().for_each(|made| self.take(Step::of(made)));
            }
            // A note of peacrab's own is in brackets.
            Turn::User { text, .. }
                if !self.message.is_empty() && text.lines().all(|line| line.starts_with('[')) => {}
            // A new message may cancel the step that was due.
            Turn::User { text, .. } => {
                self.message = without_time(text);
                (self.steps_before, self.remarks) = (self.steps.len(), Vec::new());
                self.language = language::of(text).or(self.language);
                self.said += &format!("{}\n", self.message);
                (self.file_to_read, self.plan) = (None, None);
                self.steps_for_others = self.steps.len();
            }
        }
    }

    fn take(&mut self, step: Step) {
        let call = &step.call;
        self.file_to_read = file_to_read(&step).map(str::to_owned);
        self.plan = call.then.clone().filter(|_| !step.failed);
        // The model gives up on an edit that has missed, although a line has its words in another form.
        let is_near = |missed: &&Step| {
            let old = missed.call.arguments["oldText"].as_str().unwrap_or("");
            let has_it = |line: &str| {
                words::stems(old).is_subset(&words::stems(line))
                    && !words::weighty(old).is_disjoint(&words::weighty(line))
            };
            missed.failed && call.name == "read" && step.result.lines().any(has_it)
        };
        if self.steps.last().filter(is_near).is_some() {
            self.plan = Some("replace".into());
        }
        if let Some((_, fields)) = verbs::of_call(call).filter(|_| !step.failed) {
            let paths = ["path", "to"]
                .into_iter()
                .filter_map(|name| fields[name].as_str());
            self.used.extend(paths.map(str::to_owned));
        }
        if step.is_confirmed() {
            self.steps_for_others = self.steps.len() + 1;
        }
        match (call.name.as_str(), call.arguments["action"].as_str()) {
            _ if step.failed => {}
            ("read", _) => drop(self.read.insert(path(call).to_owned())),
            ("write", _) if call.arguments["how"] == "create" => {
                self.made.push(path(call).to_owned())
            }
            ("cron", Some("list")) => self.reminders = step.jobs.clone(),
            ("cron", action) => {
                let is_touched =
                    |known: &JobSummary| step.jobs.iter().any(|job| job.id == known.id);
                self.reminders.retain(|known| !is_touched(known));
                if !matches!(action, Some("remove" | "delete")) {
                    self.reminders.extend(step.jobs.clone());
                }
            }
            _ => {}
        }
        self.steps.push(step);
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn language(&self) -> &'static Language {
        self.language.unwrap_or(language::english())
    }

    /// The action by which the model may use its own words. There is none where a confirmation says
    /// all: after a failure, after the list of reminders, and after a change, unless more was asked.
    pub fn speech(&self) -> Option<&'static str> {
        let Some(last) = self.steps[self.steps_before..].last() else {
            return Some(CHAT);
        };
        if self.failure().is_some() {
            return None;
        }
        if !last.is_change() && !is_list(&last.call) {
            return Some(ANSWER);
        }
        let asks_more = self.wish_left().is_some_and(|wish| {
            wish.contains(['?', '？'])
                || self.language().asks(wish)
                || matches!(self.plan(), Some(CHAT | CALC))
        });
        asks_more.then_some(CHAT)
    }

    pub fn requests(&self) -> Vec<&str> {
        requests::of(&self.message, self.language())
    }

    pub fn has_several_requests(&self) -> bool {
        self.requests().len() > 1
    }

    /// The requests that the model has not been shown, if the run ends with the one that is open.
    pub fn unreached(&self, replies: &[String]) -> Vec<&str> {
        let left = self.wishes_left(replies);
        let open = |request: &&str| left.first().is_some_and(|wish| request.contains(wish));
        self.requests()
            .into_iter()
            .skip_while(|request| !open(request))
            .skip(1)
            .collect()
    }

    /// The parts of the message that neither the steps nor `replies` have dealt with.
    pub fn wishes_left(&self, replies: &[String]) -> Vec<&str> {
        let steps = &self.steps[self.steps_before..];
        let changes = steps
            .iter()
            .filter(|step| step.is_confirmed())
            .map(Step::deed);
        let deeds: Vec<_> = changes
            .chain(self.remarks.iter().chain(replies).cloned())
            .collect();
        if self.has_several_requests() {
            return wishes::left_in_turn(
                &self.requests(),
                self.language(),
                &deeds,
                deeds.len() - self.remarks.len() - replies.len(),
            );
        }
        let parts = wishes::parts(&self.message, self.language());
        let first = parts.first().copied();
        let mut left = wishes::left(parts, &deeds);
        // "Look in the file" has no result of its own.
        if steps.iter().any(|step| !step.is_confirmed()) {
            left.retain(|part| Some(*part) != first);
        }
        left
    }

    /// Whether something has been looked up for a wish, and has not yet been told.
    pub fn owes_an_answer(&self) -> bool {
        self.speech() == Some(ANSWER) && !self.wishes_left(&[]).is_empty()
    }

    /// Whether a wish has been met, by a step or by words.
    pub fn has_met_a_wish(&self) -> bool {
        !self.remarks.is_empty()
            || self.steps[self.steps_before..]
                .iter()
                .any(Step::is_confirmed)
    }

    /// What the model is asked for next, if the last step has met a wish.
    pub fn wish_left(&self) -> Option<&str> {
        self.steps[self.steps_before..]
            .last()
            .filter(|step| step.is_confirmed())?;
        self.wishes_left(&[]).first().copied()
    }

    /// The message's first request, or the next of its wishes once one has been met.
    pub fn wish(&self) -> &str {
        if self.has_met_a_wish()
            && let Some(left) = self.wishes_left(&[]).first()
        {
            return left;
        }
        self.requests()[0]
    }

    /// The steps that have been taken for that.
    pub fn looks(&self) -> &[Step] {
        self.steps.get(self.steps_for_others..).unwrap_or_default()
    }

    /// Whether the confirmation says all, and the model need not be asked again.
    pub fn is_over(&self) -> bool {
        let Some(last) = self.steps[self.steps_before..].last() else {
            return false;
        };
        let planned = self.plan().and_then(verbs::named);
        if is_list(&last.call) && !last.failed {
            return self.wish_left().is_none()
                && planned.is_none_or(|verb| verb.name == "cancel" && last.jobs.is_empty());
        }
        // The model announces steps for which the message has no words.
        let changes = self
            .steps
            .iter()
            .map(|step| values(&step.call))
            .collect::<Vec<_>>()
            .join(" ");
        let has_more_words =
            words::stems(&self.message).len() > words::shared(&self.message, &changes) + 1;
        let goes_on = self.wish_left().is_some() || (planned.is_some() && has_more_words);
        (last.is_change() && !goes_on) || (last.failed && self.must_give_up())
    }

    /// The list of reminders that the user is shown: one that was asked for, or that led to nothing.
    pub fn listed_reminders(&self) -> Option<&Step> {
        let mut newest_first = self.steps.iter().rev().enumerate();
        let (age, step) = newest_first.find(|(_, step)| step.call.name == "cron")?;
        (is_list(&step.call) && !step.failed && (age == 0 || step.is_confirmed())).then_some(step)
    }

    /// The step whose failure still stands. Looking at a file does not make up for having failed to change it.
    pub fn failure(&self) -> Option<&Step> {
        let last_change = self.steps.iter().rfind(|step| !is_read_only(&step.call));
        // For a question, a command was only one place to look.
        let last_change = last_change.filter(|step| {
            !(step.call.name == "exec" && step.is_opaque() && self.language().asks(&self.message))
        });
        let mut standing = self
            .steps
            .last()
            .into_iter()
            .chain(last_change)
            .chain(self.read_in_vain());
        standing.find(|step| step.failed)
    }

    /// The read of a file that the message names, if only files that it does not speak of have followed.
    fn read_in_vain(&self) -> Option<&Step> {
        let (first, rest) = self.steps[self.steps_before..].split_first()?;
        let is_other = |step: &Step| {
            let name = Path::new(path(&step.call)).with_extension("");
            step.call.name == "read" && words::shared(&name.to_string_lossy(), &self.message) == 0
        };
        let is_named = first.call.name == "read" && self.message.contains(path(&first.call));
        (is_named && !first.result.contains(SUGGESTS) && rest.iter().all(is_other)).then_some(first)
    }

    /// The file that would clear up the last call's failure.
    pub fn file_to_read(&self) -> Option<&str> {
        self.file_to_read.as_deref()
    }

    /// The action that the last call named to follow it, if that call worked.
    pub fn plan(&self) -> Option<&str> {
        self.plan.as_deref()
    }

    /// What the user last wrote.
    pub fn message(&self) -> &str {
        &self.message
    }

    pub fn is_question(&self) -> bool {
        let wish = if self.has_several_requests() {
            self.wish()
        } else {
            &self.message
        };
        wish.contains(['?', '？']) || self.language().asks(wish)
    }

    /// What has been looked up for it.
    pub fn findings(&self) -> String {
        let found = self
            .steps
            .iter()
            .filter(|step| !step.failed && is_read_only(&step.call));
        found.map(|step| format!("{}\n", step.result)).collect()
    }

    pub fn has_read(&self, path: &str) -> bool {
        self.read.contains(path)
    }

    pub fn must_give_up(&self) -> bool {
        self.steps.iter().filter(|step| step.failed).count() >= GUIDED_FAILURES
    }

    pub fn has_changed(&self) -> bool {
        self.steps.iter().any(Step::is_change)
    }

    pub fn has_failed(&self, tool: &str) -> bool {
        self.steps
            .iter()
            .any(|step| step.failed && step.call.name == tool)
    }

    /// Whether this call was made already, with no change since that could give it another result.
    pub fn repeats(&self, next: &Call) -> bool {
        for Step { call, failed, .. } in self.steps.iter().rev() {
            if call.name == next.name && call.arguments == next.arguments {
                return true;
            }
            if !failed && !is_read_only(call) && !is_append(next) {
                return false;
            }
        }
        false
    }
}

fn file_to_read(step: &Step) -> Option<&str> {
    let (result, named) = (&step.result, path(&step.call));
    match step.call.name.as_str() {
        _ if !step.failed => None,
        "read" if result.contains(PATTERN) => {
            let folder = named.split('*').next()?.rsplit_once('/');
            Some(folder.map_or(".", |(folder, _)| folder))
        }
        "read" => result.split_once(SUGGESTS)?.1.split('`').nth(1),
        "write" if result.contains(EXISTS) => Some(named),
        "edit" if result.contains(UNMATCHED) => Some(named),
        _ => None,
    }
}

/// The texts among a call's arguments.
pub fn values(call: &Call) -> String {
    let arguments = call.arguments.as_object().into_iter().flatten();
    let texts = arguments.filter_map(|(_, value)| value.as_str());
    texts
        .collect::<Vec<_>>()
        .join(" ")
        .replace(verbs::FACT_LEAD, "")
}

pub fn path(call: &Call) -> &str {
    call.arguments["path"].as_str().unwrap_or("")
}

pub fn is_list(call: &Call) -> bool {
    call.name == "cron" && call.arguments["action"] == "list"
}

pub fn is_read_only(call: &Call) -> bool {
    let readers = ["read", "memory_search", "web_fetch", "web_search"];
    readers.contains(&call.name.as_str()) || is_list(call)
}

/// Whether repeating the call would leave a second line or a second reminder.
fn is_append(call: &Call) -> bool {
    call.arguments["how"] == "line" || call.arguments["action"] == "add"
}
