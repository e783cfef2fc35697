//! This process's environment.

use std::path::{Path, PathBuf};

/// An environment variable, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

pub fn expand_tilde(path: &str) -> Option<PathBuf> {
    match path
        .strip_prefix('~')
        .filter(|rest| rest.is_empty() || rest.starts_with('/'))
    {
        Some(rest) => Some(Path::new(&variable("HOME")?).join(rest.trim_start_matches('/'))),
        None => Some(path.into()),
    }
}

/// Fills in a `~` at the start of a program's path.
pub fn expand_program(program: &mut String) {
    if let Some(path) = expand_tilde(program) {
        *program = path.display().to_string();
    }
}
