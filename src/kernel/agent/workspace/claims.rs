//! Whose workspace skill an entry's variables are meant for. Any agent's model can write a skill of
//! any name, so with several agents they go to those that had the skill when it was first seen.

use std::fs;
use std::path::PathBuf;

use crate::base::{Digest, disk};
use crate::config::{Agent, Config};
use crate::sandbox::SKILL_HOMES;

fn record(config: &Config, key: &str) -> PathBuf {
    config
        .home
        .join("claims")
        .join(Digest::of(key.to_lowercase()).hex(16))
}

/// The agents on record. With no record yet, `first` are recorded.
fn holders(config: &Config, key: &str, first: &[&str]) -> String {
    let path = record(config, key);
    if !path.exists() && !first.is_empty() {
        let stored = disk::make_folder(&config.home.join("claims"));
        let _ = stored.and_then(|()| disk::replace(&path, first.join("\n").as_bytes(), None));
    }
    fs::read_to_string(path).unwrap_or_default()
}

/// Records who has each skill now. It is called before any agent's model can write one.
pub(crate) fn note_present(config: &Config) {
    let with_env = config
        .skills
        .entries
        .iter()
        .filter(|(_, entry)| !entry.env.is_empty());
    for (key, _) in with_env.filter(|_| config.agents.len() > 1) {
        let has_it = |agent: &Agent| {
            SKILL_HOMES
                .iter()
                .any(|folder| agent.workspace.join(folder).join(key).is_dir())
        };
        let present: Vec<_> = config
            .agents
            .iter()
            .filter(|(_, agent)| has_it(agent))
            .map(|(id, _)| id.as_str())
            .collect();
        holders(config, key, &present);
    }
}

pub fn holds(config: &Config, agent_id: &str, key: &str) -> bool {
    config.agents.len() == 1
        || holders(config, key, &[agent_id])
            .lines()
            .any(|holder| holder == agent_id)
}
