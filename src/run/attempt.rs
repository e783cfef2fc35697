//! One attempt: the request for it, its text as it streams, and the message that it leaves.

use std::sync::Arc;

use super::briefing::{self, Briefing};
use super::budget::{check_budget, count_usage};
use super::{Halt, Run};
use crate::config::Model;
use crate::event::{Context, Notice};
use crate::message::{Assistant, Block, StopReason};
use crate::model::failure::{Class, Failure};
use crate::model::wire::{self, Finish, Prompt, Reply};
use crate::transcript::view::{Audience, view};
use crate::{clock, secrets, text};

pub struct Answer {
    pub message: Assistant,
    /// It was cut off inside a tool call, which has been left out.
    pub lost_call: bool,
}

pub fn attempt(
    run: &mut Run,
    model: &Arc<Model>,
    briefing: &Briefing,
) -> Result<Result<Answer, Failure>, Halt> {
    check_budget(run)?;
    let (services, closing) = (run.services, run.progress.closing);
    let (store, quirks, has_tools) = (
        &services.toolbox.store,
        services.known.quirks(model),
        !briefing.tools.is_empty(),
    );
    let audience = Audience {
        model,
        quirks,
        prompt: briefing.hash,
        has_tools,
        image_exists: &|name| store.find(name).is_some(),
    };
    let seen = view(&run.transcript.history, &audience);
    let (system, tools, reserve) = (&briefing.system, &briefing.tools, briefing.reserve(model));
    let body = wire::encode(
        model,
        quirks,
        &Prompt {
            system,
            tools,
            turns: &seen.turns,
            forbid_tools: closing,
            reserve,
        },
        &store.folder,
    );
    let estimate =
        briefing.tokens + run.transcript.history.tokens() + seen.images * briefing.image_tokens();
    let binding = seen.binding;

    run.feed.awaiting(&model.name);
    run.stream.begin(has_tools || closing);
    let mut heard = 0;
    let outcome = services.pool.call(model, body, run.cancel, &mut |piece| {
        let (wire::Piece::Text(text) | wire::Piece::Reasoning(text)) = &piece;
        heard += text::tokens(text);
        run.stream.take(piece);
        run.count_memory();
    });
    let usage = count_usage(
        run,
        outcome
            .as_ref()
            .ok()
            .and_then(|outcome| outcome.as_ref().ok()),
        estimate,
        heard,
    );
    Ok(outcome?.and_then(|reply| {
        let reported = reply.usage.is_some_and(|usage| usage.prompt() > 0);
        let expected =
            (estimate as f64 * briefing::scale(&run.transcript.history, model).min(1.0)) as usize;
        if reported
            && !model.needs_key
            && briefing::was_cut_silently(expected, usage.prompt() as usize)
        {
            shrink_window(run, model, expected, usage.prompt() as usize);
        }
        run.context = Some(Context {
            tokens: usage.prompt() + u64::from(usage.output),
            window: services.known.window(model),
        });
        let (api, provider, id) = (
            model.api.name().into(),
            model.provider.clone(),
            model.id.clone(),
        );
        let estimate = if reported { estimate } else { 0 };
        let message = Assistant {
            api,
            provider,
            model: id,
            usage,
            timestamp: clock::now(),
            estimate,
            binding,
            ..Assistant::default()
        };
        assemble(run, reply, message)
    }))
}

/// Puts together the message to store, from the filtered text and the calls that may run.
fn assemble(run: &mut Run, reply: Reply, mut message: Assistant) -> Result<Answer, Failure> {
    let said = run.stream.finish(reply.finish);
    let cut = reply.finish == Finish::Length;
    let lost_call = cut && (said.cut_in_call || !reply.calls.is_empty()) && !run.progress.closing;
    let mut calls = if reply.calls.is_empty() {
        said.written_calls
    } else {
        reply.calls
    };
    calls.retain(|_| !cut && !run.progress.closing);
    let reasoned = !reply.thinking.is_empty() || !said.thought.is_empty();
    if said.text.is_empty() && calls.is_empty() && !lost_call && (cut || !said.hushed) {
        return Err(Class::Empty.failure(match (cut, reasoned) {
            (true, _) => "it reached its output limit before saying anything; raise maxOutputTokens or the window",
            (false, true) => "it gave only reasoning, and no reply",
            (false, false) => "its reply was empty",
        }));
    }
    message.silent = said.hushed && said.text.is_empty();
    message.stop_reason = match () {
        _ if cut => StopReason::Length,
        _ if calls.is_empty() => StopReason::Stop,
        _ => StopReason::ToolUse,
    };
    message.content = reply.thinking;
    for block in &mut message.content {
        if let Block::Thinking { thinking, .. } = block {
            *thinking = secrets::mask(thinking);
        }
    }
    message
        .content
        .extend((!said.thought.is_empty()).then(|| Block::thinking(said.thought, None)));
    message
        .content
        .extend((!said.text.is_empty()).then(|| Block::text(said.text)));
    message
        .content
        .extend(calls.into_iter().map(Block::ToolCall));
    Ok(Answer { message, lost_call })
}

fn shrink_window(run: &Run, model: &Model, estimate: usize, reported: usize) {
    run.services.known.suspect_cut(model, reported.max(2048));
    let message = format!(
        "{} read only {reported} of about {estimate} prompt tokens, so its server cuts prompts. Later requests will be \
         smaller. Raise its window (OLLAMA_CONTEXT_LENGTH for Ollama) or set contextWindow.",
        model.name
    );
    log::warn!("{message}");
    run.feed.notice(Notice::Warning, message);
}
