//! What the rest of peacrab knows of a chat service. The rest of its section is its own business.

use super::explain::Mistake;

/// A service that peacrab has a channel for, whether or not this build or this config uses it.
#[derive(Clone, Copy)]
pub struct ChannelKind {
    /// Its key in the config, the start of its targets, and its cargo feature.
    pub name: &'static str,
    /// How its peers are written, for messages.
    pub peer_form: &'static str,
    pub parse_peer: fn(&str) -> Option<Peer>,
    /// Checks its section. `None` in a build without its feature.
    pub read: Option<ReadSection>,
}

type ReadSection = fn(&str) -> Result<ChannelConfig, Mistake>;

pub struct Peer {
    /// In its one true spelling.
    pub id: String,
    /// The private chat or group that it is part of. A private chat's is its user's id.
    pub room: String,
}

pub struct ChannelConfig {
    pub agent: String,
    pub allow_from: Vec<String>,
    /// A program and its arguments, for voice notes.
    pub transcribe: Vec<String>,
    /// The whole section as JSON, from which the channel takes its own keys.
    pub section: String,
}

impl ChannelKind {
    /// A service that this build has no code for. Its chats may still be named.
    pub const fn absent(name: &'static str) -> ChannelKind {
        let parse_peer = |peer: &str| {
            Some(Peer {
                id: peer.to_owned(),
                room: peer.to_owned(),
            })
        };
        ChannelKind {
            name,
            peer_form: "<chat id>",
            parse_peer,
            read: None,
        }
    }
}
