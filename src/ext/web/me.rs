//! `GET /v1/me`: what the page needs to know before it shows anything.

use std::collections::BTreeSet;

use peacrab::config::{Config, zone_name};
use peacrab::http::Response;
use peacrab::limits::{FILES_PER_MESSAGE, IMAGES_PER_MESSAGE};
use peacrab::sandbox::Principal;
use serde_json::json;

use super::chats::is_me;
use crate::ext::people::HasDirectory;

pub fn me(config: &Config, caller: &Principal) -> Response {
    let own = caller
        .person()
        .and_then(|name| config.directory().people.get(name)?.agent.as_deref());
    let mut usable: Vec<_> = config
        .agents
        .iter()
        .filter(|(_, agent)| agent.enabled.0)
        .collect();
    usable.retain(|(id, _)| caller.is_owner() || own.is_none_or(|own| own == *id));
    usable.sort_by_key(|(id, _)| *id != own.unwrap_or("main"));

    let in_use = usable
        .iter()
        .flat_map(|(_, agent)| agent.model.iter().chain(&agent.fallbacks))
        .cloned();
    let listed = config
        .providers
        .iter()
        .flat_map(|(name, provider)| provider.models.keys().map(move |id| format!("{name}/{id}")));
    let models: BTreeSet<String> = in_use
        .chain(listed)
        .filter(|_| caller.may_choose_model())
        .collect();
    let agents: Vec<_> = usable
        .iter()
        .map(|(id, agent)| json!({"id": id, "model": agent.model}))
        .collect();
    let directory = config.directory();
    let people: Vec<_> = directory
        .everyone()
        .into_iter()
        .filter(|_| caller.is_owner())
        .filter_map(|key| {
            let (name, ids) = (directory.name_of(key), directory.person(key).ok()?.ids);
            Some(json!({"key": key, "name": name, "ids": ids, "isMe": is_me(config, caller, key)}))
        })
        .collect();
    Response::json(&json!({
        "people": people, "hasOthers": caller.is_owner() && directory.has_had_people(),
        "zone": zone_name(config.zone()),
        "name": caller.person().map(|name| config.directory().name_of(name)), "isOwner": caller.is_owner(), "prefix": caller.prefix(),
        "utcOffsetSeconds": config.zone().to_offset(jiff::Timestamp::now()).seconds(),
        "agents": agents, "models": models, "ownersChat": config.directory().owners_chat().filter(|_| caller.is_owner()),
        "limits": {"requestBytes": config.limits.request_bytes, "images": IMAGES_PER_MESSAGE, "files": FILES_PER_MESSAGE},
    }))
}
