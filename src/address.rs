//! Names for conversations, and for places that a message can be delivered to.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, invalid};
use crate::limits::KEY_CHARS;
use crate::text::preview;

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
            None => (agent, key),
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Chat {
    pub id: i64,
    pub topic: Option<i64>,
}

impl fmt::Display for Chat {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.id)?;
        self.topic.map_or(Ok(()), |topic| write!(f, ":{topic}"))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Target {
    Telegram(Chat),
    Session(SessionKey),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Target::Telegram(chat) => write!(f, "telegram:{chat}"),
            Target::Session(key) => write!(f, "session:{key}"),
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
        let chat = |ids: &str| match ids.split_once(':') {
            Some((id, topic)) => Some(Chat {
                id: id.parse().ok()?,
                topic: Some(topic.parse().ok()?),
            }),
            None => Some(Chat {
                id: ids.parse().ok()?,
                topic: None,
            }),
        };
        let parsed = match target.trim().split_once(':') {
            Some(("session", key)) => Some(Target::Session(SessionKey::parse(key, "main")?)),
            Some(("telegram", ids)) => chat(ids).map(Target::Telegram),
            _ => None,
        };
        parsed.ok_or_else(|| {
            let target = preview(&target, 60);
            invalid(format!(
                "`{target}` is no target. Use telegram:<chat id>[:<topic id>] or session:<key>."
            ))
        })
    }
}
