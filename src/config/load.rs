//! Reading `config.json`, with errors that name the key and the line.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;
use serde_json::value::RawValue;

use super::channels::{ChannelConfig, ChannelKind};
use super::explain::{Checked, Mistake, lacks_feature, located, require};
use super::jsonc::{self, Key};
use super::paths::{has_link_in, leads_through, real_so_far};
use super::roster::{ROSTER_FILE, Roster};
use super::schema::{Config, Strings, TOP_LEVEL_KEYS};
use super::{check, home, slips};
use crate::base::address::is_identifier;
use crate::base::env::{self, variable};
use crate::base::error::{Result, invalid};
use crate::base::{masks, text};
use crate::limits::{CONFIG_SLIPS, TEXT_FILE_BYTES};
use crate::storage::{disk, memo};

/// What the folders above this one add to a config. `cli` puts it together.
pub struct Parts {
    pub channels: Vec<ChannelKind>,
    /// For the names of tools and wire formats, which only their own lists know.
    pub checks: &'static [fn(&Config) -> Checked],
}

impl Config {
    pub fn load(home: &Path, parts: &Parts) -> Result<Config> {
        let path = home.join("config.json");
        let stamp = disk::stamp(&path);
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
            Err(cause) if cause.kind() == ErrorKind::NotFound => text::decode(b""),
            Err(cause) => return Err(invalid(format!("Cannot read {}: {cause}.", path.display()))),
        };
        for (name, value) in std::env::vars_os() {
            masks::register_if_named_so(&name.to_string_lossy(), &value.to_string_lossy());
        }
        let warning = source.warning(path.display());
        match Config::parse(&source.text, home, parts) {
            Ok(config) => Ok(Config {
                warning,
                stamp,
                ..config
            }),
            Err(error) => Err(warning.map_or(error.clone(), |warning| {
                invalid(format!("{error}\n{warning}"))
            })),
        }
    }

    pub fn parse(source: &str, home: &Path, parts: &Parts) -> Result<Config> {
        let path = home.join("config.json");
        let mut strict = jsonc::to_strict(source, |string, key| {
            substitute(string)
                .map_err(|problem| located(&path, key.map(|key| key.line), key, &problem))
        })?;
        let roster: Roster = memo::read(&home.join(ROSTER_FILE))?;
        let mut tries = 0..CONFIG_SLIPS;
        let mut config = loop {
            check_shape(&strict.keys, parts)
                .map_err(|(key, problem)| located(&path, Some(key.line), Some(key), problem))?;
            let json = if strict.json.trim().is_empty() {
                "{}"
            } else {
                &strict.json
            };
            let mistake = match Config::read(json, home, &roster, parts) {
                Ok(config) => break config,
                Err(mistake) => mistake,
            };
            match slips::mend(&strict, &mistake).filter(|_| tries.next().is_some()) {
                Some(mended) => strict = jsonc::plain(&mended),
                None => return Err(mistake.locate(&path, &strict.keys)),
            }
        };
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

    fn read(json: &str, home: &Path, roster: &Roster, parts: &Parts) -> Result<Config, Mistake> {
        let mut config: Config = serde_json::from_str(json)?;
        (config.home, config.roster) = (home.to_owned(), roster.clone());
        config.channel_kinds = parts.channels.clone();
        for (key, value) in serde_json::from_str::<BTreeMap<String, &RawValue>>(json)? {
            if !TOP_LEVEL_KEYS.contains(&key.as_str()) {
                config.read_channel(&key, json, value.get())?;
            }
        }
        config.fill_in()?;
        config.register_secrets();
        config.check_people()?;
        config.check_search()?;
        check::check(&config)?;
        parts.checks.iter().try_for_each(|check| check(&config))?;
        Ok(config)
    }

    /// `section` is a part of `json`.
    fn read_channel(&mut self, key: &str, json: &str, section: &str) -> Checked {
        let mistake = |problem| Mistake::Key(key.to_owned(), problem);
        let Some(&kind) = self.channel_kinds.iter().find(|kind| kind.name == key) else {
            let channels = self.channel_kinds.iter().map(|kind| kind.name);
            let valid: Vec<_> = TOP_LEVEL_KEYS.into_iter().chain(channels).collect();
            return Err(Mistake::UnknownKey(key.to_owned(), valid));
        };
        if section.trim() == "null" {
            return Ok(());
        }
        let read = kind.read.ok_or_else(|| mistake(lacks_feature(key)))?;
        let section = in_place(json, section);
        let mut sections = vec![(key.to_owned(), key.to_owned(), section.clone())];
        if kind.is_family {
            sections.clear();
            for (name, own) in serde_json::from_str::<BTreeMap<String, &RawValue>>(&section)? {
                let key = format!("{key}.{name}");
                require(
                    self.is_free_for_channel(&name),
                    &key,
                    "choose another name, of 1 to 64 letters, digits, - and _, which peacrab does not use itself",
                )?;
                sections.push((name, key, in_place(&section, own.get())));
            }
        }
        for (name, key, section) in sections {
            let channel = ChannelConfig {
                kind: kind.name,
                key: key.clone(),
                section: section.trim().to_owned(),
                ..read(&key, &section)?
            };
            self.channels.insert(name, channel);
        }
        Ok(())
    }

    /// A channel's name starts its targets and the names of its sessions, so it must start no others.
    fn is_free_for_channel(&self, name: &str) -> bool {
        let ours = [
            "session", "person", "agent", "job", "cli", "web", "openai", "webhook", "child",
            "notes",
        ];
        let kinds = self.channel_kinds.iter().map(|kind| kind.name);
        let digits = name.strip_prefix("chat-").unwrap_or("");
        let is_a_tokens = digits.len() == 8 && digits.bytes().all(|b| b.is_ascii_hexdigit());
        is_identifier(name)
            && !is_a_tokens
            && !kinds.chain(ours).any(|own| own.eq_ignore_ascii_case(name))
    }

    /// Adds the agent `main`, and makes every path absolute.
    fn fill_in(&mut self) -> Checked {
        let absolute = |path: &Path| {
            self.home.join(
                env::expand_tilde(path.to_string_lossy().trim()).unwrap_or_else(|| path.to_owned()),
            )
        };
        let resolve = |path: &mut PathBuf| {
            *path = absolute(path)
                .canonicalize()
                .unwrap_or_else(|_| absolute(path))
        };
        self.agents.entry("main".into()).or_default();
        let mut named = Vec::new();
        for (id, agent) in &mut self.agents {
            if agent.workspace.as_os_str().is_empty() {
                agent.workspace = if id == "main" {
                    "workspace".into()
                } else {
                    format!("workspace-{id}").into()
                };
            }
            named.push((id.clone(), absolute(&agent.workspace)));
            agent.workspace = real_so_far(&absolute(&agent.workspace));
        }
        let mut workspaces: Vec<PathBuf> = self
            .agents
            .values()
            .map(|agent| agent.workspace.clone())
            .collect();
        let mut write_dirs: Vec<_> = self
            .agents
            .values_mut()
            .flat_map(|agent| &mut agent.write_dirs)
            .collect();
        // One that lies in another could have been made a link, so the outer is known first.
        write_dirs.sort_by_key(|folder| absolute(folder));
        for folder in write_dirs {
            *folder = absolute(folder);
            if !leads_through(folder, &workspaces) {
                resolve(folder);
            }
            workspaces.push(folder.clone());
        }
        let writable: Vec<_> = workspaces.iter().map(|path| real_so_far(path)).collect();
        for (id, workspace) in named {
            require(
                !has_link_in(&workspace, &writable),
                format!("agents.{id}.workspace"),
                "leads through a link in a folder that a model can write; name the real folder",
            )?;
        }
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
        let transcribers = self
            .channels
            .values_mut()
            .filter_map(|channel| channel.transcribe.first_mut());
        for program in programs.chain(transcribers) {
            *program = env::expand_tilde(program)
                .map_or(program.clone(), |path| path.display().to_string());
        }
        Ok(())
    }

    fn register_secrets(&self) {
        let mut named: Vec<&Strings> = Vec::new();
        for (name, provider) in &self.providers {
            for entry in provider.models.values().chain([provider]) {
                for key in entry.api_key.iter().flatten() {
                    masks::register(&format!("{name}.apiKey"), key);
                }
                masks::register_within(name, entry.base_url.as_deref().unwrap_or(""));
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
            masks::register_if_named_so(name, value);
            masks::register_within(name, value);
        }
        for (name, server) in &self.mcp_servers {
            masks::register_within(
                name,
                &format!(
                    "{} {}",
                    server.url.as_deref().unwrap_or(""),
                    server.args.join(" ")
                ),
            );
        }
        let programs = self
            .hooks
            .iter()
            .map(|hook| &hook.command)
            .chain(self.converters.values())
            .chain(self.channels.values().map(|channel| &channel.transcribe));
        for words in programs.chain(self.agents.values().map(|agent| &agent.allow_commands)) {
            masks::register_within("command", &words.join(" "));
        }
        masks::register_within("ollama", &variable("OLLAMA_HOST").unwrap_or_default());
        for (name, webhook) in &self.webhooks {
            masks::register(name, &webhook.secret);
        }
        for token in &self.chat_tokens {
            masks::register("chatToken", token);
        }

        for person in self.people.values() {
            masks::register("token", person.token.as_deref().unwrap_or(""));
        }
        home::token(&self.home);
    }
}

/// `part` of `json`, after as much blank as stood before it, so that errors name the right line.
fn in_place(json: &str, part: &str) -> String {
    let before = json
        .bytes()
        .take(part.as_ptr().addr() - json.as_ptr().addr());
    before
        .map(|byte| if byte == b'\n' { '\n' } else { ' ' })
        .collect::<String>()
        + part
}

/// serde would let a repeated name replace the first in silence, and would read a list as a section's values in order.
fn check_shape<'a>(keys: &'a [Key], parts: &Parts) -> Result<(), (&'a Key, &'static str)> {
    let is_object = |name: &str| {
        ["", "people", "limits", "skills", "heartbeat", "groups"].contains(&name)
            || parts.channels.iter().any(|kind| kind.name == name)
    };
    let mut seen = std::collections::HashSet::new();
    keys.iter().try_for_each(|key| {
        let section = key
            .path
            .strip_suffix("[0]")
            .map(|list| list.rsplit_once(".groups").map_or(list, |_| "groups"));
        match section {
            Some(name) if is_object(name) => Err((key, "found a list, expected an object in { }")),
            _ if !seen.insert(&key.path) => Err((key, "this key is given twice; merge the two")),
            _ => Ok(()),
        }
    })
}

/// Replaces each `${NAME}` in a JSON string. `$${` stands for a literal `${`.
fn substitute(string: &str) -> Result<String, String> {
    // What is no valid string is left for the parser to complain of.
    let Ok(text) = serde_json::from_str::<String>(string) else {
        return Ok(string.to_owned());
    };
    let mut done = String::new();
    let mut rest = text.as_str();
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
        done.push_str(value.trim_end_matches(['\r', '\n']));
        rest = after;
    }
    Ok(Value::from(done + rest).to_string())
}
