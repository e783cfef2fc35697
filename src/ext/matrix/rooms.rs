//! What is kept of rooms: how far we have read, those that we made, and who is in each.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Mutex;

use peacrab::base::lock;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Homeserver, in_room};
use crate::ext::channels::limits::CHANNEL_CHATS;
use crate::ext::channels::{ApiError, Payload, StoredCursor, items_in, text_in};

/// In a larger room, members go by their ids.
const NAMED_MEMBERS: usize = 100;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MatrixCursor {
    /// The bot's account. With another account, all of this starts anew.
    pub user: String,
    /// All before this token is in the journal.
    pub since: Option<String>,
    /// The rooms that we have been invited to, and have not read yet.
    pub joining: BTreeMap<String, Joining>,
    /// The private room that we made for each user.
    pub made: BTreeMap<String, String>,
    /// The users who have been offered one, so that someone who declines is not invited again.
    pub offered: BTreeSet<String>,
    /// The encrypted rooms in which we have said that we cannot read.
    pub explained: BTreeSet<String>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Joining {
    pub from: String,
    /// The invitation comes after `from`, and what was said before it was not said to us.
    pub is_before_invitation: bool,
}

pub struct MatrixAccount {
    pub api: Homeserver,
    pub marks: StoredCursor<MatrixCursor>,
    /// Held while a room is made, so that two messages do not make two.
    pub making: Mutex<()>,
}

impl MatrixAccount {
    /// The room that we made for this user, who is invited to a new one if there is none.
    pub fn room_for(&self, user: &str) -> Result<String, ApiError> {
        let _making = lock(&self.making);
        if let Some(room) = self.marks.read(|marks| marks.made.get(user).cloned()) {
            return Ok(room);
        }
        if self.marks.read(|marks| marks.made.len() >= CHANNEL_CHATS) {
            return Err(ApiError {
                status: 403,
                ..ApiError::no_response("the bot has made too many rooms")
            });
        }
        // Only we may invite or turn encryption on, so the room stays private and readable.
        let wanted = json!({
            "preset": "private_chat",
            "is_direct": true,
            "invite": [user],
            "power_level_content_override": {"invite": 100},
        });
        let made = self
            .api
            .call("POST", "/createRoom", Payload::Json(&wanted))?;
        let room = text_in(&made["room_id"]).to_owned();
        let stored = self.marks.change(|marks| {
            marks.made.insert(user.to_owned(), room.clone());
            marks.offered.insert(user.to_owned());
        });
        stored.map(|()| room).map_err(ApiError::no_response)
    }
}

/// Those who are in a room or invited to it, with the bot.
#[derive(Default)]
pub struct Members {
    /// Empty for a large room. A name may be empty too.
    names: HashMap<String, String>,
}

impl Members {
    pub fn of(api: &Homeserver, room: &str) -> Result<Members, ApiError> {
        let listed = match api.get(&(in_room(room, &["members"]) + "?not_membership=leave")) {
            // Too many to list, or we have been removed from the room.
            Err(error) if error.is_final() => return Ok(Members::default()),
            listed => listed?,
        };
        let is_here =
            |event: &&Value| matches!(text_in(&event["content"]["membership"]), "join" | "invite");
        let entry = |event: &Value| {
            (
                text_in(&event["state_key"]).to_owned(),
                text_in(&event["content"]["displayname"]).to_owned(),
            )
        };
        let names: HashMap<_, _> = items_in(&listed["chunk"])
            .iter()
            .filter(is_here)
            .map(entry)
            .collect();
        Ok(if names.len() > NAMED_MEMBERS {
            Members::default()
        } else {
            Members { names }
        })
    }

    /// The one who is alone with the bot.
    pub fn only_other(&self, me: &str) -> Option<&str> {
        let other = self.names.keys().find(|user| *user != me);
        other
            .filter(|_| self.names.len() == 2 && self.names.contains_key(me))
            .map(String::as_str)
    }

    pub fn name_of(&self, user: &str) -> Option<&str> {
        self.names
            .get(user)
            .map(String::as_str)
            .filter(|name| !name.is_empty())
    }
}
