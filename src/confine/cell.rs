//! One command's sandbox: its rules, its mounts and its temporary folder.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use super::fence::Fence;
use super::stand_in::StandIn;
use super::{child, sandbox};
use crate::base::hash::Digest;
use crate::limits::TEMPORARY_LASTS;
use crate::storage::{disk, reserve};
use crate::sys::{self, mounts, seccomp};

pub struct Cell<'a> {
    /// The same for all commands with this fence, so that a later one finds an earlier one's socket.
    temporary: PathBuf,
    /// Where the stand-in is built, if one is needed.
    top: PathBuf,
    stand_in: Option<StandIn<'a>>,
    /// The command may write, but this system cannot let it make files at the workspace's top.
    pub top_is_closed: bool,
    /// Only the server's reserve is left, so the command may write nothing.
    pub disk_is_full: bool,
    /// Landlock does not cover `chmod`, so the modes of our own files are put back afterwards.
    modes: Vec<(PathBuf, Permissions)>,
}

impl<'a> Cell<'a> {
    /// Has `command` confine itself when it starts. For anyone but root, mounts take a user namespace,
    /// in which all other users look like `nobody`. So they get them only with `wants_mounts`.
    pub fn around(
        command: &mut Command,
        fence: &'a Fence,
        may_write: bool,
        wants_mounts: bool,
    ) -> io::Result<Cell<'a>> {
        let (all, disk_is_full) = (fence.home.join("tmp"), !reserve::take());
        let rights = format!("{:?}", (&fence.workspace, &fence.hidden, may_write));
        let temporary = all.join(Digest::of(rights).hex(6));
        let mut cell = Cell {
            temporary: temporary.clone(),
            top: all.join(sys::random_hex(8)),
            stand_in: None,
            top_is_closed: false,
            disk_is_full,
            modes: own_modes(fence),
        };
        reserve::or_spend(|| {
            disk::make_folder(&all).and_then(|()| fs::create_dir_all(&temporary))
        })?;
        let _ = fs::set_permissions(&temporary, Permissions::from_mode(0o700));
        let _ = File::open(&temporary).and_then(|folder| folder.set_modified(SystemTime::now()));
        command
            .env("TMPDIR", &temporary)
            .env("TMUX_TMPDIR", &temporary)
            .env("HOME", &fence.workspace);
        if may_write && StandIn::is_needed(fence) {
            let built = StandIn::build(fence, cell.top.clone());
            cell.stand_in = built
                .inspect_err(|cause| log::debug!("no stand-in: {cause}"))
                .ok();
            cell.top_is_closed = cell.stand_in.is_none();
        }
        let mut own = vec![temporary.as_path()];
        if let Some(stand_in) = &cell.stand_in {
            stand_in.mount_for(command)?;
            own.push(&stand_in.folder);
        }
        sys::hobble(command, disk_is_full);
        let rules = sandbox::ruleset(fence, &own, may_write)?;
        // What an earlier command has put in `/tmp` stays there.
        if wants_mounts || sys::is_root() || disk::entries(&temporary).next().is_some() {
            // A mount would hide what lies there.
            let is_free = |place: &str| {
                !fence.reaches_into(Path::new(place))
                    && !sandbox::programs()
                        .iter()
                        .any(|path| path.starts_with(place))
            };
            let as_tmp = is_free("/tmp").then_some(temporary.as_path());
            mounts::furnish(command, rules.share()?, is_free("/dev/shm"), as_tmp)?;
        }
        rules.confine(command);
        seccomp::shield_this_process(command);
        Ok(cell)
    }

    /// The server has had to give up its reserve, which this command would otherwise be free to take.
    pub fn endangers_reserve(&self) -> bool {
        !self.disk_is_full && reserve::is_spent()
    }

    /// What the command changes at the workspace's top is kept only by `settle`.
    pub fn has_stand_in(&self) -> bool {
        self.stand_in.is_some()
    }

    /// Call once the command has ended. Returns the changes that could not be kept.
    pub fn settle(&mut self) -> Vec<String> {
        self.stand_in.take().map_or(Vec::new(), StandIn::settle)
    }
}

impl Drop for Cell<'_> {
    fn drop(&mut self) {
        for (path, mode) in self.modes.drain(..) {
            if path.metadata().is_ok_and(|now| now.permissions() != mode) {
                let _ = fs::set_permissions(path, mode);
            }
        }
        child::remove_tree(&self.top);
        if !reserve::take() {
            child::remove_tree(&self.temporary);
        }
    }
}

/// Deletes the temporary folders that have long been unused. Call it only while no command runs.
pub fn sweep(home: &Path) {
    let age = |folder: &PathBuf| folder.metadata().ok()?.modified().ok()?.elapsed().ok();
    let stale =
        disk::entries(&home.join("tmp")).filter(|folder| age(folder) > Some(TEMPORARY_LASTS));
    stale.for_each(|folder| child::remove_tree(&folder));
}

/// What every session depends on, each folder before what is in it.
fn own_modes(fence: &Fence) -> Vec<(PathBuf, Permissions)> {
    let home = &fence.home;
    let agents = disk::entries(&home.join("agents"))
        .flat_map(|agent| [agent.clone(), agent.join("sessions")]);
    let paths = [home.clone()]
        .into_iter()
        .chain(disk::entries(home))
        .chain(agents)
        .chain(disk::entries(&home.join("journal")).max());
    let own = paths.filter(|path| *path != fence.workspace && !path.is_symlink());
    own.filter_map(|path| Some((path.clone(), path.metadata().ok()?.permissions())))
        .collect()
}
