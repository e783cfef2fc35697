//! Where the archive goes, and what the user is told of it.

use peacrab::sys::signals::Signals;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use peacrab::base::{Code, Error, Result, clock, disk, env, invalid, storage, text};
use peacrab::cli::{Args, Exit, eprint_line, print, print_json};
use peacrab::config::jsonc;
use peacrab::sandbox::path_rules;
use peacrab::sys;
use serde::Serialize;
use serde_json::Value;

use super::snapshot;
use super::tar::Tar;
use super::walk::Packer;

#[derive(Serialize)]
struct Summary {
    path: PathBuf,
    files: usize,
    bytes: u64,
    flaws: Vec<String>,
    caches: Vec<PathBuf>,
    /// Folders that the agents use, and that are not in the home.
    outside: BTreeSet<PathBuf>,
}

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    if !["journal", "agents", "config.json", "workspace"]
        .iter()
        .any(|name| home.join(name).exists())
    {
        return Err(invalid(format!(
            "{} holds nothing of peacrab's. Name your home with --home.",
            home.display()
        )));
    }
    let stamp = text::head(&clock::iso(clock::now()), 19).replace(':', "");
    let usual = format!("peacrab-{stamp}.tar");
    let summary = match args.rest()[..] {
        ["-"] if args.has("--json") => {
            return Err(invalid("With `-`, the output is the archive. Drop --json."));
        }
        ["-"] => to_output(home)?,
        [] => to_file(home, Path::new(&usual))?,
        [folder] if Path::new(folder).is_dir() => to_file(home, &Path::new(folder).join(usual))?,
        [file] => to_file(home, Path::new(file))?,
        _ => return Err(invalid("Use: peacrab backup [FILE | FOLDER | -]")),
    };
    summary.flaws.iter().for_each(|flaw| eprint_line(flaw));
    for folder in &summary.outside {
        let folder = folder.display();
        eprint_line(&format!("{folder} lies outside the home. Copy it too."));
    }
    if args.has("--json") {
        print_json(&summary)?;
    } else if args.rest() != ["-"] {
        let caches: Vec<_> = summary
            .caches
            .iter()
            .map(|path| path.to_string_lossy())
            .collect();
        let caches = match caches.join(", ") {
            none if none.is_empty() => none,
            names => format!("\nLeft out as caches: {}", text::preview(&names, 600)),
        };
        print(&format!(
            "Wrote {}: {}, {}. It holds your keys and conversations, so keep it private.{caches}",
            summary.path.display(),
            text::count(summary.files, "file"),
            text::size(summary.bytes)
        ))?;
    }
    Ok(if summary.flaws.is_empty() {
        Exit::Success
    } else {
        Exit::Failed
    })
}

fn to_output(home: &Path) -> Result<Summary> {
    if io::stdout().is_terminal() {
        return Err(invalid(
            "An archive is not for a terminal. Name a file, or redirect the output.",
        ));
    }
    let output = io::stdout().as_fd().try_clone_to_owned();
    pack(
        home,
        snapshot::take(home)?,
        File::from(output.map_err(write_error)?),
        "-".into(),
    )
}

/// The archive gets its name only once it is whole, so that no one relies on half of one.
fn to_file(home: &Path, given: &Path) -> Result<Summary> {
    let unusable = |cause| storage(given, cause);
    let absolute = std::path::absolute(given).map_err(unusable)?;
    let folder = absolute.parent().unwrap_or(&absolute).canonicalize();
    let path = folder
        .map_err(unusable)?
        .join(absolute.file_name().unwrap_or_default());
    if path.starts_with(home) || outside(home).iter().any(|used| path.starts_with(used)) {
        return Err(invalid(
            "The archive holds your keys, and cannot lie in the home or a workspace. Name a file elsewhere.",
        ));
    }
    if path.symlink_metadata().is_ok() {
        let path = path.display();
        return Err(invalid(format!("{path} exists already. Name a new file.")));
    }
    if open_to_commands(home)
        .iter()
        .any(|open| path.starts_with(open))
    {
        eprint_line(
            "The agent's commands can read that folder, and so the keys in the archive. Move it elsewhere.",
        );
    }
    let (pins, signals) = (
        snapshot::take(home)?,
        Signals::catch().map_err(write_error)?,
    );
    let partial = path.with_file_name(format!(".peacrab-{}.partial", sys::random_hex(4)));
    let file = disk::private().create_new(true).open(&partial);
    let file = file.map_err(unusable)?;
    let summary =
        pack(home, pins, Interruptible(&file, &signals), path.clone()).and_then(|summary| {
            file.sync_all().map_err(write_error)?;
            fs::rename(&partial, &path).map_err(unusable)?;
            disk::sync_parent(&path).map_err(unusable)?;
            Ok(summary)
        });
    summary.inspect_err(|_| _ = fs::remove_file(&partial))
}

/// Ctrl-C becomes an error, so that what is half done can be removed.
struct Interruptible<'a>(&'a File, &'a Signals);

impl Interruptible<'_> {
    fn file(&self) -> io::Result<&File> {
        self.1
            .take()
            .map_or(Ok(self.0), |_| Err(io::Error::other("it was interrupted")))
    }
}

impl io::Write for Interruptible<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file()?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file()?.flush()
    }
}

fn pack(home: &Path, pins: snapshot::Pins, file: impl io::Write, path: PathBuf) -> Result<Summary> {
    let mut out = BufWriter::with_capacity(64 << 10, file);
    let mut packer = Packer {
        home,
        tar: Tar::new(&mut out),
        flaws: Vec::new(),
        caches: Vec::new(),
    };
    packer.pinned(pins).map_err(write_error)?;
    packer.rest().map_err(write_error)?;
    packer.tar.finish().map_err(write_error)?;
    Ok(Summary {
        path,
        files: packer.tar.files,
        bytes: packer.tar.bytes,
        flaws: packer.flaws,
        caches: packer.caches,
        outside: outside(home),
    })
}

fn write_error(cause: io::Error) -> Error {
    Code::Internal.error(format!(
        "The archive could not be finished: {cause}. Check the disk, and try again."
    ))
}

/// The config is not loaded, since a backup must work in a shell that lacks the server's variables.
fn written_config(home: &Path) -> Value {
    let source = text::decode(&fs::read(home.join("config.json")).unwrap_or_default()).text;
    jsonc::parse(&source).unwrap_or_default()
}

/// The real paths that a key of the config names, alone or in a list.
fn folders(home: &Path, key: &Value) -> Vec<PathBuf> {
    let named = key.as_array().into_iter().flatten().chain([key]);
    let real = |folder: &Value| {
        home.join(env::expand_tilde(folder.as_str()?)?)
            .canonicalize()
            .ok()
    };
    named.filter_map(real).collect()
}

fn agents_folders(home: &Path, config: &Value, key: &str) -> Vec<PathBuf> {
    let agents = config["agents"].as_object().into_iter().flatten();
    agents
        .flat_map(|(_, agent)| folders(home, &agent[key]))
        .collect()
}

fn outside(home: &Path) -> BTreeSet<PathBuf> {
    let config = written_config(home);
    let mut used = agents_folders(home, &config, "workspace");
    used.extend(folders(home, &config["skills"]["dirs"]));
    used.extend(disk::entries(home).flat_map(|path| path.canonicalize()));
    used.into_iter()
        .filter(|path| !path.starts_with(home))
        .collect()
}

fn open_to_commands(home: &Path) -> Vec<PathBuf> {
    let config = written_config(home);
    let mut open = ["readDirs", "writeDirs"]
        .map(|key| agents_folders(home, &config, key))
        .concat();
    open.extend(path_rules::SYSTEM.map(PathBuf::from));
    open
}
