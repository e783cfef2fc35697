//! What one event means: a message for the agent, an answer to an approval, or nothing for us.

use peacrab::agent::Answer;
use peacrab::base::Result;
use peacrab::sandbox::Scope;
use serde_json::Value;

use super::api::in_room;
use super::content::{self, APPROVAL_FIELD};
use super::rooms::{MatrixAccount, Members};
use crate::ext::channels::limits::CHANNEL_CHATS;
use crate::ext::channels::{
    ApiError, InboundMessage, Inbox, MessageContent, Speaker, edited, items_in, text_in, words,
};

const CANNOT_DECRYPT: &str = "I cannot read encrypted rooms, so I have not seen that message. \
    Write to me in the room that I have invited you to, or make a room without encryption and invite me.";

#[derive(Default)]
pub struct Whoami {
    pub id: String,
    pub name: String,
}

impl Whoami {
    /// Whether this event gives us that membership.
    pub fn is_made(&self, event: &Value, membership: &str) -> bool {
        event["type"] == "m.room.member"
            && event["state_key"] == *self.id
            && event["content"]["membership"] == membership
    }

    /// The words after the name by which apps begin a mention, if they begin so.
    fn after_call<'a>(&self, words: &'a str, name_in_room: &str) -> Option<&'a str> {
        let local = self.id.split(':').next().unwrap_or("");
        let names = [
            &self.id,
            name_in_room,
            &self.name,
            local,
            local.trim_start_matches('@'),
        ];
        names
            .into_iter()
            .filter(|name| !name.is_empty())
            .find_map(|name| {
                let (start, rest) = words.split_at_checked(name.len())?;
                let is_set_off = rest.is_empty()
                    || rest.starts_with([':', ','])
                    || (name.starts_with('@') && rest.starts_with(' '));
                let is_longer_id = name == local
                    && rest.starts_with(':')
                    && !rest.starts_with(": ")
                    && rest.len() > 1;
                (start.eq_ignore_ascii_case(name) && is_set_off && !is_longer_id)
                    .then(|| rest.trim_start_matches([':', ',']))
            })
    }
}

pub struct RoomReader<'a> {
    pub account: &'a MatrixAccount,
    pub inbox: &'a Inbox,
    pub me: &'a Whoami,
    pub room: &'a str,
    pub members: &'a Members,
}

impl RoomReader<'_> {
    /// Nothing for one person goes to this room any more.
    pub fn forget(account: &MatrixAccount, inbox: &Inbox, room: &str) -> Result<(), ApiError> {
        let forgotten = account
            .marks
            .change(|marks| marks.made.retain(|_, own| own != room));
        forgotten
            .and_then(|()| inbox.note_chat(room, None))
            .map_err(ApiError::no_response)
    }

    pub fn check_privacy(&self) -> Result<(), ApiError> {
        match self.members.only_other(&self.me.id) {
            Some(user) if self.inbox.may_have_chat(user, self.room) => Ok(()),
            _ => RoomReader::forget(self.account, self.inbox, self.room),
        }
    }

    /// An error means that the event must come again.
    pub fn take(&self, event: &Value) -> Result<(), ApiError> {
        let sender = text_in(&event["sender"]);
        if sender == self.me.id {
            return Ok(());
        }
        let speaker = Speaker {
            id: sender.to_owned(),
            peer: self.room.to_owned(),
            name: self.members.name_of(sender).map(str::to_owned),
            scope: Scope::of(self.members.only_other(&self.me.id) != Some(sender)),
        };
        let (key, content) = (
            format!("matrix-{}", text_in(&event["event_id"])),
            &event["content"],
        );
        let taken = match text_in(&event["type"]) {
            "m.room.encrypted" => return self.explain_encryption(&speaker, &key),
            "m.reaction" => self.take_reaction(&speaker, &key, &content["m.relates_to"]),
            _ if content::is_message(event) => return self.take_message(&speaker, &key, content),
            _ => Ok(()),
        };
        taken.map_err(ApiError::no_response)
    }

    fn take_message(&self, speaker: &Speaker, key: &str, content: &Value) -> Result<(), ApiError> {
        let is_edit = content["m.relates_to"]["rel_type"] == "m.replace";
        let latest = if is_edit {
            &content["m.new_content"]
        } else {
            content
        };
        let mut shown = content::shown(latest);
        let said = shown.describe();
        let called = self.me.after_call(
            shown.text.trim(),
            self.members.name_of(&self.me.id).unwrap_or(""),
        );
        let is_call = called.is_some();
        shown.text = words::with_slash(called.unwrap_or(&shown.text));
        // The id is also in what older apps put before a reply.
        let is_mention = items_in(&latest["m.mentions"]["user_ids"])
            .iter()
            .any(|user| *user == *self.me.id)
            || [&latest["body"], &latest["formatted_body"]]
                .into_iter()
                .any(|body| self.names_us(text_in(body)));
        let is_for_us = speaker.scope == Scope::Private
            || is_call
            || is_mention
            || words::is_command(&shown.text)
            || (self.inbox.is_served(speaker) && self.follows_ours(content)?);
        // Bots send notices, and two that answered each other would never stop.
        if !is_for_us || latest["msgtype"] == "m.notice" {
            self.inbox.add_group_context(speaker, key, &said);
            return Ok(());
        }
        let words = shown.text.clone();
        let taken = self.inbox.take(speaker, key, &words, || {
            if is_edit {
                return edited();
            }
            let quoted = content::replied_to(content)
                .map(|id| self.quote(id))
                .into_iter()
                .collect();
            Ok(words::or_help(
                InboundMessage { own: shown, quoted },
                is_call,
            ))
        });
        taken.map_err(ApiError::no_response)
    }

    /// Whether it replies to a message of ours, or stands in a thread under one.
    fn follows_ours(&self, content: &Value) -> Result<bool, ApiError> {
        let mut earlier = vec![content::replied_to(content), content::thread_of(content)];
        earlier.dedup();
        for id in earlier.into_iter().flatten() {
            match self.event(id) {
                Ok(event) if event["sender"] == *self.me.id => return Ok(true),
                Err(error) if matches!(error.status, 0 | 429) => return Err(error),
                _ => {}
            }
        }
        Ok(false)
    }

    fn names_us(&self, body: &str) -> bool {
        let goes_on = |rest: &str| {
            rest.trim_start_matches(['.', '-'])
                .starts_with(|c: char| c.is_ascii_alphanumeric())
        };
        body.split(&self.me.id).skip(1).any(|rest| !goes_on(rest))
    }

    fn event(&self, id: &str) -> Result<Value, ApiError> {
        self.account.api.get(&in_room(self.room, &["event", id]))
    }

    fn quote(&self, id: &str) -> (String, MessageContent) {
        let Ok(event) = self.event(id) else {
            return words::unavailable_quote();
        };
        let author = text_in(&event["sender"]);
        let source = words::replying_to(
            self.members.name_of(author).unwrap_or(author),
            author == self.me.id,
        );
        (source, content::shown(&event["content"]))
    }

    fn take_reaction(&self, speaker: &Speaker, key: &str, relation: &Value) -> Result<()> {
        let answer = match text_in(&relation["key"]).chars().next() {
            _ if !self.inbox.is_served(speaker) => return Ok(()),
            Some('👍') => Answer::Once,
            Some('💯') => Answer::Always,
            Some('👎') => Answer::No,
            _ => return Ok(()),
        };
        let question = self
            .event(text_in(&relation["event_id"]))
            .unwrap_or_default();
        // Anyone can put that field in a message of their own.
        let id = question["content"][APPROVAL_FIELD]
            .as_str()
            .filter(|_| question["sender"] == *self.me.id);
        match id.and_then(|id| self.inbox.answer_approval(speaker, id, answer)) {
            Some(said) => self.inbox.tell(self.room, key, said),
            None => Ok(()),
        }
    }

    /// In a group it is said once, since nothing shows which of its messages are for us.
    fn explain_encryption(&self, speaker: &Speaker, key: &str) -> Result<(), ApiError> {
        let (marks, sender) = (&self.account.marks, &speaker.id);
        let is_owed = (speaker.scope == Scope::Private && self.inbox.is_served(speaker))
            || !marks.read(|marks| marks.explained.contains(self.room));
        if !is_owed || !self.inbox.may_call(sender) {
            return Ok(());
        }
        if let Err(error) = self.account.room_for(sender) {
            log::warn!("Matrix: a room without encryption could not be made: {error}");
        }
        let told = self
            .inbox
            .note_chat(self.room, None)
            .and_then(|()| self.inbox.tell(self.room, key, CANNOT_DECRYPT));
        let noted = told.and_then(|()| {
            marks.change(|marks| {
                if marks.explained.len() >= CHANNEL_CHATS {
                    marks.explained.pop_first();
                }
                marks.explained.insert(self.room.to_owned());
            })
        });
        noted.map_err(ApiError::no_response)
    }
}
