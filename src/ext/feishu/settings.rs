//! The config's `feishu` section. A private chat's peer is its user's `open_id`, and a group's is its `chat_id`.

use peacrab::base::is_identifier;
use peacrab::config::{Checked, require};

use crate::ext::channels::section;
use crate::ext::people::{ChannelKind, Peer};

pub const KIND: ChannelKind = ChannelKind {
    name: "feishu",
    is_family: false,
    peer_form: "<ou_… for a user, or oc_… for a group>",
    user_form: "<the user's open_id, ou_…>",
    parse_peer: |peer| is_identifier(peer).then(|| Peer::whole(peer, false)),
    parse_user: |user| (is_identifier(user) && is_user(user)).then(|| user.to_owned()),
    check,
};

section::channel_section! {
    pub struct FeishuSection {
        pub app_id: String,
        pub app_secret: String,
        pub base_url: Option<String>,
    }
}

pub fn is_user(peer: &str) -> bool {
    peer.starts_with("ou_")
}

fn check(key: &str, json: &str) -> Checked {
    let own: FeishuSection = serde_json::from_str(json)?;
    section::base_url(key, &own.base_url)?;
    require(
        is_identifier(own.app_id.trim()),
        "feishu.appId",
        "expected the app's id, such as cli_a1b2c3",
    )?;
    section::credential(
        "feishu.appSecret".into(),
        &own.app_secret,
        "expected the app's secret from the developer console",
    )
}
