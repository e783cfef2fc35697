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
use super::state::{Conversation, WarmUp};

pub fn send(services: &Services, config: &Arc<Config>, warm_up: &WarmUp) {
    // A reload may have changed the model's key, or removed whoever spoke last.
    let Conversation { grant, model, .. } = &warm_up.conversation;
    let (Ok(_), Ok(model)) = (grant.clone().renewed(&**config), config.model(&model.name)) else {
        return;
    };
    let (cache, model) = (&services.models.cache, &model);
    if cache
        .cooldowns()
        .iter()
        .any(|(name, _)| *name == model.name)
    {
        return;
    }
    let Ok(prefix) = build_prefix(services, config, warm_up) else {
        return;
    };
    if warm_up.last_prefix == Some(prefix.digest.clone().hex(16)) {
        return;
    }
    let options = CallOptions {
        work: Some("warm-up"),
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
    match model::complete(options, &mut [one_token], &mut PrefixRequest(&prefix)) {
        Ok(()) => log::debug!("{} has read the prompt's start", model.name),
        Err(model::CallError::Failed(failures)) => {
            log::info!("{} was not warmed up: {}", model.name, failures.cause());
            // The model's server may only be slower to start than ours, so the failure must start no cooldown.
            cache.set_cooldown(model, None);
        }
        Err(model::CallError::Halted(_)) => {}
    }
}

/// Built anew, since a job may have changed the workspace.
fn build_prefix(
    services: &Services,
    config: &Arc<Config>,
    warm_up: &WarmUp,
) -> Result<PromptPrefix, Halt> {
    let Conversation {
        agent,
        grant,
        model,
    } = &warm_up.conversation;
    let cancel = &warm_up.cancel;
    let workspace = services
        .workspaces
        .current(config, agent, &grant.workspace_scope())?;
    let agent = config.agent(agent)?.for_caller(&grant.caller);
    let mut tools = ToolSet::new(config, grant, &agent, services, cancel)?.specs;
    let window = services.models.window(model, cancel)?;
    if services.models.cache.quirks(model).no_tools {
        tools.clear();
    }
    let cache = &services.models.cache;
    Ok(PromptPrefix::for_model(
        cache, model, &workspace, &tools, "", window,
    ))
}

struct PrefixRequest<'a>(&'a PromptPrefix);

impl Requester for PrefixRequest<'_> {
    type Answer = ();

    fn question(
        &mut self,
        model: &Arc<Model>,
        quirks: Quirks,
    ) -> Result<ModelRequest, AttemptError> {
        let prefix = self.0;
        // Chat templates refuse a prompt without a user's turn.
        let turns = [Turn::User {
            text: "Hello".into(),
            images: Vec::new(),
        }];
        let prompt = Prompt {
            system: &prefix.system,
            tools: if quirks.no_tools { &[] } else { &prefix.tools },
            turns: &turns,
            forbid_tools: false,
            reserve: 1,
        };
        let no_images = Path::new("");
        let body = prefix.codec().encode(model, quirks, &prompt, no_images);
        Ok(ModelRequest {
            body,
            tokens: prefix.tokens,
        })
    }

    fn on_piece(&mut self, _: Piece) {}

    fn judge(&mut self, _: &Model, _: Reply, _: Usage) -> Result<(), ModelError> {
        Ok(())
    }
}
