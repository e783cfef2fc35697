//! One command's sandbox: its rules, and the folders that last only as long as it does.

use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use super::fence::Fence;
use super::sandbox;
use super::stand_in::StandIn;
use crate::storage::disk;
use crate::sys;

pub struct Cell<'a> {
    folder: PathBuf,
    stand_in: Option<StandIn<'a>>,
    /// The command may write, but this system cannot let it make files at the workspace's top.
    pub top_is_closed: bool,
}

impl<'a> Cell<'a> {
    /// Has `command` confine itself when it starts.
    pub fn around(
        command: &mut Command,
        fence: &'a Fence,
        may_write: bool,
    ) -> io::Result<Cell<'a>> {
        let all = fence.home.join("tmp");
        disk::make_folder(&all)?;
        let mut cell = Cell {
            folder: all.join(sys::random_hex(6)),
            stand_in: None,
            top_is_closed: false,
        };
        let temporary = cell.folder.join("tmp");
        fs::create_dir_all(&temporary)?;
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
        sandbox::ruleset(fence, &own, may_write)?.confine(command);
        Ok(cell)
    }

    /// Call once the command has ended. Returns the changes that could not be kept.
    pub fn settle(&mut self) -> Vec<String> {
        self.stand_in.take().map_or(Vec::new(), StandIn::settle)
    }
}

impl Drop for Cell<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}
