//! The config's `discord` section. A private chat's peer is its user's id, and any other's is its channel's.

use peacrab::config::Checked;

use crate::ext::channels::section;
use crate::ext::people::{ChannelKind, Peer};

pub const KIND: ChannelKind = ChannelKind {
    name: "discord",
    is_family: false,
    peer_form: "<user id or channel id>",
    user_form: "<the user's number>",
    parse_peer: |peer| parse_id(peer).map(|id| Peer::whole(&id, false)),
    parse_user: parse_id,
    check,
};

section::channel_section! {
    pub struct DiscordSection {
        pub token: String,
        pub base_url: Option<String>,
    }
}

fn parse_id(id: &str) -> Option<String> {
    id.parse::<u64>().ok().map(|id| id.to_string())
}

fn check(key: &str, json: &str) -> Checked {
    let own: DiscordSection = serde_json::from_str(json)?;
    section::base_url(key, &own.base_url)?;
    section::credential(
        "discord.token".into(),
        &own.token,
        "expected the bot's token from the developer portal",
    )
}
