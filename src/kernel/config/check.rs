//! What a config must satisfy beyond its types.

use std::path::Component;

use ureq::http::{HeaderName, HeaderValue};

use super::explain::{Checked, ConfigError, require};
use super::models;
use super::schema::{Agent, Config, Provider, Strings};
use super::zone::named_zone;
use crate::base::{Result, is_identifier, net};
use crate::extension::{self, Name};

/// The kernel's folders in the home. No workspace or readable folder may lie there, or in an extension's.
const OURS: [&str; 8] = [
    "bundled", "claims", "agents", "scratch", "journal", "files", "run", "tmp",
];

pub fn passes<T>(result: Result<T>, key: impl Into<String>) -> Checked {
    result
        .map(drop)
        .map_err(|error| ConfigError::Key(key.into(), error.message))
}

pub fn check(config: &Config) -> Checked {
    for (name, provider) in &config.providers {
        let key = format!("providers.{name}");
        require(
            !name.is_empty() && !name.contains('/'),
            &key,
            "a provider's name cannot hold a slash",
        )?;
        let has_url = provider.base_url.is_some() || models::is_well_known(name);
        require(
            has_url,
            &key,
            "needs a baseUrl, such as http://127.0.0.1:8080/v1",
        )?;
        check_provider(provider, &key)?;
        for (id, model) in &provider.models {
            check_provider(model, &format!("{key}.models.{id}"))?;
        }
    }
    check_agents(config)?;
    check_limits(config)?;
    let has_port = |listen: &String| {
        listen
            .rsplit_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_ok())
    };
    require(
        config.listen.iter().all(has_port),
        "listen",
        "expected an address such as 127.0.0.1:18790",
    )?;
    require(
        config
            .time_zone
            .iter()
            .all(|name| named_zone(name).is_some()),
        "timeZone",
        "this box has no such zone; use a name such as Europe/Oslo, or a POSIX string such as CET-1CEST,M3.5.0,M10.5.0/3",
    )
}

pub fn check_url(url: &Option<String>, key: String) -> Checked {
    require(
        url.iter().all(|url| net::host(url.trim()).is_some()),
        key,
        "expected an http:// or https:// address",
    )
}

pub fn check_headers(headers: &Strings, key: &str) -> Checked {
    headers.iter().try_for_each(|(name, value)| {
        let valid = HeaderName::try_from(name).is_ok() && HeaderValue::try_from(value).is_ok();
        require(
            valid,
            format!("{key}.headers.{name}"),
            "is not a valid HTTP header",
        )
    })
}

fn check_provider(provider: &Provider, key: &str) -> Checked {
    check_url(&provider.base_url, format!("{key}.baseUrl"))?;
    check_headers(&provider.headers, key)?;
    let one_line = provider
        .api_key
        .iter()
        .flatten()
        .all(|secret| HeaderValue::try_from(secret.trim()).is_ok());
    require(
        one_line,
        format!("{key}.apiKey"),
        "holds a line break or control character",
    )?;
    let unexpanded = provider
        .api_key
        .iter()
        .flatten()
        .any(|secret| secret.starts_with('$') && secret.to_uppercase() == *secret);
    require(
        !unexpanded,
        format!("{key}.apiKey"),
        "write a variable with braces, as ${NAME}",
    )?;

    let window = provider
        .context_window
        .is_none_or(|tokens| (512..=100_000_000).contains(&tokens));
    require(
        window,
        format!("{key}.contextWindow"),
        "must be from 512 to 100,000,000 tokens",
    )?;
    require(
        provider.max_output_tokens != Some(0),
        format!("{key}.maxOutputTokens"),
        "must be at least 1",
    )?;
    require(
        provider.max_concurrent != Some(0),
        format!("{key}.maxConcurrent"),
        "must be at least 1",
    )
}

fn check_agents(config: &Config) -> Checked {
    let is_ours = |path: &std::path::Path| {
        let theirs = extension::names().filter_map(|(name, _)| match name {
            Name::Folder(folder) => Some(folder),
            _ => None,
        });
        theirs
            .chain(OURS)
            .any(|name| path.starts_with(config.home.join(name)))
    };
    for (id, agent) in &config.agents {
        let key = format!("agents.{id}");
        require(
            is_identifier(id),
            &key,
            "an agent's name has 1 to 64 letters, digits, - and _",
        )?;
        if let Some(model) = &agent.model {
            passes(config.model(model), format!("{key}.model"))?;
        }
        for (index, model) in agent.fallbacks.iter().enumerate() {
            passes(config.model(model), format!("{key}.fallbacks[{index}]"))?;
        }
        let unresolved = agent
            .workspace
            .components()
            .any(|part| part == Component::ParentDir);
        require(
            !unresolved,
            format!("{key}.workspace"),
            "does not exist yet, so write it without `..`",
        )?;
        require(
            !config.home.starts_with(&agent.workspace) && !is_ours(&agent.workspace),
            format!("{key}.workspace"),
            "would let the model change peacrab's own files; choose a folder that does not contain them",
        )?;
        let inside = |other: &Agent| {
            agent
                .workspace
                .parent()
                .is_some_and(|parent| parent.starts_with(&other.workspace))
        };
        require(
            !config.agents.values().any(inside),
            format!("{key}.workspace"),
            "lies inside another agent's workspace; put it beside that one",
        )?;
        let exposed = agent.read_dirs.iter().any(|folder| is_ours(folder));
        require(
            !exposed,
            format!("{key}.readDirs"),
            "cannot name peacrab's own folders",
        )?;
        let touches_home = |folder: &std::path::PathBuf| {
            let is_a_workspace = config
                .agents
                .values()
                .any(|other| folder.starts_with(&other.workspace));
            config.home.starts_with(folder) || (folder.starts_with(&config.home) && !is_a_workspace)
        };
        require(
            !agent.write_dirs.iter().any(touches_home),
            format!("{key}.writeDirs"),
            "would let the model change peacrab's own files; name folders that neither contain the home nor lie in it",
        )?;
    }
    for (name, entry) in &config.skills.entries {
        entry
            .agents
            .iter()
            .flatten()
            .try_for_each(|id| passes(config.agent(id), format!("skills.entries.{name}.agents")))?;
    }
    require(
        !config.skills.dirs.iter().any(|dir| is_ours(dir)),
        "skills.dirs",
        "cannot name peacrab's own folders",
    )
}

fn check_limits(config: &Config) -> Checked {
    let limits = &config.limits;
    let bounded = [
        ("modelCalls", limits.model_calls, 1, 1024),
        ("queuePerSession", limits.queue_per_session, 0, 100_000),
        ("liveSessions", limits.live_sessions, 1, 100_000),
        ("connections", limits.connections, 1, 100_000),
        ("memoryBytes", limits.memory_bytes, 64 << 10, 1 << 30),
        ("requestBytes", limits.request_bytes, 1, 256 << 20),
        ("messageBytes", limits.message_bytes, 1, 4 << 20),
        ("toolResultBytes", limits.tool_result_bytes, 200, 1 << 20),
        ("rounds", limits.rounds, 1, 10_000),
    ];
    bounded
        .into_iter()
        .try_for_each(|(name, value, least, most)| {
            require(
                (least..=most).contains(&value),
                format!("limits.{name}"),
                &format!("must be from {least} to {most}"),
            )
        })
}
