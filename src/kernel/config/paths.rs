//! Judging the paths that a config names.

use std::path::{Path, PathBuf};

/// As many as the kernel follows.
const MOST_LINKS: usize = 40;

/// Whether any part of `path` lies in one of `folders`. A model can turn such a part into a link to anywhere.
pub(crate) fn leads_through(path: &Path, folders: &[PathBuf]) -> bool {
    any_part(path, &|part| lies_in(part, folders))
}

/// Whether a link on the way to `path` lies in one of `folders`, where a model may have made it.
pub(crate) fn has_link_in(path: &Path, folders: &[PathBuf]) -> bool {
    any_part(path, &|part| {
        part.is_symlink() && part.parent().is_some_and(|parent| lies_in(parent, folders))
    })
}

/// The path without links, as far as it exists. A link may lead to a disk that is mounted later.
pub(crate) fn real_so_far(path: &Path) -> PathBuf {
    let step = |path: &Path, part: &Path| {
        let target = || Some(part.with_file_name(part.read_link().ok()?));
        let mut next = part.canonicalize().ok().or_else(target)?;
        next.extend(path.strip_prefix(part).ok()?);
        Some(next)
    };
    let mut real = path.to_owned();
    for _ in 0..MOST_LINKS {
        match real.ancestors().find_map(|part| step(&real, part)) {
            Some(next) if next != real => real = next,
            _ => break,
        }
    }
    real
}

fn lies_in(path: &Path, folders: &[PathBuf]) -> bool {
    path.canonicalize()
        .is_ok_and(|real| folders.iter().any(|folder| real.starts_with(folder)))
}

fn any_part(path: &Path, is_it: &dyn Fn(&Path) -> bool) -> bool {
    // Links are followed one at a time, since the resolved path would hide a hop in between.
    let mut paths = vec![path.to_owned()];
    for _ in 0..MOST_LINKS {
        let Some(path) = paths.pop() else {
            return false;
        };
        for part in path.ancestors() {
            if is_it(part) {
                return true;
            }
            paths.extend(
                part.read_link()
                    .ok()
                    .map(|target| part.with_file_name(target)),
            );
        }
    }
    true
}
