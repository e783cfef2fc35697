//! Tokens used on each day: one line a day in `usage.jsonl`, of which the last is rewritten in place.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use peacrab::base::{Tokens, Usage, disk, records};
use serde::{Deserialize, Serialize};

/// Lines are padded to one width, so that counting costs one small write however long the file is.
const WIDTH: u64 = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Day {
    pub day: String,
    pub usage: Tokens,
    pub scheduled: u64,
    /// The owner has been told that the daily budget, or the one for scheduled runs, is spent.
    pub told: [bool; 2],
}

pub struct Ledger {
    path: PathBuf,
    offset: u64,
    current: Day,
}

impl Ledger {
    pub fn open(path: PathBuf) -> Ledger {
        let last = File::open(&path).and_then(|file| {
            let offset = (file.metadata()?.len() / WIDTH).saturating_sub(1) * WIDTH;
            let mut line = [0; WIDTH as usize];
            file.read_exact_at(&mut line, offset)?;
            Ok((offset, records::parse(&line).unwrap_or_default()))
        });
        let (offset, current) = last.unwrap_or_default();
        Ledger {
            path,

            offset,
            current,
        }
    }

    /// The count for `day`. A board that boots in 1970 goes on with the last day that it knew.
    pub fn day(&mut self, day: &str) -> &mut Day {
        if self.current.day != day && (day >= "2026" || self.current.day.is_empty()) {
            self.offset += if self.current.usage.total() > 0 {
                WIDTH
            } else {
                0
            };
            self.current = Day {
                day: day.to_owned(),
                ..Day::default()
            };
        }
        &mut self.current
    }

    pub fn add(&mut self, day: &str, usage: &Usage, scheduled: bool) {
        let day = self.day(day);
        day.usage.add(usage);
        day.scheduled += if scheduled {
            usage.prompt() + u64::from(usage.output)
        } else {
            0
        };
        self.save();
    }

    /// Not synced: a power cut may lose the last seconds of counting, which is not worth a sync for each attempt.
    pub fn save(&mut self) {
        if let Err(cause) = self.write() {
            log::warn!("cannot write {}: {cause}", self.path.display());
        }
    }

    fn write(&mut self) -> io::Result<()> {
        let line = format!(
            "{:<1$}\n",
            serde_json::to_string(&self.current)?,
            WIDTH as usize - 1
        );
        // Opened each time, since the file may have been removed or cut.
        let file = disk::private().create(true).open(&self.path)?;
        self.offset = self.offset.min(file.metadata()?.len() / WIDTH * WIDTH);
        file.write_all_at(line.as_bytes(), self.offset)
    }
}
