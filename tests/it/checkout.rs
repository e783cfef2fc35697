//! Reads the files of this repository.

use std::fs;
use std::path::{Path, PathBuf};

pub fn root(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn files_under(path: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    if path.is_dir() {
        return fs::read_dir(path)
            .unwrap()
            .flat_map(|entry| files_under(&entry.unwrap().path(), extension))
            .collect();
    }
    let wanted = path.extension().is_some_and(|own| own == extension);
    Vec::from_iter(wanted.then(|| (path.to_owned(), fs::read_to_string(path).unwrap())))
}

/// The files of `src`, without the unit tests.
pub fn source_files() -> Vec<(PathBuf, String)> {
    let mut files = files_under(&root("src"), "rs");
    files.retain(|(path, _)| !path.ends_with("tests.rs"));
    files
}
