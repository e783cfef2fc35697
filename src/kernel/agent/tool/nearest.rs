//! The file that a model probably meant when it named one that does not exist.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::outcome::{ToolError, tool_error};
use crate::base::text;
use crate::limits::NEAREST_ENTRIES;
use crate::sandbox::{Permit, Right};

/// The words before the name that is suggested.
pub const SUGGESTS: &str = "Did you mean";

/// An error that names the nearest file or folder, if `path` is missing and one is near.
pub(crate) fn suggest_nearest(
    context: &Context,
    permit: &Permit,
    path: &Path,
) -> Option<ToolError> {
    let missing = permit.find(path).err()?;
    if missing.kind() != std::io::ErrorKind::NotFound || !context.grant.allows(Right::Read) {
        return None;
    }
    let (wanted, paths) = (stem(path), readable_paths(permit));
    let stems: Vec<String> = paths.iter().map(|path| stem(path)).collect();
    let shares_start = |stem: &&str| {
        let pairs = stem.bytes().zip(wanted.bytes());
        let shared = pairs.take_while(|(a, b)| a == b).count();
        shared >= 4 && (shared == wanted.len() || 3 * shared >= 2 * stem.len())
    };
    let names = || stems.iter().map(String::as_str);
    // Another day's note is no misspelling of today's.
    let letters = |stem: &str| stem.replace(|c: char| c.is_ascii_digit(), "");
    let alike = || names().filter(|stem| *stem == wanted || letters(stem) != letters(&wanted));
    let near = text::nearest(&wanted, alike()).or_else(|| alike().find(shares_start));
    let near = match near {
        Some(near) => &paths[names().position(|stem| stem == near)?],
        None if path.ends_with("workspace") => Path::new("."),
        None => return None,
    };
    let hint = format!(
        "{SUGGESTS} `{}`?",
        text::preview(&near.to_string_lossy(), 200)
    );
    Some(tool_error("there is no such file", hint))
}

/// The letters and digits of a file's name, without its ending.
fn stem(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.to_lowercase()
        .replace(|c: char| !c.is_alphanumeric(), "")
}

/// Relative to the workspace, the shallowest first. The path policy keeps private names out.
fn readable_paths(permit: &Permit) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), VecDeque::from([PathBuf::new()]));
    let mut left = NEAREST_ENTRIES;
    while let Some(folder) = folders.pop_front() {
        let Ok(held) = permit.find(&folder) else {
            continue;
        };
        let mut entries: Vec<_> = held.entries().take(left).collect();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        left -= entries.len();
        for entry in entries {
            let Some(name) = entry.name.to_str() else {
                continue;
            };
            let path = folder.join(name);
            if name.starts_with('.') || permit.find(&path).is_err() {
                continue;
            }
            if entry.is_folder && !entry.is_link {
                folders.push_back(path.clone());
            }
            found.push(path);
        }
    }
    found
}
