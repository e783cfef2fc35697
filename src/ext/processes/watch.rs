//! Reporting each process that has ended, once.

use std::sync::Arc;

use peacrab::agent::{Hook, Hub, Service};
use peacrab::base::{SessionKey, reserve, text};
use peacrab::queue::Quote;

use super::limits::PROCESS_TAIL_BYTES;
use super::table::Processes;
use crate::ext::background::{CompletionReport, report};

/// A report that is refused, as on a full disk, is tried again at the next tick.
fn report_ended(hub: &Arc<Hub>) {
    let processes = hub.state::<Processes>();
    for process in processes
        .all()
        .iter()
        .filter(|process| !process.is_reported())
    {
        if process.end().is_none() {
            // As in the foreground, a command must not take the room that was kept for the journal.
            if process.is_confined && process.began_with_room && reserve::is_spent() {
                process.ask_to_end();
            }
            continue;
        }
        let report = CompletionReport {
            key: format!("process:{}", process.id),
            news: process.describe(),
            quote: Quote {
                source: "The end of its output".into(),
                text: text::normalise(&process.tail(0, PROCESS_TAIL_BYTES).text),
            },
            process: Some(process.id.clone()),
        };
        match report::send(hub, &process.reply_to, report) {
            Ok(()) => process.note_reported(),
            Err(error)
                if hub
                    .services()
                    .is_first_report(&format!("report {}", process.id)) =>
            {
                log::warn!("the report of process {} must wait: {error}", process.id)
            }
            Err(_) => {}
        }
    }
    processes.tidy();
}

pub struct Watch;

impl Service for Watch {
    fn tick(&self, hub: &Arc<Hub>) {
        report_ended(hub);
    }

    fn has_commands(&self, hub: &Hub) -> bool {
        !hub.state::<Processes>().running().is_empty()
    }
}

impl Hook for Watch {
    /// A report would bring the session back. What runs outside the sandbox may be a service, and stays.
    fn on_delete(&self, hub: &Arc<Hub>, session: &SessionKey) {
        let all = hub.state::<Processes>().all();
        for process in all
            .iter()
            .filter(|process| process.reply_to.session == *session)
        {
            process.note_reported();
            if process.is_confined {
                process.ask_to_end();
            }
        }
    }
}
