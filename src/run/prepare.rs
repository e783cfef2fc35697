//! Stage 2. Takes the workspace from its cache, chooses tools and models, and stores the user's message.

use std::sync::Arc;
use std::time::Duration;

use super::request::Request;
use super::{Halt, Plan, Run, budget, calls};
use crate::config::{ExecMode, NO_MODEL};
use crate::error::{Code, Error};
use crate::event::Notice;
use crate::message::{Assistant, Block, Message, User, text_of};
use crate::tool::{catalogue, sandbox};
use crate::transcript::Steps;
use crate::{child, clock, secrets, text};

const TRANSCRIBE_WAIT: Duration = Duration::from_secs(300);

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

/// A session that has once been a group, or had a chat, stays so.
pub fn note_channel(run: &mut Run) -> Result<(), Error> {
    let request = run.request;
    run.change_settings(|settings| {
        settings.group |= request.group;
        settings.chat = settings.chat.take().or(request.options.chat.clone());
    })
}

pub fn plan(run: &mut Run) -> Result<Plan, Halt> {
    let (services, request) = (run.services, run.request);
    for warning in std::mem::take(&mut run.transcript.warnings) {
        run.warn_of_setup(&warning);
    }
    note_channel(run)?;
    let settings = &run.transcript.history.settings;
    let rights = run.agent.rights(settings.group);
    let workspace =
        services
            .workspaces
            .current(&services.config, &request.session.agent, rights.memory)?;
    let tools = catalogue::offered(
        run.agent,
        settings,
        request.options.scheduled.is_some(),
        services.mcp_tools(run.cancel)?,
    );
    if run.agent.exec == ExecMode::Sandbox
        && sandbox::effective(run.agent.exec) != ExecMode::Sandbox
    {
        run.warn_of_setup(sandbox::NO_LANDLOCK);
    }
    let models = models(run)?;
    if models[0].quirks.no_images
        && request
            .options
            .files
            .iter()
            .any(|file| file.as_image().is_some())
    {
        let (name, provider) = (&models[0].name, &models[0].provider);
        run.feed.notice(
            Notice::Warning,
            format!(
                "{name} is not sent images. If it can see them, set providers.{provider}.vision."
            ),
        );
    }
    Ok(Plan {
        workspace,
        tools,
        models,
        briefing: None,
        room: usize::MAX,
    })
}

/// The chosen model, then the fallbacks. A cooldown moves a model back, and never removes it.
fn models(run: &Run) -> Result<Vec<Arc<crate::config::Model>>, Error> {
    let config = &run.services.config;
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
    let resting = run.services.known.resting();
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
        if let Some(command) = request
            .options
            .scheduled
            .as_ref()
            .and_then(|scheduled| scheduled.check.as_ref())
        {
            let Some(found) = calls::run_check(run, plan, command)? else {
                run.feed.notice(
                    Notice::Warning,
                    "The check found nothing, so no model was called.",
                );
                run.progress.last_was_silent = true;
                return Ok(false);
            };
            text += &format!(
                "\n\n[The check `{}` gave:]\n{found}",
                secrets::mask(command)
            );
        }
        budget::check_budget(run)?;
        if run.transcript.history.items.is_empty() {
            request
                .options
                .history
                .iter()
                .try_for_each(|message| run.transcript.push(message.clone()))?;
        }
        store_message(run, run.id, request, &text)?;
        admit_joining(run, true)?;
    }
    run.host.under_way();
    Ok(true)
}

pub fn admit_joining(run: &mut Run, at_start: bool) -> Result<(), Halt> {
    while let Some((id, request)) = run.host.joining(at_start) {
        store_message(run, &id, &request, &request.text)?;
    }
    Ok(())
}

/// The time goes here and not into the system prompt, whose every change costs a local model minutes.
fn store_message(run: &mut Run, run_id: &str, request: &Request, text: &str) -> Result<(), Halt> {
    let mut content = vec![Block::text(text)];
    if let Some(voice) = &request.options.voice {
        content[0] = Block::text(format!("{text}\n{}", transcribe(run, voice)?));
    }
    content.extend(request.options.files.iter().cloned());
    let from = request
        .sender
        .as_ref()
        .map_or(String::new(), |sender| format!(", from {sender}"));
    content.push(Block::text(format!(
        "[{}{from}]",
        clock::readable(request.accepted_at, run.services.config.zone())
    )));
    Ok(run.record(Message::User(User {
        content,
        timestamp: clock::now(),
        run_id: run_id.to_owned(),
        note: false,
    }))?)
}

fn transcribe(run: &Run, voice: &str) -> Result<String, Halt> {
    let config = &run.services.config;
    let failed = |problem: &str| {
        Code::InvalidRequest.error(format!(
            "The voice note could not be transcribed: {problem}. Please type it."
        ))
    };
    let path = run
        .services
        .toolbox
        .store
        .find(voice)
        .ok_or_else(|| failed("it has expired"))?;
    let words = config
        .telegram
        .as_ref()
        .map_or(&[][..], |telegram| &telegram.transcribe);
    let (program, arguments) = words
        .split_first()
        .ok_or_else(|| failed("telegram.transcribe is not set"))?;
    let mut command = child::configured(program, arguments, &config.home);
    command.arg(path);
    run.feed.awaiting("the transcription");
    let said = child::capture(command, b"", TRANSCRIBE_WAIT, run.cancel);
    run.cancel.check()?;
    let said = text::normalise(&said.map_err(|problem| failed(&text::preview(&problem, 200)))?);
    if said.is_empty() {
        return Err(failed("no words were heard").into());
    }
    Ok(secrets::mask(text::head(
        &said,
        config.limits.message_bytes,
    )))
}

pub fn store_delivery(run: &mut Run) -> Result<(), Halt> {
    let attachments = run.request.options.attachments.clone();
    run.record(Message::Assistant(Assistant {
        attachments,
        ..Assistant::said(&run.request.text)
    }))?;
    run.stream.say(&run.request.text);
    Ok(())
}
