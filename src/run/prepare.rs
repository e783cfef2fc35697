//! Stage 2. Takes the workspace from its cache, chooses tools and models, and stores the user's message.

use std::sync::Arc;

use super::origin::Origin;
use super::plan::Plan;
use super::received::content_of;
use super::request::{Request, Work};
use super::state::Run;
use super::{calls, check, noted};
use crate::base::cancel::Halt;
use crate::base::clock;
use crate::base::error::{Code, Error};
use crate::base::event::Notice;
use crate::base::message::{Assistant, Block, Message, User, text_of};
use crate::config::{ExecMode, Model, NO_MODEL};
use crate::confine::grant::Scope;
use crate::confine::sandbox;
use crate::model::Order;
use crate::tool::Offer;
use crate::transcript::Steps;
use crate::transcript::entry::{Aside, Custom, Settings};

/// Brings a resumed run to where it was.
pub fn replay(run: &mut Run, steps: &Steps) {
    for message in &steps.messages {
        run.progress.see(message);
        if let Message::Assistant(reply) = message {
            run.usage.add(&reply.usage);
            run.stream.say(&text_of(&reply.content));
        }
    }
}

/// Archives the conversation. What says who reads the session, and where, stays.
pub fn set_aside(run: &mut Run) -> Result<(), Error> {
    let settings = run.transcript.history.settings.lasting();
    run.transcript.archive()?;
    // Also keeps the session listed, so that the old transcript can still be deleted.
    run.transcript.append(settings.body())
}

/// A private chat can gain members, or pass to someone else. What was said in it does not go along.
pub fn check_audience(run: &mut Run) -> Result<(), Error> {
    let request = run.request;
    let Origin::Chat {
        speaker: Some(speaker),
        ..
    } = &request.origin
    else {
        return Ok(());
    };
    let settings = &run.transcript.history.settings;
    let is_private = request.grant.scope() == Scope::Private && !settings.group;
    // Someone who becomes a member must not keep what they were told from the owner's memory.
    let lodger = request.grant.caller.lodger().filter(|_| is_private);
    let alone_with =
        is_private.then(|| lodger.map_or(speaker.clone(), |name| format!("{speaker} as {name}")));
    let had_another = settings.speaker.is_some() || (lodger.is_some() && settings.chat.is_some());
    if had_another && settings.speaker != alone_with {
        set_aside(run)?;
    }
    run.change_settings(|settings| settings.speaker = alone_with)
}

/// A session that has once been a group, or had a chat, stays so.
fn note_origin(run: &mut Run) -> Result<(), Error> {
    let request = run.request;
    let note = |settings: &mut Settings| {
        settings.group |= request.grant.scope() == Scope::Group;
        settings.chat = settings.chat.take().or(request.origin.chat());
        settings.person = request
            .grant
            .caller
            .person()
            .filter(|_| !settings.group)
            .map(str::to_owned);
    };
    // A transcript that lasts for one run has no later message to remember this for.
    if request.origin.is_scratch() {
        note(&mut run.transcript.history.settings);
        return Ok(());
    }
    run.change_settings(note)
}

pub fn plan(run: &mut Run) -> Result<Plan, Halt> {
    let (services, request) = (run.services, run.request);
    for warning in std::mem::take(&mut run.transcript.warnings) {
        run.warn_of_setup(&warning);
    }
    note_origin(run)?;
    let grant = run.grant();
    let workspace =
        services
            .workspaces
            .current(run.config, &request.session.agent, &grant.quarters())?;
    let tools = Offer::new(&grant, run.agent, &services.toolbox, run.cancel)?;
    if run.agent.exec == ExecMode::Sandbox
        && sandbox::effective(run.agent.exec) != ExecMode::Sandbox
    {
        run.warn_of_setup(sandbox::NO_LANDLOCK);
    }
    let models = models(run)?;
    Ok(Plan {
        grant,
        workspace: noted::as_shown(run, workspace),
        tools,
        models,
        briefing: None,
        room: usize::MAX,
    })
}

/// The chosen model, then the fallbacks. A cooldown moves a model back, and never removes it.
fn models(run: &Run) -> Result<Vec<Arc<Model>>, Error> {
    let config = run.config;
    let resolve = |name: &String| {
        config
            .model(name)
            .inspect_err(|error| {
                run.feed
                    .notice(Notice::Warning, format!("{name} is skipped. {error}"))
            })
            .ok()
    };
    let chosen = [
        &run.request.model,
        &run.transcript.history.settings.model,
        &run.agent.model,
    ];
    let first = chosen
        .into_iter()
        .flatten()
        .find_map(resolve)
        .ok_or_else(|| Code::AgentUnavailable.error(NO_MODEL))?;
    let mut models = vec![Arc::new(first)];
    for fallback in run.agent.fallbacks.iter().filter_map(resolve) {
        if models.iter().all(|model| model.name != fallback.name) {
            models.push(Arc::new(fallback));
        }
    }
    let resting = run.services.models.known.resting();
    let (resting, ready): (Vec<_>, Vec<_>) = models
        .into_iter()
        .partition(|m| resting.iter().any(|(name, _)| *name == m.name));
    Ok(ready.into_iter().chain(resting).collect())
}

/// Stores what the model is to answer. Returns false if a job's check says that there is nothing to do.
pub fn open(run: &mut Run, plan: &Plan, text: &str) -> Result<bool, Halt> {
    let request = run.request;
    if run.progress.begun {
        calls::close_interrupted(run)?;
    } else {
        let mut text = text.to_owned();
        if let Origin::Job {
            id,
            check: Some(check),
            ..
        } = &request.origin
        {
            let Some(found) = check::run(run, plan, id, check)? else {
                run.progress.last_was_silent = true;
                return Ok(false);
            };
            text += &found;
        }
        let Order {
            models,
            config,
            account,
            person,
            ..
        } = run.order();
        models.check_budget(config, account, person, |message| {
            run.host.tell_owner(message)
        })?;
        if run.transcript.history.items.is_empty() {
            request
                .origin
                .history()
                .iter()
                .try_for_each(|message| run.transcript.push(message.clone()))?;
        }
        let content = content_of(run, plan, request, text)?;
        let has_image = content.iter().any(|block| block.as_image().is_some());
        if has_image && !run.services.models.sees(&plan.models[0], run.cancel)? {
            let Model { name, provider, .. } = &*plan.models[0];
            let remedy = format!("If it can see them, set providers.{provider}.vision.");
            run.feed.notice(
                Notice::Warning,
                format!("{name} is not sent images. {remedy}"),
            );
        }
        store_message(run, run.id, request, content)?;
        admit_joining(run, plan, true)?;
    }
    run.host.under_way();
    Ok(true)
}

pub fn admit_joining(run: &mut Run, plan: &Plan, at_start: bool) -> Result<(), Halt> {
    while let Some((id, request)) = run.host.joining(at_start) {
        match content_of(run, plan, &request, request.text.clone()) {
            Ok(content) => store_message(run, &id, &request, content)?,
            // What is wrong with one message is no reason to end the run that it meant to join.
            Err(Halt::Failed(error)) => run.host.turn_away(&id, &request, error),
            Err(stopped) => return Err(stopped),
        }
    }
    Ok(())
}

/// The time goes here and not into the system prompt, whose every change costs a local model minutes.
fn store_message(
    run: &mut Run,
    run_id: &str,
    request: &Request,
    mut content: Vec<Block>,
) -> Result<(), Halt> {
    let from = request
        .sender
        .as_ref()
        .map_or(String::new(), |sender| format!(", from {sender}"));
    content.push(Block::text(format!(
        "[{}{from}]",
        clock::readable(request.accepted_at, run.config.zone())
    )));
    Ok(run.record(Message::User(User {
        content,
        timestamp: clock::now(),
        run_id: run_id.to_owned(),
        note: false,
        typed: (request.work == Work::Command).then(|| request.text.clone()),
        is_report: request.is_report(),
    }))?)
}

/// Someone else's words are stored as data, and never as the assistant's own.
pub fn store_delivery(run: &mut Run) -> Result<(), Halt> {
    let attachments = run.request.attachments.clone();
    if let Some(quote) = run.request.quotes.first() {
        if run.transcript.history.start_of(run.id).is_none() {
            let (content, timestamp) = (vec![quote.as_data()], clock::now());
            run.record(Message::User(User {
                content,
                timestamp,
                run_id: run.id.to_owned(),
                note: true,
                ..User::default()
            }))?;
        }
        return store_aside(run);
    }
    run.record(Message::Assistant(Assistant {
        attachments,
        ..Assistant::said(&run.request.text)
    }))?;
    run.stream.say(&run.request.text);
    Ok(())
}

/// A question for approval is stored only while it can still be answered.
pub fn store_aside(run: &mut Run) -> Result<(), Halt> {
    let request = run.request;
    if request
        .approval_id
        .as_ref()
        .is_none_or(|id| run.services.approvals.is_pending(id))
    {
        run.transcript.append(
            Aside {
                text: request.text.clone(),
                at: request.accepted_at,
            }
            .body(),
        )?;
        run.stream.say(&request.text);
    }
    Ok(())
}
