//! Makes our config of OpenClaw's. Where the two differ in what is allowed, the narrower wins.

pub mod agents;
mod channels;
pub mod draft;
mod heartbeat;
mod keys;
mod mcp;
mod model_ids;
pub mod policy;
pub mod providers;
mod rights;
pub mod routes;
mod search;
pub mod skills;

use peacrab::base::Result;
use serde_json::json;

use self::draft::Draft;
use super::source::openclaw::{OpenClaw, SourceAgent};

/// Keys that only record what OpenClaw has done, or that are read along with the jobs.
const NOT_SETTINGS: [&str; 7] = [
    "$schema",
    "meta",
    "wizard",
    "auth",
    "models.mode",
    "cron.enabled",
    "cron.store",
];

/// Converts each part in order, and reports what none of them has read.
pub fn convert(source: &OpenClaw, theirs: &[SourceAgent], draft: &mut Draft) -> Result<()> {
    if let Some(zone) = source.get("agents.defaults.userTimezone").text() {
        draft.try_put(
            &format!("The time zone {zone}"),
            &["timeZone"],
            Ok(json!(zone)),
        );
    }
    providers::import(source, theirs, draft)?;
    let policies = agents::import(source, theirs, draft)?;
    skills::import(source, theirs, draft);
    mcp::import(source, &policies, draft);
    search::import(source, draft);
    channels::import(source, theirs, draft)?;
    heartbeat::import(source, theirs, draft);

    NOT_SETTINGS
        .iter()
        .for_each(|key| _ = source.get(key).take());
    source.get("env").take();
    draft.report.left_all(
        "Variables",
        &source.variables.unused(),
        "nothing that came over names them. A command gets a variable through a skill's `env`",
    );
    draft.report.left_all(
        "Other settings",
        &source.top().unread(),
        "they are not known here, or have no counterpart",
    );
    Ok(())
}
