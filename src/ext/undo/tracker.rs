//! Finding out what commands change. Each folder that a command can write is looked at before and
//! after it, and what differs goes into the logs of the commands that were running meanwhile.

use std::collections::{HashMap, HashSet};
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
use crate::ext::snapshots::{Change, Kind, Node, Scan, StoredPath, Tree};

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

/// The additions that hold a file from before `since`, which was not listed elsewhere. They have only come into
/// view, as when a cache is renamed, and an undo must not remove them.
fn uncovered(changes: &[Change], since: Millis) -> HashSet<&Path> {
    let listed: HashSet<_> = changes
        .iter()
        .filter_map(|change| Some(change.before.as_ref()?.stamp.0))
        .collect();
    let additions = || changes.iter().filter(|change| change.before.is_none());
    let added: HashSet<_> = additions().map(|change| change.path.0.as_path()).collect();
    let is_old = |node: &Node| node.is_older_than(since) && !listed.contains(&node.stamp.0);
    let old = additions().filter(|change| change.after.as_ref().is_some_and(is_old));
    old.filter_map(|change| {
        change
            .path
            .0
            .ancestors()
            .take_while(|above| added.contains(above))
            .last()
    })
    .collect()
}

impl Watch {
    fn note(&mut self, home: &Path, changes: Vec<Change>) -> io::Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        log::audit(home, &self.header, &changes);
        let replaced = changes.iter().filter(|change| {
            change
                .before
                .as_ref()
                .is_some_and(|node| matches!(node.kind, Kind::File(_)))
        });
        let names = replaced
            .clone()
            .filter_map(|change| change.before.as_ref()?.copy());
        log::copies(home).take_over(&roots::copies(home), names)?;
        if self.call.is_some() {
            self.replaced.extend(replaced.cloned());
        }
        log::append(
            home,
            &self.header,
            log::OPEN,
            changes.into_iter().map(LogEntry::Changed),
        )
    }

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

    /// Keeps peacrab's own writes to these paths out of the logs of running commands.
    pub fn around_write(&mut self, written: &[PathBuf], is_done: bool) {
        self.unswept_bytes += 1;
        let own = written
            .iter()
            .filter(|_| is_done)
            .flat_map(|path| path.ancestors());
        let own: HashSet<_> = own.map(|path| StoredPath::of(path, &self.home)).collect();
        let _ = self.refresh_watched(
            |root| written.iter().any(|path| path.starts_with(root)),
            &own,
        );
    }

    /// Brings the logs of all running commands up to date.
    pub fn catch_up(&mut self) {
        let _ = self.refresh_watched(|_| true, &HashSet::new());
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

    /// Looks at a policy's roots, and at the watched ones that lie in or around them.
    fn refresh(&mut self, paths: &PathPolicy) -> io::Result<()> {
        let (own, none) = (roots::of(paths), HashSet::new());
        let overlaps = |root: &Path| {
            own.iter()
                .any(|own| own.starts_with(root) != root.starts_with(own))
        };
        let _ = self.refresh_watched(overlaps, &none);
        let outcomes: Vec<_> = own
            .iter()
            .map(|root| self.refresh_root(paths, root, &none))
            .collect();
        outcomes.into_iter().collect()
    }

    fn refresh_watched(
        &mut self,
        is_meant: impl Fn(&Path) -> bool,
        except: &HashSet<StoredPath>,
    ) -> io::Result<()> {
        let all = self.watches.iter().flat_map(|watch| {
            roots::of(&watch.paths)
                .into_iter()
                .map(|root| (root, watch.paths.clone()))
        });
        let meant: HashMap<_, _> = all.filter(|(root, _)| is_meant(root)).collect();
        let outcomes: Vec<_> = meant
            .iter()
            .map(|(root, paths)| self.refresh_root(paths, root, except))
            .collect();
        outcomes.into_iter().collect()
    }

    fn refresh_root(
        &mut self,
        paths: &PathPolicy,
        path: &PathBuf,
        except: &HashSet<StoredPath>,
    ) -> io::Result<()> {
        let home = &self.home;
        let in_foreground = self.watches.iter().filter(|watch| watch.is_in_foreground());
        let awaited: Vec<_> = in_foreground
            .flat_map(|watch| roots::of(&watch.paths))
            .collect();
        let root = self
            .roots
            .entry(path.clone())
            .or_insert_with(|| Root::load(home, path));
        // Without its listing, all that is there would pass for the command's work.
        let is_known = root.tree.0.contains_key(&StoredPath::of(path, home));
        root.refresh(paths, path, |changes| {
            self.unswept_bytes += changes
                .iter()
                .map(|change| change.before.as_ref().map_or(0, Node::bytes) + 1)
                .sum::<u64>();
            let mut watches = self
                .watches
                .iter_mut()
                .filter(|watch| is_known && roots::of(&watch.paths).contains(path));
            watches.try_for_each(|watch| {
                // A command that is being waited for is the likelier cause than one that has long been running.
                let is_anothers = |change: &Change| {
                    !watch.is_in_foreground()
                        && awaited
                            .iter()
                            .any(|root| change.path.under(home).starts_with(root))
                };
                let uncovered = uncovered(&changes, watch.header.at);
                let is_uncovered = |change: &Change| {
                    change.before.is_none()
                        && change
                            .path
                            .0
                            .ancestors()
                            .any(|above| uncovered.contains(above))
                };
                let own = changes.iter().filter(|change| {
                    !(except.contains(&change.path) || is_anothers(change) || is_uncovered(change))
                });
                let own = own.cloned().collect();
                watch.note(home, own)
            })
        })
    }
}
