//! The files that a trace needs beside a session's transcript. Best effort: no run fails if they cannot be written.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use peacrab::base::{DAY, Retention, clock, disk};
use peacrab::config::Config;
use serde_json::Value;

use super::limits::TRACE_BYTES;

pub const PROMPTS: &str = "prompts";
pub const TRANSCRIPTS: &str = "traces";

/// `None` for a name that we would not have given.
fn path_in(home: &Path, folder: &str, name: &str, extension: &str) -> Option<PathBuf> {
    let is_ours = name
        .bytes()
        .all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_ours.then(|| home.join(folder).join(format!("{name}.{extension}")))
}

/// Stores the start of a request under `name`, unless that has been done.
pub fn keep_prompt(home: &Path, name: &str, prompt: &dyn Fn() -> Value) {
    let Some(path) = path_in(home, PROMPTS, name, "json") else {
        return;
    };
    let _ = match path.metadata() {
        // Its age is that of its last use, to within a day.
        Ok(stats) if clock::now() - clock::modified(&stats) < DAY => Ok(()),
        Ok(_) => File::open(&path).and_then(|file| file.set_modified(SystemTime::now())),
        Err(_) => disk::make_folder(&home.join(PROMPTS))
            .and_then(|()| disk::replace(&path, prompt().to_string().as_bytes(), None)),
    };
}

/// `None` once it has expired.
pub fn prompt(home: &Path, name: &str) -> Option<Value> {
    serde_json::from_slice(&fs::read(path_in(home, PROMPTS, name, "json")?).ok()?).ok()
}

/// A hard link copies no data, and leaves the transcript in place for a run that must go on after a crash.
pub fn keep_transcript(home: &Path, run_id: &str, scratch: &Path) {
    if let Some(kept) = transcript(home, run_id).filter(|_| scratch.exists()) {
        let _ =
            disk::make_folder(&home.join(TRANSCRIPTS)).and_then(|()| fs::hard_link(scratch, kept));
    }
}

pub fn transcript(home: &Path, run_id: &str) -> Option<PathBuf> {
    path_in(home, TRANSCRIPTS, run_id, "jsonl")
}

pub fn sweep(config: &Config) {
    // A prompt's age is known only to within a day.
    let days = i64::from(config.limits.file_days) + 1;
    for folder in [PROMPTS, TRANSCRIPTS] {
        Retention {
            bytes: TRACE_BYTES,
            ..Retention::days(days)
        }
        .apply(disk::entries(&config.home.join(folder)));
    }
}
