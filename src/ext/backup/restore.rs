//! `peacrab restore`. The archive is unpacked beside what will be the home's content, and moved there only once it is whole.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::os::unix::process::CommandExt;
use std::path::{Component, Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};

use peacrab::base::{Code, Result, disk, invalid, storage, text};
use peacrab::cli::{Args, Exit, print, print_json};
use peacrab::sandbox::child;
use peacrab::sys;
use serde_json::json;

use super::tar;

/// What an interrupted restore leaves, and the next one removes.
const UNFINISHED: &str = ".restoring";

pub fn run(args: &Args) -> Result<Exit> {
    let (name, file) = match args.rest()[..] {
        ["-"] => ("The input", None),
        [name] => {
            let file = File::open(name)
                .map_err(|cause| invalid(format!("Cannot read {name}: {cause}.")))?;
            (name, Some(file))
        }
        _ => {
            return Err(invalid(
                "Use: peacrab restore FILE, or - for the standard input.",
            ));
        }
    };
    let home = &args.make_home()?;
    let owner = home.metadata().map_err(|cause| storage(home, cause))?;
    // In another user's folder, that user could lead root astray with a link.
    if sys::is_root() && owner.uid() != 0 {
        let mut own = Command::new("/proc/self/exe");
        own.args(["restore", "-"])
            .args(args.has("--json").then_some("--json"));
        own.env_clear()
            .env("PEACRAB_HOME", home)
            .uid(owner.uid())
            .gid(owner.gid());
        return Err(storage(
            home,
            own.stdin(file.map_or(Stdio::inherit(), Stdio::from)).exec(),
        ));
    }
    let source: Box<dyn Read> = match file {
        Some(file) => Box::new(file),
        None => Box::new(io::stdin()),
    };
    if let Some(present) = disk::entries(home)
        .find(|path| !path.ends_with(UNFINISHED) && !path.ends_with("lost+found"))
    {
        return Err(invalid(format!(
            "{} is not empty: it holds {}. Stop its server and move it away, or name another with --home.",
            home.display(),
            disk::file_name(&present)
        )));
    }
    let staging = home.join(UNFINISHED);
    child::remove_tree(&staging);
    let Unpacked { files, modes } = unpack(&mut BufReader::new(source), &staging).map_err(|cause| {
        child::remove_tree(&staging);
        Code::Internal.error(format!("{name} was not restored: {cause}. Give a whole archive of `peacrab backup`; a compressed one goes through `zcat FILE | peacrab restore -`."))
    })?;
    move_in(&staging, home, modes).map_err(|cause| storage(home, cause))?;
    if args.has("--json") {
        return print_json(&json!({"home": home, "files": files}));
    }
    print(&format!(
        "Restored {} into {}.",
        text::count(files, "file"),
        home.display()
    ))
}

struct Unpacked {
    files: usize,
    /// Of the folders. They are set last, since one may be read-only.
    modes: Vec<(PathBuf, u32)>,
}

fn unpack(source: &mut dyn Read, staging: &Path) -> io::Result<Unpacked> {
    let mut unpacked = Unpacked {
        files: 0,
        modes: Vec::new(),
    };
    let mut folders = fs::DirBuilder::new();
    folders.mode(0o700).recursive(true).create(staging)?;
    while let Some(entry) = tar::next(source)? {
        let path = staging.join(&entry.name);
        let is_plain = entry
            .name
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !is_plain
            || path
                .ancestors()
                .take_while(|above| *above != staging)
                .any(Path::is_symlink)
        {
            return Err(io::Error::other(format!(
                "its entry {:?} leads outside the home",
                entry.name
            )));
        }
        folders.create(path.parent().unwrap_or(staging))?;
        match entry.kind {
            b'5' => {
                folders.create(&path)?;
                unpacked.modes.push((entry.name, entry.mode));
            }
            b'2' => symlink(&entry.target, &path)?,
            b'0' => {
                let mut file = disk::private().create_new(true).open(&path)?;
                tar::copy_content(source, entry.size, &mut file)?;
                file.set_permissions(Permissions::from_mode(entry.mode))?;
                file.set_modified(
                    UNIX_EPOCH
                        .checked_add(Duration::from_secs(entry.modified))
                        .ok_or_else(tar::damaged)?,
                )?;
                unpacked.files += 1;
            }
            _ => {
                return Err(io::Error::other(format!(
                    "its entry {:?} is of a kind that no backup has",
                    entry.name
                )));
            }
        }
    }
    if unpacked.files == 0 {
        return Err(io::Error::other("it holds no file"));
    }
    Ok(unpacked)
}

fn move_in(staging: &Path, home: &Path, mut modes: Vec<(PathBuf, u32)>) -> io::Result<()> {
    sys::sync_file_system(&File::open(home)?)?;
    for path in disk::entries(staging).collect::<Vec<_>>() {
        fs::rename(&path, home.join(path.file_name().unwrap_or_default()))?;
    }
    fs::remove_dir(staging)?;
    modes.sort();
    for (name, mode) in modes
        .into_iter()
        .rev()
        .filter(|(name, _)| name.file_name().is_some())
    {
        fs::set_permissions(home.join(name), Permissions::from_mode(mode))?;
    }
    sys::sync_file_system(&File::open(home)?)
}
