//! `usage.jsonl`: a row for each day, model, person and job. Every other figure is a sum of rows.
//!
//! A line is padded and rewritten in place, so the file grows by days and not by calls. It is not
//! synced: a power cut may lose the last seconds of counting, which is not worth a sync for each call.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use peacrab::base::{Backwards, Stamp, Tokens, Usage, disk, is_default, lock, records};
use peacrab::extension::State;
use peacrab::migrate;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limits::USAGE_ROWS;

/// For the digits that five counts can gain.
const SPARE_BYTES: usize = 60;
/// An earlier day comes from a machine that has booted with its clock unset.
const FIRST_PLAUSIBLE_DAY: &str = "2026";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RowKey {
    pub model: Option<String>,
    pub person: Option<String>,
    pub job: Option<String>,
    /// Set in a row without tokens, which says that the owner has been told that this limit is reached.
    #[serde(default, skip_serializing_if = "is_default")]
    pub told: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct UsageRow {
    pub day: String,
    #[serde(flatten)]
    pub key: RowKey,
    pub calls: u64,
    pub usage: Tokens,
    /// How many of those tokens scheduled runs have used.
    #[serde(default)]
    pub scheduled: u64,
}

impl UsageRow {
    /// Anything else is damage, and would overflow a sum.
    fn is_plausible(&self) -> bool {
        let usage = self.usage;
        let counts = [
            self.calls,
            self.scheduled,
            usage.input,
            usage.output,
            usage.cache_read,
        ];
        counts.iter().all(|count| *count < 1 << 48)
    }
}

pub struct UsageStore {
    home: PathBuf,
    path: PathBuf,
    today: Mutex<Today>,
}

/// The current day's rows. They are ahead of the file if that is removed or the disk is full, and
/// limits still hold then.
#[derive(Default)]
struct Today {
    day: String,
    /// What an earlier release counted on this day. These rows are never written.
    migrated: Vec<UsageRow>,
    lines: Vec<Line>,
    /// Of the file after our last write. While the file has it, each line's `span` is right.
    stamp: Stamp,
}

struct Line {
    row: UsageRow,
    /// Its offset and length in the file, if it is there.
    span: Option<(u64, usize)>,
    is_saved: bool,
}

impl State for UsageStore {
    fn new(home: &Path) -> UsageStore {
        UsageStore {
            home: home.to_owned(),
            path: home.join("usage.jsonl"),
            today: Mutex::default(),
        }
    }
}

impl UsageStore {
    /// Counts one call.
    pub fn add(&self, day: &str, mut key: RowKey, usage: &Usage, is_scheduled: bool) {
        let mut today = self.open_day(day);
        if today.lines.len() >= USAGE_ROWS && today.position(&key).is_none() {
            // The person stays, since their limit is a sum of their rows.
            (key.model, key.job) = (None, None);
        }
        let row = today.row_mut(key);
        row.calls += 1;
        row.usage.add(usage);
        if is_scheduled {
            row.scheduled += usage.prompt() + u64::from(usage.output);
        }
        self.save(&mut today);
    }

    /// The day's sum for one person, or for everyone.
    pub fn sum(&self, day: &str, person: Option<&str>) -> UsageRow {
        let today = self.open_day(day);
        let mut sum = UsageRow {
            day: today.day.clone(),
            ..UsageRow::default()
        };
        let counts = |row: &&UsageRow| person.is_none() || row.key.person.as_deref() == person;
        for row in today.rows().filter(counts) {
            sum.calls += row.calls;
            add_tokens(&mut sum.usage, row.usage);
            sum.scheduled += row.scheduled;
        }
        sum
    }

    /// True once a day for each limit, of one person or of everyone.
    pub fn is_first_refusal(&self, day: &str, person: Option<&str>, limit: &str) -> bool {
        let key = RowKey {
            person: person.map(str::to_owned),
            told: Some(limit.to_owned()),
            ..RowKey::default()
        };
        let mut today = self.open_day(day);
        let is_first = today.rows().all(|row| row.key != key);
        if is_first {
            today.row_mut(key);
            self.save(&mut today);
        }
        is_first
    }

    /// The stored rows of `first_day` and later that count anything, the newest first.
    pub fn read(&self, first_day: &str) -> Vec<UsageRow> {
        let _writing = lock(&self.today);
        let mut rows = Vec::new();
        // A clock that was set back leaves days out of order, so all of the file is read.
        self.backwards(|_, line| {
            rows.extend(parse(line).filter(|row| row.day.as_str() >= first_day));
            true
        });
        rows.extend(self.migrated(first_day).rev());
        rows.retain(|row| row.calls > 0 || row.usage.total() > 0);
        rows
    }

    /// A machine that boots in 1970 goes on with the last day that it knew, so that no limit starts anew.
    fn open_day(&self, day: &str) -> MutexGuard<'_, Today> {
        let mut today = lock(&self.today);
        let day = match day {
            _ if day >= FIRST_PLAUSIBLE_DAY => day.to_owned(),
            _ if !today.day.is_empty() => return today,
            _ => self.last_day().unwrap_or(day.to_owned()),
        };
        if today.day != day {
            *today = Today {
                migrated: self.migrated(&day).filter(|row| row.day == day).collect(),
                lines: self.lines_of(&day),
                stamp: None,
                day,
            };
        }
        today
    }

    fn migrated(&self, first_day: &str) -> impl DoubleEndedIterator<Item = UsageRow> + use<> {
        let rows = migrate::usage::rows(&self.home, first_day).into_iter();
        rows.filter_map(|row| UsageRow::deserialize(row).ok())
            .filter(UsageRow::is_plausible)
    }

    fn last_day(&self) -> Option<String> {
        let mut day = None;
        self.backwards(|_, line| {
            day = records::parse::<Value>(line).and_then(|line| Some(line["day"].as_str()?.into()));
            day.is_none()
        });
        day
    }

    /// The oldest first. A clock that was set back leaves days out of order, so all of the file is read.
    fn lines_of(&self, day: &str) -> Vec<Line> {
        let mut lines = Vec::new();
        self.backwards(|offset, line| {
            let names_it = str::from_utf8(line).is_ok_and(|line| line.contains(day));
            let row = names_it.then(|| parse(line)).flatten();
            lines.extend(row.filter(|row| row.day == day).map(|row| Line {
                row,
                span: Some((offset, line.len())),
                is_saved: true,
            }));
            true
        });
        lines.reverse();
        lines
    }

    /// Gives `visit` each line and its offset, last first, for as long as it returns true.
    fn backwards(&self, mut visit: impl FnMut(u64, &[u8]) -> bool) {
        let Ok(file) = File::open(&self.path) else {
            return;
        };
        let lines = Backwards::new(&file, file.metadata().map_or(0, |stats| stats.len()));
        lines
            .map_while(Result::ok)
            .all(|(offset, line)| visit(offset, &line));
    }

    fn save(&self, today: &mut Today) {
        let written = self.write(today);
        today.stamp = disk::stamp(&self.path).filter(|_| written.is_ok());
        if let Err(cause) = written {
            log::warn!("cannot write {}: {cause}", self.path.display());
        }
    }

    fn write(&self, today: &mut Today) -> io::Result<()> {
        if today.stamp.is_none() || today.stamp != disk::stamp(&self.path) {
            // Opening it so makes the file, and repairs a torn last line.
            records::Appender::open(&self.path)?;
            today.locate(self.lines_of(&today.day));
        }
        let file = disk::private().open(&self.path)?;
        let mut unsaved = today.lines.iter_mut().filter(|line| !line.is_saved);
        unsaved.try_for_each(|line| line.write(&file))
    }
}

impl Today {
    fn rows(&self) -> impl Iterator<Item = &UsageRow> {
        let own = self.lines.iter().map(|line| &line.row);
        own.chain(&self.migrated)
    }

    fn position(&self, key: &RowKey) -> Option<usize> {
        self.lines.iter().position(|line| line.row.key == *key)
    }

    /// The row with this key, which is added if need be, and is written by the next save.
    fn row_mut(&mut self, key: RowKey) -> &mut UsageRow {
        let at = self.position(&key).unwrap_or_else(|| {
            let row = UsageRow {
                day: self.day.clone(),
                key,
                ..UsageRow::default()
            };
            self.lines.push(Line {
                row,
                span: None,
                is_saved: false,
            });
            self.lines.len() - 1
        });
        self.lines[at].is_saved = false;
        &mut self.lines[at].row
    }

    /// Finds each line again in a file that may have been changed. What that has lost is written anew.
    fn locate(&mut self, mut stored: Vec<Line>) {
        for line in &mut self.lines {
            let at = stored.iter().position(|own| own.row.key == line.row.key);
            let found = at.map(|at| stored.remove(at));
            line.span = found.as_ref().and_then(|found| found.span);
            line.is_saved &= found.is_some_and(|found| found.row.calls == line.row.calls);
        }
        self.lines.extend(stored);
    }
}

impl Line {
    fn write(&mut self, file: &File) -> io::Result<()> {
        let put = |mut text: Vec<u8>, (offset, length): (u64, usize)| {
            text.resize(length - 1, b' ');
            text.push(b'\n');
            file.write_all_at(&text, offset)
        };
        let json = serde_json::to_vec(&self.row)?;
        match self.span {
            Some(span) if json.len() < span.1 => put(json, span)?,
            outgrown => {
                let span = (file.metadata()?.len(), json.len() + SPARE_BYTES);
                put(json, span)?;
                self.span = Some(span);
                // An editor has taken the old line's padding, so the row has moved to the end.
                outgrown.map_or(Ok(()), |old| put(Vec::new(), old))?;
            }
        }
        self.is_saved = true;
        Ok(())
    }
}

fn parse(line: &[u8]) -> Option<UsageRow> {
    records::parse(line).filter(UsageRow::is_plausible)
}

pub fn add_tokens(sum: &mut Tokens, more: Tokens) {
    sum.input += more.input;
    sum.output += more.output;
    sum.cache_read += more.cache_read;
}
