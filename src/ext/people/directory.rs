//! The people of a household: those in the config, in `allowFrom`, and those who were paired.

use std::collections::{BTreeMap, BTreeSet};

use peacrab::base::{Code, Result, Target, invalid, text};
use peacrab::config::Config;
use peacrab::sandbox::Role;

use super::channels::{ChannelConfig, ChannelKind};
use super::pairings::PairingStore;
use super::person::Person;

#[derive(Clone, Default)]
pub struct Directory {
    pub owner: Option<Target>,
    pub people: BTreeMap<String, Person>,
    pub chat_tokens: Vec<String>,
    /// The ids in `allowFrom`, by the names that are made from them.
    pub allowed: BTreeMap<String, String>,
    pub pairings: PairingStore,
    /// The channels that have a section, by name.
    pub channels: BTreeMap<String, ChannelConfig>,
    /// The chat services of this build.
    pub channel_kinds: Vec<ChannelKind>,
}

pub trait HasDirectory {
    fn directory(&self) -> &Directory;

    /// Refuses a target that nothing could be delivered to.
    fn check_target(&self, target: &Target) -> Result<()>;
}

impl HasDirectory for Config {
    fn directory(&self) -> &Directory {
        self.section()
    }

    fn check_target(&self, target: &Target) -> Result<()> {
        let session = self.directory().session_of(target)?;
        if let Target::Chat(chat) = target
            && !self.directory().channels.contains_key(&chat.channel)
        {
            return Err(invalid(format!(
                "{chat} needs a `{}` section in the config.",
                chat.channel
            )));
        }
        self.agent(&session.agent).map(drop)
    }
}

impl Directory {
    /// Someone in `people` or paired, with the ids that were paired. For everything else the config wins.
    pub(super) fn named(&self, name: &str) -> Option<Person> {
        let paired = || {
            let rights = self.pairings.rights.get(name).cloned().unwrap_or_default();
            self.pairings.roles.get(name).map(|&role| Person {
                role,
                grant: rights.grant,
                deny: rights.deny,
                ..Person::default()
            })
        };
        let mut person = self.people.get(name).cloned().or_else(paired)?;
        let paired_ids = self.pairings.ids.iter();
        let own = paired_ids.filter(|(id, holder)| *holder == name && !self.lists_id(id));
        person.ids.extend(own.map(|(id, _)| id.clone()));
        Some(person)
    }

    pub fn person(&self, name: &str) -> Result<Person> {
        let unnamed = || {
            let (_, id) = self.unnamed().find(|(own, _)| *own == name)?;
            Some(Person {
                role: Role::Member,
                ids: vec![id.to_owned()],
                ..Person::default()
            })
        };
        self.named(name).or_else(unnamed).ok_or_else(|| {
            Code::NotFound.error(format!(
                "There is no person `{}`.{} `peacrab people` lists them.",
                text::preview(name, 64),
                text::suggestion(name, self.everyone())
            ))
        })
    }

    pub fn everyone(&self) -> BTreeSet<&str> {
        let names = self.people.keys().chain(self.pairings.roles.keys());
        let unnamed = self.unnamed().map(|(name, _)| name);
        names.map(String::as_str).chain(unnamed).collect()
    }

    pub fn has_had_people(&self) -> bool {
        !(self.everyone().is_empty() && self.pairings.holders.is_empty())
    }

    /// In the order in which they were paired, and otherwise by name.
    pub fn owners(&self) -> Vec<&str> {
        let is_owner = |name: &&str| self.person(name).is_ok_and(|own| own.role == Role::Owner);
        let mut owners: Vec<_> = self.everyone().into_iter().filter(is_owner).collect();
        owners.sort_by_key(|name| {
            self.pairings
                .owners
                .iter()
                .position(|own| own == name)
                .unwrap_or(usize::MAX)
        });
        owners
    }

    /// Whether the config itself gives this id to someone.
    pub fn lists_id(&self, id: &str) -> bool {
        let mut ids = self.people.values().flat_map(|person| &person.ids);
        ids.any(|own| own == id)
    }

    /// Who in `people`, or by pairing, has the id `<channel>:<user>`.
    pub(super) fn name_with(&self, id: &str) -> Option<&str> {
        let mut listed = self.people.iter();
        let listed = listed.find(|(_, person)| person.ids.iter().any(|own| own == id));
        let name = listed.map(|(name, _)| name).or(self.pairings.ids.get(id))?;
        let is_known = self.people.contains_key(name) || self.pairings.roles.contains_key(name);
        is_known.then_some(name)
    }

    pub fn person_with(&self, id: &str) -> Option<(&str, Person)> {
        let unnamed = || Some(self.unnamed().find(|(_, own)| *own == id)?.0);
        let name = self.name_with(id).or_else(unnamed)?;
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
        ids.chain(self.first_id().map(str::to_owned))
            .filter_map(|id| id.strip_prefix(&prefix).map(str::to_owned))
            .collect()
    }
}
