//! At start: what the journal holds unfinished goes back into its session's queue, in order.

use std::sync::Arc;

use super::ticket::Ticket;
use super::{Hub, delivery};
use crate::address::SessionKey;
use crate::disk;
use crate::error::Code;
use crate::event::RunResult;
use crate::run::request::Work;
use crate::threads::lock;

pub fn recover(hub: &Arc<Hub>) {
    let mut registry = lock(&hub.registry);
    let mut journal = lock(&hub.journal);
    let mut reports = std::mem::take(&mut journal.damage);
    for (id, open) in journal.resume() {
        match journal.request(&id) {
            Ok(request) if request.work != Work::Answered => {
                registry.slot(&request.session).send(&Arc::new(Ticket::new(
                    id,
                    &request,
                    Some(open),
                )));
            }
            unusable => {
                let (session, error) = match unusable {
                    Ok(request) => (
                        request.session,
                        Code::Interrupted.error("peacrab stopped while answering. Send it again."),
                    ),
                    Err(error) if error.code == Code::Internal => {
                        (SessionKey::new("main", "main"), error)
                    }
                    Err(error) => {
                        reports.push(format!("Run {id} is left for the next start. {error}"));
                        continue;
                    }
                };
                reports.push(format!("Run {id} could not be resumed. {error}"));
                let _ = journal.end(&[(0, &RunResult::failed(&id, &session, error))]);
            }
        }
    }
    // A crash just after an ending leaves that run's scratch transcript behind.
    for path in disk::entries(&hub.config().home.join("scratch")) {
        if registry
            .find(disk::file_name(&path).trim_end_matches(".jsonl"))
            .is_none()
        {
            let _ = std::fs::remove_file(path);
        }
    }
    drop((journal, registry));
    for report in reports.iter().take(20) {
        log::error!("{report}"); // a command shows only errors
        delivery::post_to_owner(hub, report, None);
    }
}
