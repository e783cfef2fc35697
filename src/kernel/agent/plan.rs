//! What preparation settles for the whole run.

use std::sync::Arc;

use super::prefix::{CachedPrefix, PromptPrefix};
use super::run::Run;
use super::style;
use super::tool::{ToolSet, tool_set};
use super::workspace::Workspace;
use crate::base::{Stop, ToolSpec, lock};
use crate::config::Model;
use crate::limits::LEAST_HISTORY_SHARE;
use crate::queue::RunMode;
use crate::sandbox::Grant;

pub struct Plan {
    pub grant: Grant,
    pub workspace: Arc<Workspace>,
    pub tools: ToolSet,
    /// In the order in which they are tried.
    pub models: Vec<Arc<Model>>,
    pub prefix: Option<Arc<PromptPrefix>>,
    /// The tokens that a request to the current model may spend on history.
    pub room: usize,
}

impl Plan {
    /// The start of a request to `model`. With `bare`, it has no tools.
    pub fn build_prefix(
        &mut self,
        run: &Run,
        model: &Arc<Model>,
        bare: bool,
    ) -> Result<Arc<PromptPrefix>, Stop> {
        run.events.awaiting(&model.name);
        let models = &run.services.models;
        let window = models.window(model, run.cancel)?;
        if run.request.options().mode != RunMode::Agent {
            // Out of the offer and not only out of the request, so that no call can run.
            self.tools.specs.clear();
        }
        let quirks = models.cache.quirks(model);
        // Another style has its own way to keep a model from its tools, and its prompt can stay as it is.
        let styled = style::of(&models.cache, model).is_some();
        let offered = if (bare && !styled) || quirks.no_tools {
            &[][..]
        } else {
            &self.tools.specs
        };
        let built_in = || offered.iter().filter(|tool| !tool.is_external);
        let has_external_tools = built_in().count() < offered.len();

        let reusable = self
            .prefix
            .take()
            .filter(|old| old.window == window && old.tools.len() == offered.len())
            .filter(|old| old.style.is_some() == (styled && !offered.is_empty()));
        let is_new = reusable.is_none();
        let mut prefix = reusable.unwrap_or_else(|| self.compose(run, model, offered, window));
        let crowded = prefix.room(model, 1.0) < window / LEAST_HISTORY_SHARE;
        if let Some(provider) = tool_set::provider()
            && has_external_tools
            && (quirks.no_external_tools || crowded)
        {
            let why = if crowded {
                "they fill its window"
            } else {
                "it refused a request that had them"
            };
            run.warn_of_setup(&format!(
                "{} gets no {}, since {why}. {}",
                model.name, provider.title, provider.remedy
            ));
            prefix = self.compose(run, model, &built_in().cloned().collect::<Vec<_>>(), window);
        }
        if is_new {
            prefix
                .prompt
                .warnings
                .iter()
                .for_each(|warning| run.warn_of_setup(warning));
        }
        Ok(Arc::clone(self.prefix.insert(prefix)))
    }

    fn compose(
        &self,
        run: &Run,
        model: &Model,
        tools: &[ToolSpec],
        window: usize,
    ) -> Arc<PromptPrefix> {
        let options = run.request.options();
        let (known, instructions) = (&run.services.models.cache, &options.instructions);
        if options.mode == RunMode::Housekeeping {
            return Arc::new(PromptPrefix::for_housekeeping(instructions, window));
        }
        let terms = (
            window,
            style::of(known, model).map(|style| style.name()),
            instructions.to_owned(),
        );
        if let Some(last) = &*lock(&run.services.last_prefix)
            && Arc::ptr_eq(&last.workspace, &self.workspace)
            && last.terms == terms
            && last.prefix.tools == tools
        {
            return Arc::clone(&last.prefix);
        }
        let prefix =
            PromptPrefix::for_model(known, model, &self.workspace, tools, instructions, window);
        let prefix = Arc::new(prefix);
        *lock(&run.services.last_prefix) = Some(CachedPrefix {
            workspace: Arc::clone(&self.workspace),
            terms,
            prefix: Arc::clone(&prefix),
        });
        prefix
    }
}
