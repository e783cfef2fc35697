//! Messages on their way to a chat service: one file each, deleted once it has been sent.

use super::send::Delivery;
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crossbeam_channel::{Receiver, Sender, bounded};
use peacrab::base::{
    Attachment, Chat, Code, Millis, Result, Retention, Target, clock, disk, is_default, lock,
    records, reserve, storage,
};
use peacrab::config::Config;
use peacrab::extension::State;
use serde::{Deserialize, Serialize};

use super::limits::{LATE_AFTER, MESSAGES_FOR_ONE_CHAT, OUTBOX_MESSAGES, UNSTORED_MESSAGES};

const DAMAGED: &str = "its file in outbox/ is gone or damaged";

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OutboundMessage {
    /// The run that it answers. A second message with the same id is not posted.
    pub id: String,
    pub to: Chat,
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// It asks for this approval, and is shown word for word.
    pub approval_id: Option<String>,
    /// Its text is not Markdown.
    #[serde(default)]
    pub is_plain: bool,
    /// The parts that have arrived, so that a crash repeats at most one.
    pub parts_sent: usize,
    /// Why the last try failed.
    pub problem: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub posted_at: Option<Millis>,
    /// It is late, and its text says when it was written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_dated: bool,
    /// Who is told if it does not arrive. Otherwise the owner is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sender: Option<Target>,
    /// What of it can never be sent, and why. It has then failed, once the rest has gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing: Option<String>,
}

impl OutboundMessage {
    pub fn new(id: &str, to: &Chat, delivery: &Delivery) -> OutboundMessage {
        OutboundMessage {
            id: id.to_owned(),
            to: to.clone(),
            text: delivery.text.clone(),
            attachments: delivery.attachments.clone(),
            approval_id: None,
            is_plain: delivery.source.is_some(),
            parts_sent: 0,
            problem: None,
            posted_at: Some(clock::now()),
            is_dated: false,
            sender: delivery.sender.clone(),
            missing: None,
        }
    }

    /// Has a late message say when it was written. Returns whether that has changed it.
    pub fn date_if_late(&mut self, config: &Config) -> bool {
        let late = clock::EARLIEST_PLAUSIBLE..clock::now() - LATE_AFTER;
        let Some(at) = self.posted_at.filter(|at| late.contains(at)) else {
            return false;
        };
        // Once a part has gone, the text must go on being split in the same way.
        if self.is_dated || self.parts_sent > 0 {
            return false;
        }
        let date = clock::readable(at, config.zone());
        self.text = format!("(Delayed. This was written on {date}.)\n\n{}", self.text);
        self.is_dated = true;
        true
    }
}

pub struct Outbox {
    folder: PathBuf,
    /// The waiting messages in the order of posting. The folder is read when this is first needed.
    entries: Mutex<Option<Vec<OutboxEntry>>>,
    wake: Sender<()>,
    /// Tells the sender to look again.
    pub changes: Receiver<()>,
}

struct OutboxEntry {
    id: String,
    to: Chat,
    path: PathBuf,
    /// The message as it stands, if a full disk has refused it. It is then sent from memory.
    unstored: Option<OutboundMessage>,
}

/// A file is called `<order>_<id>.json`, and `.failed` once it is known that it will not arrive whole.
fn name_parts(path: &Path) -> Option<(u64, &str)> {
    let (order, id) = path.file_stem()?.to_str()?.split_once('_')?;
    Some((order.parse().ok()?, id))
}

impl State for Outbox {
    fn new(home: &Path) -> Outbox {
        let (wake, changes) = bounded(1);
        Outbox {
            folder: home.join("outbox"),
            entries: Mutex::default(),
            wake,
            changes,
        }
    }
}

impl Outbox {
    fn with_entries<T>(&self, act: impl FnOnce(&mut Vec<OutboxEntry>) -> T) -> T {
        let entry = |path: PathBuf| {
            let Some(OutboundMessage { id, to, .. }) = read_outbound(&path) else {
                log::error!(
                    "{} cannot be read, and is left for the owner",
                    path.display()
                );
                return None;
            };
            Some(OutboxEntry {
                id,
                to,
                path,
                unstored: None,
            })
        };
        act(lock(&self.entries).get_or_insert_with(|| {
            let is_waiting = |path: &PathBuf| path.extension().is_some_and(|own| own == "json");
            let paths: BTreeSet<_> = disk::entries(&self.folder).filter(is_waiting).collect();
            paths.into_iter().filter_map(entry).collect()
        }))
    }

    pub fn post(&self, outbound: &OutboundMessage) -> Result<()> {
        self.add(outbound, 0)
    }

    /// As `post`, but kept in memory if the disk refuses it, since the message may be about that very disk.
    pub fn post_or_hold(&self, id: &str, to: &Chat, delivery: &Delivery) -> Result<()> {
        self.add(&OutboundMessage::new(id, to, delivery), UNSTORED_MESSAGES)
    }

    fn add(&self, outbound: &OutboundMessage, most_unstored: usize) -> Result<()> {
        self.with_entries(|entries| {
            if entries.iter().any(|entry| entry.id == outbound.id) {
                return Ok(());
            }
            let for_chat = entries.iter().filter(|entry| entry.to == outbound.to).count();
            if entries.len() >= OUTBOX_MESSAGES || for_chat >= MESSAGES_FOR_ONE_CHAT {
                return Err(Code::QueueFull.error(format!(
                    "{} messages are waiting to be sent, {for_chat} of them to this chat. Check the network and the log.",
                    entries.len()
                )));
            }
            let order = entries
                .last()
                .and_then(|entry| name_parts(&entry.path))
                .map_or(0, |(order, _)| order + 1);
            let path = self.folder.join(format!("{order:010}_{}.json", outbound.id));
            let mut entry = OutboxEntry {
                id: outbound.id.clone(),
                to: outbound.to.clone(),
                path,
                unstored: None,
            };
            if let Err(error) = self.store(&mut entry, outbound)
                && entries.iter().filter(|entry| entry.unstored.is_some()).count() >= most_unstored
            {
                return Err(error);
            }
            entries.push(entry);
            self.wake();
            Ok(())
        })
    }

    fn store(&self, entry: &mut OutboxEntry, outbound: &OutboundMessage) -> Result<()> {
        let mut json = Vec::new();
        records::encode(outbound, &mut json);
        let stored = reserve::or_spend(|| {
            disk::make_folder(&self.folder).and_then(|()| disk::replace(&entry.path, &json, None))
        });
        entry.unstored = stored.is_err().then(|| outbound.clone());
        stored.map_err(|cause| storage(&entry.path, cause))
    }

    /// Has the sender look again.
    pub fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    pub fn waiting(&self) -> usize {
        self.with_entries(|entries| entries.len())
    }

    /// The chats that have messages waiting, those that have waited longest first.
    pub fn chats(&self) -> Vec<Chat> {
        self.with_entries(|entries| {
            let mut seen = HashSet::new();
            entries
                .iter()
                .map(|entry| &entry.to)
                .filter(|chat| seen.insert(*chat))
                .cloned()
                .collect()
        })
    }

    /// The chat's oldest message. For one whose file has been removed or damaged, that is an empty one.
    pub fn first(&self, chat: &Chat) -> Result<Option<OutboundMessage>> {
        self.with_entries(|entries| {
            let Some(entry) = entries.iter().find(|entry| entry.to == *chat) else {
                return Ok(None);
            };
            let outbound = match (&entry.unstored, fs::read(&entry.path)) {
                (Some(outbound), _) => Some(outbound.clone()),
                (_, Ok(bytes)) => records::parse(&bytes),
                (_, Err(cause)) if cause.kind() == ErrorKind::NotFound => None,
                (_, Err(cause)) => return Err(storage(&entry.path, cause)),
            };
            let mut outbound = outbound.unwrap_or_else(|| OutboundMessage {
                missing: Some(DAMAGED.into()),
                ..OutboundMessage::new(&entry.id, chat, &Delivery::default())
            });
            // An older version stored no time.
            let stored_at = entry.path.metadata().map(|file| clock::modified(&file));
            outbound.posted_at = outbound.posted_at.into_iter().chain(stored_at).min();
            Ok(Some(outbound))
        })
    }

    /// Notes how far a waiting message has come.
    pub fn update(&self, outbound: &OutboundMessage) {
        self.with_entries(|entries| {
            if let Some(entry) = entries.iter_mut().find(|entry| entry.id == outbound.id) {
                let _ = self.store(entry, outbound);
            }
        });
    }

    /// Takes a message out. One that was `refused` stays on disk, for `status_of`.
    pub fn close(&self, outbound: &OutboundMessage, refused: bool) {
        self.with_entries(|entries| {
            let Some(at) = entries.iter().position(|entry| entry.id == outbound.id) else {
                return;
            };
            let path = entries.remove(at).path;
            let gone = if refused {
                fs::rename(&path, path.with_extension("failed"))
            } else {
                fs::remove_file(&path)
            };
            let _ = gone.and_then(|()| disk::sync_parent(&path));
        });
    }

    /// Tries again to store what a full disk refused.
    pub fn store_held(&self) {
        for entry in lock(&self.entries).iter_mut().flatten() {
            if let Some(outbound) = entry.unstored.take() {
                let _ = self.store(entry, &outbound);
            }
        }
    }

    /// What became of a message that was posted.
    pub fn status_of(&self, id: &str) -> String {
        let Some(path) = disk::entries(&self.folder)
            .find(|path| name_parts(path).is_some_and(|(_, own)| own == id))
        else {
            let is_held = self.with_entries(|entries| entries.iter().any(|entry| entry.id == id));
            return if is_held { "pending" } else { "delivered" }.into();
        };
        let state = if path
            .extension()
            .is_some_and(|extension| extension == "failed")
        {
            "failed"
        } else {
            "pending"
        };
        match read_outbound(&path).map(|outbound| outbound.problem) {
            Some(Some(problem)) => format!("{state}: {problem}"),
            Some(None) => state.into(),
            // It has been closed since the folder was read.
            None if !path.exists() => self.status_of(id),
            None => format!("failed: {DAMAGED}"),
        }
    }

    /// Deletes the oldest of the messages that were refused.
    pub fn sweep(&self) {
        let failed = disk::entries(&self.folder)
            .filter(|path| path.extension().is_some_and(|e| e != "json"));
        Retention {
            files: OUTBOX_MESSAGES,
            ..Retention::days(400)
        }
        .apply(failed);
    }
}

fn read_outbound(path: &Path) -> Option<OutboundMessage> {
    records::parse(&fs::read(path).ok()?)
}
