//! `secrets.json`: values that `${NAME}` finds where the environment has none. Like the config, it is closed to tools.

use std::path::{Path, PathBuf};

use super::schema::{Config, Strings};
use crate::base::{Result, invalid, memo, variable};

pub fn path(home: &Path) -> PathBuf {
    home.join("secrets.json")
}

pub fn read(home: &Path) -> Result<Strings> {
    // The parser's own words could quote a value.
    memo::read(&path(home)).map_err(|_| {
        invalid(format!(
            "{} cannot be read as an object of names and texts. Repair it, or move it away and use `peacrab secret set`.",
            path(home).display()
        ))
    })
}

impl Config {
    /// An environment variable, or else a stored secret.
    pub fn variable(&self, name: &str) -> Option<String> {
        variable(name).or_else(|| self.secrets.get(name).cloned())
    }
}
