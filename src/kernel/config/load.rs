//! Reading `config.json`, with errors that name the key and the line.

use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::explain::{Checked, ConfigError, key_at, located, require};
use super::jsonc::{self, Key};
use super::paths::{has_link_in, leads_through, real_so_far};
use super::schema::{Config, Strings};
use super::section::{Document, NOT_A_LIST, Section};
use super::{check, home, secrets, typos};
use crate::base::{Result, disk, env, invalid, masks, text, variable};
use crate::extension::{self, Name};
use crate::limits::{CONFIG_TYPOS, TEXT_FILE_BYTES};

impl Config {
    pub fn load(home: &Path) -> Result<Config> {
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
        match Config::parse(&source.text, home) {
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

    pub fn parse(source: &str, home: &Path) -> Result<Config> {
        Config::parse_with(source, home, &secrets::read(home)?)
    }

    /// As if these were the home's secrets.
    pub fn parse_with(source: &str, home: &Path, secrets: &Strings) -> Result<Config> {
        for (name, value) in secrets {
            masks::register(name, value);
        }
        let path = home.join("config.json");
        let mut strict = jsonc::to_strict(source, |string, key| {
            substitute(string, secrets)
                .map_err(|problem| located(&path, key.map(|key| key.line), key, &problem))
        })?;
        let mut tries = 0..CONFIG_TYPOS;
        let mut config = loop {
            check_shape(&strict.keys)
                .map_err(|(key, problem)| located(&path, Some(key.line), Some(key), problem))?;
            let json = if strict.json.trim().is_empty() {
                "{}"
            } else {
                &strict.json
            };
            let mistake = match Config::read(json, &strict.keys, home, secrets) {
                Ok(config) => break config,
                Err(mistake) => mistake,
            };
            match typos::mend(&strict, &mistake).filter(|_| tries.next().is_some()) {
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

    fn read(
        json: &str,
        keys: &[Key],
        home: &Path,
        secrets: &Strings,
    ) -> Result<Config, ConfigError> {
        // Nothing can be found in a document that is no JSON.
        serde_json::from_str::<serde::de::IgnoredAny>(json)?;
        let document = Document(json);
        let claimed = claimed_keys(&document)?;
        let own = serde_json::from_str(&document.without(&claimed));
        let mut config: Config =
            own.map_err(|cause| with_claimed(cause, keys, &document, &claimed))?;
        (config.home, config.secrets) = (home.to_owned(), secrets.clone());
        config.fill_in()?;
        config.register_secrets();
        for section in extension::rows::<Section>() {
            (section.read)(&document, &mut config)?;
        }
        check::check(&config)?;
        for section in extension::rows::<Section>() {
            (section.check)(&mut config)?;
        }
        Ok(config)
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

        for (name, value) in named.into_iter().flatten() {
            masks::register_if_named_so(name, value);
            masks::register_within(name, value);
        }
        for agent in self.agents.values() {
            masks::register_within("command", &agent.allow_commands.join(" "));
        }
        masks::register_within("ollama", &variable("OLLAMA_HOST").unwrap_or_default());
        home::token(&self.home);
    }
}

/// serde would let a repeated name replace the first in silence, and would read a list as a section's values in order.
fn check_shape(keys: &[Key]) -> Result<(), (&Key, &'static str)> {
    let is_object = |name: &str| ["", "limits", "skills", "groups"].contains(&name);
    let mut seen = std::collections::HashSet::new();
    keys.iter().try_for_each(|key| {
        let section = key
            .path
            .strip_suffix("[0]")
            .map(|list| list.rsplit_once(".groups").map_or(list, |_| "groups"));
        match section {
            Some(name) if is_object(name) => Err((key, NOT_A_LIST)),
            _ if !seen.insert(&key.path) => Err((key, "this key is given twice; merge the two")),
            _ => Ok(()),
        }
    })
}

/// Replaces each `${NAME}` in a JSON string. `$${` stands for a literal `${`.
fn substitute(string: &str, secrets: &Strings) -> Result<String, String> {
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
        let value = variable(name)
            .is_none()
            .then(|| secrets.get(name).cloned())
            .flatten();
        let value = value.or(std::env::var(name).ok()).ok_or_else(|| {
            format!("the environment variable {name} is not set; set it, or run `peacrab secret set {name}`")
        })?;
        done.push_str(value.trim_end_matches(['\r', '\n']));
        rest = after;
    }
    Ok(Value::from(done + rest).to_string())
}

/// The keys that belong to extensions. One that needs an extension which is not in this build is refused.
fn claimed_keys(document: &Document) -> Result<Vec<&'static str>, ConfigError> {
    let sections = extension::rows::<Section>();
    let mut claimed: Vec<_> = sections.flat_map(|section| section.keys).copied().collect();
    for (name, missing) in extension::names() {
        let (Name::Key(key) | Name::Switch(key) | Name::Tuning(key), Some(missing)) =
            (name, missing)
        else {
            continue;
        };
        for (path, json) in document.find(key) {
            let is_harmless = match name {
                Name::Tuning(_) => true,
                Name::Switch(_) => json == "null",
                _ => ["null", "{}", "[]"].contains(&json),
            };
            require(is_harmless, path.join("."), &missing.message())?;
        }
        claimed.push(key);
    }
    Ok(claimed)
}

/// serde's list of the valid keys lacks those that extensions claim.
fn with_claimed(
    cause: serde_json::Error,
    keys: &[Key],
    document: &Document,
    claimed: &[&str],
) -> ConfigError {
    let said = cause.to_string();
    let mut names = said.split('`').skip(1).step_by(2).map(str::to_owned);
    let unknown = names.next().filter(|_| said.starts_with("unknown field"));
    let (Some(name), Some(key)) = (unknown, key_at(keys, &cause)) else {
        return cause.into();
    };
    let holds_it = |mut parent: Vec<String>| {
        parent.push(name.clone());
        parent.join(".") == key.path
    };
    let beside = claimed.iter().filter_map(|pattern| {
        let (parent, own) = pattern.rsplit_once('.').unwrap_or(("", pattern));
        let mut parents = document.find(parent).into_iter();
        parents
            .any(|(path, _)| holds_it(path))
            .then(|| own.to_owned())
    });
    let valid = names.chain(beside).collect();
    ConfigError::UnknownKey(key.path.clone(), name, valid)
}
