//! Notices and approvals for the owner.

use std::sync::Arc;

use peacrab::agent::{Hub, Pending};
use peacrab::base::{Event, Notice, Result, Target, mask};
use peacrab::queue::{Request, Work};
use peacrab::sys;

use super::outbox::{OutboundMessage, Outbox};
use super::send::Delivery;
use crate::ext::people::HasDirectory;

pub fn post_to_owner(hub: &Arc<Hub>, message: &str) {
    owners_target(hub).inspect(|owner| _ = post(hub, owner, message, None));
}

/// Sends `question` to the owner, or to the member or guest who answers it. Returns whether they have
/// a chat for that, which only a server can serve.
pub fn ask(hub: &Arc<Hub>, pending: &Pending, question: &str) -> bool {
    let (asking, approval_id) = (&pending.session_key, &pending.id);
    let Some(addressee) = whom_to_ask(hub, pending.addressee()) else {
        return false;
    };
    if let Target::Session(session) = &addressee {
        if session == asking {
            return true; // the question is in the run's own events
        }
        // The note is stored only after the session's running run, so that run's clients are told now.
        for running in hub
            .queue
            .open_runs(session)
            .iter()
            .filter(|run| run.is_claimed())
        {
            running.events.push(Event::Notice {
                kind: Notice::Warning,
                message: mask(question),
            });
        }
    }
    post(hub, &addressee, question, Some(approval_id.to_owned()))
}

/// Sends files that a question is about to the chat in which it will be asked, if there is one.
pub fn show_before_asking(hub: &Hub, person: Option<&str>, delivery: &Delivery) -> Result<()> {
    match whom_to_ask(hub, person) {
        Some(Target::Chat(chat)) => {
            let outbound = OutboundMessage::new(&sys::random_hex(8), &chat, delivery);
            hub.state::<Outbox>().post(&outbound)
        }
        _ => Ok(()),
    }
}

fn whom_to_ask(hub: &Hub, person: Option<&str>) -> Option<Target> {
    let addressee = match person {
        Some(person) => reachable(hub, Some(Target::Person(person.to_owned()))),
        None => owners_target(hub),
    };
    addressee.filter(|_| hub.queue.is_serving())
}

/// The chat or session at which the owner can be reached now.
pub fn owners_target(hub: &Hub) -> Option<Target> {
    reachable(hub, hub.config().directory().owners_chat())
}

fn reachable(hub: &Hub, target: Option<Target>) -> Option<Target> {
    let (config, target) = (hub.config(), target?);
    config
        .check_target(&target)
        .and_then(|()| config.directory().reach(&target))
        .ok()
}

/// What peacrab tells the owner may quote anyone, so it never enters a prompt.
fn post(hub: &Arc<Hub>, owner: &Target, message: &str, approval_id: Option<String>) -> bool {
    let text = mask(message);
    let told = match owner {
        Target::Chat(chat) => {
            let outbound = OutboundMessage::new(&sys::random_hex(8), chat, &Delivery::text(&text));
            hub.state::<Outbox>().post(&OutboundMessage {
                approval_id,
                ..outbound
            })
        }
        Target::Session(session) => {
            let note = Request::own(session.clone(), Work::OwnerNote, text);
            hub.accept(
                &Request {
                    approval_id,
                    ..note
                },
                None,
            )
            .map(drop)
        }
        Target::Person(_) => return false, // `owners_target` has found their chat
    };
    told.inspect_err(|error| log::error!("the owner could not be told: {error}"))
        .is_ok()
}
