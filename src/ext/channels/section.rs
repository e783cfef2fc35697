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

use super::transcription;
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

/// The keys that `channel_section!` adds, as the config spells them.
pub const COMMON_KEYS: [&str; 4] = ["allowFrom", "agent", "transcribe", "groups"];

/// Declares a service's section: its own fields, and those that every channel has. With
/// `serde(flatten)` in its place, an error would lose its line, and a misspelt key its suggestion.
macro_rules! channel_section {
    (pub struct $name:ident { $($fields:tt)* }) => {
        #[derive(Default, serde::Deserialize)]
        #[serde(default, deny_unknown_fields, rename_all = "camelCase", expecting = "an object")]
        pub struct $name {
            $($fields)*
            // `Common` reads these. They stand here so that serde knows their names.
            #[serde(rename = "allowFrom")]
            _allow_from: serde::de::IgnoredAny,
            #[serde(rename = "agent")]
            _agent: serde::de::IgnoredAny,
            #[serde(rename = "transcribe")]
            _transcribe: serde::de::IgnoredAny,
            #[serde(rename = "groups")]
            _groups: serde::de::IgnoredAny,
        }
    };
}
pub(crate) use channel_section;

/// The `Section` row that reads the config's key of this `ChannelKind`.
macro_rules! section_row {
    ($kind:expr) => {
        peacrab::config::Section {
            keys: &[$kind.name],
            read: |document, config| $crate::ext::channels::section::read($kind, document, config),
            check: |_| Ok(()),
        }
    };
}
pub(crate) use section_row;

/// The same keys, as they are read once the service has checked its section.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Common {
    allow_from: Vec<LooseId>,
    agent: AgentId,
    transcribe: Vec<String>,
    groups: Option<bool>,
}

fn read_common(
    config: &Config,
    kind: &ChannelKind,
    key: String,
    json: &str,
) -> Result<ChannelConfig, ConfigError> {
    let Common {
        allow_from,
        agent,
        mut transcribe,
        groups,
    } = serde_json::from_str(json)?;
    let user = |(index, LooseId(id)): (usize, LooseId)| {
        let problem = format!("expected {}", kind.user_form);
        (kind.parse_user)(id.trim())
            .ok_or_else(|| ConfigError::Key(format!("{key}.allowFrom[{index}]"), problem))
    };
    let allow_from = allow_from
        .into_iter()
        .enumerate()
        .map(user)
        .collect::<Result<_, _>>()?;
    transcribe.iter_mut().take(1).for_each(env::expand_program);
    masks::register_within("command", &transcribe.join(" "));
    passes(config.agent(&agent.0), format!("{key}.agent"))?;
    Ok(ChannelConfig {
        kind: kind.name,
        key,
        agent: agent.0,
        allow_from,
        hears_voice: !transcribe.is_empty() || transcription::is_set(config),
        transcribe,
        serves_groups: groups.unwrap_or(true),
        section: json.trim_start().to_owned(),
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
        let json = document.in_place(json);
        (kind.check)(&key, &json)?;
        directory
            .channels
            .insert(name, read_common(config, &kind, key, &json)?);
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
    let is_token_prefix = digits.len() == 8 && digits.bytes().all(|b| b.is_ascii_hexdigit());
    is_identifier(name)
        && !is_token_prefix
        && !kinds.chain(ours).any(|own| own.eq_ignore_ascii_case(name))
}
