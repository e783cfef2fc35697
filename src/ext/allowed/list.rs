//! `allowed.json`. It is read for each question, so that a removal counts at once.

use std::path::Path;
use std::sync::Mutex;

use peacrab::base::{Code, Millis, Result, clock, invalid, lock, memo, text};
use peacrab::config::Config;
use peacrab::sandbox::{Always, Principal, Question, QuestionKind};
use serde::{Deserialize, Serialize};

/// Then "always" is refused.
const MOST_ENTRIES: usize = 2000;
const FILE: &str = "allowed.json";

static CHANGING: Mutex<()> = Mutex::new(());

#[derive(Serialize, Deserialize)]
pub struct Entry {
    kind: QuestionKind,
    #[serde(flatten)]
    always: Always,
    /// The member or guest for whom alone it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    person: Option<String>,
    #[serde(default)]
    at: Millis,
}

fn read(home: &Path) -> Result<Vec<Entry>> {
    memo::read(&home.join(FILE))
}

/// A public host that an owner has allowed is open to everyone. Nothing else is shared.
pub fn has(config: &Config, question: &Question, person: Option<&str>) -> bool {
    let Some(always) = &question.always else {
        return false;
    };
    let holds_for = |entry: &Entry| {
        entry.person.as_deref() == person || (entry.person.is_none() && question.is_personal)
    };
    let entries = read(&config.home)
        .inspect_err(|error| log::error!("{error}"))
        .unwrap_or_default();
    entries
        .iter()
        .any(|entry| entry.kind == question.kind && entry.always == *always && holds_for(entry))
}

pub fn add(
    config: &Config,
    kind: QuestionKind,
    always: &Always,
    person: Option<&str>,
) -> Result<()> {
    let _changing = lock(&CHANGING);
    let mut entries = read(&config.home)?;
    entries.retain(|old| {
        (old.kind, &old.always.what, old.person.as_deref()) != (kind, &always.what, person)
    });
    if entries.len() >= MOST_ENTRIES {
        return Err(invalid(format!(
            "{MOST_ENTRIES} things are remembered already. Remove some with `peacrab allowed remove`."
        )));
    }
    entries.push(Entry {
        kind,
        always: always.clone(),
        person: person.map(str::to_owned),
        at: clock::now(),
    });
    memo::write(&config.home.join(FILE), &entries)
}

pub fn forget(config: &Config, person: &str) -> Result<()> {
    let _changing = lock(&CHANGING);
    let mut entries = read(&config.home)?;
    match entries
        .extract_if(.., |entry| entry.person.as_deref() == Some(person))
        .count()
    {
        0 => Ok(()),
        _ => memo::write(&config.home.join(FILE), &entries),
    }
}

fn is_theirs(entry: &Entry, caller: &Principal) -> bool {
    caller.is_owner() || (entry.person.is_some() && entry.person.as_deref() == caller.person())
}

pub fn visible(home: &Path, caller: &Principal) -> Result<Vec<Entry>> {
    Ok(read(home)?
        .into_iter()
        .filter(|entry| is_theirs(entry, caller))
        .collect())
}

/// Returns what was removed.
pub fn remove(home: &Path, caller: &Principal, what: &str) -> Result<Vec<Entry>> {
    let _changing = lock(&CHANGING);
    let is_meant = |entry: &Entry| {
        let is_host =
            entry.kind == QuestionKind::Host && entry.always.what.eq_ignore_ascii_case(what.trim());
        is_theirs(entry, caller) && (is_host || entry.always.what == what.trim())
    };
    let (removed, kept): (Vec<_>, Vec<_>) = read(home)?.into_iter().partition(is_meant);
    if removed.is_empty() {
        return Err(Code::NotFound.error(format!(
            "`{}` is not remembered. `peacrab allowed list` shows what is.",
            text::preview(what, 100)
        )));
    }
    memo::write(&home.join(FILE), &kept).map(|()| removed)
}
