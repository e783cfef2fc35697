//! Deleting a session, and every copy of it in the home. The deletion is journalled as a run, and
//! each step can be repeated, so a crash in the middle only delays it.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::hook::{self, Change, hooks};
use super::transcript::paths;
use super::{Hub, read_request, stored_files};
use crate::base::{Error, Result, RunResult, SessionKey, Status, disk, storage};
use crate::limits::DELETE_WAIT;
use crate::queue::Kind;
use crate::queue::{Request, Work};

/// What is to go. Each hook adds to it, or removes what is its own.
pub struct Deletion {
    pub session: SessionKey,
    /// Sessions whose runs work on this one's text.
    pub dependents: Vec<SessionKey>,
    /// Folders of transcripts that are named by their run's id.
    pub by_run: Vec<PathBuf>,
    /// Folders of files that are named by their digest. One goes if no other conversation names it.
    pub by_digest: Vec<PathBuf>,
    /// What stays, and how to remove it.
    pub remarks: Vec<String>,
    failure: Option<Error>,
}

impl Deletion {
    /// A failure fails the deletion, before the transcript is gone.
    pub fn remove(&mut self, path: &Path) {
        match fs::remove_file(path).and_then(|()| disk::sync_parent(path)) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => {
                self.failure = Some(storage(path, cause))
            }
            _ => {}
        }
    }

    fn covers(&self, request: &Request) -> bool {
        let parent = request
            .options()
            .parent
            .as_ref()
            .map(|(back, _)| &back.session);
        request.work != Work::Delete
            && (request.session == self.session
                || parent == Some(&self.session)
                || self.dependents.contains(&request.session))
    }

    /// Its children and dependents have been told to stop, and would otherwise store their results afterwards.
    fn await_others(&self, hub: &Arc<Hub>) {
        for handle in hub.queue.all_open() {
            let is_child = handle
                .parent
                .as_ref()
                .is_some_and(|back| back.session == self.session);
            if is_child || self.dependents.contains(&handle.session) {
                hub.abort(&handle);
                handle.events.result(DELETE_WAIT / 4);
            }
        }
        // What a stopped run has left for the timeline would bring the session back.
        for handle in hub.queue.open_runs(&self.session) {
            if handle.timeline_item.is_some() && handle.claim() {
                let result = RunResult::new(&handle.id, &self.session, Status::Aborted, "");
                hub.queue.conclude(vec![(handle, result)]);
            }
        }
    }

    /// The ids of its finished runs. The digests that their messages name go to `named`.
    fn runs(&self, hub: &Hub, named: &mut impl FnMut(&str)) -> HashSet<String> {
        let ((files, kept), mut ids) = (hub.queue.journal.files(), HashSet::new());
        let needle = serde_json::to_string(&self.session).unwrap_or_default();
        for segment in kept {
            files.scan::<()>(segment, &needle, |record| {
                let data = record.data.filter(|_| record.t == Kind::Accepted)?;
                if self.covers(&read_request(data.get()).ok()?)
                    && !hub.queue.journal.is_open(&record.id)
                {
                    stored_files::digests_in(data.get().as_bytes()).for_each(&mut *named);
                    ids.insert(record.id);
                }
                None
            });
        }
        ids
    }
}

fn stem(path: &Path) -> &str {
    disk::file_name(path).split('.').next().unwrap_or("")
}

/// Returns what the user should know of what stays.
pub(super) fn delete(hub: &Arc<Hub>, session: &SessionKey) -> Result<String> {
    let (home, store) = (&hub.config().home, &hub.services().toolbox.store);
    let mut deletion = Deletion {
        session: session.clone(),
        dependents: Vec::new(),
        by_run: vec![home.join("scratch")],
        by_digest: vec![store.folder.clone()],
        remarks: Vec::new(),
        failure: None,
    };
    deletion.await_others(hub);
    hooks().for_each(|hook| hook.on_delete(hub, &mut deletion));
    deletion.await_others(hub);
    // An ending that is not yet safe counts as an open run.
    let _ = hub.queue.journal.end(&[]);

    let mut stored = HashMap::<String, Vec<PathBuf>>::new();
    for path in deletion
        .by_digest
        .iter()
        .flat_map(|folder| disk::entries(folder))
    {
        stored.entry(stem(&path).to_owned()).or_default().push(path);
    }
    let mut unshared = HashMap::new();
    let mut take = |digest: &str| unshared.extend(stored.remove_entry(digest));
    let (runs, transcripts) = (deletion.runs(hub, &mut take), paths::all_of(home, session));
    let sessions = disk::entries(&home.join("agents"))
        .flat_map(|agent| disk::entries(&agent.join("sessions")));
    let all = sessions.chain(
        deletion
            .by_run
            .iter()
            .flat_map(|folder| disk::entries(folder)),
    );
    let (own, others): (Vec<_>, Vec<_>) =
        all.partition(|path| transcripts.contains(path) || runs.contains(stem(path)));
    own.iter()
        .for_each(|path| stored_files::each_digest_in(path, &mut take));
    for digest in stored_files::needed(hub) {
        unshared.remove(&digest);
    }
    for path in &others {
        if !unshared.is_empty() {
            stored_files::each_digest_in(path, &mut |digest| drop(unshared.remove(digest)));
        }
    }

    // The transcripts go last of the files, since only they tell which others are the session's.
    unshared
        .values()
        .flatten()
        .for_each(|path| deletion.remove(path));
    deletion.failure.take().map_or(Ok(()), Err)?;
    own.iter().for_each(|path| deletion.remove(path));
    deletion.failure.take().map_or(Ok(()), Err)?;
    if !own.is_empty() {
        hook::publish(&Change::Session(session, "deleted"));
    }
    // Deleting is how room is made, so a full disk does not fail it.
    if let Err(error) = hub.queue.erase(&runs) {
        deletion.remarks.push(format!("Its messages are still in the journal, and go once that can be written. After a restart, delete it again. {error}"));
    }
    if own.is_empty() && runs.is_empty() {
        return Err(paths::missing(session));
    }
    Ok(deletion.remarks.join("\n"))
}
