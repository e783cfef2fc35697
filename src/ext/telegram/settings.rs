//! The config's `telegram` section.

use peacrab::base::masks;
use peacrab::config::{AgentId, ConfigError, On, require};
use serde::Deserialize;

use super::place::Thread;
use crate::ext::channels::{LooseId, section};
use crate::ext::people::{ChannelConfig, ChannelKind, Peer};

pub const KIND: ChannelKind = ChannelKind {
    name: "telegram",
    is_family: false,
    peer_form: "<chat id>[:<topic id>]",
    user_form: "<the user's number>",
    parse_peer: |peer| {
        // A private chat has its user's id already.
        Thread::parse(peer).map(|thread| Peer {
            id: thread.to_string(),
            room: thread.id.to_string(),
            may_be_user: false,
        })
    },
    parse_user: |user| user.parse::<i64>().ok().map(|id| id.to_string()),
    read: read,
};

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object"
)]
pub struct TelegramSection {
    pub token: String,
    pub allow_from: Vec<LooseId>,
    pub agent: AgentId,
    pub base_url: Option<String>,
    pub previews: On,
    pub transcribe: Vec<String>,
}

fn read(key: &str, json: &str) -> Result<ChannelConfig, ConfigError> {
    let TelegramSection {
        token,
        allow_from,
        agent,
        base_url,
        transcribe,
        ..
    } = serde_json::from_str(json)?;
    let token = token.trim();
    masks::register("telegram", token.rsplit(':').next().unwrap_or(""));

    let plain = |c: char| c.is_ascii_alphanumeric() || ":-_".contains(c);
    require(
        !token.is_empty() && token.chars().all(plain),
        "telegram.token",
        "expected the token that @BotFather gave you",
    )?;
    section::base_url(key, &base_url)?;
    section::common(&KIND, key, allow_from, agent, transcribe)
}
