//! Which actions are open to the next reply.

use peacrab::agent::model::wire::Prompt;
use peacrab::base::Turn;
use serde_json::json;

use super::guide::Guide;
use super::progress::{self, Progress};
use super::schema::{Choices, absolute_paths, file_names, words};
use super::verbs::{self, Verb};

pub struct Menu<'a> {
    pub guide: &'a Guide,
    pub prompt: &'a Prompt<'a>,
    pub progress: &'a Progress,
    /// The actions that the model has misused in this round.
    pub forbidden: &'a [String],
}

impl Menu<'_> {
    pub fn choices(&self) -> Choices {
        let mut choices = Choices::new(&self.guide.verbs);
        let must_speak =
            self.prompt.forbid_tools || self.progress.must_give_up() || self.forbidden.len() > 1;
        let is_steered = !must_speak && self.forbidden.is_empty();
        if is_steered && self.force_next_step(&mut choices) {
            return choices;
        }
        // If it may answer at once, the model makes up what the file holds, or claims to have changed it.
        let is_about_a_file = self.is_about_a_file();
        let must_act = is_steered && self.progress.is_empty() && is_about_a_file;
        if !must_act {
            choices.speech(self.progress.speech(), self.progress.failure().is_some());
        }
        if must_speak {
            return choices;
        }
        let absolute = self.absolute_paths();
        for verb in self.open_verbs() {
            let is_idle = match verb.name {
                "recall" => is_about_a_file,
                // The model would make up an address.
                "fetch" => !self.knows_an_address(),
                _ => false,
            };
            if !is_idle {
                choices.verb(verb, &absolute);
            }
        }
        for name in &self.guide.others {
            if self.is_open(name, name) {
                choices.tool(name);
            }
        }
        choices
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
        // Unless it is held to its announced step, the model reports that without taking it, or takes any
        // other.
        let Some(plan) = self.progress.plan().and_then(verbs::named) else {
            return false;
        };
        let planned: Vec<_> = self
            .open_verbs()
            .filter(|verb| plan.leads_to(verb))
            .collect();
        let absolute = self.absolute_paths();
        let (sources, unread): (Vec<_>, Vec<_>) =
            file_names(self.progress.message()).partition(|name| self.progress.has_read(name));
        for verb in &planned {
            // The model would write to the file that it has just read, and not to the other one named.
            if verb.name == "create" && !sources.is_empty() && !unread.is_empty() {
                choices.verb_on(verb, json!({"enum": unread}));
            } else {
                choices.verb(verb, &absolute);
            }
        }
        !planned.is_empty()
    }

    fn knows_an_address(&self) -> bool {
        let mut said = self.texts().skip(1).flat_map(words);
        said.any(|word| word.contains('.')) || self.prompt.system.contains("://")
    }

    fn is_about_a_file(&self) -> bool {
        self.guide.has_verb("read") && self.guide.names_a_file(self.progress.message())
    }

    fn absolute_paths(&self) -> Vec<&str> {
        absolute_paths(self.texts())
    }

    /// All that the model was told, the system prompt first.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let mut texts = vec![self.prompt.system];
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

    fn open_verbs(&self) -> impl Iterator<Item = &Verb> {
        let verbs = self.guide.verbs.iter().copied();
        verbs.filter(|verb| self.is_open(verb.name, verb.tool))
    }

    fn is_open(&self, action: &str, tool: &str) -> bool {
        if let Some(failed) = self.progress.failure() {
            // A model that is at a loss takes any action, so only those stay that could mend the failure.
            let may_mend = matches!(tool, "read" | "write" | "edit" | "exec" | "memory_search");
            if failed.name != tool && (!may_mend || action == "remember") {
                return false;
            }
            // Any command that works would pass for the change that failed.
            if tool == "exec" && action != "elevated" && matches!(&*failed.name, "write" | "edit") {
                return false;
            }
            // The model would put the text in a file of another name, or in the place of what is there.
            let is_taken = failed.arguments["how"] == "create"
                && self.progress.has_read(progress::path(failed));
            if is_taken && (action == "create" || tool == "edit") {
                return false;
            }
        }
        // Discarding a file must follow from the user's words, and not be a way round a refusal.
        if action == "overwrite"
            && (self.progress.has_failed("write") || self.progress.has_failed("edit"))
        {
            return false;
        }
        !self.forbidden.iter().any(|forbidden| forbidden == action)
    }
}
