//! Getting a message to a chat where no client is waiting for it.

use std::sync::Arc;

use super::Hub;
use super::outbox::Letter;
use super::ticket::Ticket;
use crate::address::Target;
use crate::error::{Code, Result};
use crate::event::{RunResult, Status};
use crate::jobs::Firing;
use crate::run::request::{Options, Request, Work};
use crate::{secrets, sys, text};

/// Delivers a letter, and puts it into the chat's conversation so that the user can reply to it.
pub fn deliver(hub: &Arc<Hub>, letter: &Letter) -> Result<Arc<Ticket>> {
    hub.config().check_target(&letter.to)?;
    if matches!(letter.to, Target::Telegram(_)) {
        hub.outbox.post_or_hold(letter)?;
    }
    let options = Options {
        attachments: letter.attachments.clone(),
        ..Options::default()
    };
    let request = Request::new(
        hub.config().session_of(&letter.to),
        Work::Delivery,
        letter.text.clone(),
        options,
    );
    hub.accept(&request, Some(&format!("delivery:{}", letter.id)))
}

/// Returns whether the owner has a chat that was told.
pub fn tell_owner(hub: &Arc<Hub>, message: &str, approval_id: Option<&str>) -> bool {
    log::warn!("{message}");
    post_to_owner(hub, message, approval_id)
}

pub fn post_to_owner(hub: &Arc<Hub>, message: &str, approval_id: Option<&str>) -> bool {
    if approval_id.is_some() && !crate::threads::lock(&hub.registry).serving {
        return false;
    }
    let Some(owner) = hub
        .config()
        .owner
        .as_ref()
        .filter(|owner| hub.config().check_target(owner).is_ok())
    else {
        return false;
    };
    let letter = Letter::new(
        &sys::random_hex(8),
        owner,
        &secrets::mask(message),
        Vec::new(),
    );
    let told = match owner {
        Target::Telegram(_) => hub.outbox.post(&Letter {
            approval_id: approval_id.map(str::to_owned),
            ..letter
        }),
        Target::Session(_) => deliver(hub, &letter).map(drop),
    };
    told.inspect_err(|error| log::error!("the owner could not be told: {error}"))
        .is_ok()
}

/// Called before the ending is journalled, so that a crash between the two repeats this and loses nothing.
pub fn deliver_result(
    hub: &Arc<Hub>,
    request: &Request,
    result: &RunResult,
    last_was_silent: bool,
) {
    let options = &request.options;
    let said = match &options.scheduled {
        _ if !options.deliver => String::new(),
        Some(_) => scheduled_text(hub, request, result, last_was_silent),
        None => result.text.clone(),
    };
    let attachments = if options.deliver {
        result.attachments.clone()
    } else {
        Vec::new()
    };
    let posted = options
        .chat
        .as_ref()
        .filter(|_| !said.is_empty() || !attachments.is_empty())
        .map(|chat| {
            let letter = Letter::new(&result.run_id, chat, &said, attachments);
            // An ordinary reply is in its conversation already.
            if options.scheduled.is_some() {
                deliver(hub, &letter).map(drop)
            } else {
                hub.outbox.post_or_hold(&letter)
            }
        });
    if let Some(Err(error)) = &posted {
        log::error!(
            "the reply of run {} cannot be delivered: {error}",
            result.run_id
        );
    }
    if options.scheduled.is_some() && options.chat.is_none() && !said.is_empty() {
        log::info!(
            "{} has no chat to deliver to, and says: {}",
            result.session_key,
            text::preview(&said, 1000)
        );
    }
    if let Some(job) = options
        .scheduled
        .as_ref()
        .and_then(|scheduled| scheduled.job.as_ref())
    {
        let outcome = match (&result.error, &posted) {
            (Some(error), _) => format!("error: {}", text::preview(&error.message, 200)),
            (_, Some(Err(error))) => format!("not deliverable: {error}"),
            _ if result.status == Status::Ok && result.model.is_none() => {
                "check found nothing".into()
            }
            _ if result.status == Status::Ok && last_was_silent => "silent".into(),
            _ => result.status.name().into(),
        };
        let firing = Firing {
            at: request.accepted_at,
            run_id: result.run_id.clone(),
            outcome,
            posted: matches!(posted, Some(Ok(()))),
        };
        if let Err(error) = hub
            .services
            .toolbox
            .jobs
            .update(job, |job| job.last = Some(firing))
        {
            log::error!("{error}");
        }
    }
}

/// A job that keeps failing says so once, until it has worked again. It quotes its message,
/// so that a reminder still reminds when the model is down.
fn scheduled_text(
    hub: &Hub,
    request: &Request,
    result: &RunResult,
    last_was_silent: bool,
) -> String {
    let topic = format!("failing {}", result.session_key);
    let Some(error) = &result.error else {
        hub.services.forget(&topic);
        return if last_was_silent {
            String::new()
        } else {
            result.reply.clone()
        };
    };
    let is_heartbeat = request
        .options
        .scheduled
        .as_ref()
        .is_some_and(|scheduled| scheduled.job.is_none());
    let told_already = is_heartbeat && error.code == Code::Budget && hub.config().owner.is_some();
    if told_already || !hub.services.is_news(&topic) {
        return String::new();
    }
    let task = request.text.split_once('\n').map_or("", |(_, task)| task);
    format!(
        "This was due, but could not be done: {}\n\n{error}",
        text::preview(task, 500)
    )
}
