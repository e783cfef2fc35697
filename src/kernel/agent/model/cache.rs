//! What this process has learned about each model: its window, its quirks, and its cooldown.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crate::base::{lock, net};
use crate::config::{Model, Quirks};
use crate::limits::{KNOWN_MODELS, PROBE_LASTS, SUSPICION_LASTS};

/// For a window that nobody has told us. Guessing high costs one overflow error, which corrects it.
const ASSUMED_WINDOW: usize = 128_000;
/// Ollama gives no such error, so it is assumed to have its default.
const OLLAMA_WINDOW: usize = 4096;

#[derive(Default)]
struct ModelState {
    window: Option<usize>,
    /// The window that an error named or a cut prompt showed, and when. It may be wrong, so it lapses.
    suspected: Option<(usize, Instant)>,
    probed: Option<Instant>,
    info: ModelInfo,
    quirks: Option<Quirks>,
    /// When the quirks were last learned. Those that take something away lapse: credit is topped
    /// up, and servers change their tools.
    restricted: Option<Instant>,
    cooldown_until: Option<Instant>,
    /// Only in the entry of a list of keys, which is named after its place in the config.
    key_turn: usize,
    last_outcome: Option<ModelOutcome>,
}

/// A model has answered; or why it was given up on, and the remedy.
pub type ModelOutcome = Result<(), (String, String)>;

impl ModelState {
    fn suspected_window(&self) -> Option<usize> {
        let (tokens, seen) = self.suspected?;
        (seen.elapsed() < SUSPICION_LASTS).then_some(tokens)
    }
}

#[derive(Default)]
pub struct ModelCache(Mutex<BTreeMap<String, ModelState>>);

impl ModelCache {
    fn with<T>(&self, model: &Model, act: impl FnOnce(&mut ModelState) -> T) -> T {
        let mut models = lock(&self.0);
        if models.len() >= KNOWN_MODELS && !models.contains_key(&model.name) {
            models.pop_first();
        }
        act(models.entry(model.name.clone()).or_default())
    }

    /// The smaller of what the config says and what the server has shown.
    pub fn window(&self, model: &Model) -> usize {
        self.with(model, |state| {
            let in_cloud = state.info.in_cloud || is_ollama_cloud(model);
            let assumed = if model.provider == "ollama" && !in_cloud {
                OLLAMA_WINDOW
            } else {
                ASSUMED_WINDOW
            };
            [state.window, model.window, state.suspected_window()]
                .into_iter()
                .flatten()
                .min()
                .unwrap_or(assumed)
        })
    }

    pub(crate) fn suspect_window(&self, model: &Model, tokens: usize) {
        self.with(model, |state| {
            state.suspected = Some((tokens, Instant::now()))
        });
    }

    pub fn knows_window(&self, model: &Model) -> bool {
        self.with(model, |state| {
            state
                .window
                .or(model.window)
                .or(state.suspected_window())
                .is_some()
        })
    }

    pub(super) fn is_probe_due(&self, model: &Model) -> bool {
        let lacks_key = model.needs_key && model.api_key.is_none();
        !lacks_key
            && self.with(model, |state| {
                state.probed.is_none_or(|at| at.elapsed() > PROBE_LASTS)
            })
    }

    pub(crate) fn probed(&self, model: &Model, info: ModelInfo) {
        self.with(model, |state| {
            state.probed = (!info.ask_again).then(Instant::now);
            state.window = info.window.or(state.window);
            // A server that was slow to answer this time has not changed its model.
            if info != ModelInfo::default() {
                state.info = ModelInfo {
                    parameters: info.parameters.or(state.info.parameters),
                    has_tools: info.has_tools.or(state.info.has_tools),
                    ..info
                };
            }
        });
    }

    pub fn info(&self, model: &Model) -> ModelInfo {
        self.with(model, |state| state.info.clone())
    }

    /// What the config says, as corrected by the server's description and by its errors.
    pub fn quirks(&self, model: &Model) -> Quirks {
        self.with(model, |state| {
            let (mut quirks, info) = (state.quirks.unwrap_or(model.quirks), &state.info);
            if state.restricted.is_none_or(|at| at.elapsed() > PROBE_LASTS) {
                (quirks.output_cap, quirks.no_external_tools) = (None, false);
            }
            if state
                .restricted
                .is_some_and(|at| at.elapsed() > SUSPICION_LASTS)
            {
                quirks.no_tools = model.quirks.no_tools;
                quirks.no_response_format = model.quirks.no_response_format;
            }
            quirks.output_cap = quirks.output_cap.into_iter().chain(info.max_output).min();
            if let Some(sees) = model.vision.or(info.vision) {
                quirks.no_images = !sees;
            }
            quirks.takes_reasoning |= info.is_ollama;
            quirks.can_skip_thinking = info.is_ollama || info.is_llama_server;
            (quirks.temperature, quirks.top_p) = (info.temperature, info.top_p);
            quirks
        })
    }

    pub(crate) fn learn_quirks(&self, model: &Model, quirks: Quirks) {
        self.with(model, |state| {
            (state.quirks, state.restricted) = (Some(quirks), Some(Instant::now()))
        });
    }

    /// Starts a cooldown, or with `None` ends it.
    pub fn set_cooldown(&self, model: &Model, time: Option<Duration>) {
        self.with(model, |state| {
            state.cooldown_until = time.map(|time| Instant::now() + time)
        });
    }

    /// What was learned under one config need not hold under the next. A failure stays until the model answers.
    pub fn forget_all(&self) {
        for state in lock(&self.0).values_mut() {
            *state = ModelState {
                last_outcome: state.last_outcome.take().filter(Result::is_err),
                ..ModelState::default()
            };
        }
    }

    /// The model with the key that its provider is at.
    pub fn keyed(&self, model: &Arc<Model>) -> Arc<Model> {
        if model.api_keys.len() < 2 {
            return Arc::clone(model);
        }
        let turn = lock(&self.0)
            .get(&model.key_source)
            .map_or(0, |state| state.key_turn);
        let api_key = Some(model.api_keys[turn % model.api_keys.len()].clone());
        Arc::new(Model {
            api_key,
            ..Model::clone(model)
        })
    }

    /// Moves on from the key that `keyed` has. Calls that failed with the same key move on together.
    pub(crate) fn pass_over_key(&self, keyed: &Model) {
        let at = keyed
            .api_keys
            .iter()
            .position(|key| Some(key) == keyed.api_key.as_ref());
        lock(&self.0)
            .entry(keyed.key_source.clone())
            .or_default()
            .key_turn = at.map_or(0, |at| at + 1);
    }

    pub fn note_outcome(&self, model: &Model, outcome: ModelOutcome) {
        self.with(model, |state| state.last_outcome = Some(outcome));
    }

    pub fn last_outcome(&self, model: &Model) -> Option<ModelOutcome> {
        self.with(model, |state| state.last_outcome.clone())
    }

    /// The models that are cooling down, with the time left.
    pub fn cooldowns(&self) -> Vec<(String, Duration)> {
        let left =
            |state: &ModelState| state.cooldown_until?.checked_duration_since(Instant::now());
        lock(&self.0)
            .iter()
            .filter_map(|(name, state)| Some((name.clone(), left(state)?)))
            .collect()
    }
}

/// What a server says of its model.
#[derive(Clone, Default, PartialEq)]
pub struct ModelInfo {
    pub window: Option<usize>,
    pub max_output: Option<usize>,
    pub vision: Option<bool>,
    pub temperature: Option<f64>,
    pub top_p: Option<f64>,
    /// The model's size.
    pub parameters: Option<u64>,
    /// Whether its chat template has a form for tool calls.
    pub has_tools: Option<bool>,
    pub is_ollama: bool,
    pub is_llama_server: bool,
    /// Ollama passes this model's requests on, so its own small window does not apply.
    pub in_cloud: bool,
    /// The model is not loaded, and the server will know more after our request.
    pub ask_again: bool,
}

pub fn is_ollama_cloud(model: &Model) -> bool {
    let tag = model
        .id
        .rsplit_once(':')
        .map_or("", |(_, tag)| tag)
        .to_ascii_lowercase();
    tag == "cloud"
        || tag.ends_with("-cloud")
        || net::host(&model.base_url).is_some_and(|host| host == "ollama.com")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Config;

    #[test]
    fn what_one_error_took_away_comes_back() {
        let model = Config::default()
            .model("llamacpp/m")
            .expect("it is well known");
        let cache = ModelCache::default();
        let known = || (cache.window(&model), cache.quirks(&model).no_tools);
        cache.suspect_window(&model, 2000);
        cache.learn_quirks(
            &model,
            Quirks {
                no_tools: true,
                ..model.quirks
            },
        );
        assert_eq!(known(), (2000, true));
        let long_ago = Instant::now() - SUSPICION_LASTS;
        cache.with(&model, |state| {
            state.suspected = state.suspected.map(|(tokens, _)| (tokens, long_ago));
            state.restricted = Some(long_ago);
        });
        assert_eq!(known(), (ASSUMED_WINDOW, false));
    }
}
