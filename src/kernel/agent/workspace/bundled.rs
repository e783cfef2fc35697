//! Skills that are part of the binary.

use std::io;
use std::path::{Path, PathBuf};

use super::skills::BASE_DIR;
use crate::base::disk;
use crate::config::{Agent, Config};
use crate::extension::{self, Row};
use crate::sandbox::WorkspaceScope;

/// Each file's name and content.
pub type Files = &'static [(&'static str, &'static str)];

pub struct BundledSkill {
    pub name: &'static str,
    /// Follows its name in the prompt, if that does not say enough.
    pub hint: &'static str,
    /// Its `SKILL.md`.
    pub text: &'static str,
    /// Follows that text when the skill is read.
    pub appendix: fn() -> String,
    /// Why it is not offered, with the remedy.
    pub obstacle: fn(&Config, &Agent, &WorkspaceScope) -> Option<String>,
    /// `read` gives these from the binary, as if they lay beside the skill.
    pub pages: Files,
    /// Commands find these in `{baseDir}`, a folder of the home that they cannot write.
    pub scripts: Files,
}

impl Row for BundledSkill {}

const OWN: [BundledSkill; 2] = [
    BundledSkill::new("box-health", include_str!("bundled/box-health/SKILL.md")),
    BundledSkill {
        obstacle: |_, _, scope| {
            (!scope.is_agents()).then(|| "only an owner can add skills, and not in a group".into())
        },
        ..BundledSkill::new("write-skill", include_str!("bundled/write-skill/SKILL.md"))
    },
];

pub(super) fn all() -> impl Iterator<Item = &'static BundledSkill> {
    OWN.iter().chain(extension::rows())
}

pub(super) fn at(path: &Path) -> Option<&'static BundledSkill> {
    all().find(|skill| skill.path() == path)
}

impl BundledSkill {
    pub const fn new(name: &'static str, text: &'static str) -> BundledSkill {
        BundledSkill {
            name,
            hint: "",
            text,
            appendix: String::new,
            obstacle: |_, _, _| None,
            pages: &[],
            scripts: &[],
        }
    }

    /// As `read` takes it.
    pub(super) fn path(&self) -> PathBuf {
        Path::new("bundled").join(self.name).join("SKILL.md")
    }

    pub(super) fn whole_text(&self, home: &Path) -> String {
        let folder = self.folder(home);
        self.text.replace(BASE_DIR, &folder.to_string_lossy()) + &(self.appendix)()
    }

    fn folder(&self, home: &Path) -> PathBuf {
        home.join("bundled").join(self.name)
    }

    /// Writes the scripts that are missing or are another version's. Returns their folder's real path.
    pub(super) fn unpack(&self, home: &Path) -> io::Result<PathBuf> {
        let folder = self.folder(home);
        disk::make_folder(&folder)?;
        for (name, content) in self.scripts {
            let path = folder.join(name);
            if !std::fs::read(&path).is_ok_and(|stored| stored == content.as_bytes()) {
                disk::replace(&path, content.as_bytes(), None)?;
            }
        }
        folder.canonicalize()
    }
}
