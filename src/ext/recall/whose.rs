//! Whose a conversation is. A search finds only those that belong to whoever asks.

use peacrab::agent::transcript::Settings;
use peacrab::base::{SessionKey, Target};
use peacrab::config::Config;
use peacrab::sandbox::{Grant, Role, Scope};

use crate::ext::people::HasDirectory;

#[derive(Clone, PartialEq)]
pub enum Whose {
    /// Whoever has the owner's token, and the person in the owner's chat.
    Owner,
    Person(String),
    /// A chat token, by its prefix.
    Token(String),
    Group(SessionKey),
    /// Someone known only by their session: a user in `allowFrom`, or one of another program's users.
    Stranger(SessionKey),
}

/// The sessions of the owner's own front ends. Any other name with a colon is `<channel>:<peer>`.
const OWNERS_FRONT_ENDS: [&str; 3] = ["web", "cli", "job"];

impl Whose {
    /// By a session's name, and its settings at the time.
    pub fn of(config: &Config, key: &SessionKey, settings: &Settings) -> Whose {
        let parts: Vec<&str> = key.name.split(':').collect();
        let owners_session = || {
            config
                .directory()
                .owners_chat()
                .and_then(|chat| config.directory().session_of(&chat).ok())
        };
        match (&settings.person, &parts[..]) {
            _ if settings.group => Whose::Group(key.clone()),
            (Some(name), _) => Whose::person(config, name),
            (_, ["person", name, ..]) => Whose::person(config, name),
            (_, [prefix, _]) if prefix.starts_with("chat-") => Whose::Token((*prefix).to_owned()),
            (_, [_]) => Whose::Owner,
            (_, [front, ..]) if OWNERS_FRONT_ENDS.contains(front) => Whose::Owner,
            _ if owners_session().is_some_and(|own| own.name == key.name) => Whose::Owner,
            _ => Whose::Stranger(key.clone()),
        }
    }

    /// For a run with this grant in the session `key`.
    pub fn asking(config: &Config, key: &SessionKey, grant: &Grant) -> Whose {
        let settings = Settings {
            group: grant.scope() == Scope::Group,
            person: grant.caller.person().map(str::to_owned),
            ..Settings::default()
        };
        match Whose::of(config, key, &settings) {
            // Such as the job of a user in `allowFrom`.
            Whose::Owner if !grant.caller.is_owner() => Whose::Stranger(key.clone()),
            whose => whose,
        }
    }

    fn person(config: &Config, name: &str) -> Whose {
        let is_owner = |name: &str| {
            config
                .directory()
                .person(name)
                .is_ok_and(|person| person.role == Role::Owner)
        };
        let first_owner = match config.directory().owners_chat() {
            Some(Target::Person(name)) => Some(name),
            Some(Target::Chat(chat)) => config
                .directory()
                .person_in(&chat)
                .map(|(name, _)| name.to_owned()),
            _ => {
                let owners: Vec<_> = config
                    .directory()
                    .everyone()
                    .into_iter()
                    .filter(|name| is_owner(name))
                    .collect();
                (owners.len() == 1).then(|| owners[0].to_owned())
            }
        };
        if first_owner.as_deref() == Some(name) && is_owner(name) {
            Whose::Owner
        } else {
            Whose::Person(name.to_owned())
        }
    }
}
