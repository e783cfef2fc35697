//! What a member or a guest must not read of the owner's skills: people keep keys beside their scripts.

use std::path::{Path, PathBuf};

use super::skills::Skill;
use super::watch::Watch;
use crate::base::disk;
use crate::limits::SKILL_DEPTH;

/// Folders of libraries, which a skill needs and which are too large to search.
const LIBRARIES: [&str; 4] = ["node_modules", ".venv", "venv", "site-packages"];
const CODE: [&str; 7] = ["md", "sh", "py", "js", "mjs", "ts", "rb"];
const SECRET_WORDS: [&str; 11] = [
    "secret",
    "token",
    "credential",
    "passw",
    "cookie",
    "key",
    "auth",
    "config",
    "env",
    ".pem",
    "id_",
];

/// The real paths to close: each skill that they are not offered, and in the others what may hold a key.
pub fn closed_to_others(skills: &[Skill], watch: &mut Watch) -> Vec<PathBuf> {
    let mut closed = Vec::new();
    for skill in skills.iter().filter(|skill| skill.path.is_absolute()) {
        let real = |file: &Path| file.parent().and_then(|folder| folder.canonicalize().ok());
        closed.extend(
            skill
                .overrides
                .iter()
                .filter(|file| file.is_absolute())
                .filter_map(|file| real(file)),
        );
        match real(&skill.path) {
            Some(folder) if skill.eligible => search(&folder, 0, watch, &mut closed),
            folder => closed.extend(folder),
        }
    }
    closed
}

fn search(folder: &Path, depth: usize, watch: &mut Watch, closed: &mut Vec<PathBuf>) {
    watch.add(folder);
    for entry in disk::entries(folder) {
        let name = disk::file_name(&entry).to_lowercase();
        let is_code = name
            .rsplit_once('.')
            .is_some_and(|(_, extension)| CODE.contains(&extension));
        let is_named_so = SECRET_WORDS.iter().any(|word| name.contains(word))
            && (!is_code || name.contains("secret"));
        if LIBRARIES.contains(&name.as_str()) {
            continue;
        }
        if name.starts_with('.') || is_named_so || depth > SKILL_DEPTH {
            closed.push(entry);
        } else if entry.is_dir() && !entry.is_symlink() {
            search(&entry, depth + 1, watch, closed);
        }
    }
}
