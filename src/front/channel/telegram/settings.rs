//! The config's `telegram` section.

use serde::Deserialize;

use crate::base::masks;
use crate::config::{AgentId, ChannelConfig, Mistake, On, check_url, require};

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct TelegramSection {
    pub token: String,
    pub allow_from: Vec<i64>,
    pub agent: AgentId,
    pub base_url: Option<String>,
    pub previews: On,
    pub transcribe: Vec<String>,
}

pub fn read(section: &str) -> Result<ChannelConfig, Mistake> {
    let TelegramSection {
        token,
        allow_from,
        agent,
        base_url,
        transcribe,
        ..
    } = serde_json::from_str(section)?;
    let token = token.trim();
    masks::register("telegram", token.rsplit(':').next().unwrap_or(""));
    masks::register_within("telegram", base_url.as_deref().unwrap_or(""));
    let plain = |c: char| c.is_ascii_alphanumeric() || ":-_".contains(c);
    require(
        !token.is_empty() && token.chars().all(plain),
        "telegram.token",
        "expected the token that @BotFather gave you",
    )?;
    check_url(&base_url, "telegram.baseUrl".into())?;
    let allow_from = allow_from.iter().map(i64::to_string).collect();
    Ok(ChannelConfig {
        agent: agent.0,
        allow_from,
        transcribe,
        section: section.trim().to_owned(),
    })
}
