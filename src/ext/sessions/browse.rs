//! Stored conversations from outside a run: listing, paging through and deleting them.

use std::collections::BinaryHeap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use peacrab::agent::transcript::{
    Custom, Decision, Ending, Entry, EntryBody, OwnerNote, SessionInfo, earlier, first_entries,
    identity, missing, path_of, title_path,
};
use peacrab::base::{
    Assistant, Backwards, Line, Message, Millis, Page, Result, SessionKey, bad_cursor, clock, disk,
    fingerprint, records, storage, text, text_of, words,
};
use peacrab::limits::{KEY_CHARS, PAGE_BYTES};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedSession {
    pub key: SessionKey,
    /// The same as `key`, under the name that runs use.
    pub session_key: SessionKey,
    pub agent_id: String,
    pub title: String,
    pub updated_at: Millis,
    pub bytes: u64,
}

/// A stored message, and what happened between it and the next one.
#[derive(Serialize)]
pub struct Shown {
    pub id: String,
    #[serde(flatten)]
    pub message: Message,
    /// What was said: for a user message, without the time and references that we added.
    pub text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notices: Vec<String>,
}

/// The first thing that was said in a transcript.
fn first_message(path: &Path) -> Option<String> {
    let file = File::open(path).ok()?;
    let said = first_entries(&file).find_map(|body| match body {
        EntryBody::Message {
            message: Message::User(user),
        } if user.note => None,
        EntryBody::Message {
            message: Message::User(user),
        } => Some(user.typed.clone().unwrap_or(words(&user).into())),
        EntryBody::Message { message } => Some(message.content().first()?.as_text()?.to_owned()),
        other => Some(OwnerNote::from_body(&other)?.text),
    });
    said.map(|said| text::preview(&said, 80))
}

/// The name that it was given, or else how its latest conversation began.
pub fn title(home: &Path, key: &SessionKey) -> String {
    let path = path_of(home, key);
    let given =
        File::open(title_path(&path)).and_then(|file| disk::read_up_to(file, 4 * KEY_CHARS));
    let title = given
        .ok()
        .map(|(bytes, _)| text::decode(&bytes).text)
        .or_else(|| first_message(&path));
    title
        .or_else(|| {
            earlier(home, key)
                .iter()
                .find_map(|path| first_message(path))
        })
        .unwrap_or_default()
}

/// An empty title takes the name back.
pub fn rename(home: &Path, key: &SessionKey, title: &str) -> Result<()> {
    let transcript = path_of(home, key);
    if !transcript.exists() {
        return Err(missing(key));
    }
    let path = title_path(&transcript);
    let done = match title {
        "" if !path.exists() => Ok(()),
        "" => fs::remove_file(&path).and_then(|()| disk::sync_parent(&path)),
        _ => disk::replace(&path, title.as_bytes(), None),
    };
    done.map_err(|cause| storage(&path, cause))
}

fn describe(home: &Path, path: &Path) -> Option<ListedSession> {
    let file = File::open(path).ok()?;
    let key = first_entries(&file)
        .find_map(|body| SessionInfo::from_body(&body))?
        .key;
    let stats = file.metadata().ok()?;
    Some(ListedSession {
        agent_id: key.agent.clone(),
        session_key: key.clone(),
        title: title(home, &key),
        key,
        updated_at: clock::modified(&stats),
        bytes: stats.len(),
    })
}

/// Each live transcript, with its place in the order of newest first.
fn live_transcripts(home: &Path) -> impl Iterator<Item = ((Millis, u64), PathBuf)> {
    let paths = disk::entries(&home.join("agents"))
        .flat_map(|agent| disk::entries(&agent.join("sessions")));
    let live = paths.filter(|path| {
        disk::file_name(path)
            .split_once('.')
            .is_some_and(|(_, extension)| extension == "jsonl")
    });
    live.filter_map(|path| {
        Some((
            (-clock::modified(&path.metadata().ok()?), fingerprint(&path)),
            path,
        ))
    })
}

/// Every session, the newest first, in one pass. It holds each one's path.
pub fn all(home: &Path) -> impl Iterator<Item = ListedSession> {
    BinaryHeap::from_iter(live_transcripts(home))
        .into_sorted_vec()
        .into_iter()
        .filter_map(|(_, path)| describe(home, &path))
}

/// The newest first. Holds one page in memory, however many sessions there are.
/// With `admits`, only the sessions for which that holds; with `words`, whose titles hold those.
pub fn list(
    home: &Path,
    admits: Option<&dyn Fn(&SessionKey) -> bool>,
    words: Option<&str>,
    cursor: Option<&str>,
    limit: usize,
) -> Result<Page<ListedSession>> {
    let parse = |cursor: &str| {
        cursor
            .split_once('_')
            .and_then(|(age, hash)| Some((age.parse().ok()?, hash.parse().ok()?)))
    };
    let after: Option<(Millis, u64)> = cursor
        .map(|cursor| parse(cursor).ok_or_else(bad_cursor))
        .transpose()?;
    let mut page = BinaryHeap::new();
    for (place, path) in live_transcripts(home) {
        // Checked first, so that few files are opened.
        let is_in_reach = page.len() <= limit || page.peek().is_some_and(|(last, _)| place < *last);
        let is_titled = |words: &str| {
            describe(home, &path)
                .is_some_and(|own| own.title.to_lowercase().contains(&words.to_lowercase()))
        };
        if is_in_reach
            && after.is_none_or(|after| place > after)
            && admits.is_none_or(|admits| identity(&path).is_some_and(|own| admits(&own.key)))
            && words.is_none_or(is_titled)
        {
            page.push((place, path));
        }
        if page.len() > limit + 1 {
            page.pop();
        }
    }
    let more = page.len() > limit && page.pop().is_some();
    let next = page
        .peek()
        .filter(|_| more)
        .map(|((age, hash), _)| format!("{age}_{hash}"));
    Ok(Page {
        items: page
            .into_sorted_vec()
            .iter()
            .filter_map(|(_, path)| describe(home, path))
            .collect(),
        next,
    })
}

/// The full history, compacted or not. The cursor is an offset in the file.
pub fn messages(
    home: &Path,
    key: &SessionKey,
    cursor: Option<&str>,
    limit: usize,
    newest_first: bool,
) -> Result<Page<Shown>> {
    let path = path_of(home, key);
    let cursor: Option<u64> = cursor
        .map(|cursor| cursor.parse().map_err(|_| bad_cursor()))
        .transpose()?;
    let page = File::open(&path).and_then(|file| {
        let end = file.metadata()?.len();
        if newest_first {
            read_page(
                &mut Backwards::new(&file, cursor.unwrap_or(end).min(end)),
                limit,
                true,
            )
        } else {
            read_page(
                &mut records::forwards(&file, cursor.unwrap_or(0).min(end))?,
                limit,
                false,
            )
        }
    });
    page.map_err(|cause| {
        if cause.kind() == io::ErrorKind::NotFound {
            missing(key)
        } else {
            storage(&path, cause)
        }
    })
}

fn read_page(
    lines: &mut dyn Iterator<Item = io::Result<Line>>,
    limit: usize,
    newest_first: bool,
) -> io::Result<Page<Shown>> {
    let mut items: Vec<Shown> = Vec::new();
    let (mut bytes, mut notices, mut previous) = (0, Vec::new(), 0);
    for line in lines {
        let (offset, line) = line?;
        match records::parse::<Entry>(&line).map(owner_note_as_message) {
            Some(Entry {
                body: EntryBody::Message { message },
                id,
                ..
            }) => {
                if items.len() >= limit || bytes > PAGE_BYTES {
                    return Ok(Page {
                        items,
                        next: Some(if newest_first { previous } else { offset }.to_string()),
                    });
                }
                let text = match &message {
                    Message::User(user) => words(user).to_owned(),
                    other => text_of(other.content()).into_owned(),
                };
                items.push(Shown {
                    id,
                    message,
                    text,
                    notices: std::mem::take(&mut notices),
                });
                (bytes, previous) = (bytes + line.len(), offset);
            }
            Some(entry) => match (notice(&entry.body), items.last_mut()) {
                (Some(notice), _) if newest_first => notices.insert(0, notice),
                (Some(notice), Some(last)) => last.notices.push(notice),
                _ => {}
            },
            None => {}
        }
    }
    Ok(Page { items, next: None })
}

/// A person reads an owner note as a message from peacrab, though no model is shown it.
fn owner_note_as_message(mut entry: Entry) -> Entry {
    if let Some(OwnerNote { text, at }) = OwnerNote::from_body(&entry.body) {
        let message = Message::Assistant(Assistant {
            timestamp: at,
            ..Assistant::said(&text)
        });
        entry.body = EntryBody::Message { message };
    }
    entry
}

fn notice(body: &EntryBody) -> Option<String> {
    if let Some(Decision {
        command,
        allowed,
        by,
        ..
    }) = Decision::from_body(body)
    {
        return Some(format!(
            "{} by {by}: {command}",
            if allowed { "Allowed" } else { "Denied" }
        ));
    }
    match body {
        EntryBody::Compaction(_) => Some("Older messages were compacted.".into()),
        _ => Some(Ending::from_body(body)?.error?.message),
    }
}
