//! The channels that both have, and OpenClaw's ways to write their users, chats and conversations.

use peacrab::base::{Chat, Target};
use peacrab::config::Config;

use crate::ext::people::HasDirectory;

pub struct CommonChannel {
    pub name: &'static str,
    /// Our key, theirs, and the variable that OpenClaw falls back on. The first is the credential.
    pub keys: &'static [(&'static str, &'static str, &'static str)],
}

pub const CHANNELS: [CommonChannel; 4] = [
    CommonChannel {
        name: "telegram",
        keys: &[
            ("token", "botToken", "TELEGRAM_BOT_TOKEN"),
            ("baseUrl", "apiRoot", ""),
        ],
    },
    CommonChannel {
        name: "matrix",
        keys: &[
            ("token", "accessToken", "MATRIX_ACCESS_TOKEN"),
            ("baseUrl", "homeserver", "MATRIX_HOMESERVER"),
        ],
    },
    CommonChannel {
        name: "discord",
        keys: &[("token", "token", "DISCORD_BOT_TOKEN")],
    },
    CommonChannel {
        name: "feishu",
        keys: &[
            ("appSecret", "appSecret", "FEISHU_APP_SECRET"),
            ("appId", "appId", "FEISHU_APP_ID"),
            ("baseUrl", "domain", ""),
        ],
    },
];

/// A user or a chat, without the labels that may stand before it.
pub fn bare_id(channel: &str, written: &str) -> String {
    let labels = [
        channel, "tg", "lark", "user", "direct", "dm", "group", "channel", "chat", "room",
    ];
    let mut id = written.trim();
    while let Some((label, rest)) = id.split_once(':')
        && labels.iter().any(|own| own.eq_ignore_ascii_case(label))
    {
        id = rest.trim();
    }
    id.replace(":topic:", ":")
}

/// A chat on a channel that has come over.
pub fn chat(config: &Config, channel: &str, to: &str) -> Option<Target> {
    let channel = channel.trim().to_lowercase();
    let peer = bare_id(&channel, to);
    let target = Target::Chat(Chat { channel, peer });
    config.check_target(&target).ok().map(|()| target)
}

/// The chat that a conversation's name stands for, such as `telegram:direct:1` or `discord:channel:2`.
pub fn chat_named(config: &Config, name: &str) -> Option<Target> {
    let (channel, peer) = name.split_once(':')?;
    // The name has a room's id in small letters, and a private chat is a room here.
    chat(config, channel, peer).filter(|_| channel != "matrix" && peer.contains(':'))
}

pub fn is_group(name: &str) -> bool {
    name.split(':')
        .any(|part| ["group", "channel", "room"].contains(&part))
}
