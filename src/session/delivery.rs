//! Getting a message to a chat where no client is waiting for it.

use std::sync::Arc;

use super::hub::Hub;
use super::outbox::Letter;
use super::patience::Patience;
use super::ticket::Ticket;
use crate::base::address::{SessionKey, Target};
use crate::base::cancel::{Cancel, Stop};
use crate::base::error::{Code, Result};
use crate::base::event::{Event, Notice, RunResult, Status};
use crate::base::masks::mask;
use crate::base::message::Attachment;
use crate::base::text;
use crate::jobs::Firing;
use crate::run::origin::Origin;
use crate::run::request::{Request, Work};
use crate::sys;

/// Delivers text and files, and puts them into the target's conversation so that the user can
/// reply to them. A second delivery with the same `id` does nothing.
pub fn deliver(
    hub: &Arc<Hub>,
    id: &str,
    to: &Target,
    text: &str,
    attachments: Vec<Attachment>,
) -> Result<Arc<Ticket>> {
    let config = hub.config();
    config.check_target(to)?;
    let request = Request {
        attachments: attachments.clone(),
        ..Request::own(config.session_of(to)?, Work::Delivery, text.to_owned())
    };
    // This comes first, so that nothing has been sent when it is refused.
    let ticket = hub.accept(&request, Some(&format!("delivery:{id}")))?;
    if let Target::Chat(chat) = &config.reach(to)? {
        hub.outbox()
            .post_or_hold(&Letter::new(id, chat, text, attachments))?;
    }
    Ok(ticket)
}

/// Writes to the log and to the owner's chat.
pub fn tell_owner(hub: &Arc<Hub>, message: &str) {
    log::warn!("{message}");
    post_to_owner(hub, message);
}

/// A channel has stopped for good. Sent through that channel, the news would arrive once it was untrue.
pub fn report_channel(hub: &Arc<Hub>, channel: &str, message: &str) {
    log::error!("{message}");
    if !matches!(owner(hub), Some(Target::Chat(chat)) if chat.channel == channel) {
        post_to_owner(hub, message);
    }
}

pub fn post_to_owner(hub: &Arc<Hub>, message: &str) {
    owner(hub).inspect(|owner| _ = post(hub, owner, message, None));
}

/// Puts a question for approval from the session `asking` before the owner. Returns whether the
/// owner has a chat for that, which only a server can serve.
pub fn ask_owner(hub: &Arc<Hub>, asking: &SessionKey, question: &str, approval_id: &str) -> bool {
    log::warn!("{question}");
    let Some(owner) = owner(hub).filter(|_| hub.registry().serving) else {
        return false;
    };
    if let Target::Session(session) = &owner {
        if session == asking {
            return true; // the run's own events ask
        }
        // The session's record must wait for its running run, so whoever follows that is told now.
        for running in hub.open_runs(session).iter().filter(|run| run.is_claimed()) {
            running.feed.push(Event::Notice {
                kind: Notice::Warning,
                message: mask(question),
            });
        }
    }
    post(hub, &owner, question, Some(approval_id.to_owned()))
}

fn owner(hub: &Hub) -> Option<Target> {
    let config = hub.config();
    let owner = config.owners_chat()?;
    config
        .check_target(&owner)
        .and_then(|()| config.reach(&owner))
        .ok()
}

/// What peacrab tells the owner may quote anyone, so it never enters a prompt.
fn post(hub: &Arc<Hub>, owner: &Target, message: &str, approval_id: Option<String>) -> bool {
    let text = mask(message);
    let told = match owner {
        Target::Chat(chat) => {
            let letter = Letter::new(&sys::random_hex(8), chat, &text, Vec::new());
            hub.outbox().post(&Letter {
                approval_id,
                ..letter
            })
        }
        Target::Session(session) => {
            let aside = Request::own(session.clone(), Work::Aside, text);
            hub.accept(
                &Request {
                    approval_id,
                    ..aside
                },
                None,
            )
            .map(drop)
        }
        Target::Person(_) => return false, // `owner` has found their chat
    };
    told.inspect_err(|error| log::error!("the owner could not be told: {error}"))
        .is_ok()
}

/// Called before the ending is journalled, so that a crash between the two repeats this and loses nothing.
/// A scheduled run's reply waits for room; an error means that the process is leaving meanwhile.
pub fn deliver_result(
    hub: &Arc<Hub>,
    request: &Request,
    result: &RunResult,
    last_was_silent: bool,
) -> Result<(), Stop> {
    let (id, attachments) = (&result.run_id, result.attachments.clone());
    let posted = match &request.origin {
        Origin::Client { .. } | Origin::OpenAi { .. } | Origin::Server => return Ok(()),
        Origin::Chat { .. } if result.text.is_empty() && attachments.is_empty() => None,
        // An ordinary reply is in its conversation already.
        Origin::Chat { chat, .. } => {
            Some(
                hub.outbox()
                    .post_or_hold(&Letter::new(id, chat, &result.text, attachments)),
            )
        }
        Origin::Job { to, .. } | Origin::Heartbeat { to } => {
            let said = scheduled_text(hub, request, result, last_was_silent);
            match to {
                _ if said.is_empty() && attachments.is_empty() => None,
                Some(to) => {
                    let (mut patience, cancel) = (Patience::new(), Cancel::default());
                    loop {
                        match deliver(hub, id, to, &said, attachments.clone()) {
                            Err(error)
                                if matches!(
                                    error.code,
                                    Code::StorageFull | Code::Busy | Code::QueueFull
                                ) && patience.wait(hub, &request.session, &cancel)? => {}
                            delivered => break Some(delivered.map(drop)),
                        }
                    }
                }
                None => {
                    log::info!(
                        "{} has no chat to deliver to, and says: {}",
                        result.session_key,
                        text::preview(&said, 1000)
                    );
                    None
                }
            }
        }
    };
    if let Some(Err(error)) = &posted {
        log::error!(
            "the reply of run {} cannot be delivered: {error}",
            result.run_id
        );
    }
    if let Origin::Job { id: job, .. } = &request.origin {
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
            .services()
            .toolbox
            .jobs
            .update(&hub.config(), job, |job| job.last = Some(firing))
        {
            log::error!("{error}");
        }
    }
    Ok(())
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
        hub.services().forget(&topic);
        return if last_was_silent {
            String::new()
        } else {
            result.reply.clone()
        };
    };
    let is_heartbeat = matches!(request.origin, Origin::Heartbeat { .. });
    let told_already = is_heartbeat && error.code == Code::Budget && owner(hub).is_some();
    if told_already || !hub.services().is_news(&topic) {
        return String::new();
    }
    let task = request.text.split_once('\n').map_or("", |(_, task)| task);
    format!(
        "This was due, but could not be done: {}\n\n{error}",
        text::preview(task, 500)
    )
}
