//! Receiving. The token moves on only after all that came before it is in the journal.

use crate::ext::channels::rest;
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use peacrab::base::{percent_encode, text};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::in_room;
use super::incoming::{RoomReader, Whoami};
use super::rooms::{Joining, MatrixAccount, MatrixCursor, Members};
use crate::ext::channels::limits::CHANNEL_CATCH_UP;
use crate::ext::channels::{ApiError, Inbox, Payload, items_in, text_in};

const POLL: Duration = Duration::from_secs(50);
/// An event may have 64 KiB, and a page of these must fit `CHANNEL_REPLY_BYTES`.
const PAGE: usize = 50;
/// The rooms whose members are remembered.
const CACHED_ROOMS: usize = 50;

#[derive(Deserialize)]
struct SyncReply {
    next_batch: String,
    #[serde(default)]
    rooms: SyncedRooms,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SyncedRooms {
    join: BTreeMap<String, JoinedRoom>,
    invite: BTreeMap<String, Value>,
    leave: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JoinedRoom {
    timeline: Timeline,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Timeline {
    events: Vec<Value>,
    /// Older events were left out.
    limited: bool,
}

#[derive(Default)]
pub struct Syncer {
    me: Whoami,
    /// Ahead of the stored one while nothing has come that matters.
    since: Option<String>,
    members: HashMap<String, Members>,
}

impl Syncer {
    pub fn step(&mut self, account: &MatrixAccount, inbox: &Inbox) -> Result<(), ApiError> {
        if self.me.id.is_empty() {
            return self.sign_in(account);
        }
        if self.since.is_some() {
            offer_rooms(account, inbox)?;
        }
        let began = Instant::now();
        let SyncReply { next_batch, rooms } = self.fetch(account)?;
        for (room, invitation) in &rooms.invite {
            self.answer_invitation(account, inbox, room, invitation, &next_batch)?;
        }
        for room in rooms.leave.keys() {
            self.members.remove(room);
            RoomReader::forget(account, inbox, room)?;
        }
        // The first sync holds the account's past, which nobody is waiting to have answered.
        if let Some(since) = self.since.clone() {
            for (room, joined) in &rooms.join {
                self.read_room(
                    account,
                    inbox,
                    room,
                    &joined.timeline,
                    (&since, &next_batch),
                )?;
            }
        }
        let is_new = |timeline: &Timeline| {
            timeline.limited
                || timeline
                    .events
                    .iter()
                    .any(|event| event["sender"] != *self.me.id)
        };
        let has_new_events = rooms.join.values().any(|joined| is_new(&joined.timeline));
        let stored = account.marks.change(|marks| {
            let waiting = marks.joining.len();
            marks.joining.retain(|room, _| {
                !rooms.join.contains_key(room) && !rooms.leave.contains_key(room)
            });
            if has_new_events || marks.since.is_none() || marks.joining.len() < waiting {
                marks.since = Some(next_batch.clone());
            }
        });
        stored.map_err(ApiError::no_response)?;
        if rooms.join.is_empty() {
            rest::pace_poll(began);
        }
        self.since = Some(next_batch);
        Ok(())
    }

    fn sign_in(&mut self, account: &MatrixAccount) -> Result<(), ApiError> {
        let id = account.api.whoami()?;
        let profile = account
            .api
            .get(&format!("/profile/{}", percent_encode(&id)))
            .unwrap_or_default();
        let stored = account.marks.change(|marks| {
            if !marks.user.is_empty() && marks.user != id {
                *marks = MatrixCursor::default();
            }
            marks.user.clone_from(&id);
        });
        stored.map_err(ApiError::no_response)?;
        self.since = account.marks.read(|marks| marks.since.clone());
        self.me = Whoami {
            id,
            name: text_in(&profile["displayname"]).to_owned(),
        };
        Ok(())
    }

    fn fetch(&mut self, account: &MatrixAccount) -> Result<SyncReply, ApiError> {
        let nothing = json!({"types": []});
        let timeline = json!({"limit": if self.since.is_some() { 10 } else { 1 }});
        let room = json!({"timeline": timeline, "state": nothing, "ephemeral": nothing, "account_data": nothing});
        let filter = json!({"room": room, "presence": nothing, "account_data": nothing});
        let mut path = format!("/sync?filter={}", percent_encode(&filter.to_string()));
        if let Some(since) = &self.since {
            path += &format!(
                "&timeout={}&since={}",
                POLL.as_millis(),
                percent_encode(since)
            );
        }
        match account.api.call("GET", &path, Payload::Poll(POLL)) {
            Err(error) if error.status == 400 && self.since.take().is_some() => {
                log::warn!(
                    "Matrix: the homeserver has lost our place ({error}), so what was sent meanwhile is not fetched."
                );
                account
                    .marks
                    .change(|marks| marks.since = None)
                    .map_err(ApiError::no_response)?;
                Err(error)
            }
            reply => serde_json::from_value(reply?).map_err(ApiError::no_response),
        }
    }

    fn answer_invitation(
        &self,
        account: &MatrixAccount,
        inbox: &Inbox,
        room: &str,
        invitation: &Value,
        next: &str,
    ) -> Result<(), ApiError> {
        let events = items_in(&invitation["invite_state"]["events"]);
        let inviter = events
            .iter()
            .rfind(|event| self.me.is_made(event, "invite"))
            .map(|event| text_in(&event["sender"]));
        let is_welcome = inviter.is_some_and(|inviter| inbox.may_call(inviter));
        if is_welcome {
            let joining = Joining {
                from: self.since.as_deref().unwrap_or(next).to_owned(),
                is_before_invitation: self.since.is_some(),
            };
            let stored = account
                .marks
                .change(|marks| _ = marks.joining.entry(room.to_owned()).or_insert(joining));
            stored.map_err(ApiError::no_response)?;
        }
        let path = in_room(room, &[if is_welcome { "join" } else { "leave" }]);
        match account.api.call("POST", &path, Payload::Json(&json!({}))) {
            // Another server that is down for good must not stop all rooms.
            Err(error) if !matches!(error.status, 0 | 401 | 429) => {
                log::warn!(
                    "Matrix: the invitation to {} could not be answered: {error}",
                    text::preview(room, 100)
                );
                account
                    .marks
                    .change(|marks| _ = marks.joining.remove(room))
                    .map_err(ApiError::no_response)
            }
            answered => answered.map(drop),
        }
    }

    fn read_room(
        &mut self,
        account: &MatrixAccount,
        inbox: &Inbox,
        room: &str,
        timeline: &Timeline,
        (since, next): (&str, &str),
    ) -> Result<(), ApiError> {
        let joining = account.marks.read(|marks| marks.joining.get(room).cloned());
        let has_changed = timeline.limited
            || joining.is_some()
            || timeline
                .events
                .iter()
                .any(|event| event["type"] == "m.room.member");
        if has_changed || !self.members.contains_key(room) {
            if self.members.len() >= CACHED_ROOMS {
                self.members.clear();
            }
            self.members
                .insert(room.to_owned(), Members::of(&account.api, room)?);
        }
        let reader = RoomReader {
            account,
            inbox,
            me: &self.me,
            room,
            members: &self.members[room],
        };
        reader.check_privacy()?;
        // A room that is new to us comes with its past.
        let is_new = timeline
            .events
            .iter()
            .any(|event| self.me.is_made(event, "join"));
        if joining.is_none() && !timeline.limited && !is_new {
            return timeline
                .events
                .iter()
                .try_for_each(|event| reader.take(event));
        }
        let (mut from, mut is_before_us) = match joining {
            Some(joining) => (joining.from, joining.is_before_invitation),
            None => (since.to_owned(), false),
        };
        for _ in 0..CHANNEL_CATCH_UP / PAGE {
            let query = format!(
                "?dir=f&limit={PAGE}&from={}&to={}",
                percent_encode(&from),
                percent_encode(next)
            );
            let page = match account.api.get(&(in_room(room, &["messages"]) + &query)) {
                Err(error) if error.is_final() => break,
                page => page?,
            };
            for event in items_in(&page["chunk"]) {
                is_before_us &=
                    !self.me.is_made(event, "invite") && !self.me.is_made(event, "join");
                if !is_before_us {
                    reader.take(event)?;
                }
            }
            match page["end"].as_str().filter(|end| *end != from) {
                Some(end) => from = end.to_owned(),
                None => return Ok(()),
            }
        }
        log::warn!(
            "Matrix: some of what was said in {} while we were away could not be fetched.",
            text::preview(room, 100)
        );
        timeline
            .events
            .iter()
            .filter(|_| !is_before_us)
            .try_for_each(|event| reader.take(event))
    }
}

/// Apps encrypt the private chats that they start, so the bot starts them.
fn offer_rooms(account: &MatrixAccount, inbox: &Inbox) -> Result<(), ApiError> {
    for user in inbox.served() {
        if inbox.knows_private_chat(&user)
            || account.marks.read(|marks| marks.offered.contains(&user))
            || !inbox.is_first(&format!("offer {user}"))
        {
            continue;
        }
        match account.room_for(&user) {
            Ok(room) => inbox
                .note_chat(&room, Some(&user))
                .map_err(ApiError::no_response)?,
            Err(error) => log::warn!("Matrix: {user} could not be invited to a room: {error}"),
        }
    }
    Ok(())
}
