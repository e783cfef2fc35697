//! Delivering a run's result to its `to`.

use std::sync::Arc;

use peacrab::agent::{Backoff, Hub};
use peacrab::base::{Cancel, Code, Result, RunResult, Stop, text};
use peacrab::queue::{Request, Work};

use super::limits::UNREAD_BYTES;
use super::send::{self, Delivery};
use crate::ext::people::HasDirectory;

/// `None` if nothing was to be sent.
pub type Posted = Option<Result<()>>;

/// It waits for room. An error means that the process is leaving meanwhile.
pub fn deliver(
    hub: &Arc<Hub>,
    request: &Request,
    result: &RunResult,
    delivery: Delivery,
) -> Result<Posted, Stop> {
    let posted = forward(
        hub,
        request,
        &result.run_id,
        &delivery.signed(request.from.as_deref()),
    )?;
    posted
        .iter()
        .for_each(|outcome| log_failure(result, outcome));
    Ok(posted)
}

pub fn log_failure(result: &RunResult, outcome: &Result<()>) {
    if let Err(error) = outcome {
        log::error!(
            "the reply of run {} cannot be delivered: {error}",
            result.run_id
        );
    }
}

/// What a run was given, as it is. An alert, or the end of a backup, must get through with the model down.
pub fn unread(request: &Request, result: &RunResult) -> String {
    let data = request.quotes.first().map_or("", |quote| &quote.text);
    let failure = result.error.as_ref().map_or(String::new(), |error| {
        format!("\n\nThe assistant could not look at this. {error}")
    });
    text::excerpt(data, UNREAD_BYTES) + &failure
}

/// A background run's message, without peacrab's own instructions in its first line.
pub fn task_of(request: &Request) -> &str {
    request.text.split_once('\n').map_or("", |(_, task)| task)
}

fn forward(
    hub: &Arc<Hub>,
    request: &Request,
    id: &str,
    delivery: &Delivery,
) -> Result<Posted, Stop> {
    let (options, session) = (request.options(), &request.session);
    match &options.to {
        _ if delivery.is_empty() => Ok(None),
        Some(to)
            if !options.ephemeral
                && hub
                    .config()
                    .directory()
                    .session_of(to)
                    .is_ok_and(|own| own == *session) =>
        {
            Ok(Some(send::send(hub, id, to, delivery)))
        }
        Some(to) => patiently(hub, request, || {
            send::deliver(hub, id, to, delivery).map(drop)
        })
        .map(Some),
        None => {
            if options.ephemeral {
                log::info!(
                    "{session} has no chat to deliver to, and says: {}",
                    text::preview(&delivery.text, 1000)
                );
            }
            Ok(None)
        }
    }
}

pub fn patiently(
    hub: &Hub,
    request: &Request,
    attempt: impl Fn() -> Result<()>,
) -> Result<Result<()>, Stop> {
    let (mut backoff, cancel) = (Backoff::new(), Cancel::default());
    loop {
        match attempt() {
            Err(error)
                if matches!(error.code, Code::StorageFull | Code::Busy | Code::QueueFull)
                    // What is answered at once holds its client meanwhile.
                    && request.work != Work::Answered
                    && backoff.wait(hub, &request.session, &cancel)? => {}
            outcome => return Ok(outcome),
        }
    }
}
