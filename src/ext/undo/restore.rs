//! Putting files back from a run's log.

use std::path::{Path, PathBuf};
use std::{fs, io};

use peacrab::agent::Run;
use peacrab::agent::workspace::{STARTERS, Workspace};
use peacrab::base::{Code, Digest, Result, SessionKey, clock, disk, lock, storage, text};
use peacrab::limits::DOCUMENT_BYTES;
use peacrab::sandbox::PathPolicy;

use super::file_tools::digest_of_end;
use super::history::{self, History};
use super::limits::FILE_BYTES;
use super::log::{self, Addition, Header, LogEntry, UNDONE};
use super::report::Report;
use super::tracker::{self, Tracker};
use crate::ext::snapshots::{self, Change, Content, Kind, Node, StoredPath};

pub struct Undone {
    pub report: String,
    /// The conversation that had made the change, if it lasts.
    pub session: Option<SessionKey>,
    pub has_restored: bool,
    pub has_failed: bool,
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
    let found = log::all(home)
        .into_iter()
        .find(|(path, header)| is_meant(path) && allowed(header) && header.run_id != by);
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

pub fn undo(run: &Run, id: &str) -> Result<Undone> {
    let (config, grant, session) = (run.config, run.grant(), &run.request.session);
    let is_open = |header: &Header| {
        (header.session == *session && grant.may_manage(&header.grant))
            || (!id.is_empty() && grant.oversees())
    };
    let _changing = lock(&run.services.toolbox.changing);
    let mut tracker = Tracker::of(run.hub);
    tracker.catch_up();
    let (path, header) = find(&config.home, id, run.id, is_open)?;
    let failed = |cause| storage(&path, cause);
    let paths = Workspace::of(
        config,
        &header.session.agent,
        &header.grant.workspace_scope(),
    )?
    .paths;
    let mut history = history::read(&config.home, &path).map_err(failed)?;
    add_starters(&mut history, &paths, &header);
    if id.is_empty() {
        // A full disk must not stand in the way of an undo, which may be what makes room.
        let _ = log::mark_undone_by(&path, run.id);
    }
    let additions = history.additions.iter().map(|addition| &addition.path);
    let touched: Vec<_> = history
        .paths
        .keys()
        .chain(additions)
        .map(|path| path.under(&config.home))
        .collect();
    let mut report = Report::default();
    let later = shorten(&paths, history.additions.iter().rev(), &mut report);
    let changes = plan(&paths, &history, &mut report).map_err(failed)?;

    // An edit by hand during a command looks like the command's own, so an undo can itself be undone.
    let own = Header {
        run_id: run.id.to_owned(),
        at: clock::now(),
        ..header.clone()
    };
    if !changes.is_empty() {
        log::append(
            &config.home,
            &own,
            UNDONE,
            changes.iter().cloned().map(LogEntry::Changed),
        )
        .map_err(failed)?;
    }
    let undoer = Header {
        grant: grant.clone(),
        ..own.clone()
    };
    log::audit(&config.home, &undoer, &changes);
    apply(&paths, &changes, &mut report);
    for Addition { path, from, .. } in shorten(&paths, later.into_iter(), &mut report) {
        if paths
            .find(&path.under(&paths.home))
            .is_ok_and(|found| found.stats.len() <= *from)
        {
            report.not_needed(path.name_in(&paths));
        } else {
            report.left(path.name_in(&paths), &changed_since());
        }
    }

    tracker.around_write(&touched, true);

    let mut said = format!(
        "Run {}, of {}:{}",
        header.run_id,
        clock::readable(header.at, config.zone()),
        report.text()
    );
    if report.is_unfinished {
        said += "\nThis undo is not finished. Mend the cause, and repeat it.";
    } else {
        fs::rename(&path, path.with_extension(UNDONE))
            .and_then(|()| disk::sync_parent(&path))
            .map_err(failed)?;
    }
    if report.has_restored && !changes.is_empty() {
        said += &format!("\nTo take this back: /undo {}", run.id);
    } else if !report.has_restored && !report.is_unfinished && id.is_empty() {
        said += "\nNothing was changed. Another /undo takes the run before it.";
    }
    Ok(Undone {
        report: said,
        session: Some(header.session).filter(|_| !header.is_ephemeral),
        has_restored: report.has_restored,
        has_failed: report.is_unfinished || (report.has_refused && !report.has_restored),
    })
}

fn changed_since() -> io::Error {
    io::Error::other("something else has changed it since")
}

/// Takes back each addition that is still its file's end. Returns the others.
fn shorten<'a>(
    paths: &PathPolicy,
    additions: impl Iterator<Item = &'a Addition>,
    report: &mut Report,
) -> Vec<&'a Addition> {
    let mut others = Vec::new();
    for addition in additions {
        let (path, name) = (
            addition.path.under(&paths.home),
            addition.path.name_in(paths),
        );
        let is_at_end = paths
            .find(&path)
            .is_ok_and(|found| found.real == path && found.stats.len() == addition.to)
            && digest_of_end(paths, &path, b"", DOCUMENT_BYTES as u64)
                .is_ok_and(|end| end == addition.end);
        match is_at_end.then(|| paths.shorten(&path, addition.from)) {
            Some(Ok(())) => report.done("Restored ", name),
            Some(Err(cause)) => report.left(name, &cause),
            None => others.push(addition),
        }
    }
    others
}

/// What peacrab has put into a workspace that the run had emptied.
fn starter(paths: &PathPolicy, path: &Path) -> Option<Node> {
    let (_, text) = STARTERS
        .iter()
        .find(|(name, _)| paths.workspace.join(name) == path)?;
    Some(Node::written(
        Kind::File(Content::Copied(Digest::of(text).hex(16))),
        0,
        text.len() as u64,
    ))
}

/// The starters that have come since are the run's doing too, if the workspace had none before.
fn add_starters(history: &mut History, paths: &PathPolicy, run: &Header) {
    let has_deleted = |(stored, own): (&StoredPath, &history::PathHistory)| {
        own.made.contains(&None) && stored.under(&paths.home).parent() == Some(&paths.workspace)
    };
    if !history.paths.iter().any(has_deleted) {
        return;
    }
    for path in STARTERS.map(|(name, _)| paths.workspace.join(name)) {
        let made = starter(paths, &path);
        if path
            .metadata()
            .is_ok_and(|stats| clock::modified(&stats) > run.at)
            && snapshots::holds(paths, &path, &made)
        {
            let own = history::PathHistory {
                first: None,
                made: vec![made],
                is_contested: false,
            };
            history
                .paths
                .entry(StoredPath::of(&path, &paths.home))
                .or_insert(own);
        }
    }
}

/// The changes that put back what the run has done, and that cost nothing else. What they replace is copied.
fn plan(paths: &PathPolicy, history: &History, report: &mut Report) -> io::Result<Vec<Change>> {
    let (copies, mut wanted) = (log::copies(&paths.home), Vec::new());
    for (stored, own) in &history.paths {
        let (path, name) = (stored.under(&paths.home), stored.name_in(paths));
        if !paths.may_write(&path) {
            continue;
        }
        let holds = |state: &Option<Node>| snapshots::holds(paths, &path, state);
        let has_mode = own.first.as_ref().is_none_or(|node| {
            path.symlink_metadata()
                .is_ok_and(|stats| node.has_mode_of(&stats))
        });
        let is_starter = || {
            own.made.contains(&None) && starter(paths, &path).is_some_and(|node| holds(&Some(node)))
        };
        // A mode that the run has not given it is someone else's.
        if holds(&own.first)
            && (has_mode || !(own.made.iter().any(holds) || is_half_restored(paths, &path, own)))
        {
            if own
                .made
                .last()
                .is_some_and(|last| !Node::has_same_content(last, &own.first))
            {
                report.not_needed(name);
            }
        } else if own.is_contested
            || !(own.made.iter().rev().any(holds)
                || is_starter()
                || is_half_restored(paths, &path, own))
        {
            report.left(name, &changed_since());
        } else if own
            .first
            .as_ref()
            .is_some_and(|node| !copies.can_restore(node))
        {
            report.left(name, &io::Error::other("no copy of it could be kept"));
        } else {
            wanted.push((stored, own));
        }
    }
    let present: Vec<_> = wanted
        .iter()
        .map(|(stored, _)| stored.under(&paths.home))
        .filter(|path| !snapshots::holds(paths, path, &None))
        .collect();
    let mut now = tracker::keep(paths, &present, FILE_BYTES, true)?;
    let mut changes = Vec::new();
    for (stored, own) in wanted {
        let before = now.0.remove(stored);
        let may_be_by_hand = own.made.iter().flatten().any(|node| !node.is_written());
        match &before {
            Some(node) if may_be_by_hand && !copies.can_restore(node) => {
                let kind = if node.bytes() <= FILE_BYTES {
                    io::ErrorKind::StorageFull
                } else {
                    io::ErrorKind::FileTooLarge
                };
                report.left(
                    stored.name_in(paths),
                    &io::Error::new(kind, "there is no room for a copy of what it holds now"),
                );
            }
            _ => changes.push(Change {
                path: stored.clone(),
                before,
                after: own.first.clone(),
            }),
        }
    }
    Ok(changes)
}

/// An undo that was cut short may have made a folder without its mode, or removed what was in a file's place.
fn is_half_restored(paths: &PathPolicy, path: &Path, own: &history::PathHistory) -> bool {
    let is_folder =
        |state: &Option<Node>| state.as_ref().is_some_and(|node| node.kind == Kind::Folder);
    let changes_kind = own
        .made
        .last()
        .is_some_and(|last| is_folder(last) != is_folder(&own.first));
    (is_folder(&own.first) && snapshots::holds(paths, path, &own.first))
        || (changes_kind && snapshots::holds(paths, path, &None))
}

fn apply(paths: &PathPolicy, changes: &[Change], report: &mut Report) {
    let failures: std::collections::HashMap<StoredPath, io::Error> =
        snapshots::restore(paths, &log::copies(&paths.home), changes)
            .into_iter()
            .collect();
    for Change { path, after, .. } in changes {
        match failures.get(path) {
            Some(cause) => report.left(path.name_in(paths), cause),
            None => report.done(
                if after.is_some() {
                    "Restored "
                } else {
                    "Removed "
                },
                path.name_in(paths),
            ),
        }
    }
}
