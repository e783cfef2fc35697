//! The config's `webhooks`.

use std::collections::BTreeMap;

use peacrab::base::{Target, is_identifier, masks};
use peacrab::config::{AgentId, Checked, Config, Document, Section, passes, require};
use peacrab::limits::SHORTEST_SECRET;
use peacrab::sandbox::Right;
use serde::Deserialize;

use crate::ext::people::HasDirectory;

pub const SECTION: Section = Section {
    keys: &["webhooks"],
    read,
    check,
};

pub type Webhooks = BTreeMap<String, Webhook>;

fn read(document: &Document, config: &mut Config) -> Checked {
    let webhooks: Webhooks = document.get("webhooks")?;
    webhooks
        .iter()
        .for_each(|(name, webhook)| masks::register(name, &webhook.secret));
    config.set_section(webhooks);
    Ok(())
}

fn check(config: &mut Config) -> Checked {
    let mut webhooks = config.section::<Webhooks>().iter();
    webhooks.try_for_each(|(name, webhook)| check_webhook(config, name, webhook))
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
pub struct Webhook {
    pub secret: String,
    pub message: Option<String>,
    pub to: Option<Target>,
    #[serde(default)]
    pub agent: AgentId,
    #[serde(default)]
    pub grant: Vec<Right>,
    pub model: Option<WebhookModel>,
    pub per_hour: Option<u32>,
}

#[derive(Clone, Deserialize)]
#[serde(
    untagged,
    expecting = "expected false, or a model such as \"ollama/qwen3\""
)]
pub enum WebhookModel {
    Asked(bool),
    Named(String),
}

fn check_webhook(config: &Config, name: &str, webhook: &Webhook) -> Checked {
    let key = |field: &str| format!("webhooks.{name}{field}");

    require(
        is_identifier(name),
        key(""),
        "a webhook's name has 1 to 64 letters, digits, - and _",
    )?;
    let secret = webhook.secret.trim();
    require(
        secret.len() >= SHORTEST_SECRET && secret.is_ascii(),
        key(".secret"),
        "use a long random string of ASCII characters",
    )?;
    require(
        webhook.per_hour != Some(0),
        key(".perHour"),
        "must be at least 1",
    )?;
    passes(config.agent(&webhook.agent.0), key(".agent"))?;
    // A person may be named before they are paired.
    if let Some(to) = webhook
        .to
        .as_ref()
        .filter(|to| !matches!(to, Target::Person(_)))
    {
        passes(config.check_target(to), key(".to"))?;
    }
    match &webhook.model {
        Some(WebhookModel::Named(model)) => passes(config.model(model), key(".model")),
        Some(WebhookModel::Asked(false)) => require(
            webhook.grant.is_empty(),
            key(".grant"),
            "needs a model, and `model` is false",
        ),
        _ => Ok(()),
    }
}
