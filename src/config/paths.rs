//! Judging the paths that a config names.

use std::path::{Path, PathBuf};

/// Whether any part of `path` lies in one of `folders`. A model can turn such a part into a link to anywhere.
pub fn leads_through(path: &Path, folders: &[PathBuf]) -> bool {
    // Links are followed one at a time, since the resolved path would hide a hop in between.
    let mut paths = vec![path.to_owned()];
    for _ in 0..40 {
        let Some(path) = paths.pop() else {
            return false;
        };
        for part in path.ancestors() {
            if part
                .canonicalize()
                .is_ok_and(|real| folders.iter().any(|folder| real.starts_with(folder)))
            {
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
