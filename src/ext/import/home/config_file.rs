//! Where the new config goes.
//!
//! It is never merged into one that is there: its users and jobs would get that one's rights.

use std::fs;

use peacrab::base::{Digest, Result, clock, storage};

use super::landing::{Heritage, Landing};
use crate::ext::import::settings::draft::ConfigDraft;

/// Says whether it is the home's config now.
pub fn write(draft: &mut ConfigDraft, landing: &mut Landing) -> Result<bool> {
    let content = serde_json::to_string_pretty(&draft.json).unwrap_or_default() + "\n";
    let key = format!("config {}", Digest::of(&content).hex(8));
    let config = landing.home.join("config.json");
    let further = (2..).map(|number| format!("config.imported-{number}.json"));
    let names = ["config.json".into(), "config.imported.json".into()]
        .into_iter()
        .chain(further);
    let is_free = |path: &std::path::Path| path.symlink_metadata().is_err();
    let holds_it =
        |path: &std::path::Path| fs::read(path).is_ok_and(|own| own == content.as_bytes());
    let mut paths = names.map(|name| landing.home.join(name));
    let path = paths
        .find(|path| is_free(path) || holds_it(path))
        .unwrap_or_default();
    if path != config && is_free(&path) && landing.record.contains_key(&key) {
        draft.report.note("These settings came over before. config.json has been edited since, and stays as it is.");
        return Ok(false);
    }
    if is_free(&path) {
        let written = landing.write(&path, &mut content.as_bytes(), Heritage::default());
        written.map_err(|cause| storage(&path, cause))?;
    }
    landing.record.entry(key).or_insert(clock::now());
    if path != config {
        draft.report.next(&format!(
            "This home has a config already, which stays as it is. The imported settings have no effect until you move {} over config.json, or copy from it what you want.",
            path.display()
        ));
    }
    Ok(path == config)
}
