//! Processes and child runs as one list, for people to look at and to end.

use std::sync::Arc;

use serde::Serialize;

use super::hub::Hub;
use super::ticket::Ticket;
use crate::base::address::SessionKey;
use crate::base::clock::Millis;
use crate::base::error::{Code, Result};
use crate::base::text;
use crate::confine::way_back::WayBack;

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
    pub back: WayBack,
    /// A command left it running, so it may be a service that never ends.
    #[serde(skip)]
    pub is_leftover: bool,
}

impl Activity {
    fn running(
        id: &str,
        kind: &'static str,
        title: &str,
        started_at: Millis,
        back: &WayBack,
    ) -> Activity {
        Activity {
            id: id.to_owned(),
            kind,
            title: title.to_owned(),
            session_key: back.session.clone(),
            started_at,
            status: "running",
            exit_code: None,
            back: back.clone(),
            is_leftover: false,
        }
    }

    pub fn is_running(&self) -> bool {
        self.status == "running"
    }
}

/// Oldest first.
pub fn list(hub: &Hub) -> Vec<Activity> {
    let mut all = Vec::new();
    for run in hub.all_open() {
        all.extend(
            run.parent.as_ref().map(|back| {
                Activity::running(&run.id, "child", &run.preview, run.accepted_at, back)
            }),
        );
    }
    #[cfg(feature = "processes")]
    for process in hub.services().toolbox.processes.all() {
        let (status, exit_code) = process.end().map_or(("running", None), |end| end.status());
        let running = Activity::running(
            &process.id,
            "process",
            &process.command,
            process.started_at,
            &process.back,
        );
        all.push(Activity {
            status,
            exit_code,
            is_leftover: !process.takes_input,
            ..running
        });
    }
    all.sort_by_key(|activity| activity.started_at);
    all
}

/// One that is not `allowed` counts as missing.
pub fn find(hub: &Hub, id: &str, allowed: impl Fn(&WayBack) -> bool) -> Result<Activity> {
    let found = list(hub)
        .into_iter()
        .find(|activity| activity.id == id.trim() && allowed(&activity.back));
    found.ok_or_else(|| {
        Code::NotFound.error(format!(
            "There is no process or sub-agent `{}`. /status lists them.",
            text::preview(id, 40)
        ))
    })
}

/// The newest output.
pub fn output(hub: &Hub, id: &str) -> String {
    #[cfg(feature = "processes")]
    if let Some(process) = hub.services().toolbox.processes.find(id) {
        return process.tail(0, crate::limits::PROCESS_SHOWN_BYTES).text;
    }
    hub.find(id).map_or(String::new(), |run| run.feed.reply())
}

pub fn kill(hub: &Arc<Hub>, id: &str) -> Result<()> {
    #[cfg(feature = "processes")]
    if hub
        .services()
        .toolbox
        .processes
        .find(id)
        .is_some_and(|process| !process.kill())
    {
        return Err(Code::Busy.error("It has been told to end, and has not yet. Look again later."));
    }
    hub.find(id).inspect(|run| hub.abort(run));
    Ok(())
}

/// A report would bring the session back. What runs outside the sandbox may be a service, and stays.
#[cfg(feature = "processes")]
pub(super) fn forget_session(hub: &Hub, session: &SessionKey) {
    for process in hub.services().toolbox.processes.all() {
        if process.back.session == *session {
            process.note_reported();
            if process.is_confined {
                process.ask_to_end();
            }
        }
    }
}

/// Ends the runs of people who are gone, and the background work of anyone who is no longer served.
pub fn end_unserved(hub: &Arc<Hub>) {
    let config = hub.config();
    let is_gone = |run: &&Arc<Ticket>| {
        run.person
            .as_ref()
            .is_some_and(|name| config.person(name).is_err())
    };
    hub.all_open()
        .iter()
        .filter(is_gone)
        .rev()
        .for_each(|run| hub.abort(run));
    for activity in list(hub)
        .iter()
        .filter(|own| own.back.grant.clone().renewed(&config).is_err())
    {
        #[cfg(feature = "processes")]
        hub.services()
            .toolbox
            .processes
            .find(&activity.id)
            .inspect(|process| process.note_reported());
        let _ = kill(hub, &activity.id);
    }
}
