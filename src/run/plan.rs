//! What preparation settles for the whole run.

use std::sync::Arc;

use super::briefing::{Briefing, Composed};
use super::origin::Errand;
use super::state::Run;
use crate::base::cancel::Stop;
use crate::base::message::ToolSpec;
use crate::base::threads::lock;
use crate::config::Model;
use crate::confine::grant::Grant;
use crate::limits::LEAST_HISTORY_SHARE;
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
        if run.request.origin.errand() != Errand::Agent {
            // Out of the offer and not only out of the request, so that no call can run.
            self.tools.specs.clear();
        }
        let quirks = models.known.quirks(model);
        // A guided model is kept from its tools by the schema, and its prompt can stay as it is.
        let guided = models.known.is_guided(model);
        let offered = if (bare && !guided) || quirks.no_tools {
            &[][..]
        } else {
            &self.tools.specs
        };
        let built_in = || offered.iter().filter(|tool| !tool.is_from_mcp());
        let has_mcp_tools = built_in().count() < offered.len();

        let reusable = self
            .briefing
            .take()
            .filter(|old| old.window == window && old.tools.len() == offered.len())
            .filter(|old| old.is_guided() == (guided && !offered.is_empty()));
        let is_new = reusable.is_none();
        let mut briefing = reusable.unwrap_or_else(|| self.compose(run, model, offered, window));
        let crowded = briefing.room(model, 1.0) < window / LEAST_HISTORY_SHARE;
        if has_mcp_tools && (quirks.no_mcp_tools || crowded) {
            let why = if crowded {
                "they fill its window"
            } else {
                "it refused a request that had them"
            };
            run.warn_of_setup(&format!(
                "{} gets no MCP tools, since {why}. Choose fewer with a server's `tools` key.",
                model.name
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
        let origin = &run.request.origin;
        let (known, instructions) = (&run.services.models.known, origin.instructions());
        if origin.errand() == Errand::Chore {
            return Arc::new(Briefing::for_chore(instructions, window));
        }
        let terms = (window, known.is_guided(model), instructions.to_owned());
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
