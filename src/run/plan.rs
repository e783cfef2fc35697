//! What preparation settles for the whole run.

use std::sync::Arc;

use super::briefing::Briefing;
use super::state::Run;
use crate::base::cancel::Stop;
use crate::config::Model;
use crate::confine::grant::Grant;
use crate::tool::Offer;
use crate::workspace::Workspace;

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
        let tools = if bare || models.known.quirks(model).no_tools {
            &[][..]
        } else {
            &self.tools.specs
        };
        let reusable = self
            .briefing
            .take()
            .filter(|old| old.window == window && old.tools.len() == tools.len());
        let briefing = reusable.unwrap_or_else(|| {
            let briefing = Briefing::new(
                &self.workspace,
                tools,
                run.request.origin.instructions(),
                window,
            );
            briefing
                .prompt
                .warnings
                .iter()
                .for_each(|warning| run.warn_of_setup(warning));
            Arc::new(briefing)
        });
        Ok(Arc::clone(self.briefing.insert(briefing)))
    }
}
