//! How far each chat has been read. A new session replays nothing, so the gap is fetched from the history.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use peacrab::base::{Millis, Result};
use peacrab::sandbox::Scope;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::api::snowflake;
use super::incoming::EventReader;
use crate::ext::channels::limits::{CHANNEL_CATCH_UP, CHANNEL_CHATS};
use crate::ext::channels::{ChannelError, StoredCursor, items_in};

const PAGE: usize = 100;
/// Messages that are not for us move the stored cursor this seldom. Reading one again starts nothing.
const STORE_CURSOR_EVERY: Duration = Duration::from_secs(600);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DiscordCursor {
    /// The bot's account. With another account, all of this starts anew.
    user: String,
    /// Where a chat that has no mark is read from: the bot's first start.
    floor: u64,
    /// The last message that was dealt with, by channel.
    chats: BTreeMap<u64, u64>,
    /// Those that began under a message of ours. Past `CHANNEL_CHATS`, the oldest is forgotten.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    threads: BTreeSet<u64>,
}

pub struct ReadPositions {
    stored: StoredCursor<DiscordCursor>,
    current: DiscordCursor,
    stored_at: Instant,
}

/// The smallest id of a message that is written at this time.
pub fn id_at(time: Millis) -> u64 {
    const EPOCH: Millis = 1_420_070_400_000;
    u64::try_from(time - EPOCH).unwrap_or(0) << 22
}

impl ReadPositions {
    pub fn new(stored: StoredCursor<DiscordCursor>) -> ReadPositions {
        ReadPositions {
            current: stored.read(Clone::clone),
            stored,
            stored_at: Instant::now(),
        }
    }

    /// Says whether this is the account's first start, before which nothing was said to us.
    pub fn sign_in(&mut self, user: &str, now: Millis) -> Result<bool> {
        let is_first = self.current.user != user;
        if is_first {
            self.current = DiscordCursor {
                user: user.to_owned(),
                floor: id_at(now),
                ..DiscordCursor::default()
            };
        }
        self.store().map(|()| is_first)
    }

    fn store(&mut self) -> Result<()> {
        self.stored_at = Instant::now();
        self.stored.change(|marks| marks.clone_from(&self.current))
    }

    pub fn is_our_thread(&self, message: &Value) -> bool {
        self.current
            .threads
            .contains(&snowflake(&message["channel_id"]))
    }

    /// Gives a message to the inbox, and only then moves its chat's mark.
    pub fn take(&mut self, reader: &EventReader, message: &Value, scope: Scope) -> Result<()> {
        const THREAD_STARTER: u64 = 21;
        let was_ours = reader.take_message(message, scope, false, self.is_our_thread(message))?;
        let (channel, marks) = (snowflake(&message["channel_id"]), &mut self.current);
        let starts_thread = message["type"] == THREAD_STARTER
            && message["referenced_message"]["author"]["id"] == *marks.user;
        if starts_thread && marks.threads.insert(channel) && marks.threads.len() > CHANNEL_CHATS {
            marks.threads.pop_first();
        }
        // Strangers can open any number of private chats.
        if was_ours || scope == Scope::Group || marks.chats.contains_key(&channel) {
            let mark = marks.chats.entry(channel).or_default();
            *mark = snowflake(&message["id"]).max(*mark);
        }
        if marks.chats.len() > CHANNEL_CHATS {
            marks.floor = marks
                .chats
                .values()
                .copied()
                .min()
                .unwrap_or(0)
                .max(marks.floor);
            marks.chats.retain(|_, mark| *mark > marks.floor);
        }
        if was_ours || starts_thread || self.stored_at.elapsed() > STORE_CURSOR_EVERY {
            self.store()?;
        }
        Ok(())
    }

    /// Reads what `chat` has had since its mark, and since `earliest`. `between` is called between pages.
    pub fn catch_up(
        &mut self,
        reader: &EventReader,
        chat: &Value,
        scope: Scope,
        earliest: u64,
        between: &mut dyn FnMut() -> Result<(), ChannelError>,
    ) -> Result<(), ChannelError> {
        let (channel, last) = (snowflake(&chat["id"]), snowflake(&chat["last_message_id"]));
        let mut after = self
            .current
            .chats
            .get(&channel)
            .copied()
            .unwrap_or(self.current.floor)
            .max(earliest);
        for _ in 0..CHANNEL_CATCH_UP / PAGE {
            if after >= last {
                return Ok(());
            }
            between()?;
            let page = match reader.api.get(&format!(
                "/channels/{channel}/messages?after={after}&limit={PAGE}"
            )) {
                // The bot may not read there.
                Err(error) if error.is_final() => return Ok(()),
                page => page?,
            };
            let mut messages: Vec<&Value> = items_in(&page).iter().collect();
            messages.sort_by_key(|message| snowflake(&message["id"]));
            messages
                .iter()
                .try_for_each(|message| self.take(reader, message, scope))?;
            after = messages
                .last()
                .map_or(last, |message| snowflake(&message["id"]));
        }
        log::warn!(
            "Discord: more than {CHANNEL_CATCH_UP} messages came in the channel {channel} while we were away, and the rest were not fetched."
        );
        Ok(())
    }
}
