//! Who reads what is sent to a target, or stored in a session.

use peacrab::base::{SessionKey, Target};
use peacrab::sandbox::{Role, session_prefix};

use super::directory::Directory;
use super::person::Person;

impl Directory {
    /// The member or guest whose own conversation this is.
    pub fn non_owner_in(&self, session: &SessionKey) -> Option<(&str, Person)> {
        let by_token = self
            .everyone()
            .into_iter()
            .find(|name| session.name.starts_with(&session_prefix(name)));
        let found = match (by_token, Target::try_from(session.name.clone())) {
            (Some(name), _) => Some((name, self.person(name).ok()?)),
            (None, Ok(Target::Chat(chat))) => self.person_in(&chat),
            _ => None,
        };
        found.filter(|(_, person)| person.role != Role::Owner)
    }

    /// Whether someone who is kept from the owner's memory may read it. Without people, nobody is.
    pub fn has_outsiders(&self, target: &Target) -> bool {
        let owners = self.owners_chat().and_then(|chat| self.reach(&chat).ok());
        match self.reach(target) {
            _ if self.everyone().is_empty() => false,
            Ok(Target::Session(session)) => self.non_owner_in(&session).is_some(),
            Ok(Target::Chat(chat)) => match self.person_in(&chat) {
                Some((_, person)) => person.role != Role::Owner,
                None if self.first_id().is_some()
                    && self.id_in(&chat).as_deref() == self.first_id() =>
                {
                    false
                }
                None => owners != Some(Target::Chat(chat)),
            },
            _ => true,
        }
    }

    /// The person who alone reads what is sent there.
    pub fn reader_of(&self, target: &Target) -> Option<(&str, Person)> {
        match self.reach(target).ok()? {
            Target::Chat(chat) => self.person_in(&chat),
            Target::Session(session) => self.non_owner_in(&session),
            Target::Person(_) => None,
        }
    }

    /// Whether this was a private chat, and has gained members.
    pub fn has_become_group(&self, target: &Target) -> bool {
        let Target::Chat(chat) = target else {
            return false;
        };
        self.peer(chat).is_ok_and(|peer| {
            self.pairings
                .groups
                .contains(&format!("{}:{}", chat.channel, peer.room))
        })
    }

    /// Where what `person` asked for in private goes now.
    pub fn in_private(&self, target: &Target, person: Option<&str>) -> Option<Target> {
        if !self.has_become_group(target) {
            return Some(target.clone());
        }
        let elsewhere = person
            .map(|name| Target::Person(name.to_owned()))
            .or(self.owners_chat());
        elsewhere.filter(|other| !self.has_become_group(other))
    }
}
