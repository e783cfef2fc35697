//! What all model calls of one process share: the pool, and what is known of each model.

use std::sync::Arc;

use super::cache::{ModelCache, ModelInfo};
use super::pool::Pool;
use crate::base::{Budget, Cancel, Stop};
use crate::config::{Config, Model};
use crate::extension::{self, Row};

pub struct Models {
    pub(super) pool: Pool,
    pub cache: ModelCache,
}

/// Asks a server about its model.
pub struct Probe {
    pub is_worth_asking: fn(&Model) -> bool,
    /// `None` if the server cannot be asked just now.
    pub ask: fn(&Model) -> Option<ModelInfo>,
}

impl Row for Probe {}

impl Models {
    pub fn new(config: &Config, budget: &Arc<Budget>) -> Models {
        Models {
            pool: Pool::new(config.limits.model_calls, budget),
            cache: ModelCache::default(),
        }
    }

    /// Attempts in flight, and attempts waiting.
    pub fn load(&self) -> (usize, usize) {
        self.pool.load()
    }

    /// The model's window, after asking its server if that is due.
    pub fn window(&self, model: &Arc<Model>, cancel: &Cancel) -> Result<usize, Stop> {
        let probe = extension::rows::<Probe>().find(|probe| (probe.is_worth_asking)(model));
        if let Some(probe) = probe.filter(|_| self.cache.is_probe_due(model)) {
            let asked = self.cache.keyed(model);
            if let Ok(Some(info)) = cancel.detach(move || (probe.ask)(&asked)) {
                self.cache.probed(model, info);
            }
            cancel.check()?;
        }
        Ok(self.cache.window(model))
    }

    /// Whether the model is sent images, after asking its server if that is due.
    pub fn sees(&self, model: &Arc<Model>, cancel: &Cancel) -> Result<bool, Stop> {
        self.window(model, cancel)?;
        Ok(!self.cache.quirks(model).no_images)
    }
}
