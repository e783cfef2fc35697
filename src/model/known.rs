//! What this process has learned about each model: its window, its quirks, and whether it is resting.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::base::threads::lock;
use crate::config::{Model, Quirks};
use crate::limits::{KNOWN_MODELS, PROBE_LASTS, SUSPICION_LASTS};

/// For a window that nobody has told us. Guessing high costs one overflow error, which corrects it.
const ASSUMED_WINDOW: usize = 128_000;
/// Ollama gives no such error, so it is assumed to have its default.
const OLLAMA_WINDOW: usize = 4096;

#[derive(Default)]
struct Facts {
    window: Option<usize>,
    /// The size at which prompts seemed to be cut, and when. It is a guess, so it lapses.
    cut_at: Option<(usize, Instant)>,
    probed: Option<Instant>,
    quirks: Option<Quirks>,
    resting_until: Option<Instant>,
}

#[derive(Default)]
pub struct Known(Mutex<BTreeMap<String, Facts>>);

impl Known {
    fn with<T>(&self, model: &Model, act: impl FnOnce(&mut Facts) -> T) -> T {
        let mut models = lock(&self.0);
        if models.len() >= KNOWN_MODELS && !models.contains_key(&model.name) {
            models.pop_first();
        }
        act(models.entry(model.name.clone()).or_default())
    }

    /// The smaller of what the config says and what the server has shown.
    pub fn window(&self, model: &Model) -> usize {
        let assumed = if model.provider == "ollama" {
            OLLAMA_WINDOW
        } else {
            ASSUMED_WINDOW
        };
        self.with(model, |facts| {
            let cut = facts
                .cut_at
                .filter(|(_, seen)| seen.elapsed() < SUSPICION_LASTS)
                .map(|(tokens, _)| tokens);
            [facts.window, model.window, cut]
                .into_iter()
                .flatten()
                .min()
                .unwrap_or(assumed)
        })
    }

    pub fn suspect_cut(&self, model: &Model, tokens: usize) {
        self.with(model, |facts| facts.cut_at = Some((tokens, Instant::now())));
    }

    pub fn knows_window(&self, model: &Model) -> bool {
        self.with(model, |facts| facts.window.or(model.window).is_some())
    }

    pub fn learn_window(&self, model: &Model, window: usize) {
        self.with(model, |facts| facts.window = Some(window));
    }

    pub fn wants_probe(&self, model: &Model) -> bool {
        let tells = matches!(model.provider.as_str(), "ollama" | "llamacpp")
            || (model.local && model.window.is_none());
        tells
            && self.with(model, |facts| {
                facts.probed.is_none_or(|at| at.elapsed() > PROBE_LASTS)
            })
    }

    pub fn probed(&self, model: &Model, window: Option<usize>) {
        self.with(model, |facts| {
            (facts.probed, facts.window) = (Some(Instant::now()), window.or(facts.window))
        });
    }

    pub fn quirks(&self, model: &Model) -> Quirks {
        self.with(model, |facts| facts.quirks.unwrap_or(model.quirks))
    }

    pub fn learn_quirks(&self, model: &Model, quirks: Quirks) {
        self.with(model, |facts| facts.quirks = Some(quirks));
    }

    /// Starts a cooldown, or with `None` ends it.
    pub fn rest(&self, model: &Model, time: Option<Duration>) {
        self.with(model, |facts| {
            facts.resting_until = time.map(|time| Instant::now() + time)
        });
    }

    /// The models that are cooling down, with the time left.
    pub fn resting(&self) -> Vec<(String, Duration)> {
        let left = |facts: &Facts| facts.resting_until?.checked_duration_since(Instant::now());
        lock(&self.0)
            .iter()
            .filter_map(|(name, facts)| Some((name.clone(), left(facts)?)))
            .collect()
    }
}
