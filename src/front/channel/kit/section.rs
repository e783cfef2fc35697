//! The keys that every channel's section has.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::base::masks;
use crate::config::{AgentId, ChannelConfig, ChannelKind, Checked, Mistake, check_url, require};

/// An id that may be written as text or as a whole number.
#[derive(Clone)]
pub struct LooseId(pub String);

impl<'de> Deserialize<'de> for LooseId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<LooseId, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(id) => Ok(LooseId(id)),
            Value::Number(id) if !id.is_f64() => Ok(LooseId(id.to_string())),
            _ => Err(serde::de::Error::custom("expected an id, in quotes")),
        }
    }
}

pub fn common(
    kind: &ChannelKind,
    key: &str,
    allow_from: Vec<LooseId>,
    agent: AgentId,
    transcribe: Vec<String>,
) -> Result<ChannelConfig, Mistake> {
    let user = |(index, LooseId(id)): (usize, LooseId)| {
        let mistake = || {
            Mistake::Key(
                format!("{key}.allowFrom[{index}]"),
                format!("expected {}", kind.user_form),
            )
        };
        (kind.parse_user)(id.trim()).ok_or_else(mistake)
    };
    Ok(ChannelConfig {
        allow_from: allow_from
            .into_iter()
            .enumerate()
            .map(user)
            .collect::<Result<_, _>>()?,
        agent: agent.0,
        transcribe,
        ..ChannelConfig::default()
    })
}

/// Checks a secret that goes into a header, and masks it from now on.
pub fn credential(key: String, secret: &str, problem: &str) -> Checked {
    let secret = secret.trim();
    masks::register(&key, secret);
    require(
        !secret.is_empty() && secret.chars().all(|c| c.is_ascii_graphic()),
        key,
        problem,
    )
}

pub fn base_url(section: &str, url: &Option<String>) -> Checked {
    masks::register_within(section, url.as_deref().unwrap_or(""));
    check_url(url, format!("{section}.baseUrl"))
}
