//! What all runs of one process share.

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::sync::{Arc, Mutex};

use super::approvals::Approvals;
use super::briefing::Composed;
use crate::base::board::Board;
use crate::base::budget::Budget;
use crate::base::hash::fingerprint;
use crate::base::threads::lock;
use crate::config::Config;
use crate::limits::KNOWN_PROBLEMS;
use crate::model::Models;
use crate::tool::Toolbox;
use crate::workspace::Workspaces;

/// Fetches a file from a chat service, by the id that its channel gave it.
pub type Download = Arc<dyn Fn(&str) -> Result<Box<dyn Read>, String> + Send + Sync>;

pub struct Services {
    /// By channel.
    pub downloads: Mutex<BTreeMap<String, Download>>,
    pub models: Models,
    pub workspaces: Workspaces,
    pub last_briefing: Mutex<Option<Composed>>,
    pub toolbox: Toolbox,
    pub approvals: Approvals,
    pub board: Arc<Board>,
    /// By channel, why it is not receiving now.
    pub outages: Mutex<BTreeMap<String, String>>,
    pub memory: Arc<Budget>,
    #[cfg(feature = "warm")]
    pub warmth: super::warm::state::Warmth,
    said: Mutex<HashSet<u64>>,
}

impl Services {
    pub fn new(config: &Config) -> Services {
        let memory = Budget::new(config.limits.memory_bytes);
        let board = Arc::default();
        Services {
            models: Models::new(config, &memory),
            workspaces: Workspaces::default(),
            last_briefing: Mutex::default(),
            toolbox: Toolbox::new(config),
            approvals: Approvals::new(&board),
            board,
            outages: Mutex::default(),
            memory,
            #[cfg(feature = "warm")]
            warmth: Default::default(),
            said: Mutex::default(),
            downloads: Mutex::default(),
        }
    }

    /// True the first time that it is asked about `topic`, so that a standing problem is reported once.
    pub fn is_news(&self, topic: &str) -> bool {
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
