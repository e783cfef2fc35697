//! Messages on their way to Telegram: one file each, deleted once it has been sent.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crossbeam_channel::{Receiver, Sender, bounded};
use serde::{Deserialize, Serialize};

use crate::address::Target;
use crate::clock::{self, DAY};
use crate::error::{Code, Result, storage};
use crate::limits::LETTERS;
use crate::message::Attachment;
use crate::threads::lock;
use crate::{disk, records};

const UNSTORED: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Letter {
    /// The run that it answers. A second letter with the same id is not posted.
    pub id: String,
    pub to: Target,
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// It asks for this approval, and is shown word for word.
    pub approval_id: Option<String>,
    /// The parts that have arrived, so that a crash repeats at most one.
    pub parts_sent: usize,
    /// Why the last try failed.
    pub problem: Option<String>,
}

impl Letter {
    pub fn new(id: &str, to: &Target, text: &str, attachments: Vec<Attachment>) -> Letter {
        Letter {
            id: id.to_owned(),
            to: to.clone(),
            text: text.to_owned(),
            attachments,
            approval_id: None,
            parts_sent: 0,
            problem: None,
        }
    }
}

pub struct Outbox {
    folder: PathBuf,
    posting: Mutex<()>,
    /// Replies that a full disk refused. They are sent from memory.
    pub unstored: Mutex<Vec<Letter>>,
    wake: Sender<()>,
    /// Tells the sender to look again.
    pub changes: Receiver<()>,
}

/// A file is called `<order>_<id>.json`, and `.failed` once Telegram has refused it for good.
fn name_parts(path: &Path) -> Option<(u64, &str)> {
    let (order, id) = path.file_stem()?.to_str()?.split_once('_')?;
    Some((order.parse().ok()?, id))
}

impl Outbox {
    pub fn new(home: &Path) -> Outbox {
        let (wake, changes) = bounded(1);
        Outbox {
            folder: home.join("outbox"),
            posting: Mutex::new(()),
            unstored: Mutex::default(),
            wake,
            changes,
        }
    }

    pub fn post(&self, letter: &Letter) -> Result<()> {
        let _posting = lock(&self.posting);
        let waiting = self.waiting();
        if waiting.len() >= LETTERS {
            return Err(Code::QueueFull.error(format!(
                "{LETTERS} messages are waiting for Telegram. Check the network and the log."
            )));
        }
        if !waiting
            .iter()
            .filter_map(|path| name_parts(path))
            .any(|(_, id)| id == letter.id)
        {
            let order = waiting
                .last()
                .and_then(|path| name_parts(path))
                .map_or(0, |(order, _)| order + 1);
            disk::make_folder(&self.folder).map_err(|cause| storage(&self.folder, cause))?;
            self.save(
                &self.folder.join(format!("{order:010}_{}.json", letter.id)),
                letter,
            )?;
        }
        self.nudge();
        Ok(())
    }

    /// For what nobody could send again: the user should hear of a full disk, of all things.
    pub fn post_or_hold(&self, letter: &Letter) -> Result<()> {
        self.post(letter).or_else(|error| {
            let mut unstored = lock(&self.unstored);
            if error.code == Code::QueueFull || unstored.len() >= UNSTORED {
                return Err(error);
            }
            unstored.push(letter.clone());
            self.nudge();
            Ok(())
        })
    }

    fn nudge(&self) {
        let _ = self.wake.try_send(());
    }

    /// In the order of posting.
    pub fn waiting(&self) -> Vec<PathBuf> {
        let mut paths: Vec<_> = disk::entries(&self.folder)
            .filter(|path| path.extension().is_some_and(|e| e == "json"))
            .collect();
        paths.sort();
        paths
    }

    pub fn read(&self, path: &Path) -> Option<Letter> {
        records::parse(&fs::read(path).ok()?)
    }

    pub fn save(&self, path: &Path, letter: &Letter) -> Result<()> {
        let mut json = Vec::new();
        records::encode(letter, &mut json);
        disk::replace(path, &json, None).map_err(|cause| storage(path, cause))
    }

    /// What became of a letter that was posted.
    pub fn fate(&self, id: &str) -> String {
        let Some(path) = disk::entries(&self.folder)
            .find(|path| name_parts(path).is_some_and(|(_, own)| own == id))
        else {
            return "delivered".into();
        };
        let state = if path
            .extension()
            .is_some_and(|extension| extension == "failed")
        {
            "failed"
        } else {
            "pending"
        };
        self.read(&path)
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
