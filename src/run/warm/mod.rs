//! A local model reads a prompt slowly, and keeps only the last one. So a server sends it the fixed
//! start of the next conversation's prompt ahead of time: once at start, and once after other work.

pub mod state;

use std::path::Path;
use std::sync::Arc;

use self::state::{Listener, WarmUp};
use super::briefing::Briefing;
use super::origin::Errand;
use super::plan::Plan;
use super::services::Services;
use super::state::Run;
use crate::base::cancel::Halt;
use crate::base::message::{Turn, Usage};
use crate::config::{Config, Model, Quirks};
use crate::confine::grant::{Caller, Grant, Scope};
use crate::limits::WARM_UP_RETRIES;
use crate::model::failure::{Failure, Miss};
use crate::model::wire::{self, Piece, Prompt, Reply};
use crate::model::{self, Account, Asker, Order, Question};
use crate::tool::Offer;

/// Before anyone has written, the likeliest conversation is the owner's with `main`, in a chat or on the page.
pub fn first_listener(config: &Config) -> Option<Listener> {
    let agent = config.agent("main").ok()?;
    let model = config.model(agent.model.as_deref()?).ok()?;
    let grant = Grant::new(Caller::Owner, Scope::Private, agent)
        .renewed(config)
        .ok()?;
    model.warm_up.then(|| Listener {
        agent: "main".into(),
        grant: grant.within(agent, Scope::Private),
        model: Arc::new(model),
    })
}

pub(super) fn before_round(run: &Run, plan: &Plan, model: &Arc<Model>, briefing: &Briefing) {
    let is_conversation = run.order().account == Account::Conversation
        && run.request.origin.errand() == Errand::Agent;
    let listener = (is_conversation && model.warm_up).then(|| Listener {
        agent: run.request.session.agent.clone(),
        grant: plan.grant.clone(),
        model: Arc::clone(model),
    });
    run.services
        .warmth
        .make_way(model, Some(briefing.digest.clone().hex(16)), listener);
}

pub fn send(services: &Services, config: &Arc<Config>, warm_up: &WarmUp) {
    // A reload may have changed the model's key, or removed whoever spoke last.
    let Listener { grant, model, .. } = &warm_up.listener;
    let (Ok(_), Ok(model)) = (grant.clone().renewed(config), config.model(&model.name)) else {
        return;
    };
    let (known, model) = (&services.models.known, &model);
    if known.resting().iter().any(|(name, _)| *name == model.name) {
        return;
    }
    let Ok(briefing) = brief(services, config, warm_up) else {
        return;
    };
    if warm_up.held == Some(briefing.digest.clone().hex(16)) {
        return;
    }
    let order = Order {
        job: Some("warm-up"),
        models: &services.models,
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
    match model::complete(order, &mut [one_token], &mut Preamble(&briefing)) {
        Ok(()) => log::debug!("{} has read the prompt's start", model.name),
        Err(model::Unanswered::Failed(failures)) => {
            log::info!("{} was not warmed up: {}", model.name, failures.cause());
            // Its server may only be slower to start than ours, which must not cost it its place.
            known.rest(model, None);
        }
        Err(model::Unanswered::Halted(_)) => {}
    }
}

/// Made anew, since a job may have changed the workspace.
fn brief(services: &Services, config: &Arc<Config>, warm_up: &WarmUp) -> Result<Briefing, Halt> {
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
        .current(config, agent, &grant.quarters())?;
    let agent = grant.caller.bound(config.agent(agent)?);
    let mut tools = Offer::new(grant, &agent, &services.toolbox, cancel)?.specs;
    let window = services.models.window(model, cancel)?;
    if services.models.known.quirks(model).no_tools {
        tools.clear();
    }
    let known = &services.models.known;
    Ok(Briefing::for_model(
        known, model, &workspace, &tools, "", window,
    ))
}

struct Preamble<'a>(&'a Briefing);

impl Asker for Preamble<'_> {
    type Answer = ();

    fn question(&mut self, model: &Arc<Model>, quirks: Quirks) -> Result<Question, Miss> {
        let Briefing {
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
        let body = match self.0 {
            #[cfg(feature = "guided")]
            Briefing {
                guide: Some(guide), ..
            } => {
                super::guided::Guidance::default().encode(guide, model, quirks, &prompt, no_images)
            }
            _ => wire::encode(model, quirks, &prompt, no_images),
        };
        Ok(Question {
            body,
            tokens: *tokens,
        })
    }

    fn hear(&mut self, _: Piece) {}

    fn judge(&mut self, _: &Model, _: Reply, _: Usage) -> Result<(), Failure> {
        Ok(())
    }
}
