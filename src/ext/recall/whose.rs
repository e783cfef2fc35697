//! Whose a conversation is. A search finds only those that belong to whoever asks.

use peacrab::agent::transcript::Settings;
use peacrab::base::{SessionKey, Target};
use peacrab::config::Config;
use peacrab::sandbox::{Grant, Role, Scope};

use crate::ext::people::{AllowFrom, HasDirectory};

#[derive(Clone, PartialEq)]
pub enum Participant {
    /// Whoever has the owner's token, and the person in the owner's chat.
    Owner,
    Person(String),
    /// A chat token, by its prefix.
    Token(String),
    Group(SessionKey),
    /// Someone known only by their session: the only user in `allowFrom`, or one of another program's users.
    Stranger(SessionKey),
}

/// The sessions of the owner's own front ends. Any other name with a colon is `<channel>:<peer>`.
const OWNERS_FRONT_ENDS: [&str; 3] = ["web", "cli", "job"];

impl Participant {
    /// By a session's name, and its settings at the time.
    pub fn of(config: &Config, key: &SessionKey, settings: &Settings) -> Participant {
        let parts: Vec<&str> = key.name.split(':').collect();
        let owners_session = || {
            config
                .directory()
                .owners_chat()
                .and_then(|chat| config.directory().session_of(&chat).ok())
        };
        // What someone said before they were a person is theirs too.
        let holder = || match Target::try_from(key.name.clone()) {
            Ok(Target::Chat(chat)) => Some(config.directory().person_in(&chat)?.0.to_owned()),
            _ => None,
        };
        let is_named = |name: &String| !config.directory().allowed.contains_key(name);
        match (
            &settings.person.clone().filter(is_named).or_else(holder),
            &parts[..],
        ) {
            _ if settings.group => Participant::Group(key.clone()),
            (Some(name), _) if has_left(config, key, name) => Participant::Stranger(key.clone()),
            (Some(name), _) => Participant::person(config, name),
            (_, ["person", name, ..]) => Participant::person(config, name),
            (_, [prefix, _]) if prefix.starts_with("chat-") => {
                Participant::Token((*prefix).to_owned())
            }
            (_, [_]) => Participant::Owner,
            (_, [front, ..]) if OWNERS_FRONT_ENDS.contains(front) => Participant::Owner,
            _ if owners_session().is_some_and(|own| own.name == key.name) => Participant::Owner,
            _ => Participant::Stranger(key.clone()),
        }
    }

    /// For a run with this grant in the session `key`.
    pub fn asking(config: &Config, key: &SessionKey, grant: &Grant) -> Participant {
        let settings = Settings {
            group: grant.scope() == Scope::Group,
            person: grant.caller.person().map(str::to_owned),
            ..Settings::default()
        };
        match Participant::of(config, key, &settings) {
            // Such as the job of the only user in `allowFrom`, who is known by their chat.
            Participant::Owner if !grant.caller.is_owner() => {
                let chat = grant
                    .auth_source()
                    .and_then(AllowFrom::of)
                    .map(|user| user.chat());
                let theirs = chat.and_then(|chat| config.directory().session_of(&chat).ok());
                Participant::Stranger(theirs.unwrap_or(key.clone()))
            }
            whose => whose,
        }
    }

    fn person(config: &Config, name: &str) -> Participant {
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
                let owners = config.directory().owners();
                (owners.len() == 1).then(|| owners[0].to_owned())
            }
        };
        if first_owner.as_deref() == Some(name) && is_owner(name) {
            Participant::Owner
        } else {
            Participant::Person(name.to_owned())
        }
    }
}

/// Whether this is the chat of an earlier person of that name.
fn has_left(config: &Config, key: &SessionKey, name: &str) -> bool {
    let directory = config.directory();
    let Ok(Target::Chat(chat)) = Target::try_from(key.name.clone()) else {
        return false;
    };
    directory.pairings.reused.contains(name)
        && directory.channels.contains_key(&chat.channel)
        && directory
            .person_in(&chat)
            .is_none_or(|(now, _)| now != name)
}
