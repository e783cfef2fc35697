//! Delivering a run's result to its `to`.

use std::sync::Arc;

use peacrab::agent::{Backoff, Hub};
use peacrab::base::{Cancel, Code, Result, RunResult, Stop, Target, text};
use peacrab::queue::{Request, Work};

use super::limits::RAW_INPUT_BYTES;
use super::send::{self, Delivery};
use crate::ext::people::HasDirectory;

/// `None` if nothing was to be sent.
pub type Posted = Option<Result<()>>;

/// Waits while the disk or a queue is full. An error means that the process is stopping meanwhile.
pub fn deliver(
    hub: &Arc<Hub>,
    request: &Request,
    result: &RunResult,
    delivery: Delivery,
) -> Result<Posted, Stop> {
    let (options, session, id) = (request.options(), &request.session, &result.run_id);
    let mut delivery = delivery.signed(request.from.as_deref());
    delivery.is_outside_text |= request.from.is_some() && request.grant.caller.is_guest();
    if delivery.is_empty() {
        return Ok(None);
    }
    let Some(to) = &options.to else {
        if options.ephemeral {
            let preview = text::preview(&delivery.text, 1000);
            log::info!("{session} has no chat to deliver to, and says: {preview}");
        }
        return Ok(None);
    };
    let conversation = hub.config().directory().session_of(to);
    let outcome = if !options.ephemeral && conversation.is_ok_and(|own| own == *session) {
        send::to_outbox(hub, id, to, &delivery)
    } else {
        delivery.sender = options.typed.then(|| Target::Session(session.clone()));
        with_retries(hub, request, || {
            send::deliver(hub, id, to, &delivery).map(drop)
        })?
    };
    log_failure(result, &outcome);
    Ok(Some(outcome))
}

pub fn log_failure(result: &RunResult, outcome: &Result<()>) {
    if let Err(error) = outcome {
        log::error!(
            "the reply of run {} cannot be delivered: {error}",
            result.run_id
        );
    }
}

/// The data that a failed run was given. An alert, or the end of a backup, must arrive with the model down.
pub fn raw_input(request: &Request, result: &RunResult) -> String {
    let data = request.quotes.first().map_or("", |quote| &quote.text);
    text::excerpt(data, RAW_INPUT_BYTES) + &why_raw(result)
}

pub fn why_raw(result: &RunResult) -> String {
    result.error.as_ref().map_or(String::new(), |error| {
        format!("\n\nThe assistant could not look at this. {error}")
    })
}

/// A background run's message, without peacrab's own instructions in its first line.
pub fn task_of(request: &Request) -> &str {
    request.text.split_once('\n').map_or("", |(_, task)| task)
}

/// Tries again for as long as the disk or a queue is full.
pub fn with_retries(
    hub: &Hub,
    request: &Request,
    attempt: impl Fn() -> Result<()>,
) -> Result<Result<()>, Stop> {
    let (mut backoff, cancel) = (Backoff::default(), Cancel::default());
    loop {
        match attempt() {
            Err(error)
                if matches!(error.code, Code::StorageFull | Code::Busy | Code::QueueFull)
                    // An immediate answer cannot wait, since its client would be held meanwhile.
                    && request.work != Work::Answered
                    && backoff.wait(hub, &request.session, &cancel)? => {}
            outcome => return Ok(outcome),
        }
    }
}
