//! An approved command obeys the files that it names, and a model may have written those. So they are
//! shown with it, and the scripts among them cannot change until it has ended.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::gate::Denial;
use super::path_policy::PathPolicy;
use crate::base::{Digest, disk, text};
use crate::limits::{APPROVAL_BYTES, SHOWN_DATA_BYTES, SHOWN_FILES};

const INTERPRETERS: [&str; 13] = [
    "sh", "bash", "dash", "zsh", "source", ".", "python", "python3", "perl", "node", "ruby", "php",
    "lua",
];
const SCRIPTS: [&str; 9] = ["sh", "bash", "py", "pl", "js", "mjs", "rb", "php", "lua"];
/// Programs that run what a file says without being told its name.
const IMPLIED: [(&[&str], &[&str]); 3] = [
    (&["make"], &["GNUmakefile", "makefile", "Makefile"]),
    (&["npm", "npx", "pnpm", "yarn"], &["package.json", ".npmrc"]),
    (&["git"], &[".git/config", ".git/hooks"]),
];

struct ShownFile {
    digest: String,
    is_script: bool,
    /// Its text, or why that is not shown.
    shown: String,
}

/// By their real paths.
#[derive(Default)]
pub(super) struct ShownFiles(BTreeMap<PathBuf, ShownFile>);

/// Each word of a script or a command, and each quoted string.
pub fn words_of(text: &str) -> impl Iterator<Item = &str> {
    let plain = text.split(|c: char| c.is_whitespace() || ";&|<>()[]{}'\"`=,:".contains(c));
    let quoted = ['\'', '"']
        .into_iter()
        .flat_map(|quote| text.split(quote).skip(1).step_by(2));
    plain.chain(quoted).filter(|word| !word.is_empty())
}

impl ShownFiles {
    pub fn of(command: &str, paths: &PathPolicy) -> Result<ShownFiles, Denial> {
        let mut files = ShownFiles::default();
        files.add_named(command, vec![paths.workspace.clone()], paths)?;
        Ok(files)
    }

    fn add_named(
        &mut self,
        text: &str,
        mut folders: Vec<PathBuf>,
        paths: &PathPolicy,
    ) -> Result<(), Denial> {
        let mut previous = "";
        for word in words_of(text).filter(|word| !word.starts_with('-')) {
            // `$PWD/x` and `$(dirname "$0")/x` both end in a name that is relative.
            let relative = word
                .split_once('/')
                .filter(|(start, _)| start.is_empty() || start.starts_with('$'));
            let is_run =
                INTERPRETERS.contains(&disk::file_name(Path::new(previous))) || previous == ".";
            let mut names = vec![
                (word.to_owned(), is_run),
                (format!("{word}.py"), true),
                (format!("{word}.js"), true),
            ];
            names.extend(relative.map(|(_, rest)| (rest.to_owned(), is_run)));
            let implied = IMPLIED
                .iter()
                .filter(|(programs, _)| programs.contains(&word));
            names.extend(
                implied.flat_map(|(_, files)| files.iter().map(|name| ((*name).to_owned(), true))),
            );
            for (name, is_run) in names {
                for folder in folders.clone() {
                    self.add(&folder.join(&name), is_run, paths)?;
                }
            }
            let entered = folders.last().map(|folder| folder.join(word));
            folders.extend(entered.filter(|folder| folder.is_dir() && folders.len() < SHOWN_FILES));
            previous = word;
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, is_run: bool, paths: &PathPolicy) -> Result<(), Denial> {
        let Some(found) = paths
            .find(path)
            .ok()
            .filter(|found| paths.check_writable(&found.real).is_ok())
        else {
            return Ok(());
        };
        if found.real.ends_with(".git/hooks") {
            let mut hooks = disk::entries(&found.real)
                .filter(|hook| !disk::file_name(hook).ends_with(".sample"));
            return hooks.try_for_each(|hook| self.add(&hook, true, paths));
        }
        let is_known = self
            .0
            .get(&found.real)
            .is_some_and(|known| known.is_script || !is_run);
        let (false, Ok(file)) = (is_known, found.open()) else {
            return Ok(());
        };
        let mut start = Vec::new();
        let _ = file.take(APPROVAL_BYTES as u64).read_to_end(&mut start);
        let has_extension = found
            .real
            .extension()
            .is_some_and(|own| SCRIPTS.iter().any(|script| own == *script));
        let is_script =
            is_run || has_extension || start.starts_with(b"#!") || found.stats.mode() & 0o100 != 0;
        // By another of its names, it could be written whatever is locked.
        if is_script && found.stats.nlink() > 1 {
            return Err(Denial::ScriptInReach);
        }
        let whole = str::from_utf8(&start)
            .ok()
            .filter(|text| text.len() as u64 == found.stats.len() && !text.contains('\0'));
        let size = text::size(found.stats.len());
        let shown = match whole {
            Some(text) if is_script || text.len() <= SHOWN_DATA_BYTES => text.trim_end().to_owned(),
            _ if start.starts_with(b"\x7fELF") => {
                format!("(a compiled program of {size}, which cannot be shown)")
            }
            _ if is_script => return Err(Denial::TooLongToApprove),
            _ => format!("({size}, not shown)"),
        };
        let digest = match whole {
            Some(text) => Digest::of(text),
            None => Digest::of(format!("{:?}", disk::stamp(&found.path()))),
        };
        self.0.insert(
            found.real.clone(),
            ShownFile {
                digest: digest.hex(16),
                is_script,
                shown,
            },
        );
        if self.0.len() > SHOWN_FILES {
            return Err(Denial::TooLongToApprove);
        }
        let folders = vec![
            paths.workspace.clone(),
            found.real.parent().unwrap_or(&found.real).to_owned(),
        ];
        self.add_named(whole.filter(|_| is_script).unwrap_or(""), folders, paths)
    }

    /// What follows the command in its question. Each line of a file is marked, so that none can pass for ours.
    pub fn text(&self, workspace: &Path) -> String {
        let part = |(path, file): (&PathBuf, &ShownFile)| {
            let name = text::preview(
                &path
                    .strip_prefix(workspace)
                    .unwrap_or(path)
                    .to_string_lossy(),
                300,
            );
            format!(
                "\n\nIt names {name}, which the agent can write:\n> {}",
                text::mark_further_lines(&file.shown)
            )
        };
        self.0.iter().map(part).collect()
    }

    pub fn digest(&self, workspace: &Path) -> String {
        let all: Vec<_> = self
            .0
            .iter()
            .map(|(path, file)| (path, &file.digest))
            .collect();
        Digest::of(format!("{workspace:?}{all:?}")).hex(16)
    }

    pub fn scripts(&self) -> Vec<PathBuf> {
        let scripts = self.0.iter().filter(|(_, file)| file.is_script);
        scripts.map(|(path, _)| path.clone()).collect()
    }
}
