//! What is checked before an action becomes a call. No guard knows what the user's words mean: each
//! compares them with the action, or looks at what is there.

use std::path::Path;

use peacrab::base::{Call, text};
use peacrab::sandbox::SHARED;
use serde_json::{Value, json};

use super::files::{self, Listing};
use super::guide::Guide;
use super::limits::GUIDED_RESTATED_BYTES;
use super::progress::{self, Progress, Step};
use super::verbs::{self, ANSWER, DONE, Verb};
use super::{schema, when, words};

/// The model is not told this reason, which it would pass on as its answer.
pub const REPEATED: &str = "It repeated an action.";

/// The action does not run, and the model is asked again.
pub struct Objection {
    /// For the model, and for the trace.
    pub reason: String,
    /// The actions that are closed from then on.
    pub closes: Vec<String>,
}

pub fn objection(reason: impl Into<String>, closes: &[&str]) -> Objection {
    Objection {
        reason: reason.into(),
        closes: closes.iter().map(|name| name.to_string()).collect(),
    }
}

pub struct Guards<'a> {
    pub guide: &'a Guide,
    pub progress: &'a Progress,
    pub listing: &'a Listing,
}

pub type Checked = Result<Call, Objection>;

impl Guards<'_> {
    /// The call to make for `call`, which may be another.
    pub fn check(&self, call: Call) -> Checked {
        let found = verbs::of_call(&call);
        let name = found
            .as_ref()
            .map_or(call.name.clone(), |(verb, _)| verb.name.into());
        let call = match found {
            Some((verb, fields)) => self.check_verb(verb, &fields, call)?,
            None => call,
        };
        if self.progress.repeats(&call) {
            // `list` and `read` are one call.
            let twins: &[_] = if call.name == "read" {
                &["list", "read"]
            } else {
                &[]
            };
            return Err(objection(REPEATED, &[twins, &[&name]].concat()));
        }
        Ok(call)
    }

    fn check_verb(&self, verb: &Verb, fields: &Value, call: Call) -> Checked {
        if !self.guide.has_verb(verb.name) {
            let kindred = verbs::all().filter(|other| other.tool == verb.tool);
            let lacking = kindred
                .map(|other| other.name)
                .filter(|name| !self.guide.has_verb(name));
            let reason = format!("{} is not available here.", verb.name);
            return Err(objection(reason, &lacking.collect::<Vec<_>>()));
        }
        let field = |name: &str| fields[name].as_str().unwrap_or("");
        let (text, time) = (field("text"), field(when::FIELD));
        // After its first change, a model goes on with what it has seen in the examples.
        let written = format!("{text} {}", field("new"));
        let heard = format!("{} {}", self.progress.message(), self.progress.findings());
        if self.progress.has_changed()
            && !written.trim().is_empty()
            && words::shared(&written, &heard) == 0
        {
            return Err(objection("The user did not ask for that.", &[verb.name]));
        }
        match verb.name {
            "shell" if self.guide.has_verb("replace") && self.edits_blindly(field("command")) => {
                let edit = self.edit_instead(&call, field("command"));
                edit.ok_or_else(|| objection("A command may not do that to files.", &["shell"]))
            }
            "shell" => Ok(self.read_before(&call, field("command")).unwrap_or(call)),
            "search" => Ok(self.look_in_file(&call, field("query")).unwrap_or(call)),
            "create" if self.is_unnamed_file(field("path")) => {
                Err(objection("That file is for something else.", &["create"]))
            }
            "read" => Ok(self.redirected(self.folder_first(call), usize::MAX)),
            "add" => self.append(self.redirected(call, 0), text),
            "replace" => self.replace(call, field("old"), field("new")),
            "remove" => self.remove(call, text),
            "note" => self.remember(call, text),
            "correct" => self.correct(call, field("old"), text),
            "forget" | "cancel" => self.take_back(call, verb, text),
            "alarm" | "reschedule" if !self.has_heard_a_time() => Err(objection(
                "The user named no time.",
                &["alarm", "reschedule"],
            )),
            "alarm" => self.alarm(call, text, time),
            "reschedule" => self.reschedule(call, text, time),
            _ => Ok(call),
        }
    }

    /// In this message, or in one that it may complete. A model makes a reminder of whatever it cannot do.
    fn has_heard_a_time(&self) -> bool {
        let progress = self.progress;
        let heard = if progress.earlier_steps.is_empty() {
            &progress.said
        } else {
            progress.message()
        };
        progress
            .language()
            .has_time(&format!("{heard} {}", progress.findings()))
    }

    /// Such a command succeeds when it matches nothing or wipes a file, where the file verbs would refuse.
    fn edits_blindly(&self, command: &str) -> bool {
        let writes_text = command.starts_with("echo ") || command.starts_with("printf ");
        let parts: Vec<_> = command.split_whitespace().collect();
        let deletes = parts
            .iter()
            .any(|part| ["rm", "-delete", "truncate", "shred"].contains(part));
        let mut operands = parts.iter().skip(1).filter(|part| !part.starts_with('-'));
        let is_named = |part: &&str| schema::words(&self.progress.said).any(|word| word == *part);
        let are_all_named = operands.next().is_some_and(is_named) && operands.all(is_named);
        let is_listed = |rest: &str| {
            let target = schema::words(rest).find(|word| !word.is_empty());
            target.is_some_and(|name| self.listing.has(name.trim_start_matches("./")))
        };
        command.starts_with("sed -i")
            || command.replace(">>", "").split('>').skip(1).any(is_listed)
            || (writes_text && command.replace(">>", "").contains('>'))
            || (deletes && !are_all_named)
    }

    /// A read of the file that `sed -i` would change, with `replace` to follow.
    fn edit_instead(&self, call: &Call, command: &str) -> Option<Call> {
        let path = command.strip_prefix("sed -i")?.split_whitespace().last()?;
        let is_unread = self.listing.has(path) && !self.progress.has_read(path);
        is_unread.then(|| first(call, "read", json!({"path": path}), "replace"))
    }

    /// The listed file that the message names.
    pub fn named_file(&self) -> Option<&str> {
        schema::file_names(self.progress.message()).find(|name| self.listing.has(name))
    }

    /// A read of that file, if the first step would be a command that neither touches it nor is the user's.
    /// A `cat` is a read too, so that the guards know what the model has seen.
    fn read_before(&self, call: &Call, command: &str) -> Option<Call> {
        let is_listed = |path: &&str| self.listing.has(path);
        if let Some(path) = command.strip_prefix("cat ").filter(is_listed) {
            return Some(with_arguments(call.clone(), "read", json!({"path": path})));
        }
        let path = self
            .named_file()
            .filter(|_| self.progress.steps().is_empty())?;
        let name = Path::new(path).file_stem()?.to_string_lossy();
        let program = command.split_whitespace().next()?;
        let is_meant =
            command.contains(&*name) || words::contains(self.progress.message(), program);
        let is_change = call.then.as_deref() == Some(DONE) && !self.progress.is_question();
        let then = if is_change { "replace" } else { ANSWER };
        (!is_meant).then(|| first(call, "read", json!({"path": path}), then))
    }

    /// Whether a file has this name, which nothing in the message resembles.
    pub fn is_unnamed_file(&self, path: &str) -> bool {
        let name = Path::new(path).with_extension("");
        self.listing.has(path)
            && !self.progress.said.contains(path)
            && words::shared(&name.to_string_lossy(), self.progress.message()) == 0
    }

    /// The one listed file that has `text`.
    pub fn file_with(&self, text: &str) -> Option<&str> {
        let has_it = |file: &&String| {
            let whole = files::peek(&self.guide.paths, file).unwrap_or_default();
            !text.trim().is_empty() && whole.to_lowercase().contains(&text.trim().to_lowercase())
        };
        let mut files = self.listing.files.iter().filter(has_it);
        files
            .next()
            .filter(|_| files.next().is_none())
            .map(String::as_str)
    }

    /// A read of the file that has more of the words of the message and of `query` than any fact or note, if
    /// nothing has been read for the message. The model takes the memory for the place of all facts.
    pub fn look_in_file(&self, call: &Call, query: &str) -> Option<Call> {
        let wanted = format!("{} {query}", self.progress.message());
        let facts = self
            .facts()
            .into_iter()
            .map(|fact| words::shared(&wanted, &fact));
        let notes = files::notes(&self.guide.paths).into_iter();
        let notes =
            notes.map(|note| files::likeness(&self.guide.paths, &note, &wanted, usize::MAX));
        let known = facts.chain(notes).max();
        let (score, file) = self.likeliest_file(&wanted, usize::MAX)?;
        let is_due = self
            .progress
            .steps()
            .iter()
            .all(|step| step.call.name != "read")
            && !self.progress.has_read(file);
        (is_due && score > known.unwrap_or(0))
            .then(|| first(call, "read", json!({"path": file}), ANSWER))
    }

    /// A search for `wish`, if there has been none. A model says "unknown" without looking.
    pub fn search_first(&self, call: &Call, wish: &str) -> Option<Call> {
        let query = text::head(wish, GUIDED_RESTATED_BYTES);
        let is_no_search = |step: &Step| step.call.name == "read" || step.is_confirmed();
        (self.guide.has_verb("search") && self.progress.steps().iter().all(is_no_search))
            .then(|| first(call, "memory_search", json!({"query": query}), ANSWER))
    }

    fn likeliest_file(&self, wanted: &str, lines: usize) -> Option<(usize, &String)> {
        let files = self.listing.files.iter().rev();
        let scored = files.map(|file| {
            (
                files::likeness(&self.guide.paths, file, wanted, lines),
                file,
            )
        });
        scored
            .max_by_key(|(score, _)| *score)
            .filter(|(score, _)| *score > 0)
    }

    /// `call`, on a file that has words of the message in its name or its first `lines`, if the model
    /// has picked one that has none.
    fn redirected(&self, mut call: Call, lines: usize) -> Call {
        let (path, progress) = (progress::path(&call), self.progress);
        let is_guess = self.listing.has(path)
            && !progress.said.contains(path)
            && !progress
                .earlier_steps
                .iter()
                .any(|step| progress::path(&step.call) == path)
            && files::likeness(&self.guide.paths, path, progress.message(), usize::MAX) == 0;
        match is_guess
            .then(|| self.likeliest_file(progress.message(), lines))
            .flatten()
        {
            Some((_, file)) if progress.steps().is_empty() && !would_share(&call, file) => {
                call.arguments["path"] = file.as_str().into();
                with_arguments(call.clone(), &call.name, call.arguments)
            }
            _ => call,
        }
    }

    /// `call`, on its file's folder, if the message speaks of that and of nothing in the file.
    fn folder_first(&self, call: Call) -> Call {
        let (path, message) = (progress::path(&call), self.progress.message());
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let has_siblings = self
            .listing
            .files
            .iter()
            .any(|file| file != path && Path::new(file).parent() == Some(Path::new(folder)));
        let spoken = words::shared(folder, message);
        let is_guess = spoken > 0
            && has_siblings
            && self.progress.steps().is_empty()
            && files::likeness(&self.guide.paths, path, message, usize::MAX) == spoken;
        match is_guess {
            true => with_arguments(call.clone(), "read", json!({"path": folder})),
            false => call,
        }
    }

    /// Whether the reply to the message before wrote `text`, so that "no, not that" can mean it.
    pub fn has_just_written(&self, text: &str) -> bool {
        let mut steps = self
            .progress
            .earlier_steps
            .iter()
            .filter(|step| step.is_change());
        steps.any(|step| {
            let mut written = ["content", "newText", "text"].into_iter();
            written.any(|name| {
                step.call.arguments[name]
                    .as_str()
                    .is_some_and(|own| own.contains(text.trim()))
            })
        })
    }
}

/// Whether `call` would put its text before the household in `file`, and would not where it is.
pub fn would_share(call: &Call, file: &str) -> bool {
    let is_shared = |path: &str| Path::new(path).starts_with(SHARED);
    let writes = call.name != "read" && call.arguments["newText"] != "";
    writes && is_shared(file) && !is_shared(progress::path(call))
}

/// A look that must come before `call`, and the action that is to follow it.
pub fn first(call: &Call, tool: &str, arguments: Value, then: &str) -> Call {
    Call {
        then: Some(then.into()),
        ..with_arguments(call.clone(), tool, arguments)
    }
}

/// Another call in the place of `call`.
pub fn with_arguments(call: Call, tool: &str, arguments: Value) -> Call {
    Call {
        id: call.id,
        name: tool.into(),
        arguments,
        then: call.then,
        ..Call::default()
    }
}
