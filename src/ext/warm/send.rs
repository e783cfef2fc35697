//! The warm-up's own request.

use std::sync::Arc;

use peacrab::agent::model::wire::{Piece, Prompt, Reply};
use peacrab::agent::model::{
    self, Account, AttemptError, CallOptions, ModelError, ModelRequest, Requester,
};
use peacrab::agent::tool::ToolSet;
use peacrab::agent::transcript::{Audience, History, Transcript, view};
use peacrab::agent::{PromptPrefix, Services, as_shown};
use peacrab::base::{Halt, Store, Usage};
use peacrab::config::{Config, Model, Quirks};

use super::limits::WARM_UP_RETRIES;
use super::state::{Conversation, WarmUp};

/// Returns whether the model has read it.
pub fn send(services: &Services, config: &Arc<Config>, warm_up: &WarmUp) -> bool {
    // A reload may have changed the model's key, or removed whoever spoke last.
    let Conversation {
        session,
        grant,
        model,
        ..
    } = &warm_up.conversation;
    let (Ok(_), Ok(model)) = (grant.clone().renewed(&**config), config.model(&model.name)) else {
        return false;
    };
    let (cache, model) = (&services.models.cache, &model);
    if cache
        .cooldowns()
        .iter()
        .any(|(name, _)| *name == model.name)
    {
        return false;
    }
    let stored = session
        .as_ref()
        .map(|key| Transcript::peek(&config.home, key));
    let mut history = stored.unwrap_or_default();
    let Ok(prefix) = build_prefix(services, config, warm_up, &history) else {
        return false;
    };
    // The next message will have it summarised.
    if history.tokens() + prefix.surplus(&history) > prefix.room(model, 1.0) {
        history = History::default();
    }
    let mut request = WarmUpRequest {
        prefix: &prefix,
        history: &history,
        store: &services.toolbox.store,
    };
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
    let outcome = model::complete(options, &mut [one_token], &mut request);
    match &outcome {
        Ok(()) => log::debug!("{} has read the prompt's start", model.name),
        Err(model::CallError::Failed(failures)) => {
            log::info!("{} was not warmed up: {}", model.name, failures.cause());
            // The model's server may only be slower to start than ours, so the failure must start no cooldown.
            cache.set_cooldown(model, None);
        }
        Err(model::CallError::Halted(_)) => {}
    }
    outcome.is_ok()
}

/// Built anew, since a job may have changed the workspace.
fn build_prefix(
    services: &Services,
    config: &Arc<Config>,
    warm_up: &WarmUp,
    history: &History,
) -> Result<PromptPrefix, Halt> {
    let Conversation {
        agent,
        grant,
        model,
        ..
    } = &warm_up.conversation;
    let cancel = &warm_up.cancel;
    let workspace = services
        .workspaces
        .current(config, agent, &grant.workspace_scope())?;
    let workspace = as_shown(history, workspace);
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

struct WarmUpRequest<'a> {
    prefix: &'a PromptPrefix,
    history: &'a History,
    store: &'a Store,
}

impl Requester for WarmUpRequest<'_> {
    type Answer = ();

    fn question(
        &mut self,
        model: &Arc<Model>,
        quirks: Quirks,
    ) -> Result<ModelRequest, AttemptError> {
        let WarmUpRequest {
            prefix,
            history,
            store,
        } = *self;
        let audience = Audience {
            model,
            quirks,
            prompt: &prefix.digest,
            has_tools: !quirks.no_tools && !prefix.tools.is_empty(),
            image_exists: &|name| store.find(name).is_some(),
        };
        // It ends with a user's turn, without which chat templates refuse a prompt.
        let seen = view(history, &audience);
        let prompt = Prompt {
            system: &prefix.system,
            tools: if quirks.no_tools { &[] } else { &prefix.tools },
            turns: &seen.turns,
            forbid_tools: false,
            reserve: 1,
        };
        let body = prefix.codec().encode(model, quirks, &prompt, &store.folder);
        Ok(ModelRequest {
            body,
            tokens: prefix.tokens + history.tokens(),
        })
    }

    fn on_piece(&mut self, _: Piece) {}

    fn judge(&mut self, _: &Model, _: Reply, _: Usage) -> Result<(), ModelError> {
        Ok(())
    }
}
