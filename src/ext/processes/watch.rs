//! Reporting each process that has ended, once.

use std::sync::Arc;

use peacrab::agent::service::BackgroundCommand;
use peacrab::agent::tool::{ProxiedCommand, exec, web_of_running_command};
use peacrab::agent::{ActiveCall, Deletion, Hook, Hub, Service};
use peacrab::base::{Result, exhausted, reserve, text};
use peacrab::queue::Quote;

use super::limits::PROCESS_TAIL_BYTES;
use super::protocol::ProcessEnd;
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
            has_failed: !matches!(process.end(), Some(ProcessEnd::Exited(0))),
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

    fn commands(&self, hub: &Hub) -> Vec<BackgroundCommand> {
        let running = hub.state::<Processes>().running().into_iter();
        running
            .map(|process| BackgroundCommand {
                reply_to: process.reply_to.clone(),
                is_confined: process.is_confined,
                started_at: process.started_at,
            })
            .collect()
    }

    /// The commands of an earlier server get their network back, on today's terms.
    fn start(&self, hub: &Arc<Hub>) -> Result<()> {
        for process in hub.state::<Processes>().running() {
            let (Ok(link), Some(proxy)) = (process.relay(), exec::proxy()) else {
                continue;
            };
            let call = Arc::new(ActiveCall::without_run(
                hub,
                &process.reply_to.session,
                &process.reply_to.grant,
            ));
            if let Some((web, sandbox)) = web_of_running_command(&call) {
                (proxy.start)(ProxiedCommand {
                    link,
                    web,
                    call,
                    text: process.command.clone(),
                    sandbox,
                })
                .map_err(exhausted)?;
            }
        }
        Ok(())
    }
}

impl Hook for Watch {
    /// A report would bring the session back. What runs outside the sandbox may be a service, and stays.
    fn on_delete(&self, hub: &Arc<Hub>, deletion: &mut Deletion) {
        let processes = hub.state::<Processes>();
        for process in processes
            .all()
            .iter()
            .filter(|process| process.reply_to.session == deletion.session)
        {
            process.note_reported();
            if process.end().is_some() || (process.is_confined && process.kill()) {
                processes.forget(process);
            } else {
                deletion.remarks.push(format!(
                    "{} It keeps its output until it is ended with `peacrab processes kill {}`.",
                    process.describe(),
                    process.id
                ));
            }
        }
    }
}
