//! Copying one folder into another that may have files already.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use peacrab::agent::workspace::STARTERS;
use peacrab::base::{Millis, clock, disk};

use super::writer::{Attributes, Writer};
use crate::ext::import::limits::IMPORT_ENTRIES;

pub struct TreeCopy<'a> {
    pub writer: &'a Writer,
    /// With links resolved.
    pub from: &'a Path,
    pub to: &'a Path,
    /// Decides by the original's full path whether to copy it.
    pub wants: &'a dyn Fn(&Path) -> bool,
    /// The time of an earlier import. Older files are the user's to change or delete, and are not copied again.
    pub since: Option<Millis>,
}

/// Each list has paths within the folder.
#[derive(Default)]
pub struct Copied {
    pub files: usize,
    pub bytes: u64,
    pub differing: Vec<String>,
    pub foreign: Vec<String>,
    /// With their causes.
    pub failed: Vec<String>,
}

impl TreeCopy<'_> {
    pub fn run(&self) -> Copied {
        let mut copied = Copied::default();
        let (mut waiting, mut seen) = (vec![PathBuf::new()], 0);
        while let Some(within) = waiting.pop() {
            seen += 1;
            if seen > IMPORT_ENTRIES {
                copied
                    .failed
                    .push(format!("all past the first {IMPORT_ENTRIES}"));
                break;
            }
            if let Err(cause) = self.entry(&within, &mut waiting, &mut copied) {
                copied.failed.push(format!("{}: {cause}", within.display()));
                if cause.kind() == io::ErrorKind::StorageFull {
                    break;
                }
            }
        }
        copied
    }

    fn entry(
        &self,
        within: &Path,
        waiting: &mut Vec<PathBuf>,
        copied: &mut Copied,
    ) -> io::Result<()> {
        let (from, to) = (self.from.join(within), self.to.join(within));
        let (stats, here) = (from.symlink_metadata()?, to.symlink_metadata().ok());
        let name = within.display().to_string();
        let is_old = self
            .since
            .is_some_and(|since| clock::modified(&stats) < since);
        if stats.is_dir() {
            // A link that a model has made here could lead anywhere.
            if here.is_some_and(|here| !here.is_dir()) {
                copied.differing.push(name);
                return Ok(());
            }
            if !self.writer.is_dry && !is_old {
                disk::make_folder(&to)?;
            }
            self.writer.remove_unfinished(&to);
            for entry in fs::read_dir(&from)? {
                let entry = entry?;
                waiting.extend((self.wants)(&entry.path()).then(|| within.join(entry.file_name())));
            }
        } else if stats.is_symlink() {
            match self.inner_target(&from, within) {
                None => copied.foreign.push(name),
                Some(_) if here.is_some() || is_old || self.writer.is_dry => {}
                Some(target) => symlink(target, &to)?,
            }
        } else if !stats.is_file() {
            copied.foreign.push(name);
        } else if is_old {
        } else if here.is_none() || is_starter(within, &to) {
            self.file(&from, &to, &stats)?;
            copied.files += 1;
            copied.bytes += stats.len();
        } else if !(here.is_some_and(|here| here.is_file()) && is_same(&from, &to)?) {
            copied.differing.push(name);
        }
        Ok(())
    }

    fn file(&self, from: &Path, to: &Path, stats: &Metadata) -> io::Result<()> {
        let like = Attributes {
            is_executable: stats.mode() & 0o100 != 0,
            modified: stats.modified().ok(),
        };
        self.writer.write(to, &mut File::open(from)?, like)
    }

    /// The way from a link to its target, if that is in the folder too. Any other could lead to a secret.
    fn inner_target(&self, link: &Path, within: &Path) -> Option<PathBuf> {
        let real = link.canonicalize().ok()?;
        let up = "../".repeat(within.components().count().saturating_sub(1));
        Some(Path::new(&format!("./{up}")).join(real.strip_prefix(self.from).ok()?))
    }
}

/// Whether this is an unchanged starter file. peacrab puts those into an empty workspace, even for `doctor`.
fn is_starter(within: &Path, path: &Path) -> bool {
    let is_it = |(name, text): &(&str, &str)| {
        within == Path::new(name) && fs::read(path).is_ok_and(|own| own == text.as_bytes())
    };
    STARTERS.iter().any(is_it)
}

fn is_same(one: &Path, other: &Path) -> io::Result<bool> {
    let files = [File::open(one)?, File::open(other)?];
    loop {
        let mut blocks = [Vec::new(), Vec::new()];
        for (file, block) in files.iter().zip(&mut blocks) {
            file.take(64 << 10).read_to_end(block)?;
        }
        if blocks[0] != blocks[1] || blocks[0].is_empty() {
            return Ok(blocks[0] == blocks[1]);
        }
    }
}
