//! The providers' keys that OpenClaw keeps outside its config.

use std::collections::BTreeMap;

use peacrab::base::Result;
use serde_json::Value;

use crate::ext::import::report::Report;
use crate::ext::import::source::document;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent, mask_secrets_in};
use crate::ext::import::source::variables::escape;

/// By OpenClaw's name for the provider, in the order in which they are tried.
pub type StoredKeys = BTreeMap<String, Vec<String>>;

pub fn stored(
    source: &OpenClaw,
    agents: &[SourceAgent],
    report: &mut Report,
) -> Result<StoredKeys> {
    let shared = "WHERE state_key = 'authProfiles.store'";
    let mut stores = source
        .state
        .documents("config_machine_state", "value_json", shared)?;
    for agent in agents {
        stores.extend(
            agent
                .database
                .documents("auth_profile_store", "store_json", "")?,
        );
        stores.push(document::json(&agent.folder.join("auth-profiles.json"))?);
    }
    let mut keys = StoredKeys::new();
    for store in &stores {
        mask_secrets_in("", store);
        // All agents share a provider here, so one agent's key is not added to another's.
        let earlier = keys.clone();
        for (name, profile) in in_order(source, store) {
            let provider = profile["provider"].as_str().unwrap_or("").to_lowercase();
            let what = format!("The sign-in {name}");
            match (key_of(source, profile), earlier.get(&provider)) {
                (Ok(key), None) => keys.entry(provider).or_default().push(key),
                (Ok(key), Some(earlier)) if earlier.contains(&key) => {}
                (Ok(_), Some(_)) => report.left(
                    &what,
                    "it is one agent's own, and here all agents share a provider's keys",
                ),
                (Err(why), _) => report.left(&what, &why),
            }
        }
    }
    Ok(keys)
}

fn in_order<'a>(source: &OpenClaw, store: &'a Value) -> Vec<(&'a String, &'a Value)> {
    let mut profiles: Vec<_> = store["profiles"]
        .as_object()
        .into_iter()
        .flatten()
        .collect();
    let orders = [&store["order"], source.get("auth.order").value];
    profiles.sort_by_key(|(name, profile)| {
        let provider = profile["provider"].as_str().unwrap_or("");
        let order = orders.iter().find_map(|orders| orders[provider].as_array());
        let location = order.and_then(|order| order.iter().position(|own| own == *name));
        location.unwrap_or(usize::MAX)
    });
    profiles
}

fn key_of(source: &OpenClaw, profile: &Value) -> Result<String, String> {
    if profile["type"] != "api_key" {
        return Err(
            "it is a subscription's token or OAuth, and peacrab takes API keys. Add one under `providers`".into(),
        );
    }
    let referred = source.secret(&source.beside(&profile["keyRef"]))?;
    let key = referred.or(profile["key"].as_str().map(|key| escape(key.trim())));
    key.ok_or("it has no key".into())
}
