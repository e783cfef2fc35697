//! One command's sandbox: its rules, and the folders that last only as long as it does.

use std::fs::{self, Permissions};
use std::io;
use std::path::PathBuf;
use std::process::Command;

use super::fence::Fence;
use super::stand_in::StandIn;
use super::{child, sandbox};
use crate::storage::{disk, reserve};
use crate::sys::{self, seccomp};

pub struct Cell<'a> {
    folder: PathBuf,
    stand_in: Option<StandIn<'a>>,
    /// The command may write, but this system cannot let it make files at the workspace's top.
    pub top_is_closed: bool,
    /// Only the server's reserve is left, so the command may write nothing.
    pub disk_is_full: bool,
    /// Landlock does not cover `chmod`, so the modes of our own files are put back afterwards.
    modes: Vec<(PathBuf, Permissions)>,
}

impl<'a> Cell<'a> {
    /// Has `command` confine itself when it starts.
    pub fn around(
        command: &mut Command,
        fence: &'a Fence,
        may_write: bool,
    ) -> io::Result<Cell<'a>> {
        let (all, disk_is_full) = (fence.home.join("tmp"), !reserve::take());
        let folder = all.join(sys::random_hex(6));
        let mut cell = Cell {
            folder,
            stand_in: None,
            top_is_closed: false,
            disk_is_full,
            modes: own_modes(fence),
        };
        let temporary = cell.folder.join("tmp");
        reserve::or_spend(|| {
            disk::make_folder(&all).and_then(|()| fs::create_dir_all(&temporary))
        })?;
        command
            .env("TMPDIR", &temporary)
            .env("HOME", &fence.workspace);
        if may_write && StandIn::is_needed(fence) {
            let built = StandIn::build(fence, cell.folder.join("top"));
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
        sandbox::ruleset(fence, &own, may_write)?.confine(command);
        seccomp::shield_this_process(command);
        Ok(cell)
    }

    /// The server has had to give up its reserve, which this command would otherwise be free to take.
    pub fn endangers_reserve(&self) -> bool {
        !self.disk_is_full && reserve::is_spent()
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
        let _ = fs::remove_dir(self.folder.join("tmp"));
        child::remove_tree(&self.folder);
    }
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
