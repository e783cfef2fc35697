//! Messages on their way to a chat service: one file each, deleted once it has been sent.

use super::limits::OUTBOX_MESSAGES;
use super::send::Delivery;
use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crossbeam_channel::{Receiver, Sender, bounded};
use peacrab::base::{
    Attachment, Chat, Code, Result, Retention, disk, lock, records, reserve, storage,
};
use peacrab::extension::State;
use serde::{Deserialize, Serialize};

use super::limits::{MESSAGES_FOR_ONE_CHAT, UNSTORED_MESSAGES};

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
        }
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

/// A file is called `<order>_<id>.json`, and `.failed` once its service has refused it for good.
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

    /// The chat's oldest message. One whose file has been removed or damaged is passed over.
    pub fn first(&self, chat: &Chat) -> Result<Option<OutboundMessage>> {
        self.with_entries(|entries| {
            while let Some(at) = entries.iter().position(|entry| entry.to == *chat) {
                let OutboxEntry { path, unstored, .. } = &entries[at];
                let outbound = match (unstored, fs::read(path)) {
                    (Some(outbound), _) => Some(outbound.clone()),
                    (_, Ok(bytes)) => records::parse(&bytes),
                    (_, Err(cause)) if cause.kind() == ErrorKind::NotFound => None,
                    (_, Err(cause)) => return Err(storage(path, cause)),
                };
                if outbound.is_some() {
                    return Ok(outbound);
                }
                log::error!("{} is gone or damaged, so it is not sent", path.display());
                entries.remove(at);
            }
            Ok(None)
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
        read_outbound(&path)
            .and_then(|outbound| outbound.problem)
            .map_or(state.into(), |problem| format!("{state}: {problem}"))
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
