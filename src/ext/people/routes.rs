//! `/v1/people` and `/v1/pairings`, which `peacrab people` and `peacrab pair` use.

use std::sync::Arc;

use peacrab::agent::{Change, Hub, hook};
use peacrab::base::{Result, invalid};
use peacrab::http::{HttpRequest, Response};
use peacrab::sandbox::{Right, Role, workspace_scope};
use serde::Deserialize;
use serde_json::{Value, json};

use super::directory::HasDirectory;
use super::pairings::change_pairings;
use super::person::RightChanges;
use super::reused_names::{note_people, start_afresh};
use super::{links, pairing, revoke};
use crate::ext::usage::store::UsageStore;

pub fn list(hub: &Hub) -> Response {
    let config = hub.config();
    let directory = config.directory();
    let describe = |key: &str| {
        let person = directory.person(key).ok()?;
        Some(json!({
            "key": key, "name": directory.name_of(key), "role": person.role, "ids": person.ids,
            "hasToken": person.token.is_some(), "hasLink": directory.pairings.links.contains_key(key),
            "agentId": person.agent, "inConfig": directory.people.contains_key(key) || directory.is_unnamed(key),
            "tokensToday": hub.state::<UsageStore>().sum(&config.today(), Some(key)).usage.total(),
            "dailyTokens": person.daily_tokens, "grant": person.grant, "deny": person.deny,
        }))
    };
    let items: Vec<Value> = directory
        .everyone()
        .into_iter()
        .filter_map(describe)
        .collect();
    Response::json(&json!({"items": items, "next": null}))
}

pub fn pair(hub: &Arc<Hub>, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Pairing {
        name: String,
        role: Option<Role>,
        grant: Option<Vec<Right>>,
        deny: Option<Vec<Right>>,
    }
    let Pairing {
        name,
        role,
        grant,
        deny,
    } = request.json()?;
    let rights = (grant.is_some() || deny.is_some()).then(|| RightChanges {
        grant: grant.unwrap_or_default(),
        deny: deny.unwrap_or_default(),
    });
    let (code, stored) = pairing::make_code(hub, name.trim(), role, rights)?;
    let set_aside = match hub.config().directory().person(&stored.person) {
        Ok(_) => None,
        Err(_) => start_afresh(hub, &stored.person)?,
    };
    Ok(Response::json(&json!({
        "code": code, "name": stored.person, "role": stored.role, "expiresAt": stored.expires_at, "setAside": set_aside,
    })))
}

pub fn link(hub: &Arc<Hub>, name: &str) -> Result<Response> {
    let (config, name) = (hub.config(), name.trim());
    let mut everyone = config.directory().everyone().into_iter();
    let other_case = everyone.find(|own| own.eq_ignore_ascii_case(name));
    let name = other_case
        .filter(|_| config.directory().person(name).is_err())
        .unwrap_or(name);
    note_people(hub)?;
    let set_aside = if hub.config().directory().has_unknown_bearer(name) {
        start_afresh(hub, name)?
    } else {
        None
    };
    let token = links::make(hub, name)?;
    note_people(hub)?;
    Ok(Response::json(
        &json!({"name": name, "token": token, "setAside": set_aside}),
    ))
}

/// Takes back all that pairing gave, and their link. Their files and conversations stay.
pub fn remove(hub: &Arc<Hub>, name: &str) -> Result<Response> {
    let before = hub.config();
    let ids = before.directory().person(name).map(|person| person.ids);
    note_people(hub)?;
    change_pairings(hub, |config, pairings| {
        pairings.roles.remove(name);
        pairings.rights.remove(name);
        pairings.links.remove(name);
        pairings.codes.retain(|code| code.person != name);
        pairings.ids.retain(|_, holder| holder != name);
        if *pairings != config.directory().pairings {
            return Ok(());
        }
        config.directory().person(name)?;
        let entry = match config.directory().allowed.get(name) {
            Some(id) => format!("{id} from allowFrom"),
            None => format!("people.{name}"),
        };
        Err(invalid(format!(
            "{name} is in config.json. Remove {entry} there, and run `peacrab reload`."
        )))
    })?;
    hook::publish(&Change::Disconnect);
    note_people(hub)?;
    let config = hub.config();
    let is_gone = config.directory().person(name).is_err();
    if is_gone {
        revoke::end_unserved(hub, Some((name, &before)))?;
    }
    let is_allowed = |id: &String| {
        let listed =
            |(channel, user): (&str, &str)| config.directory().served_on(channel).contains(user);
        !config.directory().lists_id(id) && id.split_once(':').is_some_and(listed)
    };
    let allowed: Vec<String> = ids.into_iter().flatten().filter(is_allowed).collect();
    let folder =
        Some(workspace_scope::folder_of(&config.home, name)).filter(|folder| folder.exists());
    Ok(Response::json(&json!({
        "deleted": true, "inConfig": !is_gone, "stillAllowed": allowed, "folder": folder,
    })))
}
