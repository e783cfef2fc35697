//! Names for conversations, and for places that a message can be delivered to.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::error::{Code, Error, Result, invalid};
use crate::limits::KEY_CHARS;

/// `agent:<agent>:<name>`
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct SessionKey {
    pub agent: String,
    pub name: String,
}

impl SessionKey {
    pub fn new(agent: &str, name: &str) -> SessionKey {
        SessionKey {
            agent: agent.to_owned(),
            name: name.to_owned(),
        }
    }

    /// The long form names its own agent; the short form belongs to `agent`.
    pub fn parse(key: &str, agent: &str) -> Result<SessionKey> {
        let (agent, name) = match key.strip_prefix("agent:").map(|rest| rest.split_once(':')) {
            Some(Some((agent, name))) if is_identifier(agent) => (agent, name),
            Some(_) => {
                return Err(invalid(
                    "A long session key has the form agent:<agentId>:<name>.",
                ));
            }
            None if is_identifier(agent) => (agent, key),
            None => {
                return Err(Code::UnknownAgent
                    .error("That is no agent's name, which has only letters, digits, - and _."));
            }
        };
        check_label("A session key", name)?;
        Ok(SessionKey::new(agent, name))
    }
}

/// Whether `id` can name an agent or a server: such names become parts of paths.
pub fn is_identifier(id: &str) -> bool {
    (1..=64).contains(&id.len())
        && id
            .bytes()
            .all(|b| b.is_ascii_alphanumeric() || b == b'-' || b == b'_')
}

pub fn check_label(what: &str, label: &str) -> Result<()> {
    if label.trim().is_empty()
        || label.chars().count() > KEY_CHARS
        || label.contains(char::is_control)
    {
        return Err(invalid(format!(
            "{what} must have 1 to {KEY_CHARS} printable characters."
        )));
    }
    Ok(())
}

impl fmt::Display for SessionKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "agent:{}:{}", self.agent, self.name)
    }
}

impl From<SessionKey> for String {
    fn from(key: SessionKey) -> String {
        key.to_string()
    }
}

impl TryFrom<String> for SessionKey {
    type Error = Error;

    fn try_from(key: String) -> Result<SessionKey> {
        SessionKey::parse(&key, "main")
    }
}

/// `<channel>:<peer>`: one conversation at a chat service. Only its channel can read `peer`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Target", into = "String")]
pub struct Chat {
    pub channel: String,
    pub peer: String,
}

impl fmt::Display for Chat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.channel, self.peer)
    }
}

impl From<Chat> for String {
    fn from(chat: Chat) -> String {
        chat.to_string()
    }
}

impl TryFrom<Target> for Chat {
    type Error = &'static str;

    fn try_from(target: Target) -> Result<Chat, Self::Error> {
        match target {
            Target::Chat(chat) => Ok(chat),
            _ => Err("expected a chat"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Target {
    Chat(Chat),
    Session(SessionKey),
    /// By their key in `people`.
    Person(String),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Target::Chat(chat) => chat.fmt(f),
            Target::Session(key) => write!(f, "session:{key}"),
            Target::Person(name) => write!(f, "person:{name}"),
        }
    }
}

impl From<Target> for String {
    fn from(target: Target) -> String {
        target.to_string()
    }
}

impl TryFrom<String> for Target {
    type Error = Error;

    fn try_from(target: String) -> Result<Target> {
        // Which channels there are, and how their peers look, is for `Config::check_target`.
        match target.trim().split_once(':').unwrap_or((target.trim(), "")) {
            ("session", key) => Ok(Target::Session(SessionKey::parse(key, "main")?)),
            ("person", name) => Ok(Target::Person(name.trim().to_owned())),
            (channel, peer) => Ok(Target::Chat(Chat {
                channel: channel.into(),
                peer: peer.into(),
            })),
        }
    }
}
