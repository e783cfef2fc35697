//! Tokens by day, model, person and job: a line for each combination in `spending.jsonl`. A line has
//! room to grow and is rewritten in place, so the file grows by days and not by calls. Like the
//! ledger, it is not synced.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use peacrab::base::{Backwards, Stamp, Tokens, Usage, disk, lock, records};
use serde::{Deserialize, Serialize};

use super::limits::USAGE_ROWS;

/// For the digits that four counts can gain.
const SPARE_BYTES: usize = 48;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Spent {
    pub day: String,
    pub model: Option<String>,
    pub person: Option<String>,
    pub job: Option<String>,
    pub calls: u64,
    pub usage: Tokens,
}

impl Spent {
    /// With one more call.
    fn and(&self, usage: &Usage) -> Spent {
        let mut more = self.clone();
        more.calls += 1;
        more.usage.add(usage);
        more
    }

    /// Anything else is damage, and would overflow a sum.
    fn is_plausible(&self) -> bool {
        let Tokens {
            input,
            output,
            cache_read,
        } = self.usage;
        [self.calls, input, output, cache_read]
            .iter()
            .all(|count| *count < 1 << 48)
    }
}

pub struct Spending {
    path: PathBuf,
    today: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    day: String,
    /// Each with its line's offset and length.
    rows: Vec<(u64, usize, Spent)>,
    /// Of the file after our last write.
    stamp: Stamp,
}

impl Spending {
    pub fn new(home: &Path) -> Spending {
        Spending {
            path: home.join("spending.jsonl"),
            today: Mutex::default(),
        }
    }

    pub fn add(
        &self,
        day: &str,
        model: &str,
        person: Option<&str>,
        job: Option<&str>,
        usage: &Usage,
    ) {
        let blank = Spent {
            day: day.to_owned(),
            model: Some(model.to_owned()),
            person: person.map(str::to_owned),
            job: job.map(str::to_owned),
            ..Spent::default()
        };
        if let Err(cause) = self.write(blank, usage) {
            log::debug!("cannot write {}: {cause}", self.path.display());
        }
    }

    fn write(&self, blank: Spent, usage: &Usage) -> io::Result<()> {
        let mut today = lock(&self.today);
        if today.day != blank.day || today.stamp != disk::stamp(&self.path) {
            today.rows = self.since(&blank.day);
            today.day.clone_from(&blank.day);
        }
        let file = disk::private().create(true).open(&self.path)?;
        let is_same = |(.., own): &(_, _, Spent)| {
            (&own.day, &own.model, &own.person, &own.job)
                == (&blank.day, &blank.model, &blank.person, &blank.job)
        };
        // An editor may have taken a line's padding. A further line then counts on.
        let has_room = |(_, width, own): &(_, usize, Spent)| {
            serde_json::to_vec(&own.and(usage)).is_ok_and(|line| line.len() < *width)
        };
        let at = match today
            .rows
            .iter()
            .position(|row| is_same(row) && has_room(row))
        {
            Some(at) => at,
            None if today.rows.len() >= USAGE_ROWS => return Ok(()),
            None => {
                // Opening it so repairs a torn last line.
                let end = records::Appender::open(&self.path)?.end();
                today
                    .rows
                    .push((end, serde_json::to_vec(&blank)?.len() + SPARE_BYTES, blank));
                today.rows.len() - 1
            }
        };
        let (offset, width, row) = &mut today.rows[at];
        *row = row.and(usage);
        let mut line = serde_json::to_vec(row)?;
        line.resize(*width - 1, b' ');
        line.push(b'\n');
        let written = file.write_all_at(&line, *offset);
        today.stamp = disk::stamp(&self.path).filter(|_| written.is_ok());
        written
    }

    /// The rows of `first_day` and later, the newest first.
    pub fn read(&self, first_day: &str) -> Vec<Spent> {
        let _writing = lock(&self.today);
        self.since(first_day)
            .into_iter()
            .map(|(.., row)| row)
            .collect()
    }

    fn since(&self, first_day: &str) -> Vec<(u64, usize, Spent)> {
        let Ok(file) = File::open(&self.path) else {
            return Vec::new();
        };
        let lines = Backwards::new(&file, file.metadata().map_or(0, |stats| stats.len()));
        let rows = lines.map_while(Result::ok).filter_map(|(offset, line)| {
            let row = records::parse(&line).filter(Spent::is_plausible)?;
            Some((offset, line.len(), row))
        });
        // A board that boots in 1970 writes such days between the real ones.
        let is_earlier = |row: &Spent| row.day.as_str() < first_day;
        rows.take_while(|(.., row)| !is_earlier(row) || row.day.as_str() < "2026")
            .filter(|(.., row)| !is_earlier(row))
            .collect()
    }
}
