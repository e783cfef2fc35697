//! `allowFrom`, the short form of `people`. One of its ids may keep the owner's files and memory,
//! and every other is a member. This is part of the trusted base.

use peacrab::base::{Chat, Digest, Target, is_identifier, text};
use peacrab::sandbox::{AuthSource, Principal, Role};
use serde::{Deserialize, Serialize};

use super::directory::Directory;
use super::policy::caller_of;

/// Where a user was let in, so that their rights can be judged again.
#[derive(Serialize, Deserialize)]
pub struct AllowFrom {
    pub channel: String,
    pub user: String,
    /// The `owner` that made them speak for the owner, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<Target>,
}

impl AllowFrom {
    const KIND: &str = "allowFrom";

    pub fn of(source: &AuthSource) -> Option<AllowFrom> {
        source.data(AllowFrom::KIND)
    }

    pub fn source(&self) -> AuthSource {
        AuthSource::new(AllowFrom::KIND, self)
    }

    pub fn chat(&self) -> Target {
        Target::Chat(Chat {
            channel: self.channel.clone(),
            peer: self.user.clone(),
        })
    }
}

/// The name of the member with the id `<channel>:<user>`. No other id gives it.
pub fn name_for(id: &str) -> String {
    let plain = id.replacen(':', "-", 1);
    if is_identifier(&plain) && !id.contains('-') {
        return plain;
    }
    let words = id.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !word.is_empty()).take(2).collect();
    format!(
        "{}-{}",
        text::head(&words.join("-"), 40),
        Digest::of(id).hex(6)
    )
}

impl Directory {
    /// The ids in `allowFrom` that no named person has.
    fn unnamed_ids(&self) -> impl Iterator<Item = &str> {
        let ids = self.allowed.values().map(String::as_str);
        ids.filter(|id| self.name_with(id).is_none())
    }

    /// The user whose private chat this is, as `<channel>:<user>`, or else the room itself.
    pub fn id_in(&self, chat: &Chat) -> Option<String> {
        let (room, prefix) = (self.peer(chat).ok()?.room, format!("{}:", chat.channel));
        let mut chats = self.pairings.chats.iter();
        let noted = chats.find(|(id, peer)| id.starts_with(&prefix) && **peer == room);
        Some(noted.map_or(prefix + &room, |(id, _)| id.clone()))
    }

    /// The id, or the group, that `owner` names. A room counts as what it was when it was first seen,
    /// so that nobody becomes the owner by being left alone in it.
    fn named_by_owner(&self) -> Option<String> {
        let Some(Target::Chat(chat)) = &self.owner else {
            return None;
        };
        let seen = self
            .pairings
            .owners_room
            .as_ref()
            .filter(|(room, _)| *room == chat.to_string());
        seen.map(|(_, id)| id.clone()).or_else(|| self.id_in(chat))
    }

    /// Call after each message in `chat`, once it is noted whose that is.
    pub fn owners_room_after(&self, chat: &Chat) -> Option<(String, String)> {
        let is_it = |owners: &Chat| self.id_in(owners) == self.id_in(chat);
        match &self.owner {
            Some(Target::Chat(owners)) if is_it(owners) => {
                Some((owners.to_string(), self.named_by_owner()?))
            }
            _ => self.pairings.owners_room.clone(),
        }
    }

    /// The id that keeps the owner's files and memory: the one that `owner` names, or else the only one.
    pub fn first_id(&self) -> Option<&str> {
        let find = |id: &str| self.unnamed_ids().find(|own| *own == id);
        let named = self.named_by_owner();
        if let Some(id) = named.as_deref().and_then(find) {
            return Some(id);
        }
        if matches!(self.owner, Some(Target::Person(_)))
            || named.is_some_and(|id| self.name_with(&id).is_some())
        {
            return None;
        }
        if let Some(first) = self.pairings.first.as_deref().and_then(find) {
            return Some(first);
        }
        // Beside an owner who has an id of their own, no other is the only one.
        let mut named = self
            .people
            .keys()
            .chain(self.pairings.roles.keys())
            .filter_map(|name| self.named(name));
        let has_owner = named.any(|own| own.role == Role::Owner && !own.ids.is_empty());
        let only = self
            .unnamed_ids()
            .next()
            .filter(|_| self.allowed.len() == 1 && !has_owner);
        only.filter(|id| !self.was_no_owner(id))
    }

    /// The members that `allowFrom` makes, by name, with their ids.
    pub fn unnamed(&self) -> impl Iterator<Item = (&str, &str)> {
        let first = self.first_id();
        let all = self
            .allowed
            .iter()
            .map(|(name, id)| (name.as_str(), id.as_str()));
        all.filter(move |(_, id)| Some(*id) != first && self.name_with(id).is_none())
    }

    pub fn is_unnamed(&self, name: &str) -> bool {
        self.allowed.contains_key(name) && !self.people.contains_key(name)
    }

    /// Who the user with this id is in `chat`. `None` for a stranger. The first id answers approvals only
    /// if `owner` is their chat, or the group that they write in.
    pub fn caller_in(&self, id: &str, chat: &Chat) -> Option<Principal> {
        if let Some((name, person)) = self.person_with(id) {
            return Some(caller_of(name, &person));
        }
        self.first_id().filter(|first| *first == id)?;
        let is_owner = self
            .named_by_owner()
            .is_some_and(|named| named == id || Some(named) == self.id_in(chat));
        Some(if is_owner {
            Principal::Owner
        } else {
            Principal::Allowed
        })
    }

    /// For `doctor`: how an id that has become a member gets the owner's files and memory.
    pub fn advice_on_unnamed(&self) -> Option<String> {
        let ids: Vec<_> = self.unnamed().map(|(_, id)| id).collect();
        let first = ids.first()?;
        let line = if self.owners_chat().is_none() {
            format!("\"owner\": \"{first}\"")
        } else {
            format!("\"people\": {{\"me\": {{\"role\": \"owner\", \"ids\": [\"{first}\"]}}}}")
        };
        Some(format!(
            "In allowFrom, each of these is a member, with files and a memory of their own: {}. To give one the owner's, put this in the config: {line}",
            text::preview(&ids.join(", "), 300)
        ))
    }
}
