//! Receiving. An update is confirmed, by the next poll's offset, only after its message is in the journal.
//! The offset is not stored: after a restart Telegram sends the unconfirmed ones again, and their keys are known.

use crate::ext::channels::rest;
use std::collections::VecDeque;
use std::time::Instant;

use serde_json::{Value, json};

use super::api::BotApi;
use super::gather::{gathered, wait_for_more};
use super::incoming::UpdateReader;
use super::limits::POLL_UPDATES;
use crate::ext::channels::{ApiError, ChannelError, Inbox, items_in};

const KINDS: [&str; 4] = [
    "message",
    "edited_message",
    "callback_query",
    "stopped_message_generation",
];
const POLL_SECONDS: u64 = 50;

#[derive(Default)]
pub struct Poller {
    /// The bot's own user, once Telegram has told us.
    me: Value,
    offset: Option<i64>,
    /// The updates of each sending that has had its time to grow, until they are confirmed.
    waited_for: Vec<Vec<i64>>,
    recent: VecDeque<(u64, u64)>,
}

fn id_of(update: &Value) -> i64 {
    update["update_id"].as_i64().unwrap_or(0)
}

fn ids_of(batch: &[&Value]) -> Vec<i64> {
    batch.iter().map(|update| id_of(update)).collect()
}

impl Poller {
    pub fn poll(&mut self, api: &BotApi, inbox: &Inbox) -> Result<(), ChannelError> {
        let polled = if self.me.is_null() {
            api.call("getMe", &json!({})).map(|me| self.me = me)
        } else {
            self.take_updates(api, inbox)
        };
        polled.map_err(|error| match error.status {
            409 if error.description.contains("webhook") => ChannelError::transient(format!(
                "{error}. Remove the bot's webhook with deleteWebhook, or use another bot."
            )),
            409 => ChannelError::transient(format!(
                "{error}. Another program is polling with this token. Stop it, or use another bot."
            )),
            _ => error.while_receiving("Correct telegram.token"),
        })
    }

    fn take_updates(&mut self, api: &BotApi, inbox: &Inbox) -> Result<(), ApiError> {
        let mut parameters =
            json!({"timeout": POLL_SECONDS, "limit": POLL_UPDATES, "allowed_updates": KINDS});
        if let Some(offset) = self.offset {
            parameters["offset"] = offset.into();
        }
        let began = Instant::now();
        let updates = api.call("getUpdates", &parameters)?;
        if updates.get(0).is_none() {
            rest::pace_poll(began);
        }
        // That poll has confirmed all before the offset. Ids may start lower after a quiet week, so it is not kept.
        self.offset = None;
        let open = Vec::from_iter(items_in(&updates).iter().map(id_of));
        self.waited_for.retain(|ids| open.contains(&ids[0]));
        let mut bot = UpdateReader {
            inbox,
            api,
            me: &self.me,
            recent: &mut self.recent,
        };
        let mut batches = gathered(items_in(&updates)).into_iter().peekable();
        let mut highest = 0;
        while let Some(batch) = batches.next() {
            let ids = ids_of(&batch);
            if let Some(wait) = wait_for_more(&batch).filter(|_| !self.waited_for.contains(&ids)) {
                // One pause serves all of this poll, so that many chats do not each add theirs.
                let later = batches.filter(|batch| wait_for_more(batch) <= Some(wait));
                self.waited_for.extend(later.map(|batch| ids_of(&batch)));
                self.waited_for.push(ids);
                std::thread::sleep(wait);
                return Ok(());
            }
            if let Err(error) = bot.take(&batch) {
                take_urgent(&mut bot, batches);
                return Err(ApiError::no_response(error));
            }
            // A sending is confirmed whole, since half of one that came again would be a new message.
            highest = ids.into_iter().fold(highest, i64::max);
            if batches.peek().is_none_or(|next| id_of(next[0]) > highest) {
                self.offset = Some(highest + 1);
            }
        }
        Ok(())
    }
}

/// Button presses and `/stop` must not wait behind a message that could not be stored.
fn take_urgent<'a>(bot: &mut UpdateReader, batches: impl Iterator<Item = Vec<&'a Value>>) {
    for batch in batches {
        let is_urgent = batch[0]
            .get("message")
            .is_none_or(|message| message["text"] == "/stop");
        if is_urgent && bot.inbox.is_first(&format!("urgent {}", id_of(batch[0]))) {
            let _ = bot.take(&batch);
        }
    }
}
