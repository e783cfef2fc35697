//! What preparation settles for the whole run.

use std::sync::Arc;

use super::briefing::{Briefing, Composed};
use super::state::Run;
use super::style;
use super::tool::{Offer, offer};
use super::workspace::Workspace;
use crate::base::cancel::Stop;
use crate::base::message::ToolSpec;
use crate::base::threads::lock;
use crate::config::Model;
use crate::limits::LEAST_HISTORY_SHARE;
use crate::queue::origin::Errand;
use crate::sandbox::grant::Grant;

pub struct Plan {
    pub grant: Grant,
    pub workspace: Arc<Workspace>,
    pub tools: Offer,
    /// In the order in which they are tried.
    pub models: Vec<Arc<Model>>,
    pub briefing: Option<Arc<Briefing>>,
    /// The tokens that a request to the current model may spend on history.
    pub room: usize,
}

impl Plan {
    /// The start of a request to `model`. With `bare`, it has no tools.
    pub fn brief(
        &mut self,
        run: &Run,
        model: &Arc<Model>,
        bare: bool,
    ) -> Result<Arc<Briefing>, Stop> {
        run.feed.awaiting(&model.name);
        let models = &run.services.models;
        let window = models.window(model, run.cancel)?;
        if run.request.options().errand != Errand::Agent {
            // Out of the offer and not only out of the request, so that no call can run.
            self.tools.specs.clear();
        }
        let quirks = models.known.quirks(model);
        // Another style has its own way to keep a model from its tools, and its prompt can stay as it is.
        let styled = style::of(&models.known, model).is_some();
        let offered = if (bare && !styled) || quirks.no_tools {
            &[][..]
        } else {
            &self.tools.specs
        };
        let built_in = || offered.iter().filter(|tool| !tool.is_external);
        let has_external_tools = built_in().count() < offered.len();

        let reusable = self
            .briefing
            .take()
            .filter(|old| old.window == window && old.tools.len() == offered.len())
            .filter(|old| old.style.is_some() == (styled && !offered.is_empty()));
        let is_new = reusable.is_none();
        let mut briefing = reusable.unwrap_or_else(|| self.compose(run, model, offered, window));
        let crowded = briefing.room(model, 1.0) < window / LEAST_HISTORY_SHARE;
        if let Some(provider) = offer::provider()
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
            briefing = self.compose(run, model, &built_in().cloned().collect::<Vec<_>>(), window);
        }
        if is_new {
            briefing
                .prompt
                .warnings
                .iter()
                .for_each(|warning| run.warn_of_setup(warning));
        }
        Ok(Arc::clone(self.briefing.insert(briefing)))
    }

    fn compose(
        &self,
        run: &Run,
        model: &Model,
        tools: &[ToolSpec],
        window: usize,
    ) -> Arc<Briefing> {
        let options = run.request.options();
        let (known, instructions) = (&run.services.models.known, &options.instructions);
        if options.errand == Errand::Chore {
            return Arc::new(Briefing::for_chore(instructions, window));
        }
        let terms = (
            window,
            style::of(known, model).map(|style| style.name()),
            instructions.to_owned(),
        );
        if let Some(last) = &*lock(&run.services.last_briefing)
            && Arc::ptr_eq(&last.workspace, &self.workspace)
            && last.terms == terms
            && last.briefing.tools == tools
        {
            return Arc::clone(&last.briefing);
        }
        let briefing =
            Briefing::for_model(known, model, &self.workspace, tools, instructions, window);
        let briefing = Arc::new(briefing);
        *lock(&run.services.last_briefing) = Some(Composed {
            workspace: Arc::clone(&self.workspace),
            terms,
            briefing: Arc::clone(&briefing),
        });
        briefing
    }
}
