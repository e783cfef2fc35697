//! What a skill's folder holds and needs, read before anything is copied.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use peacrab::agent::workspace::{front_matter, skills};
use peacrab::base::{Result, disk, invalid, is_identifier, text};
use serde::Serialize;
use serde_json::Value;

use super::limits::{SKILL_BYTES, SKILL_FILES};

#[derive(Serialize)]
pub struct Package {
    pub name: String,
    pub description: String,
    pub files: Vec<PackageFile>,
    /// Such as "the program curl".
    pub needs: Vec<String>,
    #[serde(skip)]
    folder: PathBuf,
}

#[derive(Serialize)]
pub struct PackageFile {
    pub path: PathBuf,
    pub bytes: u64,
    pub executable: bool,
}

impl Package {
    pub fn read(folder: &Path) -> Result<Package> {
        let unusable = |problem: String| invalid(format!("That skill was not added: {problem}."));
        let files = list(folder).map_err(|cause| unusable(cause.to_string()))?;
        let file = File::open(disk::in_any_case(folder, "SKILL.md"))
            .and_then(skills::read)
            .map_err(|cause| unusable(cause.to_string()))?;
        let (fields, _) = front_matter::parse(&file.text).map_err(unusable)?;
        let field = |name: &str| {
            fields
                .get(name)
                .and_then(Value::as_str)
                .map(str::trim)
                .filter(|text| !text.is_empty())
        };
        let description = field("description")
            .ok_or_else(|| unusable("its front matter has no `description`".into()))?;
        let name = field("name").unwrap_or(disk::file_name(folder));
        if !is_identifier(&folder_name(name)) || name == "node_modules" {
            return Err(unusable(format!(
                "its name, `{}`, must have 1 to 64 letters, digits, - and _, and not be node_modules",
                text::preview(name, 80)
            )));
        }
        let (gates, mut needs) = (skills::gates_in(fields.get("metadata")), Vec::new());
        for (key, kind) in [
            ("bins", "the program"),
            ("anyBins", "as one choice, the program"),
            ("env", "the variable"),
            ("config", "the setting"),
        ] {
            needs.extend(
                skills::words(&gates["requires"][key])
                    .iter()
                    .map(|word| format!("{kind} {}", text::preview(word, 80))),
            );
        }
        Ok(Package {
            name: name.to_owned(),
            description: text::preview(description, 1024),
            files,
            needs,
            folder: folder.to_owned(),
        })
    }

    pub fn copy_to(&self, target: &Path) -> io::Result<()> {
        for file in &self.files {
            let copy = target.join(&file.path);
            disk::make_folder(copy.parent().unwrap_or(target))?;
            let mut written = disk::private().create_new(true).open(&copy)?;
            io::copy(&mut File::open(self.folder.join(&file.path))?, &mut written)?;
            fs::set_permissions(
                &copy,
                Permissions::from_mode(if file.executable { 0o700 } else { 0o600 }),
            )?;
            written.sync_all()?;
        }
        Ok(())
    }
}

pub fn folder_name(skill: &str) -> String {
    skill.replace([' ', '.'], "-")
}

/// A link to one of its own files counts as a copy. Any other could lead to a secret of this box's.
fn list(top: &Path) -> io::Result<Vec<PackageFile>> {
    let (mut files, mut folders, mut total) = (Vec::new(), vec![top.to_owned()], 0);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let full = entry?.path();
            let path = full.strip_prefix(top).unwrap_or(&full).to_owned();
            let stats = full
                .canonicalize()
                .ok()
                // What git keeps there can hold the password with which it was cloned.
                .filter(|real| {
                    real.strip_prefix(top)
                        .is_ok_and(|own| !own.iter().any(|part| part == ".git"))
                })
                .and_then(|real| real.metadata().ok());
            match stats {
                _ if disk::file_name(&full) == ".git" => {}
                Some(stats) if stats.is_dir() && !full.is_symlink() => folders.push(full),
                Some(stats) if stats.is_file() => {
                    total += stats.len();
                    files.push(PackageFile {
                        path,
                        bytes: stats.len(),
                        executable: stats.permissions().mode() & 0o111 != 0,
                    });
                }
                _ => {
                    return Err(io::Error::other(format!(
                        "{} is no plain file, nor a link to one of the skill's own",
                        path.display()
                    )));
                }
            }
            if files.len() + folders.len() > SKILL_FILES || total > SKILL_BYTES {
                return Err(io::Error::other(format!(
                    "it has over {SKILL_FILES} files or {}",
                    text::size(SKILL_BYTES)
                )));
            }
        }
    }
    files.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(files)
}
