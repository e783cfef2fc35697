//! Where the new config goes.
//!
//! It is never merged into one that is there: its users and jobs would get that one's rights.

use std::fs;

use peacrab::base::{Digest, Result, clock, storage};

use super::writer::{Attributes, Writer};
use crate::ext::import::settings::draft::Draft;

/// Returns whether the imported config is now the home's config.
pub fn write(draft: &mut Draft, writer: &mut Writer) -> Result<bool> {
    let content = serde_json::to_string_pretty(&draft.json).unwrap_or_default() + "\n";
    let key = format!("config {}", Digest::of(&content).hex(8));
    let config = writer.home.join("config.json");
    let further = (2..).map(|number| format!("config.imported-{number}.json"));
    let names = ["config.json".into(), "config.imported.json".into()]
        .into_iter()
        .chain(further);
    let is_free = |path: &std::path::Path| path.symlink_metadata().is_err();
    let holds_it =
        |path: &std::path::Path| fs::read(path).is_ok_and(|own| own == content.as_bytes());
    let mut paths = names.map(|name| writer.home.join(name));
    let path = paths
        .find(|path| is_free(path) || holds_it(path))
        .unwrap_or_default();
    if path != config && is_free(&path) && writer.record.contains_key(&key) {
        draft.report.note("These settings came over before. config.json has been edited since, and stays as it is.");
        return Ok(false);
    }
    if is_free(&path) {
        let written = writer.write(&path, &mut content.as_bytes(), Attributes::default());
        written.map_err(|cause| storage(&path, cause))?;
    }
    writer.record.entry(key).or_insert(clock::now());
    if path != config {
        draft.report.next(&format!(
            "This home has a config already, which stays as it is. The imported settings have no effect until you move {} over config.json, or copy from it what you want.",
            path.display()
        ));
    }
    Ok(path == config)
}
