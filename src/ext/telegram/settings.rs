//! The config's `telegram` section.

use peacrab::base::masks;
use peacrab::config::{Checked, On, require};

use super::thread::Thread;
use crate::ext::channels::section;
use crate::ext::people::{ChannelKind, Peer};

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
    check,
};

section::channel_section! {
    pub struct TelegramSection {
        pub token: String,
        pub base_url: Option<String>,
        pub previews: On,
    }
}

fn check(key: &str, json: &str) -> Checked {
    let TelegramSection {
        token, base_url, ..
    } = serde_json::from_str(json)?;
    let token = token.trim();
    masks::register("telegram", token.rsplit(':').next().unwrap_or(""));

    let plain = |c: char| c.is_ascii_alphanumeric() || ":-_".contains(c);
    require(
        !token.is_empty() && token.chars().all(plain),
        "telegram.token",
        "expected the token that @BotFather gave you",
    )?;
    section::base_url(key, &base_url)
}
