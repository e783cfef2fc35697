//! Getting at a skill's folder: one on this box, or one in a git repository.

use std::path::{Path, PathBuf};

use peacrab::base::{Cancel, Result, disk, invalid, mask, masks};
use peacrab::limits::{SKILL_DEPTH, SKILL_FOLDERS};
use peacrab::sandbox::{CommandSpec, child};

use super::limits::CLONE_WAIT;

/// So that no setting and no file of the repository's can have git start a program.
const SAFE_GIT_CONFIG: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "protocol.ext.allow=never",
    "filter.lfs.smudge=",
    "filter.lfs.process=",
];

/// The skill's folder. A repository is cloned into `temp_dir`. A `#` may name a folder or a skill in it.
pub fn folder_of(source: &str, temp_dir: &Path) -> Result<PathBuf> {
    let (place, part) = source
        .rsplit_once('#')
        .filter(|_| !Path::new(source).exists())
        .unwrap_or((source, ""));
    let is_git = place.contains("://")
        || place.starts_with("git@")
        || (place.ends_with(".git") && Path::new(place).join("HEAD").exists());
    let top = if is_git {
        clone(place, temp_dir)?
    } else {
        PathBuf::from(place)
    };
    let top = top.canonicalize().map_err(|cause| {
        invalid(format!(
            "{place}: {cause}. Give a skill's folder, or a git URL."
        ))
    })?;
    let top = if top.is_file() {
        top.parent().unwrap_or(&top).to_owned()
    } else {
        top
    };
    let mut skills = Vec::new();
    find(&top, 0, &mut skills);
    let names: Vec<_> = skills
        .iter()
        .flat_map(|folder| folder.strip_prefix(&top))
        .map(|name| name.to_string_lossy().into_owned())
        .collect();
    let part = part.trim_matches('/');
    let is_exact = skills.contains(&top.join(part));
    skills.retain(|folder| {
        if is_exact {
            *folder == top.join(part)
        } else {
            folder.ends_with(part)
        }
    });
    match &skills[..] {
        [only] => Ok(only.clone()),
        _ if names.is_empty() => Err(invalid(format!("There is no SKILL.md in {place}."))),
        _ => Err(invalid(format!(
            "Choose one of its skills, as in {place}#{}. It has: {}.",
            names[0],
            names.join(", ")
        ))),
    }
}

fn find(folder: &Path, depth: usize, skills: &mut Vec<PathBuf>) {
    if disk::in_any_case(folder, "SKILL.md").exists() {
        return skills.push(folder.to_owned());
    }
    let is_searched = |path: &PathBuf| {
        path.is_dir()
            && !path.is_symlink()
            && ![".git", "node_modules"].contains(&disk::file_name(path))
    };
    for below in disk::entries(folder)
        .filter(is_searched)
        .take(SKILL_FOLDERS)
    {
        if depth < SKILL_DEPTH && skills.len() < SKILL_FOLDERS {
            find(&below, depth + 1, skills);
        }
    }
}

/// With the user's own environment, since a private repository needs their keys.
fn clone(url: &str, temp_dir: &Path) -> Result<PathBuf> {
    masks::register_within("git", url);
    let name = url
        .trim_end_matches('/')
        .trim_end_matches(".git")
        .rsplit(['/', ':'])
        .next();
    let target = temp_dir.join(
        name.filter(|name| !name.starts_with('.') && !name.is_empty())
            .unwrap_or("skill"),
    );
    let mut git = CommandSpec::new("git");
    git.args(SAFE_GIT_CONFIG.iter().flat_map(|setting| ["-c", setting]));
    git.args([
        "-c",
        "filter.lfs.required=false",
        "clone",
        "--quiet",
        "--depth=1",
        "--template=",
        "--no-recurse-submodules",
        "--",
        url,
    ]);
    git.arg(&target)
        .envs(std::env::vars_os())
        .env("GIT_TERMINAL_PROMPT", "0");
    let cloned = child::capture(git, b"", CLONE_WAIT, &Cancel::default());
    cloned.map(|_| target).map_err(|problem| {
        invalid(mask(&format!("git could not clone {url}: {problem}. Check that git is installed, and give the repository's own address, with #FOLDER for a part of it.")))
    })
}
