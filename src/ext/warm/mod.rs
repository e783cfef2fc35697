//! Warms up a local model, which reads a prompt slowly and caches only the last one. The server sends it
//! the last conversation's prompt ahead of time: at start, after other work, and before Ollama would unload it.
//!
//! It stores nothing. It reads that conversation, and the workspace with its rights, and calls only its model.

mod limits;
mod send;
mod state;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Instant;

use peacrab::agent::{Hook, Hub, Plan, PromptPrefix, Restarted, Run, Service};
use peacrab::base::{Result, spawn};
use peacrab::config::{Checked, Config, Document, Model, PerModel, Section};
use peacrab::extension::Rows;
use peacrab::queue::RunMode;
use peacrab::sandbox::Scope;

use self::state::{Conversation, Scheduler};

pub const ROWS: Rows = &[
    &Section {
        keys: &["providers.*.warmUp", "providers.*.models.*.warmUp"],
        read,
        check: |_| Ok(()),
    },
    &(&Warmer as &dyn Hook),
    &(&Warmer as &dyn Service),
];

struct WarmUps(PerModel<bool>);

fn read(document: &Document, config: &mut Config) -> Checked {
    config.set_section(WarmUps(document.per_model("warmUp")?));
    Ok(())
}

fn is_wanted(config: &Config, model: &Model) -> bool {
    // Ollama passes the requests for a cloud model on, and those cost money.
    let is_free =
        model.is_self_hosted && model.local && !model.id.to_ascii_lowercase().ends_with("cloud");
    *config.section::<WarmUps>().0.get(model).unwrap_or(&is_free)
}

struct Warmer;

impl Service for Warmer {
    fn start(&self, hub: &Arc<Hub>) -> Result<()> {
        hub.state::<Scheduler>()
            .expect(likeliest_conversation(&hub.config()));
        Ok(())
    }

    fn reload(&self, hub: &Arc<Hub>) -> Result<Option<Restarted>> {
        self.start(hub).map(|()| None)
    }

    fn tick(&self, hub: &Arc<Hub>) {
        let unloads = |model: &Model| hub.services().models.cache.info(model).is_ollama;
        let is_idle = || hub.queue.all_open().is_empty();
        if let Some(due) = hub
            .state::<Scheduler>()
            .take_due(Instant::now(), unloads, is_idle)
        {
            let hub = Arc::clone(hub);
            // Best effort: without a warm-up, the next message waits for the model to read the prompt.
            let _ = spawn("warm", move || {
                let has_worked = send::send(hub.services(), &hub.config(), &due);
                hub.state::<Scheduler>().finish(&due, has_worked);
            });
        }
    }
}

impl Hook for Warmer {
    fn before_request(&self, run: &Run, model: &Arc<Model>, round: Option<(&Plan, &PromptPrefix)>) {
        let options = run.request.options();
        let is_conversation = !options.is_background() && options.mode == RunMode::Agent;
        let conversation = round
            .filter(|_| is_conversation && is_wanted(run.config, model))
            .map(|(plan, _)| Conversation {
                agent: run.request.session.agent.clone(),
                session: Some(run.request.session.clone()),
                grant: plan.grant.clone(),
                model: Arc::clone(model),
            });
        run.hub
            .state::<Scheduler>()
            .before_request(model, conversation);
    }
}

/// Before anyone has written, the likeliest conversation is the owner's with `main`, in a chat or on the page.
pub fn likeliest_conversation(config: &Config) -> Option<Conversation> {
    let agent = config.agent("main").ok()?;
    let model = config.model(agent.model.as_deref()?).ok()?;
    let grant = config.owners_grant(agent).ok()?.renewed(config).ok()?;
    is_wanted(config, &model).then(|| Conversation {
        agent: "main".into(),
        session: None,
        grant: grant.within(agent.restrictions(), Scope::Private),
        model: Arc::new(model),
    })
}
