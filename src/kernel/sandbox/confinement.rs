//! One command's sandbox: its jail, and its temporary folder.

use crate::base::retention;
use crate::limits::TEMPORARY_FILE_LASTS;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::command::{CommandSpec, Mount};
use super::filtered_workspace::FilteredWorkspace;
use super::path_policy::PathPolicy;
use super::policy::ExecMode;
use super::probe::probe;
use super::{child, path_rules};
use crate::base::{Digest, disk, reserve};
use crate::limits::TEMPORARY_LASTS;
use crate::sys;
use crate::sys::landlock::Access;

pub const NO_JAIL: &str = "This system allows neither namespaces nor Landlock, so exec asks the owner before each \
    command instead of using the sandbox. `peacrab doctor` says how to allow them.";

pub fn effective(mode: ExecMode) -> ExecMode {
    if mode == ExecMode::Sandbox && probe().is_ok_and(|found| found.kind.is_none()) {
        ExecMode::Ask
    } else {
        mode
    }
}

pub struct Sandbox<'a> {
    /// The same for all commands with the same paths, so that a later one finds an earlier one's socket.
    pub temporary: PathBuf,
    /// Where the filtered workspace is built, if one is needed.
    top: PathBuf,
    filtered: Option<FilteredWorkspace<'a>>,
    /// The command may write, but this system cannot let it make files at the workspace's top.
    pub top_is_closed: bool,
    /// Only the server's reserve is left, so the command may write nothing.
    pub disk_is_full: bool,
    /// Landlock does not cover `chmod`, so without namespaces our own files' modes are checked afterwards.
    modes: Vec<(PathBuf, u32)>,
}

impl<'a> Sandbox<'a> {
    /// Fills in the confinement of `command`. It may also read `files`, which lie in the home's store.
    pub fn around(
        command: &mut CommandSpec,
        paths: &'a PathPolicy,
        may_write: bool,
        files: &[PathBuf],
    ) -> io::Result<Sandbox<'a>> {
        let kind = probe()?
            .kind
            .ok_or_else(|| io::Error::other("this system allows no sandbox"))?;
        let disk_is_full = !reserve::take();
        let temporary = temporary_folder(paths, may_write)?;
        let mut sandbox = Sandbox {
            top: temporary.with_file_name(sys::random_hex(8)),
            temporary: temporary.clone(),
            filtered: None,
            top_is_closed: false,
            disk_is_full,
            modes: if kind.has_namespaces {
                Vec::new()
            } else {
                own_modes(paths)
            },
        };
        command
            .env("TMPDIR", &temporary)
            .env("TMUX_TMPDIR", &temporary)
            .env("HOME", &paths.workspace);
        // A skill's folder must not change only because its script has run.
        command.env("PYTHONDONTWRITEBYTECODE", "1");
        // So that a peacrab in there does not take the little that it sees for the home.
        command.env("PEACRAB_SANDBOXED", "1");
        if may_write && FilteredWorkspace::is_needed(paths) {
            let built = kind
                .has_namespaces
                .then(|| FilteredWorkspace::build(paths, sandbox.top.clone()));
            sandbox.filtered = built.and_then(|built| {
                built
                    .inspect_err(|cause| log::debug!("no filtered workspace: {cause}"))
                    .ok()
            });
            sandbox.top_is_closed = sandbox.filtered.is_none();
        }

        let files = files.iter().flat_map(|file| file.canonicalize());
        let mut extra: Vec<_> = files.map(|file| (file, Access::Read)).collect();
        extra.push((temporary.clone(), Access::Own));
        let mut confinement = path_rules::for_command(kind, paths, &extra, may_write);
        if let Some(filtered) = &sandbox.filtered {
            filtered.add_to(&mut confinement);
        }
        // It must hide nothing that the command needs.
        let is_in_use = |(path, _): &(OsString, Mount)| Path::new(path).starts_with("/tmp");
        if kind.has_namespaces && !confinement.mounts.iter().any(is_in_use) {
            confinement.mounts.push((
                "/tmp".into(),
                Mount::Bind {
                    source: temporary.into(),
                    is_writable: true,
                },
            ));
        }
        command.jail.confinement = Some(confinement);
        command.jail.denies_file_growth = disk_is_full;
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
        // We get back what we have lost, and others lose what they have gained. So a `chmod 600` that
        // the owner has made meanwhile stays.
        for (path, before) in self.modes.drain(..) {
            let Ok(now) = path.metadata().map(|file| file.permissions().mode()) else {
                continue;
            };
            let needed = if path.is_dir() || !path.ends_with("config.json") {
                before & 0o700
            } else {
                0o400
            };
            let mended = now & (before | 0o700) | needed;
            if mended != now {
                let _ = fs::set_permissions(path, Permissions::from_mode(mended));
            }
        }
        child::remove_tree(&self.top);
        if !reserve::take() {
            child::remove_tree(&self.temporary);
        }
    }
}

/// Names the commands that may see each other's temporary files and local servers.
pub fn identity(paths: &PathPolicy, may_write: bool) -> String {
    Digest::of(format!(
        "{:?}",
        (&paths.workspace, &paths.hidden, may_write)
    ))
    .hex(6)
}

/// Its real path, which is what a jail's rules take.
fn temporary_folder(paths: &PathPolicy, may_write: bool) -> io::Result<PathBuf> {
    let (all, name) = (paths.home.join("tmp"), identity(paths, may_write));
    reserve::or_spend(|| {
        disk::make_folder(&all).and_then(|()| fs::create_dir_all(all.join(&name)))
    })?;
    let temporary = all.canonicalize()?.join(name);
    let _ = fs::set_permissions(&temporary, Permissions::from_mode(0o700));
    let _ = File::open(&temporary).and_then(|folder| folder.set_modified(SystemTime::now()));
    Ok(temporary)
}

/// Deletes the temporary files that have long been unused. Call it only while no command runs.
pub fn sweep(home: &Path) {
    sweep_by(home, &retention::age);
}

fn sweep_by(home: &Path, age: &dyn Fn(crate::base::Millis) -> crate::base::Millis) {
    let is_stale = |stats: &fs::Metadata, lasts: std::time::Duration| {
        let used = if stats.is_dir() {
            stats.mtime()
        } else {
            stats.ctime().max(stats.atime())
        };
        age(used * 1000) > lasts.as_millis() as i64
    };
    let mut folders = Vec::from_iter(
        home.join("tmp")
            .canonicalize()
            .map(|all| (all, TEMPORARY_LASTS)),
    );
    while let Some((folder, lasts)) = folders.pop() {
        // A command that has started meanwhile may have put a link in a folder's place.
        let is_there = |held: &File| {
            crate::sys::path_of(held)
                .read_link()
                .is_ok_and(|real| real == folder)
        };
        let Some(held) = File::open(folder.join(".")).ok().filter(is_there) else {
            continue;
        };
        for entry in disk::entries(&crate::sys::path_of(&held)) {
            let path = folder.join(entry.file_name().unwrap_or_default());
            match entry.symlink_metadata() {
                Ok(stats)
                    if stats.is_dir() && lasts == TEMPORARY_LASTS && is_stale(&stats, lasts) =>
                {
                    child::remove_tree(&path)
                }
                Ok(stats)
                    if stats.is_dir()
                        && is_stale(&stats, lasts)
                        && fs::remove_dir(&entry).is_ok() => {}
                Ok(stats) if stats.is_dir() => folders.push((path, TEMPORARY_FILE_LASTS)),
                Ok(stats) if is_stale(&stats, lasts) => _ = fs::remove_file(entry),
                _ => {}
            }
        }
    }
}

/// What every session depends on, each folder before what is in it.
fn own_modes(paths: &PathPolicy) -> Vec<(PathBuf, u32)> {
    let home = &paths.home;
    let agents = disk::entries(&home.join("agents"))
        .flat_map(|agent| [agent.clone(), agent.join("sessions")]);
    let all = [home.clone()]
        .into_iter()
        .chain(disk::entries(home))
        .chain(agents)
        .chain(disk::entries(&home.join("journal")).max());
    let own = all.filter(|path| *path != paths.workspace && !path.is_symlink());
    own.filter_map(|path| Some((path.clone(), path.metadata().ok()?.permissions().mode())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_temporary_file_goes_by_its_own_age() {
        let home = tempfile::tempdir().unwrap();
        let (folder, in_three_days) = (home.path().join("tmp/in-use"), 3 * crate::base::DAY);
        fs::create_dir_all(&folder).unwrap();
        let [old, new] = ["old", "new"].map(|name| folder.join(name));
        let later = SystemTime::now() + std::time::Duration::from_millis(in_three_days as u64);
        File::create(&old).unwrap();
        File::create(&new)
            .unwrap()
            .set_times(fs::FileTimes::new().set_accessed(later))
            .unwrap();
        File::open(&folder).unwrap().set_modified(later).unwrap();
        sweep_by(home.path(), &|at| {
            crate::base::clock::now() + in_three_days - at
        });
        assert_eq!([old.exists(), new.exists()], [false, true]);
    }
}
