//! What has been done since the user last wrote. It decides what the next reply may be.

use std::collections::HashSet;

use peacrab::agent::tool::{EXISTS, PATTERN, SUGGESTS, UNMATCHED};
use peacrab::base::{Call, Exchange, Turn};

use super::limits::GUIDED_FAILURES;

/// The two actions that speak to the user. Only one is open at a time: the examples report success with
/// `answer`, so a model that has done nothing gets only `chat`.
pub const CHAT: &str = "chat";
pub const ANSWER: &str = "answer";
pub const SPEECH: [&str; 2] = [CHAT, ANSWER];

#[derive(Default)]
pub struct Progress {
    /// Each call, and whether it failed.
    calls: Vec<(Call, bool)>,
    file_to_read: Option<String>,
    plan: Option<String>,
    message: String,
    /// The files that the whole conversation has read, and the facts that it has kept.
    read: HashSet<String>,
    facts: HashSet<String>,
}

impl Progress {
    pub fn of(turns: &[Turn]) -> Progress {
        let mut progress = Progress::default();
        turns.iter().for_each(|turn| progress.see(turn));
        progress
    }

    pub fn see(&mut self, turn: &Turn) {
        match turn {
            Turn::Assistant { calls, .. } if calls.is_empty() => self.calls.clear(),
            Turn::Assistant { calls, .. } => {
                let made = |made: &Exchange| (made.call.clone(), made.is_error);
                self.calls.extend(calls.iter().map(made));
                self.file_to_read = calls.last().and_then(file_to_read).map(str::to_owned);
                let worked = calls.last().filter(|made| !made.is_error);
                self.plan = worked.and_then(|made| made.call.then.clone());
                for made in calls.iter().filter(|made| !made.is_error) {
                    if made.call.name == "read" {
                        self.read.insert(path(made.call).to_owned());
                    }
                    self.facts.extend(fact(made.call).map(str::to_owned));
                }
            }
            // A new message may cancel the step that was due.
            Turn::User { text, .. } => {
                self.message = text.to_string();
                (self.file_to_read, self.plan) = (None, None);
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn speech(&self) -> &'static str {
        if self.calls.is_empty() { CHAT } else { ANSWER }
    }

    /// The call whose failure still stands. Looking at a file does not make up for having failed to change it.
    pub fn failure(&self) -> Option<&Call> {
        let last_change = self.calls.iter().rfind(|(call, _)| !is_read_only(call));
        let mut standing = self.calls.last().into_iter().chain(last_change);
        standing.find(|(_, failed)| *failed).map(|(call, _)| call)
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

    pub fn has_read(&self, path: &str) -> bool {
        self.read.contains(path)
    }

    pub fn must_give_up(&self) -> bool {
        self.calls.iter().filter(|(_, failed)| *failed).count() >= GUIDED_FAILURES
    }

    pub fn has_changed(&self) -> bool {
        let mut calls = self.calls.iter();
        calls.any(|(call, failed)| !failed && !is_read_only(call))
    }

    pub fn has_failed(&self, tool: &str) -> bool {
        let mut calls = self.calls.iter();
        calls.any(|(call, failed)| *failed && call.name == tool)
    }

    /// Whether this call was made already, with no change since that could give it another result.
    pub fn repeats(&self, next: &Call) -> bool {
        if fact(next).is_some_and(|fact| self.facts.contains(fact)) {
            return true;
        }
        for (call, failed) in self.calls.iter().rev() {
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

fn file_to_read<'a>(made: &'a Exchange) -> Option<&'a str> {
    match made.call.name.as_str() {
        "read" if made.is_error && made.result.contains(PATTERN) => {
            let folder = path(made.call).split('*').next()?.rsplit_once('/');
            Some(folder.map_or(".", |(folder, _)| folder))
        }
        "read" if made.is_error => made.result.split_once(SUGGESTS)?.1.split('`').nth(1),
        "write" if made.is_error && made.result.contains(EXISTS) => Some(path(made.call)),
        "edit" if made.is_error && made.result.contains(UNMATCHED) => Some(path(made.call)),
        _ => None,
    }
}

pub fn path(call: &Call) -> &str {
    call.arguments["path"].as_str().unwrap_or("")
}

fn fact(call: &Call) -> Option<&str> {
    let is_kept = path(call) == "MEMORY.md" && is_append(call);
    call.arguments["content"].as_str().filter(|_| is_kept)
}

pub fn is_read_only(call: &Call) -> bool {
    matches!(call.name.as_str(), "read" | "memory_search") || call.arguments["action"] == "list"
}

/// Whether repeating the call would leave a second line or a second reminder.
fn is_append(call: &Call) -> bool {
    call.arguments["how"] == "line" || call.arguments["action"] == "add"
}
