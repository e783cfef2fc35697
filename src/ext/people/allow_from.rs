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

    /// The id that keeps the owner's files and memory: the one that `owner` names, or else the only one.
    pub fn first_id(&self) -> Option<&str> {
        let find = |id: &str| self.unnamed_ids().find(|own| *own == id);
        let named = match &self.owner {
            Some(Target::Chat(chat)) => self.id_in(chat),
            Some(Target::Person(_)) => return None,
            _ => None,
        };
        if let Some(id) = named.as_deref().and_then(find) {
            return Some(id);
        }
        if let Some(first) = self.pairings.first.as_deref().and_then(find) {
            return Some(first);
        }
        // An id that is added once there is an owner is not that owner's.
        let is_owner = |name: &str| self.named(name).is_some_and(|own| own.role == Role::Owner);
        let has_owner = self.pairings.owners.iter().any(|name| is_owner(name))
            || self
                .allowed
                .values()
                .filter_map(|id| self.name_with(id))
                .any(is_owner);
        let names_a_person = named.is_some_and(|id| self.name_with(&id).is_some());
        let is_alone = self.unnamed_ids().count() == 1 && !has_owner && !names_a_person;
        self.unnamed_ids().next().filter(|_| is_alone)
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
        let named = match &self.owner {
            Some(Target::Chat(owners)) => self.id_in(owners),
            _ => None,
        };
        let is_owner = named.is_some_and(|named| named == id || Some(named) == self.id_in(chat));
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
