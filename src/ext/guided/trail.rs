//! What has been done since the user last wrote. It decides what the next reply may be.

use std::collections::HashSet;

use peacrab::agent::tool::{EXISTS, PATTERN, SUGGESTS, UNMATCHED};
use peacrab::base::{Call, Exchange, Turn};

use super::limits::GUIDED_FAILURES;

/// The two ways to speak to the user. One is open at a time, so that a model which has done
/// nothing cannot take the way that its examples use to report success.
pub const CHAT: &str = "chat";
pub const ANSWER: &str = "answer";
pub const SPEECH: [&str; 2] = [CHAT, ANSWER];

#[derive(Default)]
pub struct Trail {
    /// Each call, and whether it failed.
    calls: Vec<(Call, bool)>,
    lead: Option<String>,
    plan: Option<String>,
    message: String,
    /// The files that the whole conversation has read, and the facts that it has kept.
    read: HashSet<String>,
    facts: HashSet<String>,
}

impl Trail {
    pub fn of(turns: &[Turn]) -> Trail {
        let mut trail = Trail::default();
        turns.iter().for_each(|turn| trail.see(turn));
        trail
    }

    pub fn see(&mut self, turn: &Turn) {
        match turn {
            Turn::Assistant { calls, .. } if calls.is_empty() => self.calls.clear(),
            Turn::Assistant { calls, .. } => {
                let made = |made: &Exchange| (made.call.clone(), made.is_error);
                self.calls.extend(calls.iter().map(made));
                self.lead = calls.last().and_then(lead).map(str::to_owned);
                let worked = calls.last().filter(|made| !made.is_error);
                self.plan = worked.and_then(|made| made.call.then.clone());
                for made in calls.iter().filter(|made| !made.is_error) {
                    if made.call.name == "read" {
                        self.read.insert(path(made.call).to_owned());
                    }
                    self.facts.extend(fact(made.call).map(str::to_owned));
                }
            }
            // New words may call off the step that was due.
            Turn::User { text, .. } => {
                self.message = text.to_string();
                (self.lead, self.plan) = (None, None);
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
        let last_change = self.calls.iter().rfind(|(call, _)| !only_looks(call));
        let mut standing = self.calls.last().into_iter().chain(last_change);
        standing.find(|(_, failed)| *failed).map(|(call, _)| call)
    }

    /// The file that would clear up the last call's failure.
    pub fn lead(&self) -> Option<&str> {
        self.lead.as_deref()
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

    pub fn is_hopeless(&self) -> bool {
        self.calls.iter().filter(|(_, failed)| *failed).count() >= GUIDED_FAILURES
    }

    pub fn has_changed(&self) -> bool {
        let mut calls = self.calls.iter();
        calls.any(|(call, failed)| !failed && !only_looks(call))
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
            if !failed && !only_looks(call) && !only_adds(next) {
                return false;
            }
        }
        false
    }
}

fn lead<'a>(made: &'a Exchange) -> Option<&'a str> {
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
    let is_kept = path(call) == "MEMORY.md" && only_adds(call);
    call.arguments["content"].as_str().filter(|_| is_kept)
}

pub fn only_looks(call: &Call) -> bool {
    matches!(call.name.as_str(), "read" | "memory_search") || call.arguments["action"] == "list"
}

/// Made again, it would leave a second line or a second reminder.
fn only_adds(call: &Call) -> bool {
    call.arguments["how"] == "line" || call.arguments["action"] == "add"
}
