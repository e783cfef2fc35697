//! Where a run's result goes, by where the run came from.

use std::sync::Arc;

use super::delivery::{self, Parcel};
use super::hub::Hub;
use super::job_results;
use super::outbox::Letter;
use super::patience::Patience;
use crate::base::cancel::{Cancel, Stop};
use crate::base::error::{Code, Result};
use crate::base::event::{RunResult, Status};
use crate::base::text;
use crate::limits::UNREAD_BYTES;
use crate::run::origin::Origin;
use crate::run::request::{Request, Work};

/// Called before the ending is journalled, so that a crash between the two repeats this and loses nothing.
/// A delivery waits for room; an error means that the process is leaving meanwhile.
pub fn deliver(
    hub: &Arc<Hub>,
    request: &Request,
    result: &RunResult,
    last_was_silent: bool,
) -> Result<(), Stop> {
    let id = &result.run_id;
    let posted = match &request.origin {
        Origin::Client { to: None, .. }
        | Origin::OpenAi { .. }
        | Origin::Notes { .. }
        | Origin::Server => return Ok(()),
        // Whoever has been removed gets no more of what their work has found.
        Origin::Wake { .. } if request.grant.clone().renewed(&hub.config()).is_err() => None,
        Origin::Chat { .. } if result.text.is_empty() && result.attachments.is_empty() => None,
        // An ordinary reply is in its conversation already.
        Origin::Chat { chat, .. } => Some(hub.outbox().post_or_hold(&Letter::new(
            id,
            chat,
            &result.text,
            result.attachments.clone(),
        ))),
        #[cfg(feature = "subagents")]
        Origin::Child { back, label } => Some(patiently(hub, request, || {
            super::children::report(hub, back, label, result)
        })?),
        origin => {
            let parcel =
                parcel_of(hub, request, result, last_was_silent).signed(request.from.as_deref());
            let posted = forward(hub, request, id, &parcel)?;
            if matches!(
                origin,
                Origin::Job { .. } | Origin::Heartbeat { .. } | Origin::Wake { .. }
            ) {
                job_results::note(hub, request, result, last_was_silent, &posted);
            }
            posted
        }
    };
    if let Some(Err(error)) = &posted {
        log::error!("the reply of run {id} cannot be delivered: {error}");
    }
    Ok(())
}

fn parcel_of(hub: &Hub, request: &Request, result: &RunResult, last_was_silent: bool) -> Parcel {
    let reply = Parcel::said(
        if last_was_silent { "" } else { &result.reply },
        result.attachments.clone(),
    );
    let task = request.text.split_once('\n').map_or("", |(_, task)| task);
    let data = request.quotes.first().map_or("", |quote| &quote.text);
    let failure = result.error.as_ref().map_or(String::new(), |error| {
        format!("\n\nThe assistant could not look at this. {error}")
    });
    // An alert, or the end of a backup, must get through with the model down.
    match &request.origin {
        Origin::Job { .. } | Origin::Heartbeat { .. } => {
            job_results::failure(hub, request, result, task).unwrap_or(reply)
        }
        Origin::Webhook {
            name,
            asks_model: false,
            ..
        } => Parcel {
            attachments: request.attachments.clone(),
            ..Parcel::quoting(
                &format!("The user was sent this by the webhook {name}"),
                format!("{task}\n{data}").trim().to_owned(),
            )
        },
        Origin::Webhook { name, .. } if result.error.is_some() => Parcel::quoting(
            &format!("The user was sent this by the webhook {name}"),
            format!(
                "The webhook {name} was called:\n{}{failure}",
                text::excerpt(data, UNREAD_BYTES)
            ),
        ),
        Origin::Wake { .. } if result.status != Status::Ok => Parcel::quoting(
            "The user was sent this report",
            format!("{task}\n{}{failure}", text::excerpt(data, UNREAD_BYTES)),
        ),
        _ if result.error.is_some() => Parcel::said(&result.text, reply.attachments),
        _ => reply,
    }
}

/// `None` if nothing was to be sent.
fn forward(
    hub: &Arc<Hub>,
    request: &Request,
    id: &str,
    parcel: &Parcel,
) -> Result<Option<Result<()>>, Stop> {
    let (origin, session) = (&request.origin, &request.session);
    match origin.to() {
        _ if parcel.is_empty() => Ok(None),
        Some(to)
            if !origin.is_scratch()
                && hub.config().session_of(to).is_ok_and(|own| own == *session) =>
        {
            Ok(Some(delivery::send(hub, id, to, parcel)))
        }
        Some(to) => patiently(hub, request, || {
            delivery::deliver(hub, id, to, parcel).map(drop)
        })
        .map(Some),
        None => {
            if origin.is_scratch() {
                log::info!(
                    "{session} has no chat to deliver to, and says: {}",
                    text::preview(&parcel.text, 1000)
                );
            }
            Ok(None)
        }
    }
}

fn patiently(
    hub: &Hub,
    request: &Request,
    attempt: impl Fn() -> Result<()>,
) -> Result<Result<()>, Stop> {
    let (mut patience, cancel) = (Patience::new(), Cancel::default());
    loop {
        match attempt() {
            Err(error)
                if matches!(error.code, Code::StorageFull | Code::Busy | Code::QueueFull)
                    // What is answered at once holds its client meanwhile.
                    && request.work != Work::Answered
                    && patience.wait(hub, &request.session, &cancel)? => {}
            outcome => return Ok(outcome),
        }
    }
}
