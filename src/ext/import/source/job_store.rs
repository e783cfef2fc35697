//! OpenClaw's jobs, as it stores them.

use peacrab::base::Result;
use serde::Deserialize;
use serde_json::Value;

use super::document;
use super::openclaw::OpenClaw;
use super::sqlite::quoted;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceJob {
    #[serde(alias = "jobId")]
    pub id: String,
    pub name: Option<String>,
    pub enabled: Option<bool>,
    pub agent_id: Option<String>,
    pub description: Option<String>,
    pub declaration_key: Option<String>,
    pub schedule: SourceSchedule,
    pub payload: Payload,
    /// A script that decides whether it fires.
    pub trigger: Option<Value>,
    pub delivery: Option<Payload>,
    /// The conversation in which it was made.
    pub session_key: Option<String>,
    /// Very old jobs have these at the top.
    pub message: Option<String>,
    pub channel: Option<String>,
    pub to: Value,
}

impl SourceJob {
    pub fn words(&self) -> Option<&String> {
        let Payload { message, text, .. } = &self.payload;
        message.as_ref().or(text.as_ref()).or(self.message.as_ref())
    }

    /// Whether OpenClaw or a plugin made it for itself. Before there was a key for that, it was known
    /// by a tag, or by a word that no model was meant to read.
    pub fn is_built_in(&self) -> bool {
        let starts = |text: Option<&String>, mark| {
            text.is_some_and(|text| text.trim_start().starts_with(mark))
        };
        self.declaration_key.is_some()
            || starts(self.description.as_ref(), "[managed-by=")
            || starts(self.words(), "__openclaw_")
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SourceSchedule {
    pub kind: Option<String>,
    /// A time in ISO form, or in milliseconds.
    #[serde(alias = "atMs")]
    pub at: Value,
    pub every_ms: Option<i64>,
    pub anchor_ms: Option<i64>,
    #[serde(alias = "cron")]
    pub expr: Option<String>,
    pub tz: Option<String>,
}

/// A `payload` or a `delivery`. One type serves both, since old payloads had the delivery's fields.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Payload {
    pub kind: Option<String>,
    pub message: Option<String>,
    pub text: Option<String>,
    pub model: Option<String>,
    pub tools_allow: Option<Vec<String>>,
    pub deliver: Option<bool>,
    pub mode: Option<String>,
    pub channel: Option<String>,
    pub to: Value,
    pub thread_id: Value,
}

/// Each is still JSON, so that one which cannot be read does not cost the others.
pub fn stored_jobs(source: &OpenClaw) -> Result<Vec<Value>> {
    let named = source.path(&source.get("cron.store"));
    let mut jobs = source.state.documents("cron_jobs", "job_json", "")?;
    let has_moved = !jobs.is_empty();
    let file = document::json(&named.unwrap_or(source.location.folder.join("cron/jobs.json")))?;
    let filed = file.as_array().or(file["jobs"].as_array());
    for mut job in filed.cloned().unwrap_or_default() {
        if has_moved && jobs.iter().any(|known| known["id"] == job["id"]) {
            continue;
        }
        // An OpenClaw that has the database no longer runs what is only in the file.
        if has_moved && job.is_object() {
            job["enabled"] = false.into();
        }
        jobs.push(job);
    }
    Ok(jobs)
}

/// What `HEARTBEAT.md` once held.
pub fn heartbeat_tasks(source: &OpenClaw, agent: &str) -> Result<Option<String>> {
    let jobs = source.state.documents("cron_jobs", "job_json", "")?;
    let key = format!("heartbeat:{agent}");
    let job = jobs.iter().find(|job| job["declarationKey"] == key);
    let Some(id) = job.and_then(|job| job["id"].as_str()) else {
        return Ok(None);
    };
    let own = format!("WHERE job_id = {}", quoted(id));
    let rows = source.state.rows("cron_job_scratch", &["content"], &own)?;
    let tasks = rows.first().map(|row| row[0].text());
    Ok(tasks.filter(|tasks| !tasks.trim().is_empty()))
}
