//! What all runs of one process share.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::approvals::Approvals;
use crate::cancel::{Cancel, Stop};
use crate::clock;
use crate::config::{Config, Model};
use crate::memory::Memory;
use crate::message::ToolSpec;
use crate::model::known::Known;
use crate::model::ledger::{Day, Ledger};
use crate::model::pool::Pool;
use crate::model::probe;
use crate::text::Hash;
use crate::threads::lock;
use crate::tool::Toolbox;
use crate::workspace::Workspaces;

pub struct Services {
    pub config: Config,
    pub pool: Pool,
    pub known: Known,
    pub ledger: Mutex<Ledger>,
    pub workspaces: Workspaces,
    pub toolbox: Toolbox,
    pub approvals: Approvals,
    pub memory: Arc<Memory>,
    said: Mutex<HashSet<u64>>,
}

impl Services {
    pub fn new(config: Config) -> Services {
        let memory = Memory::new(config.limits.memory_bytes);
        Services {
            pool: Pool::new(config.limits.model_calls, &memory),
            known: Known::default(),
            ledger: Ledger::open(config.home.join("usage.jsonl")).into(),
            workspaces: Workspaces::default(),
            toolbox: Toolbox::new(&config),
            approvals: Approvals::default(),
            memory,
            said: Mutex::default(),
            config,
        }
    }

    pub fn today(&self) -> String {
        clock::local(clock::now(), self.config.zone())
            .date()
            .to_string()
    }

    pub fn usage_today(&self) -> Day {
        lock(&self.ledger).day(&self.today()).clone()
    }

    /// The model's window, after asking its server if that is due.
    pub fn window(&self, model: &Arc<Model>, cancel: &Cancel) -> Result<usize, Stop> {
        if self.known.wants_probe(model) {
            let asked = Arc::clone(model);
            if let Ok(Ok(window)) = cancel.detach(move || probe::window(&asked))? {
                self.known.probed(model, window);
            }
        }
        Ok(self.known.window(model))
    }

    pub fn mcp_tools(&self, cancel: &Cancel) -> Result<Vec<ToolSpec>, Stop> {
        #[cfg(feature = "mcp")]
        return self.toolbox.mcp.tools(cancel);
        #[cfg(not(feature = "mcp"))]
        cancel.check().map(|()| Vec::new())
    }

    /// True the first time that it is asked about `topic`, so that a standing problem is reported once.
    pub fn is_news(&self, topic: &str) -> bool {
        let mut said = lock(&self.said);
        if said.len() > 1000 {
            said.clear();
        }
        said.insert(Hash::of(topic).0)
    }

    pub fn forget(&self, topic: &str) {
        lock(&self.said).remove(&Hash::of(topic).0);
    }
}
