//! A small JSON file that is read once and replaced whole.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::error::{Code, Result, storage};
use super::{disk, reserve, text};

/// The default if there is no such file. A damaged one is an error, so that it is never overwritten.
pub fn read<T: DeserializeOwned + Default>(path: &Path) -> Result<T> {
    match fs::read(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(T::default()),
        Err(cause) => Err(storage(path, cause)),
        Ok(bytes) => serde_json::from_str(&text::decode(&bytes).text).map_err(|cause| {
            let path = path.display();
            Code::Internal.error(format!(
                "{path} is damaged ({cause}). Repair it, or move it away."
            ))
        }),
    }
}

pub fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_vec_pretty(value).unwrap_or_default();
    reserve::or_spend(|| disk::replace(path, &json, None)).map_err(|cause| storage(path, cause))
}
