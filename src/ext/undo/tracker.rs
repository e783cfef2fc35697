//! Finding out what commands change. Each folder that a command can write is looked at before and
//! after it, and what differs goes into the logs of the commands that were running meanwhile.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::{fs, io};

use peacrab::agent::{ActiveCall, Hub, service};
use peacrab::base::{Millis, clock, disk, lock, memo, reserve, text};
use peacrab::extension::State;
use peacrab::sandbox::{PathPolicy, WorkspaceScope};
use peacrab::sys;

use super::limits::{FILE_BYTES, FILES, IN_MEMORY};
use super::log::{self, Header, LogEntry};
use super::roots::{self, Root};
use super::sweep;
use crate::ext::snapshots::{Change, Kind, Scan, StoredPath, Tree};

/// One call, for as long as its program may be running.
struct Watch {
    header: Header,
    paths: PathPolicy,
    /// It holds the header, so that a crash leaves word of the watch.
    marker: PathBuf,
    /// `None` once the call has returned.
    call: Option<Weak<ActiveCall>>,
    /// Its commands in the background began up to this time.
    returned_at: Millis,
    /// What it has changed or deleted, to be checked for copies when it returns.
    replaced: Vec<Change>,
}

pub struct Tracker {
    home: PathBuf,
    roots: HashMap<PathBuf, Root>,
    /// Calls that have not passed the gate yet.
    announced: Vec<(Weak<ActiveCall>, Header)>,
    watches: Vec<Watch>,
    /// What has been copied since the last sweep, and at least 1 if that has anything to do.
    pub unswept_bytes: u64,
}

struct Shared(Mutex<Tracker>);

impl State for Shared {
    fn new(home: &Path) -> Shared {
        Shared(Mutex::new(Tracker {
            home: home.to_owned(),
            roots: HashMap::new(),
            announced: Vec::new(),
            watches: Vec::new(),
            unswept_bytes: 0,
        }))
    }
}

fn markers(home: &Path) -> PathBuf {
    log::folder(home).join("running")
}

/// These paths as they are, without what is in them, and with copies that a log may name.
pub fn keep(
    paths: &PathPolicy,
    which: &[PathBuf],
    file_bytes: u64,
    may_link: bool,
) -> io::Result<Tree> {
    let (copies, room) = (&mut log::copies(&paths.home), roots::room(&paths.home));
    Scan {
        paths,
        earlier: &Tree::default(),
        copies,
        includes: &|_, _| false,
        file_bytes,
        room,
        may_link,
        entries: 2 * FILES,
    }
    .of(which)
}

/// With the memory, so that all who work in a folder see it alike.
fn paths_of(hub: &Hub, header: &Header) -> io::Result<PathPolicy> {
    let scope = WorkspaceScope {
        memory: true,
        ..header.grant.workspace_scope()
    };
    let workspace = hub
        .services()
        .workspaces
        .current(&hub.config(), &header.session.agent, &scope);
    Ok(workspace
        .map_err(|error| io::Error::other(error.message))?
        .paths
        .clone())
}

impl Watch {
    fn is_in_foreground(&self) -> bool {
        self.call
            .as_ref()
            .and_then(Weak::upgrade)
            .is_some_and(|call| !call.has_ended())
    }

    fn is_running(&self, hub: &Hub) -> bool {
        let mut commands = service::services().flat_map(|service| service.commands(hub));
        self.is_in_foreground()
            || commands.any(|own| {
                own.reply_to.session == self.header.session
                    && (self.header.at..=self.returned_at).contains(&own.started_at)
            })
    }
}

impl Tracker {
    /// Whoever looks at files must hold `Toolbox::changing` first.
    pub fn of(hub: &Hub) -> MutexGuard<'_, Tracker> {
        lock(&hub.state::<Shared>().0)
    }

    pub fn announce(&mut self, call: &Arc<ActiveCall>, header: Header) {
        self.announced.retain(|(call, _)| call.strong_count() > 0);
        self.announced.push((Arc::downgrade(call), header));
    }

    pub fn is_announced(&self, call: &Arc<ActiveCall>) -> bool {
        self.announced
            .iter()
            .any(|(own, _)| own.as_ptr() == Arc::as_ptr(call))
    }

    /// An announced call is about to run.
    pub fn begin(&mut self, call: &Arc<ActiveCall>) -> io::Result<()> {
        let weak = Arc::downgrade(call);
        let Some((_, header)) = self
            .announced
            .extract_if(.., |(own, _)| own.ptr_eq(&weak))
            .next()
        else {
            return Ok(());
        };
        self.settle(&call.hub);
        let paths = paths_of(&call.hub, &header)?;
        let refreshed = self.refresh(&paths);
        let marker = markers(&self.home).join(format!("{}.json", sys::random_hex(6)));
        let stored = reserve::or_spend(|| {
            disk::make_folder(&markers(&self.home))?;
            disk::replace(&marker, &serde_json::to_vec(&header)?, None)
        });
        self.watches.push(Watch {
            header,
            paths,
            marker,
            call: Some(weak),
            returned_at: Millis::MAX,
            replaced: Vec::new(),
        });
        refreshed.and(stored)
    }

    /// A call has returned. Its result is told of what cannot be put back.
    pub fn end(&mut self, call: &Arc<ActiveCall>) -> io::Result<()> {
        let weak = Arc::downgrade(call);
        self.announced.retain(|(own, _)| !own.ptr_eq(&weak));
        let Some(at) = self
            .watches
            .iter()
            .position(|watch| watch.call.as_ref().is_some_and(|own| own.ptr_eq(&weak)))
        else {
            return Ok(());
        };
        let paths = self.watches[at].paths.clone();
        let refreshed = self.refresh(&paths);
        let watch = &mut self.watches[at];
        (watch.call, watch.returned_at) = (None, clock::now());
        let replaced = std::mem::take(&mut watch.replaced);
        if !watch.is_running(&call.hub) {
            let _ = fs::remove_file(self.watches.remove(at).marker);
        }
        // A copy must not hold on to the room that the command was to make.
        if self.unswept_bytes > FILE_BYTES
            || (!replaced.is_empty() && roots::room(&self.home) < FILE_BYTES)
        {
            sweep::copies(self);
        }
        let copies = log::copies(&self.home);
        let is_lost = |change: &&Change| {
            change
                .before
                .as_ref()
                .is_some_and(|node| !copies.can_restore(node))
        };
        let lost: Vec<_> = replaced
            .iter()
            .filter(is_lost)
            .map(|change| change.path.name_in(&paths))
            .collect();
        if !lost.is_empty() {
            call.remark(format!(
                "This cannot be undone for {}, of which no copy could be kept: {}",
                text::count(lost.len(), "file"),
                text::preview(&lost.join(", "), 300)
            ));
        }
        refreshed
    }

    /// Takes up the watches that an earlier process has left.
    pub fn resume(&mut self, hub: &Hub) {
        for marker in disk::entries(&markers(&self.home)) {
            let header = memo::read::<Option<Header>>(&marker).ok().flatten();
            match header.and_then(|header| Some((paths_of(hub, &header).ok()?, header))) {
                Some((paths, header)) => self.watches.push(Watch {
                    header,
                    paths,
                    marker,
                    call: None,
                    returned_at: Millis::MAX,
                    replaced: Vec::new(),
                }),
                None => _ = fs::remove_file(marker),
            }
        }
        self.settle(hub);
    }

    /// Ends the watches whose commands have ended, and lets go of listings that are not in use.
    pub fn settle(&mut self, hub: &Hub) {
        while let Some(at) = self.watches.iter().position(|watch| !watch.is_running(hub)) {
            let paths = self.watches[at].paths.clone();
            if let Err(cause) = self.refresh(&paths) {
                ::log::warn!(
                    "run {} cannot be undone: {cause}",
                    self.watches[at].header.run_id
                );
            }
            let _ = fs::remove_file(self.watches.remove(at).marker);
        }
        let watched = self.watched();
        self.roots
            .retain(|path, root| root.used.elapsed() < IN_MEMORY || watched.contains(path));
    }

    /// The roots in which a command is running.
    pub fn watched(&self) -> Vec<PathBuf> {
        self.watches
            .iter()
            .flat_map(|watch| roots::of(&watch.paths))
            .collect()
    }

    /// Brings the logs of running commands up to date, and keeps `changes`, which are about to be made, out of them.
    pub fn expect(&mut self, changes: &[Change]) {
        self.unswept_bytes += 1;
        let is_touched = |root: &PathBuf| {
            changes
                .iter()
                .any(|change| change.path.under(&self.home).starts_with(root))
        };
        let touched = self
            .watches
            .iter()
            .filter(|watch| roots::of(&watch.paths).iter().any(is_touched));
        for paths in touched.map(|watch| watch.paths.clone()).collect::<Vec<_>>() {
            let _ = self.refresh(&paths);
        }
        for path in self.watched() {
            let inside = changes
                .iter()
                .filter(|change| change.path.under(&self.home).starts_with(&path));
            let written = inside.map(|change| (change.path.clone(), change.after.clone()));
            self.roots
                .get_mut(&path)
                .into_iter()
                .for_each(|root| root.written.extend(written.clone()));
        }
    }

    /// Brings the logs of all running commands up to date.
    pub fn catch_up(&mut self) {
        for paths in self
            .watches
            .iter()
            .map(|watch| watch.paths.clone())
            .collect::<Vec<_>>()
        {
            let _ = self.refresh(&paths);
        }
    }

    /// Stops watching for the runs that `is_meant` picks.
    pub fn forget(&mut self, is_meant: impl Fn(&Header) -> bool) {
        for watch in self.watches.extract_if(.., |watch| is_meant(&watch.header)) {
            let _ = fs::remove_file(watch.marker);
        }
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    /// Lets go of the listings that no command needs, since they are about to be changed on disk.
    pub fn unload(&mut self) {
        let watched = self.watched();
        self.roots.retain(|path, _| watched.contains(path));
    }

    fn refresh(&mut self, paths: &PathPolicy) -> io::Result<()> {
        let (home, mut outcome) = (&self.home, Ok(()));
        for path in roots::of(paths) {
            let mut watches: Vec<_> = self
                .watches
                .iter_mut()
                .filter(|watch| roots::of(&watch.paths).contains(&path))
                .collect();
            // A command that is being waited for is the likelier cause than one that has long been running.
            if watches.iter().any(|watch| watch.is_in_foreground()) {
                watches.retain(|watch| watch.is_in_foreground());
            }
            let root = self
                .roots
                .entry(path.clone())
                .or_insert_with(|| Root::load(home, &path));
            // Without its listing, all that is there would pass for the command's work.
            let is_known = root.tree.0.contains_key(&StoredPath::of(&path, home));
            let refreshed = root.refresh(paths, &path, |changes| {
                self.unswept_bytes += changes
                    .iter()
                    .map(|change| change.before.as_ref().map_or(0, |node| node.bytes()) + 1)
                    .sum::<u64>();
                if changes.is_empty() || watches.is_empty() || !is_known {
                    return Ok(());
                }
                let replaced = changes.iter().filter(|change| {
                    change
                        .before
                        .as_ref()
                        .is_some_and(|node| matches!(node.kind, Kind::File(_)))
                });
                log::copies(home).take_over(
                    &roots::copies(home),
                    replaced
                        .clone()
                        .filter_map(|change| change.before.as_ref()?.copy()),
                )?;
                watches.into_iter().try_for_each(|watch| {
                    if watch.call.is_some() {
                        watch.replaced.extend(replaced.clone().cloned());
                    }
                    log::append(
                        home,
                        &watch.header,
                        log::OPEN,
                        changes.iter().cloned().map(LogEntry::Changed),
                    )
                })
            });
            outcome = outcome.and(refreshed);
        }
        outcome
    }
}
