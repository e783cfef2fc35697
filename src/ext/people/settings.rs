//! Reading and checking `owner`, `people` and `chatTokens`.

use std::collections::BTreeSet;

use peacrab::base::{Result, Target, invalid, is_identifier, masks, memo};
use peacrab::config::{
    Checked, Config, ConfigError, Document, Section, listed_zone, passes, require,
};
use peacrab::limits::SHORTEST_SECRET;
use peacrab::sandbox::Role;

use super::allow_from::name_for;
use super::directory::{Directory, HasDirectory};
use super::pairings::PAIRINGS_FILE;

pub const SECTION: Section = Section {
    keys: &["owner", "people", "chatTokens"],
    read,
    check,
};

fn read(document: &Document, config: &mut Config) -> Checked {
    let directory = Directory {
        owner: document.get("owner")?,
        people: document.object("people")?,
        chat_tokens: document.get("chatTokens")?,
        pairings: memo::read(&config.home.join(PAIRINGS_FILE)).map_err(ConfigError::Elsewhere)?,
        ..Directory::default()
    };
    for (index, token) in directory.chat_tokens.iter().enumerate() {
        masks::register("chatToken", token);
        require(
            token.trim().len() >= SHORTEST_SECRET,
            format!("chatTokens[{index}]"),
            "has under 8 characters; use a long random string",
        )?;
    }
    for person in directory.people.values() {
        masks::register("token", person.token.as_deref().unwrap_or(""));
    }
    config.set_section(directory);
    Ok(())
}

fn check(config: &mut Config) -> Checked {
    let mut directory = config.directory().clone();
    for (name, channel) in &directory.channels {
        let ids = channel
            .allow_from
            .iter()
            .map(|user| format!("{name}:{user}"));
        directory.allowed.extend(ids.map(|id| (name_for(&id), id)));
    }
    check_people(config, &mut directory)?;
    if !directory.everyone().is_empty() {
        passes(check_people_folder(config), "people")?;
    }
    // A chat may be named before its channel is set up, and a person before they are paired.
    // Until then notices go to the log.
    if let Some(owner) = directory
        .owner
        .as_ref()
        .filter(|owner| !matches!(owner, Target::Person(_)))
    {
        passes(
            directory
                .session_of(owner)
                .and_then(|key| config.agent(&key.agent)),
            "owner",
        )?;
    }
    config.set_section(directory);
    Ok(())
}

/// A config without people may have its own use for that name in the home.
pub fn check_people_folder(config: &Config) -> Result<()> {
    let ours = config.home.join("people");
    let agents = config.agents.values();
    let folders = agents.flat_map(|agent| agent.read_dirs.iter().chain([&agent.workspace]));
    match folders
        .chain(&config.skills.dirs)
        .find(|folder| folder.starts_with(&ours))
    {
        Some(folder) => Err(invalid(format!(
            "The config names {}, where people's own files are kept. Move that folder elsewhere.",
            folder.display()
        ))),
        None => Ok(()),
    }
}

/// Gives each id its canonical form, and refuses what could be taken for two people.
fn check_people(config: &Config, directory: &mut Directory) -> Checked {
    let mut people = std::mem::take(&mut directory.people);
    let mut taken: BTreeSet<String> = directory
        .chat_tokens
        .iter()
        .map(|t| t.trim().into())
        .collect();
    for (name, person) in &mut people {
        let key = format!("people.{name}");
        require(
            is_identifier(name),
            &key,
            "the key has 1 to 64 letters, digits, - and _; put the full name in `name`",
        )?;
        for (index, id) in person.ids.iter_mut().enumerate() {
            let key = format!("{key}.ids[{index}]");
            *id = directory
                .user_id(id)
                .map_err(|error| ConfigError::Key(key.clone(), error.message))?;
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
        require(
            person
                .time_zone
                .iter()
                .all(|zone| listed_zone(zone).is_some()),
            format!("{key}.timeZone"),
            "this box has no such zone; use a name such as Europe/Oslo",
        )?;
        if let Some(Err(error)) = person.agent.as_ref().map(|agent| config.agent(agent)) {
            return Err(ConfigError::Key(format!("{key}.agent"), error.message));
        }
    }
    // An entry under the name that an id in `allowFrom` has is that user's.
    for (name, id) in &directory.allowed {
        if let Some(person) = people.get_mut(name).filter(|_| !taken.contains(id)) {
            person.ids.push(id.clone());
        }
    }
    directory.people = people;
    check_owners_chat(directory)
}

/// Notices may quote anyone, and must not go to someone who sees only their own.
fn check_owners_chat(directory: &Directory) -> Checked {
    let reader = match &directory.owner {
        Some(Target::Person(name)) => directory.person(name).ok(),
        Some(Target::Chat(chat)) => directory.person_in(chat).map(|(_, person)| person),
        Some(session @ Target::Session(_)) => {
            let session = directory.session_of(session).ok();
            session.and_then(|key| Some(directory.non_owner_in(&key)?.1))
        }
        None => None,
    };
    require(
        reader.is_none_or(|person| person.role == Role::Owner),
        "owner",
        "this is the chat of someone whose role is not owner; name an owner's chat",
    )
}
