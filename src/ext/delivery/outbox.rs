//! Messages on their way to a chat service: one file each, deleted once it has been sent.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crossbeam_channel::{Receiver, Sender, bounded};
use peacrab::base::address::Chat;
use peacrab::base::clock::{self, DAY};
use peacrab::base::error::{Code, Result, storage};
use peacrab::base::message::Attachment;
use peacrab::base::threads::lock;
use peacrab::base::{disk, records, reserve};
use peacrab::extension::State;
use serde::{Deserialize, Serialize};

use super::limits::{LETTERS_FOR_ONE_CHAT, UNSTORED_LETTERS};
use crate::ext::people::limits::LETTERS;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Letter {
    /// The run that it answers. A second letter with the same id is not posted.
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

impl Letter {
    pub fn new(id: &str, to: &Chat, text: &str, attachments: Vec<Attachment>) -> Letter {
        Letter {
            id: id.to_owned(),
            to: to.clone(),
            text: text.to_owned(),
            attachments,
            approval_id: None,
            is_plain: false,
            parts_sent: 0,
            problem: None,
        }
    }
}

pub struct Outbox {
    folder: PathBuf,
    /// The waiting letters in the order of posting. The folder is read when this is first needed.
    slips: Mutex<Option<Vec<Slip>>>,
    wake: Sender<()>,
    /// Tells the sender to look again.
    pub changes: Receiver<()>,
}

struct Slip {
    id: String,
    to: Chat,
    path: PathBuf,
    /// The letter as it stands, if a full disk has refused it. It is then sent from memory.
    unstored: Option<Letter>,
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
            slips: Mutex::default(),
            wake,
            changes,
        }
    }
}

impl Outbox {
    fn with_slips<T>(&self, act: impl FnOnce(&mut Vec<Slip>) -> T) -> T {
        let slip = |path: PathBuf| {
            let Some(Letter { id, to, .. }) = read_letter(&path) else {
                log::error!(
                    "{} cannot be read, and is left for the owner",
                    path.display()
                );
                return None;
            };
            Some(Slip {
                id,
                to,
                path,
                unstored: None,
            })
        };
        act(lock(&self.slips).get_or_insert_with(|| {
            let is_waiting = |path: &PathBuf| path.extension().is_some_and(|own| own == "json");
            let paths: BTreeSet<_> = disk::entries(&self.folder).filter(is_waiting).collect();
            paths.into_iter().filter_map(slip).collect()
        }))
    }

    pub fn post(&self, letter: &Letter) -> Result<()> {
        self.add(letter, 0)
    }

    /// For what nobody could send again: the user should hear of a full disk, of all things.
    pub fn post_or_hold(&self, letter: &Letter) -> Result<()> {
        self.add(letter, UNSTORED_LETTERS)
    }

    fn add(&self, letter: &Letter, most_unstored: usize) -> Result<()> {
        self.with_slips(|slips| {
            if slips.iter().any(|slip| slip.id == letter.id) {
                return Ok(());
            }
            let for_chat = slips.iter().filter(|slip| slip.to == letter.to).count();
            if slips.len() >= LETTERS || for_chat >= LETTERS_FOR_ONE_CHAT {
                return Err(Code::QueueFull.error(format!(
                    "{} messages are waiting to be sent, {for_chat} of them to this chat. Check the network and the log.",
                    slips.len()
                )));
            }
            let order = slips
                .last()
                .and_then(|slip| name_parts(&slip.path))
                .map_or(0, |(order, _)| order + 1);
            let path = self.folder.join(format!("{order:010}_{}.json", letter.id));
            let mut slip = Slip {
                id: letter.id.clone(),
                to: letter.to.clone(),
                path,
                unstored: None,
            };
            if let Err(error) = self.store(&mut slip, letter)
                && slips.iter().filter(|slip| slip.unstored.is_some()).count() >= most_unstored
            {
                return Err(error);
            }
            slips.push(slip);
            self.wake();
            Ok(())
        })
    }

    fn store(&self, slip: &mut Slip, letter: &Letter) -> Result<()> {
        let mut json = Vec::new();
        records::encode(letter, &mut json);
        let stored = reserve::or_spend(|| {
            disk::make_folder(&self.folder).and_then(|()| disk::replace(&slip.path, &json, None))
        });
        slip.unstored = stored.is_err().then(|| letter.clone());
        stored.map_err(|cause| storage(&slip.path, cause))
    }

    /// Has the sender look again.
    pub fn wake(&self) {
        let _ = self.wake.try_send(());
    }

    pub fn waiting(&self) -> usize {
        self.with_slips(|slips| slips.len())
    }

    /// The chats that have letters waiting, those that have waited longest first.
    pub fn chats(&self) -> Vec<Chat> {
        self.with_slips(|slips| {
            let mut seen = HashSet::new();
            slips
                .iter()
                .map(|slip| &slip.to)
                .filter(|chat| seen.insert(*chat))
                .cloned()
                .collect()
        })
    }

    /// The chat's oldest letter. One whose file has been removed or damaged is passed over.
    pub fn first(&self, chat: &Chat) -> Result<Option<Letter>> {
        self.with_slips(|slips| {
            while let Some(at) = slips.iter().position(|slip| slip.to == *chat) {
                let Slip { path, unstored, .. } = &slips[at];
                let letter = match (unstored, fs::read(path)) {
                    (Some(letter), _) => Some(letter.clone()),
                    (_, Ok(bytes)) => records::parse(&bytes),
                    (_, Err(cause)) if cause.kind() == ErrorKind::NotFound => None,
                    (_, Err(cause)) => return Err(storage(path, cause)),
                };
                if letter.is_some() {
                    return Ok(letter);
                }
                log::error!("{} is gone or damaged, so it is not sent", path.display());
                slips.remove(at);
            }
            Ok(None)
        })
    }

    /// Notes how far a waiting letter has come.
    pub fn update(&self, letter: &Letter) {
        self.with_slips(|slips| {
            if let Some(slip) = slips.iter_mut().find(|slip| slip.id == letter.id) {
                let _ = self.store(slip, letter);
            }
        });
    }

    /// Takes a letter out. One that was `refused` stays on disk, for `fate`.
    pub fn close(&self, letter: &Letter, refused: bool) {
        self.with_slips(|slips| {
            let Some(at) = slips.iter().position(|slip| slip.id == letter.id) else {
                return;
            };
            let path = slips.remove(at).path;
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
        for slip in lock(&self.slips).iter_mut().flatten() {
            if let Some(letter) = slip.unstored.take() {
                let _ = self.store(slip, &letter);
            }
        }
    }

    /// What became of a letter that was posted.
    pub fn fate(&self, id: &str) -> String {
        let Some(path) = disk::entries(&self.folder)
            .find(|path| name_parts(path).is_some_and(|(_, own)| own == id))
        else {
            let is_held = self.with_slips(|slips| slips.iter().any(|slip| slip.id == id));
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
        read_letter(&path)
            .and_then(|letter| letter.problem)
            .map_or(state.into(), |problem| format!("{state}: {problem}"))
    }

    pub fn sweep(&self) {
        let old = |path: &PathBuf| {
            path.metadata()
                .is_ok_and(|file| clock::now() - clock::modified(&file) > 400 * DAY)
        };
        let failed = disk::entries(&self.folder)
            .filter(|path| path.extension().is_some_and(|e| e != "json"));
        for (count, path) in failed.enumerate() {
            if count >= LETTERS || old(&path) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn read_letter(path: &Path) -> Option<Letter> {
    records::parse(&fs::read(path).ok()?)
}
