//! Reading `config.json`, with errors that name the key and the line.

mod check;
mod models;
mod schema;

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;

pub use models::{Model, NO_MODEL, Quirks};
pub use schema::*;

use crate::address::{SessionKey, Target};
use crate::error::{Code, Error, Result, invalid};
use crate::home::{self, variable};
use crate::lenient::{self, Key};
use crate::limits::TEXT_FILE_BYTES;
use crate::{disk, secrets, text};

impl Config {
    pub fn load(home: &Path) -> Result<Config> {
        let path = home.join("config.json");
        let source = match File::open(&path)
            .and_then(|file| disk::read_up_to(file, TEXT_FILE_BYTES))
        {
            Ok((_, true)) => {
                return Err(invalid(format!(
                    "{} is over 1 MiB. Is it the right file?",
                    path.display()
                )));
            }
            Ok((bytes, false)) => text::decode(&bytes),
            Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
            Err(cause) => return Err(invalid(format!("Cannot read {}: {cause}.", path.display()))),
        };
        for (name, value) in std::env::vars_os() {
            secrets::register_if_named_so(&name.to_string_lossy(), &value.to_string_lossy());
        }
        Config::parse(&source, home)
    }

    pub fn parse(source: &str, home: &Path) -> Result<Config> {
        let path = home.join("config.json");
        let strict = lenient::to_strict(source, |string, key| {
            substitute(string)
                .map_err(|problem| located(&path, key.map(|key| key.line), key, &problem))
        })?;
        check_shape(&strict.keys)
            .map_err(|(key, problem)| located(&path, Some(key.line), Some(key), problem))?;
        let json = if strict.json.trim().is_empty() {
            "{}"
        } else {
            &strict.json
        };
        let mut config: Config = serde_json::from_str(json).map_err(|cause| {
            let key = strict
                .keys
                .iter()
                .rfind(|key| (key.line, key.column) < (cause.line(), cause.column()));
            let line = key
                .filter(|_| cause.is_data())
                .map_or(cause.line(), |key| key.line);
            located(&path, Some(line), key, &explain(&cause))
        })?;
        config.home = home.to_owned();
        config.fill_in();
        config.register_secrets();
        check::check(&config).map_err(|(name, problem)| {
            let line = strict
                .keys
                .iter()
                .rfind(|key| name.starts_with(&key.path))
                .map(|key| key.line);
            located(
                &path,
                line,
                Some(&Key {
                    path: name,
                    line: 0,
                    column: 0,
                }),
                &problem,
            )
        })?;
        if let Some(model) = variable("PEACRAB_MODEL") {
            config
                .model(&model)
                .map_err(|cause| invalid(format!("PEACRAB_MODEL: {cause}")))?;
            let takers = config
                .agents
                .iter_mut()
                .filter(|(id, agent)| *id == "main" || agent.model.is_none());
            takers.for_each(|(_, agent)| agent.model = Some(model.clone()));
        }
        Ok(config)
    }

    /// Adds the agent `main`, and makes every path absolute.
    fn fill_in(&mut self) {
        let absolute = |path: &Path| {
            self.home.join(
                home::expand_tilde(path.to_string_lossy().trim())
                    .unwrap_or_else(|| path.to_owned()),
            )
        };
        let resolve = |path: &mut PathBuf| {
            *path = absolute(path)
                .canonicalize()
                .unwrap_or_else(|_| absolute(path))
        };
        self.agents.entry("main".into()).or_default();
        for (id, agent) in &mut self.agents {
            if agent.workspace.as_os_str().is_empty() {
                agent.workspace = if id == "main" {
                    "workspace".into()
                } else {
                    format!("workspace-{id}").into()
                };
            }
            resolve(&mut agent.workspace);
        }
        let workspaces: Vec<PathBuf> = self
            .agents
            .values()
            .map(|agent| agent.workspace.clone())
            .collect();
        for folder in self
            .agents
            .values_mut()
            .flat_map(|agent| &mut agent.read_dirs)
            .chain(&mut self.skills.dirs)
        {
            if leads_through(&absolute(folder), &workspaces) {
                *folder = absolute(folder);
            } else {
                resolve(folder);
            }
        }
        for provider in self.providers.values_mut() {
            provider.ca_file.iter_mut().for_each(resolve);
            provider
                .models
                .values_mut()
                .flat_map(|model| &mut model.ca_file)
                .for_each(resolve);
        }
        let programs = self
            .hooks
            .iter_mut()
            .filter_map(|hook| hook.command.first_mut());
        let programs = programs.chain(
            self.mcp_servers
                .values_mut()
                .flat_map(|server| &mut server.command),
        );
        for program in programs.chain(
            self.telegram
                .iter_mut()
                .filter_map(|t| t.transcribe.first_mut()),
        ) {
            *program = home::expand_tilde(program)
                .map_or(program.clone(), |path| path.display().to_string());
        }
    }

    fn register_secrets(&self) {
        let mut named: Vec<&Strings> = Vec::new();
        for (name, provider) in &self.providers {
            for entry in provider.models.values().chain([provider]) {
                secrets::register(
                    &format!("{name}.apiKey"),
                    entry.api_key.as_deref().unwrap_or(""),
                );
                named.push(&entry.headers);
            }
        }
        named.extend(self.skills.entries.values().map(|entry| &entry.env));
        named.extend(
            self.mcp_servers
                .values()
                .flat_map(|server| [&server.env, &server.headers]),
        );
        for (name, value) in named.into_iter().flatten() {
            secrets::register_if_named_so(name, value);
        }
        for token in &self.chat_tokens {
            secrets::register("chatToken", token);
        }
        if let Some(telegram) = &self.telegram {
            secrets::register("telegram", telegram.token.rsplit(':').next().unwrap_or(""));
        }
        home::token(&self.home);
    }

    pub fn agent(&self, id: &str) -> Result<&Agent> {
        self.agents.get(id).ok_or_else(|| {
            let known = self
                .agents
                .keys()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(", ");
            Code::UnknownAgent.error(format!(
                "There is no agent `{}`. Use one of: {known}.",
                text::preview(id, 64)
            ))
        })
    }

    /// `timeZone`, else the system's, else UTC. Loaded on first use, since start-up does not need it.
    pub fn zone(&self) -> &'static TimeZone {
        static ZONE: std::sync::OnceLock<TimeZone> = std::sync::OnceLock::new();
        ZONE.get_or_init(|| {
            self.time_zone
                .as_deref()
                .and_then(named_zone)
                .unwrap_or_else(system_zone)
        })
    }

    /// The session in which a target's conversation is kept.
    pub fn session_of(&self, target: &Target) -> SessionKey {
        match target {
            Target::Session(key) => key.clone(),
            Target::Telegram(chat) => {
                let agent = self
                    .telegram
                    .as_ref()
                    .map_or("main", |telegram| &telegram.agent.0);
                SessionKey::new(agent, &format!("telegram:{chat}"))
            }
        }
    }

    /// Refuses a target that nothing could be delivered to.
    pub fn check_target(&self, target: &Target) -> Result<()> {
        if matches!(target, Target::Telegram(_)) && self.telegram.is_none() {
            return Err(invalid(format!(
                "{target} needs a `telegram` section in the config."
            )));
        }
        self.agent(&self.session_of(target).agent).map(drop)
    }
}

/// serde would let a repeated name replace the first in silence, and would read a list as a section's values in order.
fn check_shape(keys: &[Key]) -> Result<(), (&Key, &'static str)> {
    let mut seen = std::collections::HashSet::new();
    keys.iter().try_for_each(|key| {
        let section = key
            .path
            .strip_suffix("[0]")
            .map(|list| list.rsplit_once(".groups").map_or(list, |_| "groups"));
        match section {
            Some("" | "limits" | "skills" | "telegram" | "heartbeat" | "groups") => {
                Err((key, "found a list, expected an object in { }"))
            }
            _ if !seen.insert(&key.path) => Err((key, "this key is given twice; merge the two")),
            _ => Ok(()),
        }
    })
}

/// Whether any part of `path` lies in one of `folders`. A model can turn such a part into a link to anywhere.
pub fn leads_through(path: &Path, folders: &[PathBuf]) -> bool {
    // Links are followed one at a time, since the resolved path would hide a hop in between.
    let mut paths = vec![path.to_owned()];
    for _ in 0..40 {
        let Some(path) = paths.pop() else {
            return false;
        };
        for part in path.ancestors() {
            if part
                .canonicalize()
                .is_ok_and(|real| folders.iter().any(|folder| real.starts_with(folder)))
            {
                return true;
            }
            paths.extend(
                part.read_link()
                    .ok()
                    .map(|target| part.with_file_name(target)),
            );
        }
    }
    true
}

/// Reads the one file that is needed. jiff's database would list and keep all of the system's zones.
fn named_zone(name: &str) -> Option<TimeZone> {
    let name = name.trim();
    let folder = variable("TZDIR").unwrap_or_else(|| "/usr/share/zoneinfo".into());
    let file = std::fs::read(Path::new(&folder).join(name)).ok();
    let utc = name.eq_ignore_ascii_case("UTC").then_some(TimeZone::UTC);
    utc.or_else(|| TimeZone::tzif(name, &file?).ok())
        .or_else(|| TimeZone::posix(name).ok())
}

fn system_zone() -> TimeZone {
    // OpenWrt has no zone files, and keeps a POSIX string in /etc/TZ.
    let from_variable = variable("TZ").and_then(|name| named_zone(name.trim_start_matches(':')));
    let from_files = || {
        named_zone("/etc/localtime")
            .or_else(|| named_zone(&std::fs::read_to_string("/etc/TZ").ok()?))
    };
    from_variable.or_else(from_files).unwrap_or(TimeZone::UTC)
}

/// Replaces each `${NAME}` in a JSON string. `$${` stands for a literal `${`.
fn substitute(string: &str) -> Result<String, String> {
    let mut done = String::new();
    let mut rest = string;
    while let Some((before, after)) = rest.split_once("${") {
        done.push_str(before);
        if before.ends_with('$') {
            done.push('{');
            rest = after;
            continue;
        }
        let (name, after) = after
            .split_once('}')
            .ok_or("`${` has no closing brace; write `$${` for a literal one")?;
        let value = std::env::var(name).map_err(|_| {
            format!("the environment variable {name} is not set; set it, or write the value here")
        })?;
        let quoted = serde_json::Value::from(value.trim_end_matches(['\r', '\n'])).to_string();
        done.push_str(quoted.get(1..quoted.len() - 1).unwrap_or(""));
        rest = after;
    }
    Ok(done + rest)
}

/// serde's complaint, with the nearest valid name, and without a wrong value that might be a secret.
fn explain(cause: &serde_json::Error) -> String {
    let said = cause.to_string();
    let said = said
        .rsplit_once(" at line ")
        .map_or(said.as_str(), |(said, _)| said);
    let mut names = said.split('`').skip(1).step_by(2);
    if let (true, Some(wrong)) = (said.starts_with("unknown "), names.next()) {
        let valid: Vec<&str> = names.collect();
        let nearest = text::nearest(wrong, valid.iter().copied()).unwrap_or("");
        if wrong == "model" && valid.contains(&"agents") {
            return r#"unknown key `model`; it belongs to an agent, as in "agents": {"main": {"model": …}}"#.into();
        }
        let kind = if said.starts_with("unknown field") {
            "key"
        } else {
            "value"
        };
        return format!(
            "unknown {kind} `{wrong}`; did you mean `{nearest}`? Valid: {}",
            valid.join(", ")
        );
    }
    let said = match said.rsplit_once(", expected ") {
        Some((_, expected)) if said.starts_with("invalid type: string") => {
            format!("found text, expected {expected}")
        }
        _ if cause.is_data() => said.to_owned(),
        _ => format!(
            "not valid JSON here ({said}); look for a missing comma, bracket or plain double quote"
        ),
    };
    ["usize", "u64", "u32", "i64"]
        .iter()
        .fold(said, |said, name| said.replace(name, "a whole number"))
        .replace("f64", "a number")
        .replace("sequence", "list")
        .replace("a map", "an object")
        .replace("type: map", "type: object")
}

fn located(file: &Path, line: Option<usize>, key: Option<&Key>, problem: &str) -> Error {
    let line = line.map_or(String::new(), |line| format!(", line {line}"));
    let key = key.map_or(String::new(), |key| format!(", `{}`", key.path));
    invalid(format!("{}{line}{key}: {problem}", file.display()))
}
