//! The files that were written under the influence of outside text, such as a download. Whoever reads
//! one, in any conversation, has read outside text.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use peacrab::agent::tool::{Context, Effect, effect_of};
use peacrab::base::{Call, Millis, clock, disk, lock, memo};
use peacrab::extension::State;
use peacrab::sandbox::{PathPolicy, words_of};
use serde_json::Value;

use super::hold::{Holds, steers};
use super::limits::{MARK_SEARCH, MARKS, MARKS_AT_ONCE};
use crate::ext::snapshots::StoredPath;

pub struct Marks {
    home: PathBuf,
    /// The oldest first. A folder stands for all that is in it.
    marked: Mutex<Vec<StoredPath>>,
}

const FILE: &str = "review/outside.json";

/// The kernel's clock for files lags by up to this.
const CLOCK_LAG: Millis = 10;

fn has_changed(stats: &fs::Metadata, since: Millis) -> bool {
    stats.ctime() * 1000 + stats.ctime_nsec() / 1_000_000 >= since - CLOCK_LAG
}

impl State for Marks {
    fn new(home: &Path) -> Marks {
        let marked = memo::read(&home.join(FILE)).inspect_err(|error| log::error!("{error}"));
        Marks {
            home: home.to_owned(),
            marked: Mutex::new(marked.unwrap_or_default()),
        }
    }
}

impl Marks {
    pub fn add(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let mut marked = lock(&self.marked);
        let is_new = |path: &StoredPath| !marked.iter().any(|own| path.0.starts_with(&own.0));
        let new: Vec<_> = paths
            .into_iter()
            .map(|path| StoredPath::of(&path, &self.home))
            .filter(is_new)
            .collect();
        if new.is_empty() {
            return;
        }
        marked.retain(|own| own.under(&self.home).exists());
        marked.extend(new);
        let surplus = marked.len().saturating_sub(MARKS);
        marked.drain(..surplus);
        let _ = disk::make_folder(&self.home.join("review"));
        if let Err(error) = memo::write(&self.home.join(FILE), &*marked) {
            log::error!("{error}");
        }
    }

    /// For a file that a clean conversation has written anew.
    pub fn remove(&self, path: &Path) {
        let (mut marked, path) = (lock(&self.marked), StoredPath::of(path, &self.home));
        if let Some(at) = marked.iter().position(|own| *own == path) {
            marked.remove(at);
            // Best effort: it is marked again after a restart if this fails.
            let _ = memo::write(&self.home.join(FILE), &*marked);
        }
    }

    pub fn add_written_since(&self, paths: &PathPolicy, since: Millis) {
        let (mut folders, mut written, mut seen) = (
            paths.writable().cloned().collect::<VecDeque<_>>(),
            BTreeSet::new(),
            0,
        );
        let shared = paths.shared_alone();
        let is_held = |path: &Path| shared.iter().chain([paths]).any(|own| steers(own, path));
        while let Some(folder) = folders.pop_front().filter(|_| seen < MARK_SEARCH) {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                seen += 1;
                match (entry.path(), entry.metadata()) {
                    (path, _) if is_held(&path) && !path.is_dir() => {}
                    // A folder that has changed, and not by what is in it, has been moved here.
                    (path, Ok(stats))
                        if stats.is_dir()
                            && has_changed(&stats, since)
                            && clock::modified(&stats) < since - CLOCK_LAG
                            && !is_held(&path) =>
                    {
                        written.extend([path])
                    }
                    (path, Ok(stats)) if stats.is_dir() => folders.push_back(path),
                    (path, Ok(stats)) if has_changed(&stats, since) => written.extend([path]),
                    _ => {}
                }
            }
        }
        let is_top = |path: &Path| paths.writable().any(|top| top == path);
        while written.len() > MARKS_AT_ONCE
            && let Some(depth) = written
                .iter()
                .filter(|path| !path.parent().is_none_or(is_top))
                .map(|path| path.iter().count())
                .max()
        {
            let lifted = |path: PathBuf| {
                path.parent()
                    .filter(|parent| path.iter().count() == depth && !is_top(parent))
                    .map_or(path.clone(), Path::to_owned)
            };
            written = written.into_iter().map(lifted).collect();
        }
        self.add(written);
    }

    /// Whether a word names a marked file, or a pattern or a folder that takes one in.
    fn has<'a>(
        &self,
        context: &Context,
        words: impl Iterator<Item = &'a str>,
        takes_folders: bool,
    ) -> bool {
        let held_since = context.hub.state::<Holds>().since();
        let marked = lock(&self.marked);
        (!marked.is_empty() || held_since.is_some())
            && words.filter(|word| *word != ".").any(|word| {
                let (start, is_pattern) = word
                    .split_once(['*', '?'])
                    .map_or((word, false), |(start, _)| (start, true));
                let path = context.folder().join(start.trim_start_matches("~/"));
                let is_new = |since| {
                    path.starts_with(context.folder())
                        && path
                            .metadata()
                            .is_ok_and(|stats| stats.is_file() && has_changed(&stats, since))
                };
                if held_since.is_some_and(is_new) {
                    return true;
                }
                let path = StoredPath::of(&path.canonicalize().unwrap_or(path), &self.home).0;
                marked.iter().any(|StoredPath(own)| {
                    let is_within = if is_pattern {
                        own.as_os_str()
                            .as_encoded_bytes()
                            .starts_with(path.as_os_str().as_encoded_bytes())
                    } else {
                        own.starts_with(&path)
                    };
                    path.starts_with(own) || (takes_folders && is_within)
                })
            })
    }

    pub fn is_named_by(&self, context: &Context, call: &Call) -> bool {
        let texts = call
            .arguments
            .as_object()
            .into_iter()
            .flat_map(|all| all.values())
            .filter_map(Value::as_str);
        match effect_of(call) {
            Effect::Any => self.has(context, texts.flat_map(words_of), true),
            Effect::None => self.has(context, texts.filter(|text| text.len() < 4096), false),
            _ => false,
        }
    }

    /// As a search prints it: a line that starts with a file's name and a colon.
    pub fn is_quoted_in(&self, context: &Context, result: &str) -> bool {
        let names = result
            .lines()
            .filter_map(|line| line.split_once(':'))
            .map(|(name, _)| name);
        self.has(
            context,
            names.filter(|name| name.contains('.') && !name.contains(['*', '?'])),
            false,
        )
    }
}
