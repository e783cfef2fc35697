//! `/v1/people` and `/v1/pairings`, which `peacrab people` and `peacrab pair` use.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::request::HttpRequest;
use super::response::Response;
use crate::base::address::Target;
use crate::base::error::{Result, invalid};
use crate::config::Role;
use crate::confine::quarters;
use crate::front::pairing;
use crate::session::{Hub, background};

pub fn list(hub: &Hub) -> Response {
    let config = hub.config();
    let describe = |key: &str| {
        let person = config.person(key).ok()?;
        Some(json!({
            "key": key, "name": config.name_of(key), "role": person.role, "ids": person.ids,
            "hasToken": person.token.is_some(), "agentId": person.agent, "inConfig": config.people.contains_key(key),
            "tokensToday": hub.services().models.usage_of(&config, key).usage.total(),
            "dailyTokens": person.daily_tokens,
        }))
    };
    let items: Vec<Value> = config.everyone().into_iter().filter_map(describe).collect();
    Response::json(&json!({"items": items, "next": null}))
}

pub fn pair(hub: &Hub, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Pairing {
        name: String,
        role: Option<Role>,
    }
    let Pairing { name, role } = request.json()?;
    let (code, stored) = pairing::make_code(hub, name.trim(), role)?;
    Ok(Response::json(&json!({
        "code": code, "name": stored.person, "role": stored.role, "expiresAt": stored.expires_at,
    })))
}

/// Takes back all that pairing gave. Their files and conversations stay.
pub fn remove(hub: &Arc<Hub>, name: &str) -> Result<Response> {
    let before = hub.config();
    let ids = before.person(name).map(|person| person.ids);
    hub.change_roster(|config, roster| {
        roster.roles.remove(name);
        roster.codes.retain(|code| code.person != name);
        roster.ids.retain(|_, holder| holder != name);
        if *roster != config.roster {
            return Ok(());
        }
        config.person(name)?;
        Err(invalid(format!(
            "{name} is in config.json. Remove people.{name} there, and run `peacrab reload`."
        )))
    })?;
    let config = hub.config();
    let is_gone = config.person(name).is_err();
    if is_gone {
        background::end_unserved(hub);
        let jobs = &hub.services().toolbox.jobs;
        for job in &jobs.book(&config)?.jobs {
            let is_for_them = job.task.to.as_ref().is_some_and(|to| match to {
                Target::Person(reader) => reader == name,
                Target::Chat(chat) => before
                    .person_in(chat)
                    .is_some_and(|(reader, _)| reader == name),
                Target::Session(_) => false,
            });
            if is_for_them || job.task.grant.caller.person() == Some(name) {
                jobs.remove(&config, &job.id, |_| true)?;
            }
        }
    }
    let is_allowed = |id: &String| {
        let listed = |(channel, user): (&str, &str)| config.served_on(channel).contains(user);
        !config.lists_id(id) && id.split_once(':').is_some_and(listed)
    };
    let allowed: Vec<String> = ids.into_iter().flatten().filter(is_allowed).collect();
    let folder = Some(quarters::folder_of(&config.home, name)).filter(|folder| folder.exists());
    Ok(Response::json(&json!({
        "deleted": true, "inConfig": !is_gone, "stillAllowed": allowed, "folder": folder,
    })))
}
