//! Getting a message to a chat where no client is waiting for it.

use std::sync::Arc;

use peacrab::agent::{Ended, Hub};
use peacrab::base::{Attachment, Result, Target};
use peacrab::queue::{Quote, Request, RunHandle, Work};
use peacrab::sys;

use super::outbox::Outbox;
use crate::ext::people::HasDirectory;

/// What is sent. In the outbox it becomes an `OutboundMessage`, which adds the chat and the progress.
#[derive(Default)]
pub struct Delivery {
    pub text: String,
    pub attachments: Vec<Attachment>,
    /// Set if these are not the assistant's words. They are then shown as they are, and reach
    /// the model only as data from this source.
    pub source: Option<String>,
    /// Nobody of the household wrote it, or a model did with such text in view.
    pub is_outside_text: bool,
    /// Who is told if it does not arrive. Otherwise the owner is.
    pub sender: Option<Target>,
}

impl Delivery {
    pub fn text(text: &str) -> Delivery {
        Delivery {
            text: text.to_owned(),
            ..Delivery::default()
        }
    }

    pub fn with_files(self, attachments: Vec<Attachment>) -> Delivery {
        Delivery {
            attachments,
            ..self
        }
    }

    pub fn quoting(source: &str, text: String) -> Delivery {
        Delivery {
            text,
            source: Some(source.to_owned()),
            is_outside_text: true,
            ..Delivery::default()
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
        Delivery {
            is_outside_text: ended.has_outside_text,
            ..Delivery::text(text).with_files(result.attachments.clone())
        }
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
        is_outside_text: delivery.is_outside_text,
        ..Request::own(
            config.directory().session_of(to)?,
            Work::Delivery,
            delivery.text.clone(),
        )
    };
    // This comes first, so that nothing has been sent when it is refused.
    let handle = hub.accept(&request, Some(&format!("delivery:{id}")))?;
    to_outbox(hub, id, to, delivery).map(|()| handle)
}

/// The second half of `deliver`, for what is in the target's conversation already.
pub fn to_outbox(hub: &Hub, id: &str, to: &Target, delivery: &Delivery) -> Result<()> {
    match &hub.config().directory().reach(to)? {
        Target::Chat(chat) => hub.state::<Outbox>().post_or_hold(id, chat, delivery),
        _ => Ok(()),
    }
}

/// Delivers what someone says to someone else.
pub fn relay(hub: &Arc<Hub>, to: &Target, from: &str, text: &str) -> Result<()> {
    let delivery = Delivery {
        is_outside_text: true,
        ..Delivery::text(text).signed(Some(from))
    };
    deliver(hub, &sys::random_hex(8), to, &delivery).map(drop)
}
