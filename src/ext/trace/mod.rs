//! Says later what a model was given and what happened then: `peacrab trace`, and the list of runs.
//!
//! It stores `prompts/` and `traces/`, and reads the journal and transcripts for the owner.

mod cli;
mod history;
mod limits;
mod routes;
mod store;

use std::sync::Arc;

use peacrab::agent::{FollowUp, Hook, Hub, Plan, PromptPrefix, Run, RunEnd, Service};
use peacrab::base::mask;
use peacrab::cli::Command;
use peacrab::config::Model;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};
use serde_json::json;

pub const ROWS: Rows = &[
    &(&Tracer as &dyn Hook),
    &(&Tracer as &dyn Service),
    &Route::new("GET", "/v1/runs", Access::Owner, |call| {
        routes::list(call.hub, call.cursor().as_deref(), call.limit()?)
    }),
    &Route::new("GET", "/v1/runs/{id}/trace", Access::Owner, |call| {
        routes::show(call.hub, call.id())
    }),
    &Command {
        takes_words: true,
        ..Command::new(
            "trace",
            (
                110,
                "trace [RUN] [--json]    What the model was given in the last run, and what happened then",
            ),
            cli::trace,
        )
    },
];

struct Tracer;

impl Hook for Tracer {
    fn before_request(&self, run: &Run, _: &Arc<Model>, round: Option<(&Plan, &PromptPrefix)>) {
        // A client that keeps its own history is promised that we keep none.
        let options = run.request.options();
        if let Some((_, prefix)) = round.filter(|_| !options.ephemeral || options.is_background()) {
            let prompt = || json!({"system": mask(&prefix.system), "examples": mask(&prefix.opening()), "tools": prefix.tools});
            store::keep_prompt(&run.config.home, &prefix.name(), &prompt);
        }
    }

    fn on_delete(&self, hub: &Arc<Hub>, deletion: &mut peacrab::agent::Deletion) {
        let home = &hub.config().home;
        deletion
            .by_run
            .extend(peacrab::base::disk::entries(&home.join(store::TRANSCRIPTS)));
        deletion.by_digest.push(home.join(store::PROMPTS));
    }

    fn after_run(&self, end: &RunEnd) -> Option<FollowUp> {
        let options = end.request?.options();
        if options.ephemeral && options.is_background() {
            store::keep_transcript(&end.config.home, &end.result.run_id, end.transcript);
        }
        None
    }
}

impl Service for Tracer {
    fn tidy(&self, hub: &Arc<Hub>) {
        store::sweep(&hub.config());
    }
}
