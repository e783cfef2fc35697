//! Receiving. An update is confirmed, by the next poll's offset, only after its message is in the journal.
//! The offset is not stored: after a restart Telegram sends the unconfirmed ones again, and their keys are known.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::api::{BotApi, POLL_SECONDS, Refusal};
use super::incoming::Updates;
use crate::front::channel::inbox::Inbox;
use crate::front::channel::seam::{Retry, Setback};

const KINDS: [&str; 4] = [
    "message",
    "edited_message",
    "callback_query",
    "stopped_message_generation",
];

#[derive(Default)]
pub struct Poller {
    /// The bot's own user, once Telegram has told us.
    me: Value,
    offset: Option<i64>,
}

impl Poller {
    pub fn poll(&mut self, api: &BotApi, inbox: &Inbox) -> Result<(), Setback> {
        let polled = if self.me.is_null() {
            api.call("getMe", &json!({})).map(|me| self.me = me)
        } else {
            poll(inbox, api, &self.me, &mut self.offset)
        };
        polled.map_err(|refusal| match refusal.code {
            401 | 404 => Setback {
                message: format!("Telegram refused the bot's token ({refusal}). Correct telegram.token and restart."),
                retry: Retry::Never,
            },
            _ => Setback {
                message: format!("{refusal}. {}", advice(&refusal)),
                retry: refusal.retry_after.map_or(Retry::Later, Retry::After),
            },
        })
    }
}

fn advice(refusal: &Refusal) -> &'static str {
    match refusal.code {
        409 if refusal.description.contains("webhook") => {
            "Remove the bot's webhook with deleteWebhook, or use another bot."
        }
        409 => "Another program is polling with this token. Stop it, or use another bot.",
        _ => "Trying again.",
    }
}

fn poll(inbox: &Inbox, api: &BotApi, me: &Value, offset: &mut Option<i64>) -> Result<(), Refusal> {
    let mut parameters = json!({"timeout": POLL_SECONDS, "limit": 20, "allowed_updates": KINDS});
    if let Some(offset) = offset {
        parameters["offset"] = (*offset).into();
    }
    let began = Instant::now();
    let updates = api.call("getUpdates", &parameters)?;
    if updates.get(0).is_none() {
        // A proxy that answers at once must not turn polling into a busy loop.
        std::thread::sleep(Duration::from_millis(100).saturating_sub(began.elapsed()));
    }
    // That poll has confirmed all before the offset. Ids may start lower after a quiet week, so it is not kept.
    *offset = None;
    let bot = Updates { inbox, api, me };
    let mut unstored = None;
    for update in updates.as_array().into_iter().flatten() {
        let Some(id) = update["update_id"].as_i64() else {
            continue;
        };
        // Behind a message that must come again, only what cannot wait is taken.
        let urgent = update
            .get("message")
            .is_none_or(|message| message["text"] == "/stop");
        match (&unstored, urgent) {
            (None, _) => {
                unstored = bot
                    .take(id, update)
                    .inspect(|()| *offset = Some(id + 1))
                    .err()
            }
            (Some(_), true) if inbox.is_news(&format!("urgent {id}")) => drop(bot.take(id, update)),
            _ => {}
        }
    }
    unstored.map_or(Ok(()), |error| Err(Refusal::unanswered(&error.message)))
}
