//! The one rule by which stored files expire.

use std::fs;
use std::path::PathBuf;

use super::clock::{self, DAY};

use super::{Millis, lock};
use std::sync::Mutex;
use std::time::Instant;

/// A clock must keep its new time for a day before anything expires by it.
const STEADY: Millis = DAY;
/// A smaller step is an ordinary correction.
const STEP: Millis = 3_600_000;
/// 2020-01-01. An earlier time is from a clock that had not been set.
const UNSET: Millis = 1_577_836_800_000;

/// What the clock said at an instant: the reading that is believed, and a later one that does not fit it.
struct Readings {
    believed: (Millis, Instant),
    doubted: Option<(Millis, Instant)>,
}

static READINGS: Mutex<Option<Readings>> = Mutex::new(None);

impl Readings {
    fn now(&mut self, wall: Millis, at: Instant) -> Millis {
        let by = |(then, since): (Millis, Instant)| {
            then + at.duration_since(since).as_millis() as Millis
        };
        if wall <= by(self.believed) + STEP {
            self.doubted = None;
            return wall;
        }
        let doubted = self
            .doubted
            .filter(|doubted| (wall - by(*doubted)).abs() <= STEP)
            .unwrap_or((wall, at));
        self.doubted = Some(doubted);
        if by(doubted) - doubted.0 >= STEADY {
            self.believed = doubted;
        }
        by(self.believed).min(wall)
    }
}

/// Call at the start, with when the home was last written. Over a year since then is taken for a jump.
pub(crate) fn begin(last_written: Option<Millis>) {
    let now = clock::now();
    let believed = last_written
        .filter(|at| now - at > 366 * DAY)
        .unwrap_or(now);
    lock(&READINGS).get_or_insert(Readings {
        believed: (believed, Instant::now()),
        doubted: None,
    });
}

/// How old something is at least, whatever the clock has done. Every sweep goes by this.
pub fn age(at: Millis) -> Millis {
    let wall = clock::now();
    let now = lock(&READINGS)
        .as_mut()
        .map_or(wall, |readings| readings.now(wall, Instant::now()));
    if at < UNSET { 0 } else { now - at }
}

/// Past any of these, the oldest files are deleted.
pub struct Retention {
    pub days: i64,
    /// The newest file is spared for its size.
    pub bytes: u64,
    pub files: usize,
}

impl Retention {
    pub const fn days(days: i64) -> Retention {
        Retention {
            days,
            bytes: u64::MAX,
            files: usize::MAX,
        }
    }

    pub fn apply(&self, paths: impl Iterator<Item = PathBuf>) {
        for path in self.expired(paths) {
            let _ = fs::remove_file(path);
        }
    }

    pub fn expired(&self, paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
        let described = |path: PathBuf| {
            let mut stats = path.metadata().ok()?;
            // What was written before the clock was set is as old as from now on.
            if clock::modified(&stats) < UNSET && clock::now() > UNSET {
                fs::File::open(&path)
                    .and_then(|file| file.set_modified(std::time::SystemTime::now()))
                    .ok()?;
                stats = path.metadata().ok()?;
            }
            Some((
                stats.modified().ok()?,
                clock::modified(&stats),
                stats.len(),
                path,
            ))
        };
        let mut files: Vec<_> = paths.filter_map(described).collect();
        files.sort_unstable();
        let (mut total, mut expired) = (0, Vec::new());
        for (newer, (_, modified, bytes, path)) in files.into_iter().rev().enumerate() {
            let is_surplus = newer >= self.files || (newer > 0 && total + bytes > self.bytes);
            if is_surplus || age(modified) > self.days * DAY {
                expired.push(path);
            }
            // A file takes at least one block.
            total += bytes.max(4096);
        }
        expired
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_jump_is_believed_only_after_a_day() {
        let (start, began) = (UNSET + DAY, Instant::now());
        let mut readings = Readings {
            believed: (start, began),
            doubted: None,
        };
        let mut days_at = |hours: u64, ahead: Millis| {
            let wall = start + hours as Millis * STEP + ahead * DAY;
            (readings.now(wall, began + Duration::from_secs(hours * 3600)) - start) / DAY
        };
        let seen = [
            days_at(1, 90),
            days_at(2, 0),
            days_at(20, 90),
            days_at(30, 90),
            days_at(45, 90),
        ];
        assert_eq!(seen, [0, 0, 0, 1, 91]);
    }
}
