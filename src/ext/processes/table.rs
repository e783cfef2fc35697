//! The processes of this home, each with a folder in `processes/`.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use peacrab::base::{Code, Millis, Result, clock, disk, lock, mask, memo, reserve, storage, text};
use peacrab::extension::State;
use peacrab::limits::FOREVER;
use peacrab::queue::ReplyTo;
use peacrab::sandbox::{KillScope, PathLock, PathUse, RelayLink, procfs};
use peacrab::sys::{self, children};
use serde::{Deserialize, Serialize};

use super::adoptable::Adoptable;
use super::limits::{ENDED_PROCESSES, PROCESS_GRACE, PROCESS_INPUT_BYTES, ProcessLimits};
use super::output::{self, OutputTail};
use super::protocol::{ENDED, INPUT, INPUT_ENDS, ProcessEnd};
use crate::ext::background::limits::NON_OWNER_TASKS;

const RECORD: &str = "process.json";
/// It exists once the report of the end is in the journal.
const REPORTED: &str = "reported";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Process {
    pub id: String,
    pub command: String,
    pub started_at: Millis,
    pub is_confined: bool,
    pub takes_input: bool,
    /// A digest of what its sandbox lets it reach.
    #[serde(default)]
    pub reach: Option<String>,
    /// The disk was not full. One that began on a full disk can write nothing, and may be making room.
    pub began_with_room: bool,
    /// The folders that it can write, or the approved scripts that it runs.
    #[serde(default)]
    paths: PathUse,
    #[serde(skip)]
    lock: Mutex<PathLock>,
    #[serde(rename = "back")]
    pub reply_to: ReplyTo,
    #[serde(rename = "keeper")]
    supervisor: ProcessIdentity,
    #[serde(skip)]
    folder: PathBuf,
    #[serde(skip)]
    is_reported: AtomicBool,
    /// Its session has been shown its end, and needs no report. A crash forgets that, since it may
    /// also have lost what was shown.
    #[serde(skip)]
    is_seen: AtomicBool,
    /// How much of the output `poll` has given.
    #[serde(skip)]
    pub polled: AtomicU64,
}

/// One process, and no later one with its id.
#[derive(PartialEq, Serialize, Deserialize)]
struct ProcessIdentity {
    id: u32,
    #[serde(rename = "began")]
    started: u64,
    boot: String,
}

impl ProcessIdentity {
    fn of(id: u32) -> Option<ProcessIdentity> {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
        Some(ProcessIdentity {
            id,
            started: procfs::stat(id)?.started,
            boot: boot.trim().to_owned(),
        })
    }

    fn is_alive(&self) -> bool {
        ProcessIdentity::of(self.id).as_ref() == Some(self)
    }
}

pub struct Adoption<'a> {
    pub command: &'a str,
    pub reply_to: &'a ReplyTo,
    pub is_confined: bool,
    pub takes_input: bool,
    pub reach: String,
    pub lock: PathLock,
    pub time_limit: Duration,
}

pub struct Processes {
    folder: PathBuf,
    /// Oldest first. The folder is read when this is first needed.
    all: Mutex<Option<Vec<Arc<Process>>>>,
    /// The supervisors that are our own children, and must be waited for.
    supervisors: Mutex<Vec<Child>>,
}

impl Process {
    /// `None` while it runs.
    pub fn end(&self) -> Option<ProcessEnd> {
        // In this order, since a supervisor writes the file and then ends.
        let is_alive = self.supervisor.is_alive();
        let written: Option<ProcessEnd> = memo::read(&self.folder.join(ENDED)).ok().flatten();
        written
            .or((!is_alive).then_some(ProcessEnd::Lost))
            .inspect(|_| *lock(&self.lock) = PathLock::default())
    }

    pub fn describe(&self) -> String {
        let state = self.end().map_or("is running".into(), ProcessEnd::describe);
        format!(
            "Process {} ({}) {state}.",
            self.id,
            text::preview(&self.command, 100)
        )
    }

    pub fn relay(&self) -> io::Result<RelayLink> {
        RelayLink::to_folder(&self.folder)
    }

    pub fn tail(&self, from: u64, most: u64) -> OutputTail {
        output::tail(&self.folder, from, most)
    }

    fn signal(&self, signal: libc::c_int) {
        if self.supervisor.is_alive() {
            children::signal(self.supervisor.id, signal);
        }
    }

    pub fn ask_to_end(&self) {
        self.signal(libc::SIGTERM);
    }

    /// Waits for its end, and says whether that came.
    pub fn kill(&self) -> bool {
        self.ask_to_end();
        let deadline = Instant::now() + 3 * PROCESS_GRACE;
        while self.end().is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        self.end().is_some()
    }

    pub fn write(&self, data: &str, is_last: bool) -> io::Result<()> {
        if !self.takes_input || self.folder.join(INPUT_ENDS).exists() || self.end().is_some() {
            return Err(io::Error::other("it has ended, or its input is closed"));
        }
        let mut input = disk::private()
            .create(true)
            .append(true)
            .open(self.folder.join(INPUT))?;
        if input.metadata()?.len() + data.len() as u64 > PROCESS_INPUT_BYTES {
            return Err(io::Error::other(format!(
                "a process takes {} in all",
                text::size(PROCESS_INPUT_BYTES)
            )));
        }
        input.write_all(data.as_bytes())?;
        if is_last {
            File::create(self.folder.join(INPUT_ENDS))?;
        }
        self.signal(libc::SIGUSR1);
        Ok(())
    }

    pub fn is_seen(&self) -> bool {
        self.is_seen.load(SeqCst)
    }

    pub fn note_seen(&self) {
        self.is_seen.store(true, SeqCst);
    }

    pub fn is_reported(&self) -> bool {
        self.is_reported.load(SeqCst)
    }

    /// If the disk forgets this, the report is made again, and its key finds the same run.
    pub fn note_reported(&self) {
        self.is_reported.store(true, SeqCst);
        let marker = self.folder.join(REPORTED);
        let _ = File::create(&marker).and_then(|_| disk::sync_parent(&marker));
    }
}

fn load(folder: PathBuf) -> Option<Arc<Process>> {
    match memo::read::<Option<Process>>(&folder.join(RECORD)) {
        Ok(Some(process)) => {
            let is_reported = folder.join(REPORTED).exists().into();
            return Some(Arc::new(Process {
                folder,
                is_reported,
                lock: PathLock::resume(process.paths.clone()).into(),
                ..process
            }));
        }
        // We stopped before the record was stored, so its supervisor was not detached, and killed it.
        Ok(None) => _ = fs::remove_dir_all(folder),
        Err(error) => log::error!("A process is not followed. {error}"),
    }
    None
}

fn has_room(all: &[Arc<Process>], reply_to: &ReplyTo, limits: &ProcessLimits) -> Result<()> {
    let open = || {
        all.iter()
            .filter(|process| !process.is_reported() && process.end().is_none())
    };
    let (most, used) = match reply_to.grant.caller.non_owner() {
        Some(person) if open().count() < limits.processes => (
            NON_OWNER_TASKS,
            open()
                .filter(|process| process.reply_to.grant.caller.person() == Some(person))
                .count(),
        ),
        _ => (limits.processes, open().count()),
    };
    if used >= most {
        return Err(Code::Busy.error(format!(
            "the limit of {most} in the background is reached (limits.processes)"
        )));
    }
    Ok(())
}

impl State for Processes {
    fn new(home: &Path) -> Processes {
        Processes {
            folder: home.join("processes"),
            all: Mutex::default(),
            supervisors: Mutex::default(),
        }
    }
}

impl Processes {
    fn held(&self) -> MutexGuard<'_, Option<Vec<Arc<Process>>>> {
        let mut held = lock(&self.all);
        let all =
            held.get_or_insert_with(|| disk::entries(&self.folder).filter_map(load).collect());
        all.sort_by_key(|process| process.started_at);
        held
    }

    pub fn all(&self) -> Vec<Arc<Process>> {
        self.held().clone().unwrap_or_default()
    }

    pub fn find(&self, id: &str) -> Option<Arc<Process>> {
        self.all()
            .into_iter()
            .find(|process| process.id == id.trim())
    }

    pub fn running(&self) -> Vec<Arc<Process>> {
        let mut all = self.all();
        all.retain(|process| process.end().is_none());
        all
    }

    pub fn check_room(&self, reply_to: &ReplyTo, limits: &ProcessLimits) -> Result<()> {
        has_room(&self.all(), reply_to, limits)
    }

    /// The record is on disk before the supervisor goes on alone. After an error, `running` is as it was.
    pub fn adopt(
        &self,
        running: &mut Option<Adoptable>,
        adoption: Adoption,
        limits: &ProcessLimits,
    ) -> Result<Arc<Process>> {
        let mut held = self.held();
        let all = held.get_or_insert_default();
        has_room(all, adoption.reply_to, limits)?;
        let id = format!("p{}", sys::random_hex(4));
        let process = Process {
            folder: self.folder.join(&id),
            id,
            command: text::excerpt(&mask(adoption.command), 1000),
            started_at: clock::now(),
            is_confined: adoption.is_confined,
            takes_input: adoption.takes_input,
            reach: Some(adoption.reach.clone()),
            paths: adoption.lock.paths(),
            lock: adoption.lock.into(),
            began_with_room: !reserve::is_spent(),
            reply_to: adoption.reply_to.clone(),
            supervisor: running
                .as_ref()
                .and_then(|running| ProcessIdentity::of(running.handle.supervisor_id()?))
                .ok_or(Code::Internal.error("its supervisor was killed"))?,
            is_reported: false.into(),
            is_seen: false.into(),
            polled: 0.into(),
        };
        disk::make_folder(&process.folder).map_err(|cause| storage(&process.folder, cause))?;
        memo::write(&process.folder.join(RECORD), &process)?;
        let scope = if process.is_confined {
            KillScope::All
        } else {
            KillScope::Session
        };
        if let Some(running) = running.take() {
            // If the supervisor is gone, the process is reported as lost.
            let folder = Some(process.folder.clone());
            let supervisor = running.detach(folder, adoption.time_limit, scope);
            lock(&self.supervisors).extend(supervisor);
        }
        let process = Arc::new(process);
        all.push(Arc::clone(&process));
        Ok(process)
    }

    /// All that is left goes on, and is not followed.
    pub fn abandon(&self, running: Adoptable) {
        let supervisor = running.detach(None, FOREVER, KillScope::Session);
        lock(&self.supervisors).extend(supervisor);
    }

    /// Waits for the supervisors that have ended, and deletes the oldest of what has been reported.
    pub fn tidy(&self) {
        lock(&self.supervisors).retain_mut(|supervisor| matches!(supervisor.try_wait(), Ok(None)));
        let mut held = self.held();
        let all = held.get_or_insert_default();
        let surplus = all
            .iter()
            .filter(|process| process.is_reported())
            .count()
            .saturating_sub(ENDED_PROCESSES);
        let is_over = |process: &mut Arc<Process>| process.is_reported() && process.end().is_some();
        all.extract_if(.., is_over)
            .take(surplus)
            .for_each(|old| remove(&old.folder));
    }

    /// For one that has ended.
    pub fn forget(&self, process: &Process) {
        self.held()
            .get_or_insert_default()
            .retain(|other| other.id != process.id);
        remove(&process.folder);
    }
}

/// The record goes first: without its marker, it would be reported again.
fn remove(folder: &Path) {
    let _ = fs::remove_file(folder.join(RECORD)).and_then(|()| fs::remove_dir_all(folder));
}
