//! What a config must satisfy beyond its types.

use std::path::Component;
use std::time::Duration;

use ureq::http::{HeaderName, HeaderValue};

use super::explain::{Checked, Mistake, lacks_feature, require};
use super::models;
use super::schema::{
    Agent, Config, Provider, RuleAction, Strings, ToolStyle, Webhook, WebhookModel,
};
use super::zone::named_zone;
use crate::base::address::{Target, is_identifier};
use crate::base::error::{Result, invalid};
use crate::base::{clock, net};
use crate::limits::SHORTEST_SECRET;

/// The names in the home that are ours, where no workspace or readable folder may lie.
const OURS: [&str; 11] = [
    "undo",
    "processes",
    "claims",
    "agents",
    "scratch",
    "journal",
    "files",
    "outbox",
    "mcp",
    "run",
    "tmp",
];

fn passes<T>(result: Result<T>, key: impl Into<String>) -> Checked {
    result
        .map(drop)
        .map_err(|error| Mistake::Key(key.into(), error.message))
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
    if !config.everyone().is_empty() {
        passes(check_room_for_people(config), "people")?;
    }
    check_limits(config)?;
    for (extension, words) in &config.converters {
        let key = format!("converters.{extension}");
        require(
            cfg!(feature = "documents"),
            &key,
            &lacks_feature("documents"),
        )?;
        require(
            is_identifier(extension.trim_start_matches('.')),
            &key,
            "the key is a file's extension, such as docx",
        )?;
        require(
            words.first().is_some_and(|program| !program.is_empty()),
            &key,
            "give the program and its arguments, as a list",
        )?;
    }
    for (name, webhook) in &config.webhooks {
        check_webhook(config, name, webhook)?;
    }
    for (index, rule) in config.preprocess.iter().enumerate() {
        let key = format!("preprocess[{index}]");
        let patterns: Vec<_> = [&rule.prefix, &rule.contains, &rule.equals]
            .into_iter()
            .flatten()
            .collect();
        let one_pattern = matches!(patterns[..], [pattern] if !pattern.is_empty());
        require(
            one_pattern,
            &key,
            "needs exactly one of prefix, contains and equals, not empty",
        )?;
        require(
            rule.action == RuleAction::Drop || rule.text.is_some(),
            &key,
            "reply and replace need a `text`",
        )?;
    }
    for (index, hook) in config.hooks.iter().enumerate() {
        require(
            !hook.command.is_empty(),
            format!("hooks[{index}].command"),
            "needs a program to run",
        )?;
    }
    for (index, token) in config.chat_tokens.iter().enumerate() {
        require(
            !token.trim().is_empty(),
            format!("chatTokens[{index}]"),
            "is empty; use a long random string",
        )?;
    }
    for (name, server) in &config.mcp_servers {
        let key = format!("mcpServers.{name}");
        require(cfg!(feature = "mcp"), &key, &lacks_feature("mcp"))?;
        require(
            is_identifier(name),
            &key,
            "a server's name has 1 to 64 letters, digits, - and _",
        )?;
        require(
            server.command.is_some() != server.url.is_some(),
            &key,
            "needs either `command` or `url`",
        )?;
        check_url(&server.url, format!("{key}.url"))?;
        check_headers(&server.headers, &key)?;
    }
    check_chats(config)?;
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

fn check_headers(headers: &Strings, key: &str) -> Checked {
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
    require(
        cfg!(feature = "guided") || provider.tool_style != Some(ToolStyle::Guided),
        format!("{key}.toolStyle"),
        &lacks_feature("guided"),
    )?;
    let prices = provider
        .price
        .iter()
        .flat_map(|price| [price.input, price.output, price.cache_read.unwrap_or(0.0)]);
    require(
        prices.into_iter().all(|price| price >= 0.0),
        format!("{key}.price"),
        "cannot be negative",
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
        OURS.iter()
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

/// A config without people may have its own use for that name in the home.
pub fn check_room_for_people(config: &Config) -> Result<()> {
    let ours = config.home.join("people");
    let agents = config.agents.values();
    let folders = agents.flat_map(|agent| agent.read_dirs.iter().chain([&agent.workspace]));
    match folders
        .chain(&config.skills.dirs)
        .find(|folder| folder.starts_with(&ours))
    {
        Some(folder) => Err(invalid(format!(
            "The config names {}, where people's own files are kept. Move that folder elsewhere.",
            folder.display()
        ))),
        None => Ok(()),
    }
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
        ("processes", limits.processes, 0, 1000),
        ("children", limits.children, 0, 1000),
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

fn check_webhook(config: &Config, name: &str, webhook: &Webhook) -> Checked {
    let key = |field: &str| format!("webhooks.{name}{field}");
    require(
        cfg!(feature = "webhooks"),
        key(""),
        &lacks_feature("webhooks"),
    )?;
    require(
        is_identifier(name),
        key(""),
        "a webhook's name has 1 to 64 letters, digits, - and _",
    )?;
    let secret = webhook.secret.trim();
    require(
        secret.len() >= SHORTEST_SECRET && secret.is_ascii(),
        key(".secret"),
        "use a long random string of ASCII characters",
    )?;
    require(
        webhook.per_hour != Some(0),
        key(".perHour"),
        "must be at least 1",
    )?;
    passes(config.agent(&webhook.agent.0), key(".agent"))?;
    // A person may be named before they are paired.
    if let Some(to) = webhook
        .to
        .as_ref()
        .filter(|to| !matches!(to, Target::Person(_)))
    {
        passes(config.check_target(to), key(".to"))?;
    }
    match &webhook.model {
        Some(WebhookModel::Named(model)) => passes(config.model(model), key(".model")),
        Some(WebhookModel::Asked(false)) => require(
            webhook.grant.is_empty(),
            key(".grant"),
            "needs a model, and `model` is false",
        ),
        _ => Ok(()),
    }
}

fn check_chats(config: &Config) -> Checked {
    for channel in config.channels.values() {
        passes(
            config.agent(&channel.agent),
            format!("{}.agent", channel.key),
        )?;
    }
    if let Some(owner) = &config.owner {
        // A chat may be named before its channel is set up, and a person before they are paired.
        // Until then notices go to the log.
        if !matches!(owner, Target::Person(_)) {
            let session = config.session_of(owner);
            passes(session.and_then(|key| config.agent(&key.agent)), "owner")?;
        }
    }
    if let Some(heartbeat) = &config.heartbeat {
        let sane = |every: &String| {
            clock::duration(every).is_some_and(|every| every >= Duration::from_secs(1))
        };
        require(
            heartbeat.every.iter().all(sane),
            "heartbeat.every",
            "expected an interval such as 30m or 2h",
        )?;
        passes(config.agent(&heartbeat.agent.0), "heartbeat.agent")?;
        // A person may be named before they are paired.
        let is_settled = |target: &&Target| !matches!(target, Target::Person(_));
        if let Some(target) = heartbeat.to.as_ref().filter(is_settled) {
            passes(config.check_target(target), "heartbeat.to")?;
        }
    }
    Ok(())
}
