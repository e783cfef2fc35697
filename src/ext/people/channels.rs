//! What the rest of peacrab knows of a chat service. The rest of its section is its own business.

use peacrab::config::Checked;

/// A service that peacrab has a channel for, whether or not this build or this config uses it.
#[derive(Clone, Copy)]
pub struct ChannelKind {
    /// Its key in the config, its cargo feature, and the start of its targets.
    pub name: &'static str,
    /// Its section holds several channels, each under a name that starts its own targets.
    pub is_family: bool,
    /// How its peers and its users are written, for messages.
    pub peer_form: &'static str,
    pub user_form: &'static str,
    pub parse_peer: fn(&str) -> Option<Peer>,
    /// Gives a user's id in its canonical form.
    pub parse_user: fn(&str) -> Option<String>,
    /// Checks the service's own keys in a section, given its key and its JSON.
    pub check: fn(&str, &str) -> Checked,
}

pub struct Peer {
    /// In its canonical form.
    pub id: String,
    /// The private chat or group that it is part of.
    pub room: String,
    /// It may be a user's id, which then stands for that user's private chat.
    pub may_be_user: bool,
}

impl Peer {
    /// The same part of another room.
    pub fn in_room(self, room: &str) -> Peer {
        Peer {
            id: self.id.replacen(&self.room, room, 1),
            room: room.to_owned(),
            ..self
        }
    }

    /// A chat that has no parts.
    pub fn whole(id: &str, may_be_user: bool) -> Peer {
        Peer {
            id: id.to_owned(),
            room: id.to_owned(),
            may_be_user,
        }
    }
}

#[derive(Clone)]
pub struct ChannelConfig {
    /// The name of its `ChannelKind`.
    pub kind: &'static str,
    /// Where its section stands in the config.
    pub key: String,
    pub agent: String,
    pub allow_from: Vec<String>,
    /// A program and its arguments, for voice notes.
    pub transcribe: Vec<String>,
    /// It has that program, or the config has a model for them.
    pub hears_voice: bool,
    pub serves_groups: bool,
    /// The whole section as JSON, from which the channel takes its own keys.
    pub section: String,
}

impl ChannelKind {
    /// A service that this build has no code for.
    pub const ABSENT: ChannelKind = ChannelKind {
        name: "",
        is_family: false,
        peer_form: "<chat id>",
        user_form: "<user id>",
        parse_peer: |peer| Some(Peer::whole(peer, false)),
        parse_user: |user| Some(user.to_owned()),
        check: |_, _| Ok(()),
    };
}
