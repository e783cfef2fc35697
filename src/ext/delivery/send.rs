//! Getting a message to a chat where no client is waiting for it.

use std::sync::Arc;

use peacrab::agent::{Ended, Hub};
use peacrab::base::{Attachment, Event, Notice, Result, SessionKey, Target, mask};
use peacrab::queue::{Quote, Request, RunHandle, Work};
use peacrab::sys;

use super::outbox::{OutboundMessage, Outbox};
use crate::ext::people::HasDirectory;

#[derive(Default)]
pub struct Delivery {
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// Set if these are not the assistant's words. They are then shown as they are, and reach
    /// the model only as data from this source.
    pub source: Option<String>,
}

impl Delivery {
    pub fn said(text: &str, attachments: Vec<Attachment>) -> Delivery {
        Delivery {
            text: text.to_owned(),
            attachments,
            source: None,
        }
    }

    pub fn quoting(source: &str, text: String) -> Delivery {
        Delivery {
            text,
            attachments: Vec::new(),
            source: Some(source.to_owned()),
        }
    }

    /// A run's reply, or what went wrong.
    pub fn of(ended: &Ended) -> Delivery {
        let result = &ended.result;
        let text = match result.error {
            Some(_) => &result.text,
            None if ended.last_was_silent => "",
            None => &result.reply,
        };
        Delivery::said(text, result.attachments.clone())
    }

    pub fn signed(self, from: Option<&str>) -> Delivery {
        match from {
            Some(from) if !self.is_empty() => Delivery {
                text: format!("From {from}: {}", self.text),
                source: Some(format!("The user was sent this by {from}")),
                ..self
            },
            _ => self,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.attachments.is_empty()
    }
}

/// Delivers text and files, and puts them into the target's conversation so that the user can
/// reply to them. A second delivery with the same `id` does nothing.
pub fn deliver(
    hub: &Arc<Hub>,
    id: &str,
    to: &Target,
    delivery: &Delivery,
) -> Result<Arc<RunHandle>> {
    let config = hub.config();
    config.check_target(to)?;
    let quote = delivery.source.clone().map(|source| Quote {
        source,
        text: delivery.text.clone(),
    });
    let request = Request {
        attachments: delivery.attachments.clone(),
        quotes: Vec::from_iter(quote),
        ..Request::own(
            config.directory().session_of(to)?,
            Work::Delivery,
            delivery.text.clone(),
        )
    };
    // This comes first, so that nothing has been sent when it is refused.
    let handle = hub.accept(&request, Some(&format!("delivery:{id}")))?;
    send(hub, id, to, delivery).map(|()| handle)
}

/// For what is in the target's conversation already.
pub fn send(hub: &Hub, id: &str, to: &Target, delivery: &Delivery) -> Result<()> {
    let Target::Chat(chat) = &hub.config().directory().reach(to)? else {
        return Ok(());
    };
    hub.state::<Outbox>().post_or_hold(&OutboundMessage {
        is_plain: delivery.source.is_some(),
        ..OutboundMessage::new(id, chat, &delivery.text, delivery.attachments.clone())
    })
}

pub fn post_to_owner(hub: &Arc<Hub>, message: &str) {
    owner(hub).inspect(|owner| _ = post(hub, owner, message, None));
}

/// Puts a question for approval from the session `asking` before the owner. Returns whether the
/// owner has a chat for that, which only a server can serve.
pub fn ask_owner(hub: &Arc<Hub>, asking: &SessionKey, question: &str, approval_id: &str) -> bool {
    let Some(owner) = owner(hub).filter(|_| hub.queue.is_serving()) else {
        return false;
    };
    if let Target::Session(session) = &owner {
        if session == asking {
            return true; // the run's own events ask
        }
        // The session's record must wait for its running run, so whoever follows that is told now.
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
    post(hub, &owner, question, Some(approval_id.to_owned()))
}

pub fn owner(hub: &Hub) -> Option<Target> {
    let config = hub.config();
    let owner = config.directory().owners_chat()?;
    config
        .check_target(&owner)
        .and_then(|()| config.directory().reach(&owner))
        .ok()
}

/// What peacrab tells the owner may quote anyone, so it never enters a prompt.
fn post(hub: &Arc<Hub>, owner: &Target, message: &str, approval_id: Option<String>) -> bool {
    let text = mask(message);
    let told = match owner {
        Target::Chat(chat) => {
            let outbound = OutboundMessage::new(&sys::random_hex(8), chat, &text, Vec::new());
            hub.state::<Outbox>().post(&OutboundMessage {
                approval_id,
                ..outbound
            })
        }
        Target::Session(session) => {
            let aside = Request::own(session.clone(), Work::OwnerNote, text);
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

/// Delivers what someone says to someone else.
pub fn relay(hub: &Arc<Hub>, to: &Target, from: &str, text: &str) -> Result<()> {
    let delivery = Delivery::said(text, Vec::new()).signed(Some(from));
    deliver(hub, &sys::random_hex(8), to, &delivery).map(drop)
}
