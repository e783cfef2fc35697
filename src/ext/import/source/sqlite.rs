//! One of OpenClaw's databases, read from a copy: even a reader would write to the files beside it.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use peacrab::base::{Code, Error, Result, disk};
use peacrab::sys;
use serde_json::Value;

use super::helper::{self, SQLITE, ZSTD};
use crate::ext::import::limits::IMPORT_COPY_TRIES;

pub struct Database {
    original: PathBuf,
    /// Private, and removed with this value.
    folder: PathBuf,
    tables: Vec<String>,
}

/// One value of a row. NULL is empty.
pub struct Field(pub Vec<u8>);

impl Field {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0).into_owned()
    }
}

impl Database {
    /// Copies it into `temp_dir`. One that does not exist has no tables.
    pub fn open(original: &Path, temp_dir: &Path) -> Result<Database> {
        let mut database = Database {
            original: original.to_owned(),
            folder: temp_dir.join(format!("peacrab-import-{}", sys::random_hex(6))),
            tables: Vec::new(),
        };
        if matches!(original.try_exists(), Ok(false)) {
            return Ok(database);
        }
        database.copy().map_err(|cause| {
            let (original, temp_dir) = (original.display(), temp_dir.display());
            Code::Internal.error(format!("Cannot copy {original} into {temp_dir}: {cause}."))
        })?;
        let tables = database.select(&["name"], "sqlite_master WHERE type = 'table'")?;
        database.tables = tables.iter().map(|row| row[0].text()).collect();
        Ok(database)
    }

    /// The newest changes are in the write-ahead log, even after a clean stop.
    fn copy(&self) -> io::Result<()> {
        disk::make_folder(&self.folder)?;
        let mut log = self.original.clone().into_os_string();
        log.push("-wal");
        let files = [(self.original.clone(), "copy"), (log.into(), "copy-wal")];
        let stamps = || files.each_ref().map(|(path, _)| disk::stamp(path));
        for _ in 0..IMPORT_COPY_TRIES {
            let before = stamps();
            for (path, name) in &files {
                let mut copy = File::create(self.folder.join(name))?;
                match File::open(path) {
                    Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                    file => _ = io::copy(&mut file?, &mut copy)?,
                }
            }
            if stamps() == before {
                return Ok(());
            }
        }
        Err(io::Error::other(
            "it keeps changing, so stop OpenClaw first",
        ))
    }

    pub fn has(&self, table: &str) -> bool {
        self.tables.iter().any(|own| own == table)
    }

    pub fn has_column(&self, table: &str, column: &str) -> Result<bool> {
        let from = format!("pragma_table_info('{table}') WHERE name = '{column}'");
        Ok(!self.select(&["name"], &from)?.is_empty())
    }

    /// Columns go by name, since versions differ in the others. A table that is not there is empty.
    pub fn rows(&self, table: &str, columns: &[&str], rest: &str) -> Result<Vec<Vec<Field>>> {
        if !self.has(table) {
            return Ok(Vec::new());
        }
        self.select(columns, &format!("{table} {rest}"))
    }

    /// A column that holds JSON.
    pub fn documents(&self, table: &str, column: &str, rest: &str) -> Result<Vec<Value>> {
        let damaged = |_| self.unreadable(&format!("a row of {table} is not JSON"));
        let parse = |row: &Vec<Field>| serde_json::from_slice(&row[0].0).map_err(damaged);
        self.rows(table, &[column], rest)?
            .iter()
            .map(parse)
            .collect()
    }

    /// In hex, both programs print any value alike, and on one line.
    fn select(&self, columns: &[&str], from: &str) -> Result<Vec<Vec<Field>>> {
        let query = format!(
            "SELECT hex({}) || ',' FROM {from}",
            columns.join(") || ',' || hex(")
        );
        let output = helper::output(&SQLITE, &self.folder.join("copy"), &[&query]);
        let output = output.map_err(|problems| self.unreadable(&problems))?;
        let row = |line: &[u8]| -> Option<Vec<Field>> {
            let fields = line.strip_suffix(b",\n")?.split(|&byte| byte == b',');
            let row: Vec<Field> = fields.map(unhex).collect::<Option<_>>()?;
            (row.len() == columns.len()).then_some(row)
        };
        let rows = output.split_inclusive(|&byte| byte == b'\n').map(row);
        rows.collect::<Option<_>>()
            .ok_or_else(|| self.unreadable("the program's answer makes no sense"))
    }

    /// What these zstd frames hold, one after the other.
    pub fn unpack(&self, frames: &[u8]) -> Result<Vec<u8>> {
        let path = self.folder.join("frames.zst");
        let written = fs::write(&path, frames).map_err(|cause| cause.to_string());
        let unpacked = written.and_then(|()| helper::output(&ZSTD, &path, &[]));
        unpacked.map_err(|problems| {
            Code::Internal.error(format!(
                "Part of it is compressed, and {problems}. Install zstd, and import again."
            ))
        })
    }

    fn unreadable(&self, problems: &str) -> Error {
        Code::Internal.error(format!(
            "Cannot read {}: {problems}. It takes sqlite3 or python3, and an undamaged file.",
            self.original.display()
        ))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

/// Any text as an SQL expression.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

fn unhex(hex: &[u8]) -> Option<Field> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(&pair[0])? * 16 + digit(pair.get(1)?)?) as u8);
    hex.chunks(2).map(byte).collect::<Option<_>>().map(Field)
}
