//! All reading of what earlier releases stored in another shape. The rest of peacrab knows only today's.

mod format_1;
pub mod usage;

use serde_json::{Map, Value, json};

use crate::base::released_hash;

/// A journalled request as today's format has it. `None` if it is of no earlier format.
pub fn request(json: &str) -> Option<String> {
    let mut fields: Map<String, Value> = serde_json::from_str(json).ok()?;
    // A damaged grant must not pass for a record of format 1, which has neither of these.
    if fields.contains_key("grant") || fields.contains_key("origin") {
        return None;
    }
    let (grant, origin) = serde_json::from_str::<format_1::Flags>(json)
        .ok()?
        .translate();
    fields.extend([("grant".into(), grant), ("origin".into(), origin)]);
    Some(Value::from(fields).to_string())
}

/// A stored grant for what format 1 stored without one. That knew only whether it was a group, and
/// left the rest to the config. It did not store who asked, so that is not the owner.
pub fn grant(is_group: bool) -> Value {
    let rights = [
        "read", "write", "exec", "web", "memory", "cron", "send", "mcp",
    ];
    let scope = if is_group { "group" } else { "private" };
    json!({"caller": "member", "scope": scope, "rights": rights})
}

/// Gives a job of format 1, which has `group`, a grant in its place.
pub fn job(job: &mut Map<String, Value>) {
    if let Some(Value::Bool(is_group)) = job.remove("group") {
        job.entry("grant").or_insert_with(|| grant(is_group));
    }
}

/// The hash by which format 1 named a session's transcript. Two keys can share one.
pub(crate) fn transcript_hash(session_name: &str) -> String {
    released_hash(session_name)
}
