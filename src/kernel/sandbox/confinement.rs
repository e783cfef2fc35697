//! One command's sandbox: its rules, its mounts and its temporary folder.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::command::{CommandSpec, Mount};
use super::filtered_workspace::FilteredWorkspace;
use super::path_policy::PathPolicy;
use super::policy::ExecMode;
use super::{child, path_rules};
use crate::base::{Digest, disk, reserve};
use crate::limits::TEMPORARY_LASTS;
use crate::sys::{self, landlock};

pub const NO_LANDLOCK: &str = "This kernel has no Landlock, so exec asks the owner before each command (\"ask\") \
    instead of using the sandbox. Boot with lsm=landlock on Linux 5.13 or later to get it.";

/// What the owner must hear at start, if this sandbox has a known way out.
pub fn way_out(is_root: bool, landlock: Option<u32>) -> Option<&'static str> {
    let warning = "peacrab runs as root on a kernel whose Landlock cannot close Unix sockets, so a \
    command can leave the sandbox through Docker's or systemd's. Run it as a user of its own (docs/install.md).";
    (is_root && landlock.is_some_and(|version| version < 9)).then_some(warning)
}

pub fn effective(mode: ExecMode) -> ExecMode {
    if mode == ExecMode::Sandbox && landlock::version().is_none() {
        ExecMode::Ask
    } else {
        mode
    }
}

pub struct Sandbox<'a> {
    /// The same for all commands with the same paths, so that a later one finds an earlier one's socket.
    temporary: PathBuf,
    /// Where the filtered workspace is built, if one is needed.
    top: PathBuf,
    filtered: Option<FilteredWorkspace<'a>>,
    /// The command may write, but this system cannot let it make files at the workspace's top.
    pub top_is_closed: bool,
    /// Only the server's reserve is left, so the command may write nothing.
    pub disk_is_full: bool,
    /// Landlock does not cover `chmod`, so the modes of our own files are put back afterwards.
    modes: Vec<(PathBuf, Permissions)>,
}

impl<'a> Sandbox<'a> {
    /// Fills in the jail of `command`. For anyone but root, mounts take a user namespace, in which
    /// all other users look like `nobody`. So they get them only with `wants_mounts`.
    pub fn around(
        command: &mut CommandSpec,
        paths: &'a PathPolicy,
        may_write: bool,
        wants_mounts: bool,
    ) -> io::Result<Sandbox<'a>> {
        let (all, disk_is_full) = (paths.home.join("tmp"), !reserve::take());
        let rights = format!("{:?}", (&paths.workspace, &paths.hidden, may_write));
        let name = Digest::of(rights).hex(6);
        reserve::or_spend(|| {
            disk::make_folder(&all).and_then(|()| fs::create_dir_all(all.join(&name)))
        })?;
        // A jail's rules take only real paths.
        let all = all.canonicalize()?;
        let temporary = all.join(name);
        let mut sandbox = Sandbox {
            temporary: temporary.clone(),
            top: all.join(sys::random_hex(8)),
            filtered: None,
            top_is_closed: false,
            disk_is_full,
            modes: own_modes(paths),
        };
        let _ = fs::set_permissions(&temporary, Permissions::from_mode(0o700));
        let _ = File::open(&temporary).and_then(|folder| folder.set_modified(SystemTime::now()));
        command
            .env("TMPDIR", &temporary)
            .env("TMUX_TMPDIR", &temporary)
            .env("HOME", &paths.workspace);
        if may_write && FilteredWorkspace::is_needed(paths) {
            let built = FilteredWorkspace::build(paths, sandbox.top.clone());
            sandbox.filtered = built
                .inspect_err(|cause| log::debug!("no filtered workspace: {cause}"))
                .ok();
            sandbox.top_is_closed = sandbox.filtered.is_none();
        }
        let mut own = vec![temporary.as_path()];
        if let Some(filtered) = &sandbox.filtered {
            filtered.mount_for(command);
            own.push(&filtered.folder);
        }
        command.jail.denies_file_growth = disk_is_full;
        command.jail.paths = Some(path_rules::for_command(paths, &own, may_write));
        // What an earlier command has put in `/tmp` stays there.
        if wants_mounts || sys::is_root() || disk::entries(&temporary).next().is_some() {
            command.jail.optional_mounts = private_mounts(paths, &temporary);
        }
        Ok(sandbox)
    }

    /// The server has had to give up its reserve, which this command would otherwise be free to take.
    pub(crate) fn endangers_reserve(&self) -> bool {
        !self.disk_is_full && reserve::is_spent()
    }

    /// What the command changes at the workspace's top is kept only by `write_back`.
    pub fn has_filtered_workspace(&self) -> bool {
        self.filtered.is_some()
    }

    /// Call once the command has ended. Returns the changes that could not be kept.
    pub(crate) fn write_back(&mut self) -> Vec<String> {
        self.filtered
            .take()
            .map_or(Vec::new(), FilteredWorkspace::write_back)
    }
}

impl Drop for Sandbox<'_> {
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

/// A `/tmp`, shared memory and terminals of the command's own, where they hide nothing that it needs.
fn private_mounts(paths: &PathPolicy, temporary: &Path) -> Vec<Mount> {
    let programs = path_rules::programs();
    let is_free = |place: &str| {
        !paths.reaches_into(Path::new(place))
            && !programs.iter().any(|path| path.starts_with(place))
    };
    let mut mounts = vec![Mount::Terminals];
    if is_free("/tmp") {
        mounts.push(Mount::bind(temporary, "/tmp"));
    }
    if is_free("/dev/shm") {
        mounts.push(Mount::SharedMemory);
    }
    mounts
}

/// Deletes the temporary folders that have long been unused. Call it only while no command runs.
pub fn sweep(home: &Path) {
    let age = |folder: &PathBuf| folder.metadata().ok()?.modified().ok()?.elapsed().ok();
    let stale =
        disk::entries(&home.join("tmp")).filter(|folder| age(folder) > Some(TEMPORARY_LASTS));
    stale.for_each(|folder| child::remove_tree(&folder));
}

/// What every session depends on, each folder before what is in it.
fn own_modes(paths: &PathPolicy) -> Vec<(PathBuf, Permissions)> {
    let home = &paths.home;
    let agents = disk::entries(&home.join("agents"))
        .flat_map(|agent| [agent.clone(), agent.join("sessions")]);
    let all = [home.clone()]
        .into_iter()
        .chain(disk::entries(home))
        .chain(agents)
        .chain(disk::entries(&home.join("journal")).max());
    let own = all.filter(|path| *path != paths.workspace && !path.is_symlink());
    own.filter_map(|path| Some((path.clone(), path.metadata().ok()?.permissions())))
        .collect()
}
