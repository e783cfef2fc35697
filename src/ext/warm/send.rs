//! The warm-up's own request.

use std::path::Path;
use std::sync::Arc;

use peacrab::agent::model::wire::{Piece, Prompt, Reply};
use peacrab::agent::model::{
    self, Account, AttemptError, CallOptions, ModelError, ModelRequest, Requester,
};
use peacrab::agent::tool::ToolSet;
use peacrab::agent::{PromptPrefix, Services};
use peacrab::base::{Halt, Turn, Usage};
use peacrab::config::{Config, Model, Quirks};

use super::limits::WARM_UP_RETRIES;
use super::state::{Listener, WarmUp};

pub fn send(services: &Services, config: &Arc<Config>, warm_up: &WarmUp) {
    // A reload may have changed the model's key, or removed whoever spoke last.
    let Listener { grant, model, .. } = &warm_up.listener;
    let (Ok(_), Ok(model)) = (grant.clone().renewed(&**config), config.model(&model.name)) else {
        return;
    };
    let (known, model) = (&services.models.cache, &model);
    if known.resting().iter().any(|(name, _)| *name == model.name) {
        return;
    }
    let Ok(prefix) = build_prefix(services, config, warm_up) else {
        return;
    };
    if warm_up.held == Some(prefix.digest.clone().hex(16)) {
        return;
    }
    let order = CallOptions {
        job: Some("warm-up"),
        services,
        config,
        cancel: &warm_up.cancel,
        account: Account::Unbooked,
        person: None,
        retries: WARM_UP_RETRIES,
    };
    let one_token = Arc::new(Model {
        max_output: Some(1),
        ..Model::clone(model)
    });
    match model::complete(order, &mut [one_token], &mut Preamble(&prefix)) {
        Ok(()) => log::debug!("{} has read the prompt's start", model.name),
        Err(model::CallError::Failed(failures)) => {
            log::info!("{} was not warmed up: {}", model.name, failures.cause());
            // Its server may only be slower to start than ours, which must not cost it its place.
            known.rest(model, None);
        }
        Err(model::CallError::Halted(_)) => {}
    }
}

/// Made anew, since a job may have changed the workspace.
fn build_prefix(
    services: &Services,
    config: &Arc<Config>,
    warm_up: &WarmUp,
) -> Result<PromptPrefix, Halt> {
    let (
        Listener {
            agent,
            grant,
            model,
        },
        cancel,
    ) = (&warm_up.listener, &warm_up.cancel);
    let workspace = services
        .workspaces
        .current(config, agent, &grant.workspace_scope())?;
    let agent = config.agent(agent)?.for_caller(&grant.caller);
    let mut tools = ToolSet::new(config, grant, &agent, services, cancel)?.specs;
    let window = services.models.window(model, cancel)?;
    if services.models.cache.quirks(model).no_tools {
        tools.clear();
    }
    let known = &services.models.cache;
    Ok(PromptPrefix::for_model(
        known, model, &workspace, &tools, "", window,
    ))
}

struct Preamble<'a>(&'a PromptPrefix);

impl Requester for Preamble<'_> {
    type Answer = ();

    fn question(
        &mut self,
        model: &Arc<Model>,
        quirks: Quirks,
    ) -> Result<ModelRequest, AttemptError> {
        let PromptPrefix {
            system,
            tools,
            tokens,
            ..
        } = self.0;
        // Chat templates refuse a prompt without a user's turn.
        let turns = [Turn::User {
            text: "Hello".into(),
            images: Vec::new(),
        }];
        let prompt = Prompt {
            system,
            tools: if quirks.no_tools { &[] } else { tools },
            turns: &turns,
            forbid_tools: false,
            reserve: 1,
        };
        let no_images = Path::new("");
        let body = self.0.codec().encode(model, quirks, &prompt, no_images);
        Ok(ModelRequest {
            body,
            tokens: *tokens,
        })
    }

    fn hear(&mut self, _: Piece) {}

    fn judge(&mut self, _: &Model, _: Reply, _: Usage) -> Result<(), ModelError> {
        Ok(())
    }
}
