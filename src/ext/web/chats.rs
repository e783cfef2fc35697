//! `/v1/chats`: the sessions, by whose they are. A member can read their chats on other channels here,
//! from the point at which they began to speak in them as who they are today.

use std::fs::File;

use peacrab::agent::transcript::{Custom, Entry, Settings, first_entries, missing, path_of};
use peacrab::base::{Backwards, Code, Result, SessionKey, Target, records};
use peacrab::config::Config;
use peacrab::http::{Response, RouteCall};
use peacrab::sandbox::Principal;
use peacrab::sys;
use serde_json::{Value, json};

use crate::ext::events::record;
use crate::ext::people::{HasDirectory, name_for};
use crate::ext::recall::routes::best_of_each;
use crate::ext::sessions::browse;

#[derive(PartialEq)]
enum Whose {
    Callers,
    Person(String),
    /// Someone who is no longer here.
    Removed,
}

/// The owner's own token stands for the first owner.
pub fn is_me(config: &Config, caller: &Principal, name: &str) -> bool {
    let first_owner = || config.directory().owners().first().copied();
    caller.person().or_else(first_owner) == Some(name)
}

/// For a chat on a channel, the id of its user, or of the room if that has no one user.
fn id_in(config: &Config, key: &SessionKey) -> Option<String> {
    match Target::try_from(key.name.clone()) {
        Ok(Target::Chat(chat)) => config.directory().id_in(&chat),
        _ => None,
    }
}

fn whose(config: &Config, caller: &Principal, key: &SessionKey) -> Whose {
    let (directory, id) = (config.directory(), id_in(config, key));
    let by_token = key
        .name
        .strip_prefix("person:")
        .and_then(|rest| rest.split(':').next());
    let by_id = || Some(directory.person_with(id.as_ref()?)?.0);
    let first_person = || {
        let file = File::open(path_of(&config.home, key)).ok()?;
        first_entries(&file).find_map(|body| Settings::from_body(&body)?.person)
    };
    // An owner's chat on the page has no mark in its key.
    let owners = directory.owners();
    let by_first_message = || {
        let began = (owners.len() > 1 && key.name.starts_with("web:")).then(first_person)?;
        let mut all = owners.iter().copied();
        all.find(|own| began.as_deref().is_none_or(|name| name == *own))
    };
    match by_token.or_else(by_id).or_else(by_first_message) {
        Some(name) if is_me(config, caller, name) => Whose::Callers,
        Some(name) if directory.person(name).is_ok() => Whose::Person(name.to_owned()),
        Some(_) => Whose::Removed,
        None if id.is_some()
            && id.as_deref() != directory.first_id()
            && first_person().is_some() =>
        {
            Whose::Removed
        }
        None => Whose::Callers,
    }
}

/// Whether this is a member's or a guest's own private chat on a channel.
pub fn reads_along(config: &Config, caller: &Principal, key: &SessionKey) -> bool {
    let holder = id_in(config, key).and_then(|id| Some(config.directory().person_with(&id)?.0));
    holder.is_some() && holder == caller.non_owner()
}

/// Whether the caller may read what a session holds under these settings. A chat may have been
/// someone else's, or a group, or theirs while they had the owner's memory.
fn may_read(config: &Config, caller: &Principal, key: &SessionKey, settings: &Settings) -> bool {
    let spoke_as_today = || {
        let (name, id) = (caller.non_owner()?, id_in(config, key)?);
        let (user, speaker) = (id.split_once(':')?.1, settings.speaker.as_deref()?);
        let as_unnamed = speaker == user && settings.person == Some(name_for(&id));
        let as_named =
            speaker == format!("{user} as {name}") && settings.person.as_deref() == Some(name);
        Some(!settings.group && (as_unnamed || as_named))
    };
    caller.may_see(key) || (reads_along(config, caller, key) && spoke_as_today() == Some(true))
}

/// Where the part of a transcript begins that the caller may read. It goes on to the end.
fn readable_from(
    config: &Config,
    caller: &Principal,
    key: &SessionKey,
    file: &File,
    end: u64,
) -> u64 {
    if caller.may_see(key) {
        return 0;
    }
    let mut from = u64::MAX;
    for (offset, line) in Backwards::new(file, end).map_while(std::io::Result::ok) {
        if sys::find(
            &line,
            format!("\"customType\":\"{}\"", Settings::TYPE).as_bytes(),
        )
        .is_none()
        {
            continue;
        }
        let settings =
            records::parse::<Entry>(&line).and_then(|entry| Settings::from_body(&entry.body));
        if !settings.is_some_and(|settings| may_read(config, caller, key, &settings)) {
            break;
        }
        from = offset;
    }
    from
}

/// Which sessions a request is about: the caller's own, unless an owner names whose.
fn wanted<'a>(
    call: &'a RouteCall,
    config: &'a Config,
) -> Result<impl Fn(&SessionKey) -> bool + 'a> {
    let caller = call.caller;
    let wanted = match call.request.query("person") {
        None => Whose::Callers,
        Some(_) if !caller.is_owner() => {
            return Err(Code::Forbidden
                .error("Only an owner sees the chats of others. Leave out `person`."));
        }
        Some(name) if name == "(removed)" => Whose::Removed,
        Some(name) if is_me(config, caller, &name) => Whose::Callers,
        Some(name) => config
            .directory()
            .person(&name)
            .map(|_| Whose::Person(name.clone()))?,
    };
    Ok(move |key: &SessionKey| {
        if caller.is_owner() {
            whose(config, caller, key) == wanted
        } else {
            caller.may_see(key) || reads_along(config, caller, key)
        }
    })
}

/// A title may come from a part that is closed to the caller, so a chat that is only read has none.
fn title(config: &Config, caller: &Principal, key: &SessionKey) -> String {
    if caller.may_see(key) {
        browse::title(&config.home, key)
    } else {
        String::new()
    }
}

pub fn list(call: &RouteCall) -> Result<Response> {
    let (config, words) = (call.hub.config(), call.request.query("title"));
    let is_wanted = wanted(call, &config)?;
    let admits = |key: &SessionKey| is_wanted(key) && (words.is_none() || call.caller.may_see(key));
    let (words, cursor) = (words.as_deref(), call.cursor());
    let mut page = browse::list(
        &config.home,
        Some(&admits),
        words,
        cursor.as_deref(),
        call.limit()?,
    )?;
    for listed in page
        .items
        .iter_mut()
        .filter(|own| !call.caller.may_see(&own.key))
    {
        listed.title.clear();
    }
    Ok(Response::json(&page))
}

pub fn search(call: &RouteCall) -> Result<Response> {
    let (config, caller) = (call.hub.config(), call.caller);
    let is_wanted = wanted(call, &config)?;
    let admits = |key: &SessionKey, settings: &Settings| {
        is_wanted(key) && may_read(&config, caller, key, settings)
    };
    let (page, warnings) = best_of_each(call, &admits)?;
    let items: Vec<Value> = page
        .items
        .iter()
        .filter_map(|hit| {
            let key = hit.session_key.as_ref()?;
            Some(json!({"key": key, "title": title(&config, caller, key), "at": hit.at, "text": hit.text}))
        })
        .collect();
    Ok(Response::json(
        &json!({"items": items, "next": page.next, "warnings": warnings}),
    ))
}

fn session(call: &RouteCall, config: &Config) -> Result<SessionKey> {
    let key = SessionKey::parse(call.id(), "main")?;
    if reads_along(config, call.caller, &key) {
        Ok(key)
    } else {
        call.session()
    }
}

pub fn describe(call: &RouteCall) -> Result<Response> {
    let (config, caller) = (call.hub.config(), call.caller);
    let key = session(call, &config)?;
    if !path_of(&config.home, &key).exists() {
        return Err(missing(&key));
    }
    let person = match whose(&config, caller, &key) {
        Whose::Callers => None,
        Whose::Person(name) => Some(config.directory().name_of(&name)),
        Whose::Removed => Some("Someone who was removed".into()),
    };
    Ok(Response::json(&json!({
        "key": key, "title": title(&config, caller, &key), "person": person, "isReadOnly": !caller.may_see(&key),
    })))
}

pub fn timeline(call: &RouteCall) -> Result<Response> {
    let config = call.hub.config();
    let key = session(call, &config)?;
    let from = |file: &File, end| readable_from(&config, call.caller, &key, file, end);
    let page = record::part(
        &config.home,
        &key,
        call.cursor().as_deref(),
        call.limit()?,
        &from,
    )?;
    Ok(Response::json(&page))
}
