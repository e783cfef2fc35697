//! The people of a household: those in the config, and those who were paired.

use std::collections::BTreeSet;

use super::explain::{Checked, Mistake, require};
use super::person::{Person, Role};
use super::schema::Config;
use crate::base::address::{Target, is_identifier};
use crate::base::error::{Code, Result};
use crate::base::text;
use crate::limits::SHORTEST_SECRET;

impl Config {
    /// With the ids that were paired. For everything else the config wins.
    pub fn person(&self, name: &str) -> Result<Person> {
        let paired = || {
            self.roster.roles.get(name).map(|&role| Person {
                role,
                ..Person::default()
            })
        };
        let mut person = self.people.get(name).cloned().or_else(paired);
        let mut person = person.take().ok_or_else(|| {
            Code::NotFound.error(format!(
                "There is no person `{}`.{} `peacrab people` lists them.",
                text::preview(name, 64),
                text::suggestion(name, self.everyone())
            ))
        })?;
        let paired_ids = self.roster.ids.iter();
        let own = paired_ids.filter(|(id, holder)| *holder == name && !self.lists_id(id));
        person.ids.extend(own.map(|(id, _)| id.clone()));
        Ok(person)
    }

    pub fn everyone(&self) -> BTreeSet<&str> {
        let names = self.people.keys().chain(self.roster.roles.keys());
        names.map(String::as_str).collect()
    }

    /// Whether the config itself gives this id to someone.
    pub fn lists_id(&self, id: &str) -> bool {
        let mut ids = self.people.values().flat_map(|person| &person.ids);
        ids.any(|own| own == id)
    }

    /// Who has the id `<channel>:<user>`.
    pub fn person_with(&self, id: &str) -> Option<(&str, Person)> {
        let mut listed = self.people.iter();
        let name = match listed.find(|(_, person)| person.ids.iter().any(|own| own == id)) {
            Some((name, _)) => name,
            None => self.roster.ids.get(id)?,
        };
        Some((name, self.person(name).ok()?))
    }

    /// What the model calls them.
    pub fn name_of(&self, person: &str) -> String {
        let given = self.people.get(person).and_then(|own| own.name.as_deref());
        text::preview(given.unwrap_or(person), 64)
    }

    /// The users of a channel who are served, by their ids there.
    pub fn served_on(&self, channel: &str) -> BTreeSet<String> {
        let prefix = format!("{channel}:");
        let people = self
            .everyone()
            .into_iter()
            .flat_map(|name| self.person(name));
        let ids = people.flat_map(|person| person.ids);
        let allowed = self.channels.get(channel).into_iter();
        ids.filter_map(|id| id.strip_prefix(&prefix).map(str::to_owned))
            .chain(allowed.flat_map(|own| own.allow_from.clone()))
            .collect()
    }

    /// For `doctor`. Two ids may be one human, which only `people` can say.
    pub fn shared_memory_warning(&self) -> Option<String> {
        let is_owner = |name: &&str| self.person(name).is_ok_and(|own| own.role == Role::Owner);
        let owners = self
            .everyone()
            .into_iter()
            .filter(is_owner)
            .map(str::to_owned);
        let allowed = self.channels.iter().flat_map(|(name, channel)| {
            channel
                .allow_from
                .iter()
                .map(move |user| format!("{name}:{user}"))
        });
        let unnamed = allowed.filter(|id| self.person_with(id).is_none());
        let sharers: Vec<String> = owners.chain(unnamed).collect();
        (sharers.len() > 1).then(|| {
            format!(
                "{} share the owner's files and memory. To keep someone apart, run `peacrab pair NAME --role member`, or list them in `people`.",
                text::preview(&sharers.join(", "), 300)
            )
        })
    }

    /// Gives each id its one true spelling, and refuses what could be taken for two people.
    pub(super) fn check_people(&mut self) -> Checked {
        let mut people = std::mem::take(&mut self.people);
        let mut taken: BTreeSet<String> =
            self.chat_tokens.iter().map(|t| t.trim().into()).collect();
        for (name, person) in &mut people {
            let key = format!("people.{name}");
            require(
                is_identifier(name),
                &key,
                "the key has 1 to 64 letters, digits, - and _; put the full name in `name`",
            )?;
            for (index, id) in person.ids.iter_mut().enumerate() {
                let key = format!("{key}.ids[{index}]");
                *id = self
                    .user_id(id)
                    .map_err(|error| Mistake::Key(key.clone(), error.message))?;
                require(taken.insert(id.clone()), key, "this id is given twice")?;
            }
            if let Some(token) = &mut person.token {
                *token = token.trim().to_owned();
                require(
                    token.len() >= SHORTEST_SECRET && taken.insert(token.clone()),
                    format!("{key}.token"),
                    "use a long random string that nobody else has",
                )?;
            }
            if let Some(Err(error)) = person.agent.as_ref().map(|agent| self.agent(agent)) {
                return Err(Mistake::Key(format!("{key}.agent"), error.message));
            }
        }
        self.people = people;
        self.check_owners_chat()
    }

    /// Notices may quote anyone, and must not go to someone who sees only their own.
    fn check_owners_chat(&self) -> Checked {
        let reader = match &self.owner {
            Some(Target::Person(name)) => self.person(name).ok(),
            Some(Target::Chat(chat)) => self.person_in(chat).map(|(_, person)| person),
            Some(session @ Target::Session(_)) => {
                let session = self.session_of(session).ok();
                session.and_then(|key| Some(self.lodger_in(&key)?.1))
            }
            None => None,
        };
        require(
            reader.is_none_or(|person| person.role == Role::Owner),
            "owner",
            "this is the chat of someone whose role is not owner; name an owner's chat",
        )
    }
}
