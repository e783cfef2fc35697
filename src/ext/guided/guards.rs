//! What is checked before an action becomes a call. No guard knows what the user's words mean: each
//! compares them with the action, or looks at what is there.

use std::path::Path;

use peacrab::base::Call;
use peacrab::sandbox::SHARED;
use serde_json::Value;

use super::files::{self, Listing};
use super::guide::Guide;

use super::progress::{self, Progress, Step};
use super::verbs::{self, ANSWER, CALC, CANNOT, CHAT, DONE, UNKNOWN, Verb};
use super::{language, schema, when, wishes, words};

/// The model is not told this reason, which it would pass on as its answer.
pub const REPEATED: &str = "It repeated an action.";

/// Nor this one. The choice that it is left with is enough.
pub const UNTOLD: &str = "Another action is meant.";

/// What may follow a question.
pub const LOOKS: &[&str] = &["search", "read", CHAT, ANSWER, CALC, UNKNOWN];

/// The action does not run, and the model is asked again.
pub struct Objection {
    /// For the model, and for the trace.
    pub reason: String,
    /// The actions that are closed from then on.
    pub closes: Vec<String>,
    /// The only actions that the next attempt has, if there are any. With all the others before it, a
    /// model that has been turned down takes any of them.
    pub leaves: &'static [&'static str],
}

impl Objection {
    pub fn leaving(self, leaves: &'static [&'static str]) -> Objection {
        Objection { leaves, ..self }
    }
}

pub fn objection(reason: impl Into<String>, closes: &[&str]) -> Objection {
    Objection {
        reason: reason.into(),
        closes: closes.iter().map(|name| name.to_string()).collect(),
        leaves: &[],
    }
}

pub struct Guards<'a> {
    pub guide: &'a Guide,
    pub progress: &'a Progress,
    pub listing: &'a Listing,
    /// The message, or its next wish once one has been met.
    pub wish: &'a str,
    /// The steps that have been taken for that.
    pub looks: &'a [Step],
    /// The action is `list`.
    pub lists: bool,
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
            return Err(match call.name.as_str() {
                "read" if self.is_answer_due() => {
                    objection(REPEATED, &["list", "read"]).leaving(&[ANSWER, CALC, UNKNOWN])
                }
                "read" => objection(REPEATED, &["list", "read"]),
                // A model that has nothing but its failed command left takes any action.
                "exec" if self.progress.failure().is_some() => {
                    objection(REPEATED, &[&name]).leaving(&[DONE])
                }
                _ => objection(REPEATED, &[&name]),
            });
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
            && !(self.may_be_translated() && matches!(verb.name, "add" | "alarm"))
        {
            return Err(objection("The user did not ask for that.", &[verb.name]));
        }
        if matches!(verb.tool, "write" | "edit") && self.only_asks(&progress::values(&call)) {
            return Err(objection(UNTOLD, &[verb.name]).leaving(LOOKS));
        }
        match verb.name {
            "shell" => self.command(call, field("command")),
            "search" => Ok(self.look_in_file(&call, field("query")).unwrap_or(call)),
            "create" if self.is_unnamed_file(field("path")) => {
                Err(objection(UNTOLD, &["create"]).leaving(&[CHAT, "add"]))
            }
            "rename" | "copy" if self.is_uncalled_for(field("path"), "") => {
                Err(objection("The user asked for no file.", &[verb.name]).leaving(&[CANNOT, CHAT]))
            }
            "send"
                if self.is_uncalled_for(field("path"), "")
                    && !language::is_for_the_speaker(self.wish) =>
            {
                Err(objection("The user asked for no file.", &["send"]).leaving(&[CANNOT, CHAT]))
            }
            "create" => Ok(
                match words::as_spelled(text, self.wish).filter(|_| words::stems(text).len() > 2) {
                    Some(text) => {
                        let mut arguments = call.arguments.clone();
                        arguments["content"] = text.into();
                        with_arguments(call, "write", arguments)
                    }
                    None => call,
                },
            ),
            "read" | "list" => self.reading(call),
            "add" => self.add(self.on_list_meant(call, text), text),
            "replace" => self.replace(call, field("old"), field("new")),
            "remove" => self.remove(call, text),
            "note" => self.remember(call, text),
            "correct" => self.correct(call, field("old"), text),
            "forget" | "cancel" => self.take_back(call, verb, text),
            "alarm" if !self.has_heard_a_time() => {
                // For "remind me", it can ask when. Otherwise it has taken `remind` for `remember`.
                let reason = if language::is_for_the_speaker(self.wish) {
                    "The user named no time."
                } else {
                    UNTOLD
                };
                Err(objection(reason, &["alarm", "reschedule"]).leaving(&["note", CANNOT, CHAT]))
            }
            "reschedule" if !self.has_heard_a_time() => Err(objection(
                "The user named no time.",
                &["alarm", "reschedule", "alarms"],
            )),
            "alarm" => self.alarm(call, text, time),
            "reschedule" => self.reschedule(call, text, time),
            _ => Ok(call),
        }
    }

    fn is_answer_due(&self) -> bool {
        let progress = self.progress;
        let follows_change = progress.has_changed() && progress.owes_an_answer();
        (progress.is_question() || follows_change) && progress.failure().is_none()
    }

    /// Whether each part of the wish that `deed` could be for starts with a word that asks.
    fn only_asks(&self, deed: &str) -> bool {
        let language = self.progress.language();
        let parts = wishes::parts(self.wish, language);
        let mut meant = parts
            .iter()
            .filter(|part| parts.len() == 1 || words::shared(part, deed) > 0)
            .peekable();
        // "When I say tea, I mean green tea" goes on after a comma.
        meant.peek().is_some()
            && meant.all(|part| {
                language.opens_with_a_question(part)
                    && !words::split(part)
                        .iter()
                        .any(|word| wishes::is_a_change(word))
                    && !part.contains([',', '，', '.', ':'])
            })
    }

    /// Whether a wish is still open, which the model may have put into English.
    fn may_be_translated(&self) -> bool {
        !self.progress.language().name.is_empty() && self.progress.wish_left().is_some()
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

    /// The listed file that the message names.
    pub fn named_file(&self) -> Option<&str> {
        schema::file_names(self.progress.message()).find(|name| self.listing.has(name))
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
