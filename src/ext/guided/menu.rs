//! Which actions are open to the next reply.

use std::path::Path;

use peacrab::agent::model::wire::Prompt;
use peacrab::base::{Turn, text};
use serde_json::{Value, json};

use super::confirm;
use super::files::{self, Listing};
use super::guide::Guide;
use super::limits::{GUIDED_ITEM_WORDS, GUIDED_PATHS, GUIDED_RESTATED_BYTES};
use super::progress::{self, Progress};
use super::schema::{Choices, absolute_paths, file_names, words};
use super::verbs::{self, ANSWER, CALC, CANNOT, CHAT, DONE, LACKING, UNKNOWN, Verb};
use super::words;

pub struct Menu<'a> {
    pub guide: &'a Guide,
    pub prompt: &'a Prompt<'a>,
    pub progress: &'a Progress,
    pub listing: &'a Listing,
    /// The actions that the model has misused in this round.
    pub closed: &'a [String],
    /// The only ones that the last objection has left it, if there are any.
    pub left: &'a [&'a str],
    /// The message, or its next wish once one has been met.
    pub wish: &'a str,
    pub must_reply: bool,
    /// The model has replied to one wish, and is asked for the next.
    pub has_replied: bool,
}

impl Menu<'_> {
    pub fn choices(&self) -> Choices {
        let choices = self.open_choices();
        // What an objection has left may all be closed for other reasons.
        match choices.is_empty() {
            true => Menu {
                must_reply: true,
                left: &[],
                closed: &[],
                ..*self
            }
            .open_choices(),
            false => choices,
        }
    }

    fn open_choices(&self) -> Choices {
        let mut choices = Choices::new(&self.guide.verbs);
        choices.knows_reminders = !self.progress.reminders.is_empty();
        choices.may_repeat = self.progress.language().may_repeat(&self.progress.said);
        choices.was_refused = self.progress.has_failed("cron");
        choices.texts = self.texts_to_copy();
        let is_steered =
            !self.must_reply && !self.has_replied && self.closed.is_empty() && self.left.is_empty();
        if is_steered && self.force_next_step(&mut choices) {
            return choices;
        }
        // If it may answer at once, the model makes up what the file holds.
        let is_about_a_file = self.is_about_a_file();
        let must_act = is_steered && self.progress.steps().is_empty() && is_about_a_file;
        if !must_act {
            self.add_replies(&mut choices);
        }
        if self.must_reply {
            return choices;
        }
        let steps = self.progress.steps();
        let has_looked = steps
            .iter()
            .any(|step| !step.failed && progress::is_read_only(&step.call));
        for verb in self.open_verbs() {
            let is_idle = match verb.name {
                "search" => is_about_a_file || (has_looked && !self.has_replied),
                // What was looked up to be told is no news, and the model would write it back.
                _ if verb.is_for_memory() => {
                    has_looked && !self.progress.has_changed() && !self.has_replied
                }
                // The model would make up an address.
                "fetch" => !self.knows_an_address(),
                "web" => !self.guide.has_verb("web"),
                // The model would ask the owner at any failure.
                "elevated" => !self.texts().any(|text| text.contains("elevated")),
                "overwrite" => !is_about_a_file,
                _ => false,
            };
            if !is_idle {
                self.add_verb(&mut choices, verb);
            }
        }
        for name in &self.guide.others {
            if self.is_open(name, name) {
                choices.tool(name);
            }
        }
        choices
    }

    /// What a model that has failed to copy an item must choose from.
    fn texts_to_copy(&self) -> Option<Value> {
        let runs = words::runs(
            text::head(self.wish, GUIDED_RESTATED_BYTES),
            GUIDED_ITEM_WORDS,
        );
        (self.left == ["add"] && !runs.is_empty()).then(|| runs.into())
    }

    fn add_replies(&self, choices: &mut Choices) {
        let has_confirmation = !confirm::confirmation(self.progress).is_empty();
        let owes_an_answer = self.progress.owes_an_answer() && self.is_open(ANSWER, ANSWER);
        if (has_confirmation && !owes_an_answer) || self.has_replied {
            choices.ending(&[DONE]);
        }
        let language = &self.progress.language().name;
        match self.progress.speech() {
            Some(action) if !self.is_open(action, action) => {}

            Some(CHAT) if file_names(self.progress.message()).next().is_none() => {
                choices.speech(&[CHAT, "write", "translate"], language);
                choices.closed_names.push("write");
            }
            Some(action) => choices.speech(&[action], language),
            None if self.progress.wish_left().is_some() => {}
            None => return,
        }
        if self.is_open(CALC, CALC) {
            choices.calc(self.longest_sum());
        }
        // A model that has been turned down takes the one for the other.
        let has_looked = self.progress.speech() == Some(ANSWER);
        let may_refuse = !has_looked
            || self.has_replied
            || self.progress.steps().iter().any(|step| step.is_opaque());
        if (may_refuse && self.left.is_empty()) || self.left.contains(&CANNOT) {
            choices.ending(&[&[CANNOT], &LACKING[..]].concat());
        }
        let is_about_facts = |name: &String| ["note", "correct", CHAT].contains(&name.as_str());
        // A model takes "thanks" for a question.
        let may_ask =
            self.progress.is_question() || words::stems(self.progress.message()).len() > 2;
        if self.progress.speech().is_some()
            && self.is_left(UNKNOWN)
            && (has_looked || (may_ask && self.closed.iter().all(is_about_facts)))
        {
            choices.ending(&[UNKNOWN]);
        }
    }

    /// Enough for each number that was found or said. A model that adds up a file goes on for ever.
    fn longest_sum(&self) -> Option<usize> {
        let findings = self.progress.findings();
        let all = words::split(&format!("{findings} {}", self.progress.message()));
        let numbers = all.iter().filter(|word| words::is_number(word));
        let length: usize = numbers.map(|number| number.len() + " + ".len()).sum();
        (!findings.is_empty()).then_some(2 * length + 10)
    }

    /// A file that is not being made must be there, or have been named.
    fn add_verb(&self, choices: &mut Choices, verb: &Verb) {
        let (listing, absolute) = (self.listing, self.absolute_paths());
        if !matches!(verb.name, "read" | "add" | "remove" | "replace")
            || listing.is_partial
            || listing.files.is_empty()
        {
            return choices.verb(verb, &absolute);
        }
        // A line that was meant for a list would spoil a table.
        let may_take = |file: &&String| {
            verb.name != "add"
                || files::is_prose(file)
                || files::likeness(&self.guide.paths, file, &self.progress.said) > 0
                || self.progress.has_read(file)
        };
        let there = listing
            .files
            .iter()
            .filter(may_take)
            .chain(&self.progress.made)
            .map(String::as_str);
        let folders = listing.folders.iter().map(String::as_str).chain(["."]);
        let newest_first: Vec<_> = self.texts().collect();
        let named = newest_first
            .into_iter()
            .rev()
            .flat_map(file_names)
            .take(4 * GUIDED_PATHS);
        let mut paths: Vec<_> = there.chain(named).chain(absolute).collect();
        paths.extend(folders.filter(|_| verb.name == "read"));
        paths.sort_unstable();
        paths.dedup();
        if paths.is_empty() {
            return choices.verb(verb, &[]);
        }
        choices.verb_on(verb, json!({"enum": paths}));
    }

    /// If the last result settles the next step, adds only that to `choices` and returns true.
    fn force_next_step(&self, choices: &mut Choices) -> bool {
        // Otherwise the model guesses what the file holds, or only names it. Reading can do no harm.
        if let Some(path) = self
            .progress
            .file_to_read()
            .filter(|_| self.guide.has_verb("read"))
        {
            choices.read(path);
            return true;
        }
        // Unless it is held to its announced step, the model leaves that out, or takes any other.
        if self.progress.wish_left().is_some() {
            return false;
        }
        // By `find` after a read, it means to find something in the file.
        let plan = self.progress.plan().and_then(verbs::named);
        let Some(plan) = plan.filter(|plan| plan.name != "search") else {
            return false;
        };
        let planned: Vec<_> = self
            .open_verbs()
            .filter(|verb| plan.leads_to(verb) && verb.name != "elevated")
            .collect();
        let (sources, unread): (Vec<_>, Vec<_>) =
            file_names(self.progress.message()).partition(|name| self.progress.has_read(name));
        for verb in &planned {
            // The model would write to the file that it has just read, and not to the other one named.
            if verb.name == "create" && !sources.is_empty() && !unread.is_empty() {
                choices.verb_on(verb, json!({"enum": unread}));
            } else {
                self.add_verb(choices, verb);
            }
        }
        if self.progress.has_changed() && !planned.is_empty() {
            choices.ending(&[DONE]);
        }
        !planned.is_empty()
    }

    fn knows_an_address(&self) -> bool {
        let mut said = self.texts().skip(2).flat_map(words);
        said.any(|word| word.contains('.')) || self.texts().any(|text| text.contains("://"))
    }

    fn is_about_a_file(&self) -> bool {
        let is_file =
            |name| files::is_prose(name) || self.guide.paths.find(Path::new(name)).is_ok();
        self.guide.has_verb("read") && file_names(self.progress.message()).any(is_file)
    }

    fn absolute_paths(&self) -> Vec<&str> {
        absolute_paths(self.texts())
    }

    /// All that the model was told but for the examples. The first two come before the conversation.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let mut texts = vec![self.prompt.system, &self.guide.setting];
        for turn in self.prompt.turns {
            match turn {
                Turn::User { text, .. } => texts.push(text),
                Turn::Assistant { calls, .. } => {
                    texts.extend(calls.iter().map(|made| &*made.result));
                }
            }
        }
        texts.into_iter()
    }

    /// With those that are not offered. Without its first choice a model takes any action that starts
    /// alike, so a guard turns these down instead.
    fn open_verbs(&self) -> impl Iterator<Item = &'static Verb> {
        let own =
            verbs::all().filter(|verb| verb.tool != "memory_add" && verb.name != verbs::REWORD);
        own.filter(|verb| self.is_open(verb.name, verb.tool))
    }

    fn is_open(&self, action: &str, tool: &str) -> bool {
        if let Some(failed) = self.progress.failure().map(|step| &step.call) {
            // A model that is at a loss takes any action, so only those stay that could mend the failure.
            let may_mend = matches!(tool, "read" | "write" | "edit" | "exec" | "memory_search");
            if failed.name != tool && (!may_mend || matches!(action, "note" | "correct" | "forget"))
            {
                return false;
            }
            // A command that had to do with no file is not mended by changing one.
            let command = failed.arguments["command"].as_str();
            if matches!(tool, "write" | "edit")
                && command.is_some_and(|command| file_names(command).next().is_none())
                && !self.is_about_a_file()
            {
                return false;
            }
            // Any command that works would pass for the change that failed.
            if tool == "exec" && action != "elevated" && matches!(&*failed.name, "write" | "edit") {
                return false;
            }
            // The model would put the text in a file of another name, or in the place of what is there.
            let is_taken = failed.arguments["how"] == "create"
                && self.progress.has_read(progress::path(failed));
            if is_taken
                && (action == "create"
                    || (tool == "edit"
                        && (action, self.progress.plan()) != ("replace", Some("replace"))))
            {
                return false;
            }
        }
        // Discarding a file must follow from the user's words, and not be a way round a refusal.
        if action == "overwrite"
            && (self.progress.has_failed("write") || self.progress.has_failed("edit"))
        {
            return false;
        }
        self.is_left(action) && !self.closed.iter().any(|closed| closed == action)
    }

    fn is_left(&self, action: &str) -> bool {
        self.left.is_empty()
            || self.left.contains(&action)
            || (action == ANSWER && self.left.contains(&CHAT))
    }
}
