//! The parts of the config in their order, and what none of them has read.

use peacrab::base::Result;
use serde_json::json;

use super::draft::ConfigDraft;
use super::{agents, channels, heartbeat, mcp, providers, search, skills};
use crate::ext::import::source::openclaw::{OpenClaw, TheirAgent};

/// They record what OpenClaw has done, and set nothing. Or they are read along with the jobs.
const NOT_SETTINGS: [&str; 7] = [
    "$schema",
    "meta",
    "wizard",
    "auth",
    "models.mode",
    "cron.enabled",
    "cron.store",
];

pub fn convert(source: &OpenClaw, theirs: &[TheirAgent], draft: &mut ConfigDraft) -> Result<()> {
    if let Some(zone) = source.get("agents.defaults.userTimezone").text() {
        draft.offer(
            &format!("The time zone {zone}"),
            &["timeZone"],
            Ok(json!(zone)),
        );
    }
    providers::bring(source, theirs, draft)?;
    let policies = agents::bring(source, theirs, draft)?;
    skills::bring(source, theirs, draft);
    mcp::bring(source, &policies, draft);
    search::bring(source, draft);
    channels::bring(source, theirs, draft)?;
    heartbeat::bring(source, theirs, draft);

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
