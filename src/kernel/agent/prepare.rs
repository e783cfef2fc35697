//! Stage 2. Takes the workspace from its cache, chooses tools and models, and stores the user's message.

use std::sync::Arc;

use super::hook::hooks;
use super::plan::Plan;
use super::run::Run;
use super::source::{self, Content};
use super::tool::ToolSet;
use super::transcript::{Custom, OwnerNote, Settings, Steps};
use super::{calls, model, noted};
use crate::base::{Assistant, Block, Code, Error, Halt, Message, Notice, User, clock, text_of};
use crate::config::{Model, NO_MODEL};
use crate::queue::{Quote, Request, Work};
use crate::sandbox::{ExecMode, Scope, confinement};

/// Brings a resumed run to where it was.
pub fn replay(run: &mut Run, steps: &Steps) {
    run.progress.is_asking = steps.is_asking;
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

/// A session that has once been a group, or had a chat, stays so.
fn note_origin(run: &mut Run) -> Result<(), Error> {
    let request = run.request;
    let note = |settings: &mut Settings| {
        settings.group |= request.grant.scope() == Scope::Group;
        settings.chat = settings.chat.take().or(request.options().chat.clone());
        settings.person = request
            .grant
            .caller
            .person()
            .filter(|_| !settings.group)
            .map(str::to_owned);
    };
    // A transcript that lasts for one run has no later message to remember this for.
    if request.options().ephemeral {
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
    let workspace = services.workspaces.current(
        run.config,
        &request.session.agent,
        &grant.workspace_scope(),
    )?;
    let tools = ToolSet::new(run.config, &grant, run.agent, services, run.cancel)?;
    if run.agent.exec == ExecMode::Sandbox
        && confinement::effective(run.agent.exec) != ExecMode::Sandbox
    {
        run.warn_of_setup(confinement::NO_JAIL);
    }
    let models = models(run)?;
    Ok(Plan {
        grant,
        workspace: noted::as_shown(&run.transcript.history, workspace),
        tools,
        models,
        prefix: None,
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
                run.events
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
    let cooldowns = run.services.models.cache.cooldowns();
    let (cooling, ready): (Vec<_>, Vec<_>) = models
        .into_iter()
        .partition(|m| cooldowns.iter().any(|(name, _)| *name == m.name));
    Ok(ready.into_iter().chain(cooling).collect())
}

/// Stores what the model is to answer. Returns false if its source says that there is nothing to do.
pub fn open(run: &mut Run, plan: &Plan, text: &str) -> Result<bool, Halt> {
    let request = run.request;
    if run.progress.begun {
        calls::close_interrupted(run)?;
    } else {
        let mut text = text.to_owned();
        if !source::of(&request.origin)?.open(run, plan, &mut text)? {
            run.skip();
            return Ok(false);
        }
        model::check_budget(&run.call_options(), &mut |message| {
            run.hub.tell_owner(message)
        })?;
        let content = content_of(run, plan, request, text)?;
        let has_image = content.iter().any(|block| block.as_image().is_some());
        if has_image && !run.services.models.sees(&plan.models[0], run.cancel)? {
            let Model { name, provider, .. } = &*plan.models[0];
            let remedy = format!("If it can see them, set providers.{provider}.vision.");
            run.events.notice(
                Notice::Warning,
                format!("{name} is not sent images. {remedy}"),
            );
        }
        store_message(run, run.id, request, content)?;
        admit_joining(run, plan, true)?;
    }
    run.host.mark_started();
    Ok(true)
}

pub(crate) fn admit_joining(run: &mut Run, plan: &Plan, at_start: bool) -> Result<(), Halt> {
    while let Some((id, request)) = run.host.joining(at_start) {
        match content_of(run, plan, &request, request.text.clone()) {
            Ok(content) => store_message(run, &id, &request, content)?,
            // What is wrong with one message is no reason to end the run that it meant to join.
            Err(Halt::Failed(error)) => run.host.reject(&id, &request, error),
            Err(stopped) => return Err(stopped),
        }
    }
    Ok(())
}

/// The quotes, the text and the files. What is still elsewhere is fetched now, so that no other
/// session waits for it.
fn content_of(run: &Run, plan: &Plan, request: &Request, text: String) -> Result<Vec<Block>, Halt> {
    let mut content = Content {
        quotes: request.quotes.clone(),
        text,
        files: request.files.clone(),
    };
    source::of(&request.origin)?.fetch(run, request, &mut content)?;
    let files = hooks().try_fold(content.files, |files, hook| hook.on_files(run, plan, files))?;
    let quotes = content.quotes.iter().map(Quote::as_data);
    Ok(quotes
        .chain([Block::text(content.text)])
        .chain(files)
        .collect())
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
        clock::readable(
            request.accepted_at,
            &run.config.zone_of(request.grant.caller.person())
        )
    )));
    let options = request.options();
    let is_outside = request.is_outside_text;
    Ok(run.record(Message::User(User {
        content,
        is_relayed: !(options.typed || options.has_persons_text),
        outside: (is_outside || options.has_clean_quotes).then_some(is_outside),
        timestamp: clock::now(),
        run_id: run_id.to_owned(),
        note: false,
        nudge: None,
        typed: (request.work == Work::Command).then(|| request.text.clone()),
        is_report: request.is_report(),
        retry_of: request.retry_of.clone(),
    }))?)
}

/// Someone else's words are stored as data, and never as the assistant's own.
pub(crate) fn store_delivery(run: &mut Run) -> Result<(), Halt> {
    let attachments = run.request.attachments.clone();
    if let Some(quote) = run.request.quotes.first() {
        if run.transcript.history.start_of(run.id).is_none() {
            let (content, timestamp) = (vec![quote.as_data()], clock::now());
            run.record(Message::User(User {
                content,
                timestamp,
                run_id: run.id.to_owned(),
                note: true,
                outside: Some(run.request.is_outside_text),
                ..User::default()
            }))?;
        }
        store_owner_note(run)?;
        // A note has no files, so they follow as a delivery without words.
        if !attachments.is_empty() {
            run.record(Message::Assistant(Assistant {
                attachments,
                ..Assistant::said("")
            }))?;
        }
        return Ok(());
    }
    run.record(Message::Assistant(Assistant {
        attachments,
        outside: run.request.is_outside_text,
        ..Assistant::said(&run.request.text)
    }))?;
    run.stream.say(&run.request.text);
    Ok(())
}

/// A question for approval is stored only while it can still be answered.
pub(crate) fn store_owner_note(run: &mut Run) -> Result<(), Halt> {
    let request = run.request;
    if request
        .approval_id
        .as_ref()
        .is_none_or(|id| run.services.approvals.find(id).is_some())
    {
        run.transcript.append(
            OwnerNote {
                text: request.text.clone(),
                at: request.accepted_at,
            }
            .body(),
        )?;
        run.stream.say(&request.text);
    }
    Ok(())
}
