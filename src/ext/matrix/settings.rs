//! The config's `matrix` section, and Matrix's ids.

use peacrab::config::{Checked, require};

use crate::ext::channels::section;
use crate::ext::people::{ChannelKind, Peer};

pub const KIND: ChannelKind = ChannelKind {
    name: "matrix",
    is_family: false,
    peer_form: "<!room id or @user:server>",
    user_form: "<@user:server>",
    parse_peer,
    parse_user,
    check,
};

section::channel_section! {
    pub struct MatrixSection {
        pub base_url: Option<String>,
        pub token: String,
    }
}

fn is_plain(id: &str) -> bool {
    id.len() > 1 && id.chars().all(|c| c.is_ascii_graphic())
}

/// Letter case is kept: older servers have users who differ only in that.
fn parse_user(user: &str) -> Option<String> {
    let (name, server) = user.strip_prefix('@')?.split_once(':')?;
    (is_plain(user) && !name.is_empty() && !server.is_empty()).then(|| user.to_owned())
}

fn parse_peer(peer: &str) -> Option<Peer> {
    let is_user = parse_user(peer).is_some();
    (is_user || (peer.starts_with('!') && is_plain(peer))).then(|| Peer::whole(peer, is_user))
}

fn check(key: &str, json: &str) -> Checked {
    let own: MatrixSection = serde_json::from_str(json)?;
    require(
        own.base_url.is_some(),
        "matrix.baseUrl",
        "give the address of the bot's homeserver, such as https://matrix.example.org",
    )?;
    section::base_url(key, &own.base_url)?;
    section::credential(
        "matrix.token".into(),
        &own.token,
        "expected the access token of the bot's account",
    )
}
