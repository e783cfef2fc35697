//! A hold: the snapshot from which prompts are built while the files themselves are in doubt. It is
//! on disk before the call runs, so that a crash lets nothing through.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use peacrab::agent::{ActiveCall, Hub};
use peacrab::base::{Digest, Millis, SessionKey, Stamp, clock, disk, lock, memo, reserve};
use peacrab::extension::State;
use peacrab::sandbox::{Grant, PathPolicy, SKILL_HOMES, STEERING, Scope, WorkspaceScope};
use serde::{Deserialize, Serialize};

use super::limits::{COPIED_BYTES, FILE_BYTES, FILES, SNAPSHOT_LASTS};
use crate::ext::snapshots::{Copies, Kind, Scan, StoredPath, Tree};

/// It exists while the hold does.
const RECORD: &str = "held.json";
const TREE: &str = "agreed.jsonl";
/// What a skill keeps for itself. No prompt has it, and it is not run.
const DATA: [&str; 11] = [
    "json", "jsonl", "log", "csv", "db", "sqlite", "sqlite3", "xml", "ics", "cache", "lock",
];

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// Whose call began it.
    pub session: SessionKey,
    pub grant: Grant,
    pub since: Millis,
    /// Each link in the snapshot, and where it led. Those places are held too.
    links: Vec<(StoredPath, StoredPath)>,
}

/// One workspace's.
pub struct Hold {
    folder: PathBuf,
    pub record: Option<Record>,
    /// The calls that are under way.
    pub calls: Vec<Weak<ActiveCall>>,
    /// A digest of the changes that the background has made, and when it may be asked about.
    pub due: Option<(String, Instant)>,
    pub is_being_asked: bool,
    /// It has lasted beyond its calls, so that files may have been written at any time since it began.
    pub has_outlasted: bool,
}

pub struct Holds {
    home: PathBuf,
    all: Mutex<HashMap<PathBuf, Arc<Mutex<Hold>>>>,
}

/// Whether a path of this workspace goes into prompts or belongs to a skill, or is a folder on the way there.
pub fn steers(paths: &PathPolicy, path: &Path) -> bool {
    let Ok(relative) = path.strip_prefix(&paths.workspace) else {
        return false;
    };
    if paths.is_in_shared() {
        return relative.as_os_str().eq_ignore_ascii_case("MEMORY.md");
    }
    let is_data = relative
        .extension()
        .is_some_and(|own| DATA.iter().any(|data| own == *data))
        && !path.is_dir();
    let is_skills = SKILL_HOMES
        .iter()
        .any(|home| relative.starts_with(home) || Path::new(home).starts_with(relative));
    STEERING
        .iter()
        .any(|name| relative.as_os_str().eq_ignore_ascii_case(name))
        || (is_skills && !is_data && !relative.ends_with(".git"))
}

fn folder_of(home: &Path, workspace: &Path) -> PathBuf {
    let name = StoredPath::of(workspace, home).0.into_os_string();
    home.join("review")
        .join(Digest::of(name.as_encoded_bytes()).hex(8))
}

/// All of the workspace that a grant works in, its memory included.
pub fn paths_of(hub: &Hub, agent: &str, grant: &Grant) -> io::Result<PathPolicy> {
    let scope = WorkspaceScope {
        memory: true,
        ..grant.workspace_scope()
    };
    let workspace = hub
        .services()
        .workspaces
        .current(&hub.config(), agent, &scope);
    let workspace = workspace.map_err(|error| io::Error::other(error.message))?;
    Ok(workspace.paths.clone())
}

/// The folders in which a grant could change what steers the agent. Each has one hold, whoever writes there.
pub fn folders_of(hub: &Hub, agent: &str, grant: &Grant) -> io::Result<Vec<PathPolicy>> {
    let paths = paths_of(hub, agent, grant)?;
    let shared = paths.shared_alone();
    let own = (grant.scope() == Scope::Private).then_some(paths);
    Ok(own.into_iter().chain(shared).collect())
}

impl State for Holds {
    fn new(home: &Path) -> Holds {
        let holds = Holds {
            home: home.to_owned(),
            all: Mutex::default(),
        };
        disk::entries(&home.join("review"))
            .filter(|folder| folder.is_dir())
            .for_each(|folder| drop(holds.in_folder(folder)));
        holds
    }
}

impl Holds {
    fn in_folder(&self, folder: PathBuf) -> Arc<Mutex<Hold>> {
        let load = |folder: &PathBuf| {
            let record: Option<Record> = memo::read(&folder.join(RECORD))
                .inspect_err(|error| log::error!("{error}"))
                .ok()
                .flatten();
            Arc::new(Mutex::new(Hold {
                folder: folder.clone(),
                has_outlasted: record.is_some(),
                record,
                calls: Vec::new(),
                due: None,
                is_being_asked: false,
            }))
        };
        Arc::clone(lock(&self.all).entry(folder).or_insert_with_key(load))
    }

    pub fn of(&self, workspace: &Path) -> Arc<Mutex<Hold>> {
        self.in_folder(folder_of(&self.home, workspace))
    }

    pub fn all(&self) -> Vec<Arc<Mutex<Hold>>> {
        lock(&self.all).values().cloned().collect()
    }

    /// When the oldest hold began. A file that has changed since may be the work of outside text.
    pub fn since(&self) -> Option<Millis> {
        self.all()
            .iter()
            .filter_map(|hold| Some(lock(hold).record.as_ref()?.since))
            .min()
    }

    /// Holds the files of the call's workspace, until the call has been settled.
    pub fn take(&self, call: &Arc<ActiveCall>) -> io::Result<()> {
        self.add(call, true)
    }

    /// As `take`, but only if they are held already.
    pub fn join(&self, call: &Arc<ActiveCall>) -> io::Result<()> {
        self.add(call, false)
    }

    fn add(&self, call: &Arc<ActiveCall>, begins: bool) -> io::Result<()> {
        for paths in folders_of(&call.hub, &call.session.agent, &call.grant)? {
            let hold = self.of(&paths.workspace);
            let mut hold = lock(&hold);
            if hold.record.is_none() && begins {
                reserve::or_spend(|| hold.begin(&paths, call))?;
            }
            let call = Arc::downgrade(call);
            if hold.record.is_some() && !hold.calls.iter().any(|own| own.ptr_eq(&call)) {
                hold.calls.push(call);
            }
        }
        Ok(())
    }

    /// A snapshot is kept for the next call, but must not keep for long what has since been deleted.
    pub fn sweep(&self) {
        for hold in self.all() {
            let hold = lock(&hold);
            let age = hold
                .folder
                .metadata()
                .ok()
                .map(|folder| peacrab::base::retention::age(clock::modified(&folder)));
            if hold.record.is_none()
                && !hold.is_being_asked
                && age >= Some(SNAPSHOT_LASTS.as_millis() as Millis)
            {
                let _ = fs::remove_dir_all(&hold.folder);
            }
        }
    }
}

impl Hold {
    pub fn copies(&self) -> Copies {
        Copies::new(self.folder.join("copies"))
    }

    pub fn agreed(&self) -> io::Result<Tree> {
        Tree::load(&self.folder.join(TREE))
    }

    pub fn agree_to(&self, tree: &Tree) -> io::Result<()> {
        tree.store(&self.folder.join(TREE))
    }

    /// The files as they are now.
    pub fn scan(&self, paths: &PathPolicy, earlier: &Tree) -> io::Result<Tree> {
        self.scan_with(
            paths,
            earlier,
            self.record.as_ref().map_or(&[], |record| &record.links),
        )
    }

    fn scan_with(
        &self,
        paths: &PathPolicy,
        earlier: &Tree,
        links: &[(StoredPath, StoredPath)],
    ) -> io::Result<Tree> {
        let linked: Vec<_> = links.iter().map(|(_, to)| to.under(&paths.home)).collect();
        let includes = &|path: &Path, _: &fs::Metadata| {
            steers(paths, path) || linked.iter().any(|to| path.starts_with(to))
        };
        let roots = [std::slice::from_ref(&paths.workspace), &linked].concat();
        let copies = &mut self.copies();
        Scan {
            paths,
            earlier,
            copies,
            includes,
            file_bytes: FILE_BYTES,
            room: COPIED_BYTES,
            may_link: false,
            entries: FILES,
        }
        .of(&roots)
    }

    fn begin(&mut self, paths: &PathPolicy, call: &ActiveCall) -> io::Result<()> {
        disk::make_folder(&self.folder)?;
        let (since, earlier) = (clock::now(), self.agreed().unwrap_or_default());
        let mut tree = self.scan_with(paths, &earlier, &[])?;
        // A member's links lead to the agent's own files, which are held where they lie.
        let is_followed = |real: &PathBuf| {
            call.grant.workspace_scope().is_agents() || real.starts_with(&paths.workspace)
        };
        let links = tree.0.iter().filter(|(path, node)| {
            matches!(node.kind, Kind::Link(_)) && path.under(&paths.home) != paths.workspace
        });
        let links = links.filter_map(|(path, _)| {
            Some((
                path.clone(),
                paths.find(&path.under(&paths.home)).ok()?.real,
            ))
        });
        let links: Vec<_> = links
            .filter(|(_, real)| is_followed(real) && !paths.workspace.starts_with(real))
            .map(|(path, real)| (path, StoredPath::of(&real, &paths.home)))
            .collect();
        if !links.is_empty() {
            tree = self.scan_with(paths, &earlier, &links)?;
        }
        if tree != earlier {
            self.agree_to(&tree)?;
        }
        let record = Record {
            session: call.session.clone(),
            grant: call.grant.clone(),
            since,
            links,
        };
        disk::replace(
            &self.folder.join(RECORD),
            &serde_json::to_vec(&record)?,
            None,
        )?;
        self.record = Some(record);
        Ok(())
    }

    /// Prompts are built from the files again. If the disk forgets this, the hold is only settled anew.
    pub fn release(&mut self) {
        if fs::remove_file(self.folder.join(RECORD)).is_ok() {
            (self.record, self.due, self.has_outlasted) = (None, None, false);
            lock(&LAST_READ).take();
        }
    }
}

type Snapshot = (Record, Tree);

/// One prompt asks for many files of one snapshot.
static LAST_READ: Mutex<Option<([Stamp; 2], Arc<Snapshot>)>> = Mutex::new(None);

/// It goes by the disk alone, so that it also holds for a command that opens no hub.
pub fn agreed_version(home: &Path, workspace: &Path, path: &Path) -> Option<io::Result<File>> {
    let folder = folder_of(home, workspace);
    let stamps = [
        Some(disk::stamp(&folder.join(RECORD))?),
        disk::stamp(&folder.join(TREE)),
    ];
    if !path.starts_with(workspace) {
        return None;
    }
    let known = lock(&LAST_READ).clone().filter(|(own, _)| *own == stamps);
    let snapshot = match (known, memo::read::<Option<Record>>(&folder.join(RECORD))) {
        (Some((_, snapshot)), _) => snapshot,
        (None, Ok(record)) => {
            Arc::new((record?, Tree::load(&folder.join(TREE)).unwrap_or_default()))
        }
        (None, Err(error)) => return Some(Err(io::Error::other(error.message))),
    };
    *lock(&LAST_READ) = Some((stamps, Arc::clone(&snapshot)));
    let (record, tree) = &*snapshot;
    let path = StoredPath::of(path, home);
    let through = |(link, to): &(StoredPath, StoredPath)| {
        Some(StoredPath(
            to.0.iter()
                .chain(path.0.strip_prefix(&link.0).ok()?)
                .collect(),
        ))
    };
    let real = record.links.iter().find_map(through).unwrap_or(path);
    let copy = tree.0.get(&real).and_then(|node| node.copy());
    Some(copy.map_or(Err(ErrorKind::NotFound.into()), |name| {
        Copies::new(folder.join("copies")).open(name)
    }))
}
