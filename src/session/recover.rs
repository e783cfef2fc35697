//! At start: what the journal holds unfinished goes back into its session's queue, in order.

use std::sync::Arc;

use super::hub::Hub;
use super::journal::{Journal, Receipt};
use super::ticket::Ticket;
use super::{delivery, worker};
use crate::base::address::SessionKey;
use crate::base::error::{Code, Result};
use crate::base::event::RunResult;
use crate::config::{Config, home};
use crate::confine::child;
use crate::limits::DAMAGE_REPORTS;
use crate::run::request::Work;
use crate::storage::disk;

/// The caller holds the home's lock. Unfinished runs wait until `Hub::resume`, or until their session is used.
pub fn open(config: Config, _proof: &home::Lock) -> Result<Arc<Hub>> {
    let (journal, damage) = Journal::open(&config)?;
    let hub = Arc::new(Hub::new(config, journal, worker::work));
    if !hub.has_processes() {
        child::remove_tree(&hub.config().home.join("tmp"));
    }
    recover(&hub, damage);
    Ok(hub)
}

fn recover(hub: &Arc<Hub>, mut reports: Vec<String>) {
    let journal = hub.journal();
    for (id, open) in journal.resume() {
        match journal.request(&id) {
            Ok(request) if request.work != Work::Answered => {
                let ticket = Ticket::new(id, &request, Receipt::settled(), Some(open));
                ticket.announce(&hub.services().board);
                hub.registry()
                    .slot(&request.session)
                    .send(&Arc::new(ticket));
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
        if hub
            .registry()
            .find(disk::file_name(&path).trim_end_matches(".jsonl"))
            .is_none()
        {
            let _ = std::fs::remove_file(path);
        }
    }

    for report in reports.iter().take(DAMAGE_REPORTS) {
        log::error!("{report}"); // a command shows only errors
        delivery::post_to_owner(hub, report);
    }
}
