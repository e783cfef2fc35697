//! Putting files back from a run's log.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use peacrab::agent::tool::Toolbox;
use peacrab::agent::workspace::Workspace;
use peacrab::base::{Code, Result, SessionKey, clock, disk, lock, records, storage, text};
use peacrab::config::Config;
use peacrab::sandbox::{Grant, PathPolicy};

use super::log::{self, Backup, FileState, Header, LogEntry, UNDONE, end_of, state_of};

pub struct Undone {
    pub report: String,
    /// The conversation that had made the change, if it lasts.
    pub session: Option<SessionKey>,
    pub has_restored: bool,
    pub has_refused: bool,
}

/// What a run has done to one file.
pub struct FileHistory {
    pub path: PathBuf,
    /// The state before each of its changes, and after it.
    pub steps: Vec<(FileState, FileState)>,
    /// The first copy that was made. It starts with the file as the run found it, which until then had only grown.
    copy: Backup,
}

/// The run `id`; or, if that is empty, the latest that has not been undone. An `/undo` that is
/// repeated after a crash must not go one further back, so what the run `by` has undone counts too.
fn find(
    home: &Path,
    id: &str,
    by: &str,
    allowed: impl Fn(&Header) -> bool,
) -> Result<(PathBuf, Header)> {
    let is_meant = |path: &Path| match disk::file_name(path).rsplit_once('.') {
        Some((_, extension)) if id.is_empty() => {
            extension != UNDONE || log::undone_by(path).is_some_and(|own| own == by)
        }
        name => name.is_some_and(|(own, _)| own == id),
    };
    let mut logs = log::all(home)
        .into_iter()
        .filter(|(path, _)| is_meant(path));
    let found = logs.find_map(|(path, _)| {
        log::authorship(&path)
            .filter(&allowed)
            .map(|header| (path, header))
    });
    found.ok_or_else(|| match id {
        "" => Code::NotFound.error(
            "There is nothing to undo in this conversation. For a job, give its run's id to `peacrab undo`.",
        ),
        _ => Code::NotFound.error(format!(
            "No changes of a run `{}` are kept. Send /undo alone for the last one.",
            text::preview(id, 40)
        )),
    })
}

/// For an owner who is in no conversation: the run to undo, and the session whose model is to be told.
pub fn session_for(home: &Path, id: &str) -> Result<(String, SessionKey)> {
    let (_, header) = find(home, id, "", |_| true)?;
    let session = if header.is_ephemeral {
        SessionKey::new(&header.session.agent, "main")
    } else {
        header.session
    };
    Ok((header.run_id, session))
}

pub fn undo(
    config: &Config,
    toolbox: &Toolbox,
    grant: &Grant,
    session: &SessionKey,
    id: &str,
    by: &str,
) -> Result<Undone> {
    let is_open = |header: &Header| {
        (header.session == *session && grant.may_manage(&header.grant))
            || (!id.is_empty() && grant.oversees())
    };
    let _changing = lock(&toolbox.changing);
    let (path, header) = find(&config.home, id, by, is_open)?;
    let paths = Workspace::of(
        config,
        &header.session.agent,
        &header.grant.workspace_scope(),
    )?
    .paths;
    let (histories, commands) = read(&path).map_err(|cause| storage(&path, cause))?;
    if id.is_empty() {
        // A full disk must not stand in the way of an undo, which may be what makes room.
        let _ = log::mark_undone_by(&path, by);
    }
    let mut undone = Undone {
        report: format!(
            "Run {}, of {}:",
            header.run_id,
            clock::readable(header.at, config.zone())
        ),
        session: Some(header.session.clone()).filter(|_| !header.is_ephemeral),
        has_restored: false,
        has_refused: false,
    };
    for history in &histories {
        // An edit by hand during a command or a poll looks like the run's own, and must not be lost with it.
        let may_be_others = log::is_instruction_file(&history.path);
        let present = may_be_others.then(|| {
            paths
                .find(&history.path)
                .and_then(|found| toolbox.store.put(found.open()?, "md"))
                .ok()
        });
        let kept = present.flatten().map_or(String::new(), |kept| {
            format!(" What it held is in {}", kept.path.display())
        });
        let outcome = restore(&paths, history);
        undone.has_restored |= outcome.as_ref().is_ok_and(Option::is_some);
        undone.has_refused |= outcome.is_err();
        let name = text::preview(
            &history
                .path
                .strip_prefix(&paths.workspace)
                .unwrap_or(&history.path)
                .to_string_lossy(),
            200,
        );
        undone.report += &match outcome {
            Ok(Some(how)) => format!("\n{how} {name}.{kept}"),
            Ok(None) => format!("\n{name} is as it was already."),
            Err(cause) => format!("\nLeft {name} as it is: {cause}."),
        };
    }
    if !commands.is_empty() {
        undone.report += &format!(
            "\nCannot undo what these did, beyond the memory and the instructions: {}.",
            text::preview(&commands.join("; "), 400)
        );
    }
    if !undone.has_restored && id.is_empty() {
        undone.report += "\nNothing was changed. Another /undo takes the run before it.";
    }
    fs::rename(&path, path.with_extension(UNDONE))
        .and_then(|()| disk::sync_parent(&path))
        .map_err(|cause| storage(&path, cause))?;
    Ok(undone)
}

pub fn read(log: &Path) -> io::Result<(Vec<FileHistory>, Vec<String>)> {
    let (file, mut histories, mut commands) =
        (File::open(log)?, Vec::<FileHistory>::new(), Vec::new());
    for line in records::forwards(&file, 0)? {
        match records::parse(&line?.1) {
            Some(LogEntry::Command(command)) => commands.push(command),
            Some(LogEntry::Change {
                path,
                was,
                becomes,
                copy,
            }) => match histories.iter_mut().find(|history| history.path == path) {
                Some(history) => {
                    history.steps.push((was, becomes));
                    if matches!(history.copy, Backup::NotNeeded)
                        || matches!(copy, Backup::Contested)
                    {
                        history.copy = copy;
                    }
                }
                None => histories.push(FileHistory {
                    path,
                    steps: vec![(was, becomes)],
                    copy,
                }),
            },
            Some(LogEntry::UndoneBy(_)) | None => {}
        }
    }
    Ok((histories, commands))
}

/// Says what it did, if there was anything to do.
fn restore(
    paths: &PathPolicy,
    FileHistory { path, steps, copy }: &FileHistory,
) -> io::Result<Option<&'static str>> {
    let (first, now) = (&steps[0].0, log::state(&end_of(paths, path)?));
    if now == *first {
        return Ok(None);
    }
    // Each state must be one that the run had made or found. A change that failed leaves the one before it.
    let is_its_own = |state: &FileState, before: usize| {
        state == first || steps[..before].iter().any(|(_, made)| made == state)
    };
    if matches!(copy, Backup::Contested)
        || !is_its_own(&now, steps.len())
        || steps
            .iter()
            .enumerate()
            .any(|(at, (was, _))| !is_its_own(was, at))
    {
        return Err(io::Error::other("something else has changed it since"));
    }
    // Writing would follow a link that has taken the file's place, or its folder's.
    if path.is_symlink() && matches!(copy, Backup::Base64(_)) {
        paths.remove(path)?;
    }
    if first.is_some() && paths.resolve_writable(path)? != *path {
        return Err(io::Error::other("its path now leads to another file"));
    }
    let Some((length, _)) = first else {
        return paths.remove(path).map(|()| Some("Removed"));
    };
    match copy {
        Backup::NotNeeded => paths.shorten(path, *length)?,
        Backup::Base64(text) => {
            let bytes = BASE64_STANDARD.decode(text).unwrap_or_default();
            let original = bytes
                .get(..*length as usize)
                .filter(|original| state_of(*length, original) == *first);
            paths.write(
                path,
                original.ok_or_else(|| io::Error::other("its copy is damaged"))?,
            )?;
        }
        Backup::TooLarge | Backup::Contested => {
            return Err(io::Error::other("it was too large for a copy to be kept"));
        }
    }
    Ok(Some("Restored"))
}
