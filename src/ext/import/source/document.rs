//! OpenClaw's files of JSON5, and the `$include` in its config.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use peacrab::base::{Result, disk, invalid, text};
use peacrab::config::jsonc;
use serde_json::Value;

use crate::ext::import::limits::{IMPORT_FILE_BYTES, IMPORT_INCLUDE_DEPTH, IMPORT_INCLUDES};

/// `None` if there is no such file.
pub fn bytes_of(path: &Path) -> Result<Option<Vec<u8>>> {
    // Opening a FIFO would otherwise wait for ever.
    let opened = File::options()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path);
    let shown = path.display();
    match opened.and_then(|file| disk::read_up_to(file, IMPORT_FILE_BYTES)) {
        Ok((bytes, false)) => Ok(Some(bytes)),
        Ok((_, true)) => {
            let most = text::size(IMPORT_FILE_BYTES as u64);
            Err(invalid(format!("{shown} is over {most}.")))
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(invalid(format!("Cannot read {shown}: {cause}."))),
    }
}

/// A key or a job that was misread would be wrong for good, so a flaw in the encoding is an error.
pub fn text_of_file(path: &Path) -> Result<Option<String>> {
    let Some(bytes) = bytes_of(path)? else {
        return Ok(None);
    };
    let decoded = text::decode(&bytes);
    match decoded.warning(path.display()) {
        Some(warning) => Err(invalid(warning)),
        None => Ok(Some(decoded.text)),
    }
}

/// Null if there is no such file.
pub fn json(path: &Path) -> Result<Value> {
    let Some(source) = text_of_file(path)? else {
        return Ok(Value::Null);
    };
    jsonc::parse(&source).map_err(|cause| {
        invalid(format!(
            "{} cannot be read ({cause}). Look there for a missing comma or bracket, or a rare form of JSON5 such as 0x10.",
            path.display()
        ))
    })
}

pub fn config(path: &Path) -> Result<Value> {
    let config = with_includes(path, 0, &mut 0)?;
    if !config.is_object() {
        let path = path.display();
        return Err(invalid(format!("{path} should hold an object in {{ }}.")));
    }
    Ok(config)
}

fn with_includes(path: &Path, depth: usize, files: &mut usize) -> Result<Value> {
    *files += 1;
    let shown = path.display();
    if depth > IMPORT_INCLUDE_DEPTH || *files > IMPORT_INCLUDES {
        return Err(invalid(format!(
            "$include leads too far, at {shown}. Does a file include itself?"
        )));
    }
    let mut value = json(path)?;
    // The missing part might have been the one that denies something.
    if value.is_null() {
        return Err(invalid(format!(
            "{shown} is missing. Put it back, or remove what names it."
        )));
    }
    resolve(&mut value, path, depth, files).map(|()| value)
}

fn resolve(value: &mut Value, file: &Path, depth: usize, files: &mut usize) -> Result<()> {
    let (named, inner): (_, Vec<_>) = match value {
        Value::Array(items) => (None, items.iter_mut().collect()),
        Value::Object(fields) => (fields.remove("$include"), fields.values_mut().collect()),
        _ => return Ok(()),
    };
    for value in inner {
        resolve(value, file, depth, files)?;
    }
    let Some(named) = named else {
        return Ok(());
    };
    let mut whole = Value::Null;
    for name in named.as_array().unwrap_or(&vec![named.clone()]) {
        let not_a_name = || invalid(format!("In {}, $include takes paths.", file.display()));
        let path = file.with_file_name(name.as_str().ok_or_else(not_a_name)?);
        merge(&mut whole, with_includes(&path, depth + 1, files)?);
    }
    if value.as_object().is_some_and(|own| !own.is_empty()) {
        merge(&mut whole, value.take());
    }
    *value = whole;
    Ok(())
}

/// As OpenClaw does it: lists are joined, and of two plain values the later wins.
fn merge(base: &mut Value, more: Value) {
    match (base, more) {
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (Value::Object(fields), Value::Object(more)) => {
            for (key, value) in more {
                merge(fields.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, more) => *base = more,
    }
}
