//! Processes and child runs as one list, for people to look at and to end.

use std::sync::Arc;

use peacrab::agent::{Hub, Service};
use peacrab::base::{Code, Millis, Result, SessionKey, clock, text};
use peacrab::extension::{self, Row};
use peacrab::queue::ReplyTo;
use peacrab::sandbox::Grant;
use serde::Serialize;
use serde_json::{Value, json};

use crate::ext::people::Removed;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    pub id: String,
    /// `process` or `child`.
    pub kind: &'static str,
    /// The command, or the child's label.
    pub title: String,
    pub session_key: SessionKey,
    pub started_at: Millis,
    /// `running`, `exited`, `killed`, `timedOut` or `lost`.
    pub status: &'static str,
    pub exit_code: Option<i32>,
    #[serde(skip)]
    pub reply_to: ReplyTo,
    /// A command left it running, so it may be a service that never ends.
    #[serde(skip)]
    pub is_leftover: bool,
}

impl Activity {
    pub fn running(
        id: &str,
        kind: &'static str,
        title: &str,
        started_at: Millis,
        reply_to: &ReplyTo,
    ) -> Activity {
        Activity {
            id: id.to_owned(),
            kind,
            title: title.to_owned(),
            session_key: reply_to.session.clone(),
            started_at,
            status: "running",
            exit_code: None,
            reply_to: reply_to.clone(),
            is_leftover: false,
        }
    }

    pub fn is_running(&self) -> bool {
        self.status == "running"
    }
}

/// One kind of background work. Each method ignores an id that is not its own.
pub trait Tasks: Sync {
    fn list(&self, hub: &Hub) -> Vec<Activity>;

    /// The newest output.
    fn output(&self, hub: &Hub, id: &str) -> Option<String>;

    fn kill(&self, hub: &Arc<Hub>, id: &str) -> Result<()>;

    /// Nobody is to be told when it ends.
    fn silence(&self, _hub: &Hub, _id: &str) {}

    /// Whether a model has already seen how it ended.
    fn is_seen(&self, _hub: &Hub, _id: &str) -> bool {
        false
    }
}

impl Row for &'static dyn Tasks {}

pub fn kinds() -> impl Iterator<Item = &'static dyn Tasks> {
    extension::rows().copied()
}

/// Oldest first.
pub fn list(hub: &Hub) -> Vec<Activity> {
    let mut all: Vec<_> = kinds().flat_map(|tasks| tasks.list(hub)).collect();
    all.sort_by_key(|activity| activity.started_at);
    all
}

/// One that is not `allowed` counts as missing.
pub fn find(hub: &Hub, id: &str, allowed: impl Fn(&ReplyTo) -> bool) -> Result<Activity> {
    let found = list(hub)
        .into_iter()
        .find(|activity| activity.id == id.trim() && allowed(&activity.reply_to));
    found.ok_or_else(|| {
        Code::NotFound.error(format!(
            "There is no process or sub-agent `{}`. /status lists them.",
            text::preview(id, 40)
        ))
    })
}

/// The newest output.
pub fn output(hub: &Hub, id: &str) -> String {
    kinds()
        .find_map(|tasks| tasks.output(hub, id))
        .unwrap_or_default()
}

pub fn kill(hub: &Arc<Hub>, id: &str) -> Result<()> {
    kinds().try_for_each(|tasks| tasks.kill(hub, id))
}

/// Ends the background work of anyone who is no longer served.
pub fn end_unserved(hub: &Arc<Hub>, _: Removed) -> Result<()> {
    let config = hub.config();
    for activity in list(hub)
        .iter()
        .filter(|own| own.reply_to.grant.clone().renewed(&*config).is_err())
    {
        kinds().for_each(|tasks| tasks.silence(hub, &activity.id));
        let _ = kill(hub, &activity.id);
    }
    Ok(())
}

pub struct Listing;

impl Service for Listing {
    fn status_lines(&self, hub: &Hub, grant: &Grant, session: &SessionKey) -> Vec<String> {
        let line = |activity: Activity| {
            let since = clock::readable(activity.started_at, hub.config().zone());
            format!(
                "Background: {}, since {since}: {}",
                activity.id,
                text::preview(&activity.title, 100)
            )
        };
        let open = list(hub)
            .into_iter()
            .filter(|own| own.is_running() && own.reply_to.is_open_to(grant, session));
        open.map(line).collect()
    }

    fn status(&self, hub: &Hub, status: &mut Value) {
        let mut running = list(hub);
        running.retain(Activity::is_running);
        status["processes"] = json!(running);
    }
}

pub fn kill_command(
    hub: &Arc<Hub>,
    grant: &Grant,
    session: &SessionKey,
    id: &str,
) -> Result<String> {
    let found = find(hub, id, |reply_to| reply_to.is_open_to(grant, session))?;
    if !found.is_running() {
        return Ok(format!("{} has ended already.", found.id));
    }
    kill(hub, &found.id).map(|()| format!("Killed {}.", found.id))
}
