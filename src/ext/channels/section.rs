//! The keys that every channel's section has.

use std::collections::BTreeMap;

use peacrab::base::{env, is_identifier, masks};
use peacrab::config::{
    AgentId, Checked, Config, ConfigError, Document, check_url, passes, require,
};
use peacrab::extension::{self, Name};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::ext::people::{ChannelConfig, ChannelKind, HasDirectory};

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
) -> Result<ChannelConfig, ConfigError> {
    let user = |(index, LooseId(id)): (usize, LooseId)| {
        let mistake = || {
            ConfigError::Key(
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

/// Reads a service's section into the directory: one channel, or a family of them.
pub fn read(kind: ChannelKind, document: &Document, config: &mut Config) -> Checked {
    let mut directory = config.directory().clone();
    directory.channel_kinds.push(kind);
    document.refuse_list(kind.name)?;
    let mut sections = document.find(kind.name);
    sections.retain(|(_, json)| *json != "null");
    if kind.is_family {
        document.get::<Option<BTreeMap<String, IgnoredAny>>>(kind.name)?;
        sections = document.find(&format!("{}.*", kind.name));
    }
    for (mut path, json) in sections {
        let (key, name) = (path.join("."), path.pop().unwrap_or_default());
        let remedy = "choose another name, of 1 to 64 letters, digits, - and _, which peacrab does not use itself";
        require(!kind.is_family || is_free(&name), &key, remedy)?;
        let own = (kind.read)(&key, &document.in_place(json))?;
        let mut channel = ChannelConfig {
            kind: kind.name,
            key,
            section: json.to_owned(),
            ..own
        };
        channel
            .transcribe
            .iter_mut()
            .take(1)
            .for_each(env::expand_program);
        masks::register_within("command", &channel.transcribe.join(" "));
        passes(
            config.agent(&channel.agent),
            format!("{}.agent", channel.key),
        )?;
        directory.channels.insert(name, channel);
    }
    config.set_section(directory);
    Ok(())
}

/// A channel's name starts its targets and the names of its sessions, so it must start no others.
fn is_free(name: &str) -> bool {
    let ours = [
        "session", "person", "agent", "job", "cli", "web", "openai", "webhook", "child", "notes",
    ];
    let kinds = extension::names().filter_map(|(own, _)| match own {
        Name::Channel(kind) => Some(kind),
        _ => None,
    });
    let digits = name.strip_prefix("chat-").unwrap_or("");
    let is_a_tokens = digits.len() == 8 && digits.bytes().all(|b| b.is_ascii_hexdigit());
    is_identifier(name)
        && !is_a_tokens
        && !kinds.chain(ours).any(|own| own.eq_ignore_ascii_case(name))
}
