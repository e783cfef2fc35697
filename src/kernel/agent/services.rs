//! What all runs of one process share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::approvals::Approvals;
use super::model::Models;
use super::prefix::CachedPrefix;
use super::tool::Toolbox;
use super::workspace::Workspaces;
use crate::base::{Budget, fingerprint, lock};
use crate::config::Config;
use crate::extension::States;
use crate::limits::KNOWN_PROBLEMS;

pub struct Services {
    pub models: Models,
    pub workspaces: Workspaces,
    pub last_prefix: Mutex<Option<CachedPrefix>>,
    pub toolbox: Toolbox,
    pub approvals: Approvals,
    pub memory: Arc<Budget>,
    /// What extensions keep.
    pub state: States,
    said: Mutex<HashSet<u64>>,
}

impl Services {
    pub fn new(config: &Config) -> Services {
        let memory = Budget::new(config.limits.memory_bytes);

        Services {
            models: Models::new(config, &memory),
            workspaces: Workspaces::default(),
            last_prefix: Mutex::default(),
            toolbox: Toolbox::new(config),
            approvals: Approvals::default(),
            memory,
            state: States::new(&config.home),
            said: Mutex::default(),
        }
    }

    /// True the first time that it is asked about `topic`, so that a standing problem is reported once.
    pub fn is_first_report(&self, topic: &str) -> bool {
        let mut said = lock(&self.said);
        if said.len() > KNOWN_PROBLEMS {
            said.clear();
        }
        said.insert(fingerprint(topic))
    }

    pub fn forget(&self, topic: &str) {
        lock(&self.said).remove(&fingerprint(topic));
    }
}
