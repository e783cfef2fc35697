//! A server's look at the processes: each that has ended is reported, once.

use std::sync::Arc;

use super::hub::Hub;
use super::wake::{self, Tidings};
use crate::limits::PROCESS_TAIL_BYTES;
use crate::run::request::Quote;
use crate::storage::reserve;

/// A report that is refused, as on a full disk, is tried again at the next look.
pub fn look(hub: &Arc<Hub>) {
    let processes = &hub.services().toolbox.processes;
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
        let report = Tidings {
            key: format!("process:{}", process.id),
            news: process.describe(),
            quote: Quote {
                source: "The end of its output".into(),
                text: crate::base::text::normalise(&process.tail(0, PROCESS_TAIL_BYTES).text),
            },
            process: Some(process.id.clone()),
        };
        match wake::send(hub, &process.back, report) {
            Ok(()) => process.note_reported(),
            Err(error) if hub.services().is_news(&format!("report {}", process.id)) => {
                log::warn!("the report of process {} must wait: {error}", process.id)
            }
            Err(_) => {}
        }
    }
    processes.tidy();
}
