//! Writing a run's log.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use peacrab::agent::tool::{Context, Effect, effect_of, subject};
use peacrab::base::{Appender, Call, clock, disk, lock, records, reserve};
use peacrab::extension::State;
use peacrab::limits::DOCUMENT_BYTES;
use peacrab::sandbox::STEERING;

use super::limits::UNDO_RUN_BYTES;
use super::log::{self, Backup, FileEnd, Header, LogEntry, end_of, state, state_of};

fn backup(old: &FileEnd) -> Backup {
    match old {
        Some((length, _)) if *length > DOCUMENT_BYTES as u64 => Backup::TooLarge,
        Some((_, whole)) => Backup::Base64(BASE64_STANDARD.encode(whole)),
        None => Backup::NotNeeded,
    }
}

fn note(context: &Context, mut entry: LogEntry) -> io::Result<()> {
    let (home, mut lines) = (&context.config.home, Vec::new());
    reserve::or_spend(|| disk::make_folder(&log::folder(home)))?;
    let path = log::folder(home).join(format!("{}.jsonl", context.run_id));
    let mut file = Appender::open(&path)?;
    if log::authorship(&path).is_none() {
        let header = Header {
            run_id: context.run_id.to_owned(),
            session: context.conversation().clone(),
            is_ephemeral: context
                .reply_to
                .is_none_or(|reply_to| reply_to.is_ephemeral),
            grant: context.grant.clone(),
            at: clock::now(),
        };
        records::encode(&header, &mut lines);
    }
    if let LogEntry::Change { copy, .. } = &mut entry
        && matches!(copy, Backup::Base64(text) if file.end() + text.len() as u64 > UNDO_RUN_BYTES)
    {
        *copy = Backup::TooLarge;
    }
    records::encode(&entry, &mut lines);
    let is_first = file.end() == 0;
    file.append(&lines)?;
    if is_first {
        log::sweep(home);
    }
    if matches!(entry, LogEntry::Change { .. }) {
        file.sync()
    } else {
        Ok(())
    }
}

/// The copy is on disk before the file changes.
pub fn before_change(
    context: &Context,
    path: &Path,
    content: &[u8],
    appends: bool,
) -> io::Result<()> {
    let paths = &context.workspace.paths;
    let path = paths.resolve_writable(path)?;
    if log::is_instruction_file(&path) {
        *lock(&context.hub.state::<Edits>().0)
            .entry(path.clone())
            .or_default() += 1;
    }
    let old = end_of(paths, &path)?;
    let (was, copy) = (
        state(&old),
        if appends {
            Backup::NotNeeded
        } else {
            backup(&old)
        },
    );
    let (length, mut end) = old.filter(|_| appends).unwrap_or_default();
    end.extend_from_slice(content);
    let becomes = state_of(length + content.len() as u64, &end);
    drop(end);
    note(
        context,
        LogEntry::Change {
            path,
            was,
            becomes,
            copy,
        },
    )
}

/// The memory and the instructions as they were before a command, which could change them in any way.
pub struct Snapshot {
    /// As people are shown it. `None` for a look at a process, which changes nothing by itself.
    call: Option<String>,
    files: Vec<(PathBuf, FileEnd)>,
    edits: HashMap<PathBuf, u64>,
}

impl Snapshot {
    pub fn before(context: &Context, call: &Call) -> Option<Snapshot> {
        let effect = effect_of(call);
        if !matches!(effect, Effect::Any | Effect::Concurrent) {
            return None;
        }
        let paths = &context.workspace.paths;
        let file = |name: &str| {
            let path = paths
                .resolve_writable(&disk::in_any_case(&paths.workspace, name))
                .ok()?;
            end_of(paths, &path).ok().map(|content| (path, content))
        };
        let _changing = lock(&context.toolbox.changing);
        Some(Snapshot {
            edits: lock(&context.hub.state::<Edits>().0).clone(),
            call: (effect == Effect::Any).then(|| format!("{} {}", call.name, subject(call))),
            files: STEERING.into_iter().filter_map(file).collect(),
        })
    }

    pub fn after(&self, context: &Context) {
        let change = |(path, old): &(PathBuf, FileEnd)| {
            let new = end_of(&context.workspace.paths, path)
                .ok()
                .filter(|new| new != old)?;
            let is_contested =
                lock(&context.hub.state::<Edits>().0).get(path) != self.edits.get(path);
            let copy = if is_contested {
                Backup::Contested
            } else {
                backup(old)
            };
            Some(LogEntry::Change {
                path: path.clone(),
                was: state(old),
                becomes: state(&new),
                copy,
            })
        };
        // One that was missing may have been made in another letter case.
        let paths = &context.workspace.paths;
        let respelled: Vec<_> = STEERING
            .into_iter()
            .flat_map(|name| paths.resolve_writable(&disk::in_any_case(&paths.workspace, name)))
            .filter(|now| {
                let was_missing = |(path, old): &(PathBuf, FileEnd)| {
                    old.is_none() && path != now && path.as_os_str().eq_ignore_ascii_case(now)
                };
                self.files.iter().any(was_missing)
            })
            .map(|path| (path, None))
            .collect();
        let command = self.call.clone().map(LogEntry::Command);
        for entry in command
            .into_iter()
            .chain(self.files.iter().chain(&respelled).filter_map(change))
        {
            if let Err(cause) = note(context, entry) {
                ::log::warn!("run {} cannot be undone: {cause}", context.run_id);
            }
        }
    }
}

/// For each instruction or memory file, how often a file tool has changed it.
struct Edits(Mutex<HashMap<PathBuf, u64>>);

impl State for Edits {
    fn new(_: &Path) -> Edits {
        Edits(Mutex::default())
    }
}
