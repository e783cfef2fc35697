//! The processes, as people see them among the background work.

use std::sync::Arc;

use peacrab::agent::Hub;
use peacrab::base::{Code, Result};

use super::limits::PROCESS_SHOWN_BYTES;
use super::table::{Process, Processes};
use crate::ext::background::{Activity, Tasks};

pub struct Commands;

impl Tasks for Commands {
    fn list(&self, hub: &Hub) -> Vec<Activity> {
        let activity = |process: &Arc<Process>| {
            let (status, exit_code) = process.end().map_or(("running", None), |end| end.status());
            let running = Activity::running(
                &process.id,
                "process",
                &process.command,
                process.started_at,
                &process.reply_to,
            );
            Activity {
                status,
                exit_code,
                is_leftover: !process.takes_input,
                ..running
            }
        };
        hub.state::<Processes>()
            .all()
            .iter()
            .map(activity)
            .collect()
    }

    fn output(&self, hub: &Hub, id: &str) -> Option<String> {
        Some(find(hub, id)?.tail(0, PROCESS_SHOWN_BYTES).text)
    }

    fn kill(&self, hub: &Arc<Hub>, id: &str) -> Result<()> {
        if find(hub, id).is_some_and(|process| !process.kill()) {
            return Err(
                Code::Busy.error("It has been told to end, and has not yet. Look again later.")
            );
        }
        Ok(())
    }

    fn silence(&self, hub: &Hub, id: &str) {
        find(hub, id).inspect(|process| process.note_reported());
    }

    fn is_seen(&self, hub: &Hub, id: &str) -> bool {
        find(hub, id).is_some_and(|process| process.is_seen())
    }
}

fn find(hub: &Hub, id: &str) -> Option<Arc<Process>> {
    hub.state::<Processes>().find(id)
}
