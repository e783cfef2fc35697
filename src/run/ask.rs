//! Getting one reply, through as many attempts and models as it takes. The attempt is retried, never the run.

use std::sync::Arc;

use super::briefing::{self, Briefing};
use super::{Halt, Plan, Run, compact};
use crate::config::Model;
use crate::error::{Code, Error};
use crate::event::{Context, Notice};
use crate::message::{Assistant, Block, StopReason, Usage};
use crate::model::failover::{self, Next, Tried};
use crate::model::failure::{Class, Failure};
use crate::model::wire::{self, Finish, Prompt, Reply};
use crate::text::{self, Hash};
use crate::threads::lock;
use crate::transcript::cut::CannotFit;
use crate::transcript::view::{Audience, view};
use crate::{clock, secrets};

pub struct Answer {
    pub message: Assistant,
    /// It was cut off inside a tool call, which has been left out.
    pub lost_call: bool,
}

/// Why one model was given up on, and whether another may do better.
struct GaveUp(Failure, Next);

pub fn ask(run: &mut Run, plan: &mut Plan) -> Result<Answer, Halt> {
    let mut failures = Vec::new();
    for left in (0..plan.models.len()).rev() {
        let model = Arc::clone(&plan.models[0]);
        let GaveUp(failure, next) = match ask_one(run, plan, &model, left > 0)? {
            Ok(answer) => {
                run.services.known.rest(&model, None);
                return Ok(answer);
            }
            Err(gave_up) => gave_up,
        };
        if let Some(time) = failover::cooldown(&failure) {
            run.services.known.rest(&model, Some(time));
        }
        if failure.class == Class::Billing
            && run.services.is_news(&format!("billing {} {}", model.name, run.services.today()))
        {
            run.host
                .tell_owner(&format!("{} is out of credit or quota: {}", model.name, failure.message), None);
        }
        plan.models.rotate_left(1);
        if next == Next::Switch {
            let message =
                format!("{} failed ({}). Trying {}.", model.name, failure.message, plan.models[0].name);
            run.feed.notice(Notice::Failover, message);
        }
        failures.push((model, failure));
        if next != Next::Switch {
            break;
        }
    }
    Err(final_error(&failures).into())
}

fn final_error(failures: &[(Arc<Model>, Failure)]) -> Error {
    let overflowed = |(_, failure): &(_, Failure)| matches!(failure.class, Class::Overflow { .. });
    let (code, lead) = match failures.last().map(|(_, failure)| failure.class) {
        Some(Class::Refusal) => (Code::Refused, "The model refused."),
        Some(Class::Local) => (Code::Busy, "This machine could not make the request."),
        _ if failures.iter().all(overflowed) => {
            (Code::ContextOverflow, "This does not fit in the model's window.")
        }
        _ => (Code::AllModelsFailed, "No model could answer."),
    };
    let line = |(model, failure): &(Arc<Model>, Failure)| {
        format!("\n- {}: {}. {}", model.name, failure.message.trim_end_matches('.'), failure.remedy(model))
    };
    code.error(lead.to_owned() + &failures.iter().map(line).collect::<String>())
}

fn ask_one(
    run: &mut Run,
    plan: &mut Plan,
    model: &Arc<Model>,
    has_fallback: bool,
) -> Result<Result<Answer, GaveUp>, Halt> {
    let (known, mut tried) = (&run.services.known, Tried::default());
    // After an overflow: the most history that the next request may hold.
    let mut ceiling = usize::MAX;
    // Some servers ignore `tool_choice`, so a closing round that brings no words is repeated without tools.
    let mut bare = false;
    loop {
        let briefing = brief(run, plan, model, bare)?;
        plan.room = briefing.room(model, briefing::scale(&run.transcript.history, model)).min(ceiling);
        if let Err(CannotFit(least)) = compact::make_room(run, plan, model, &briefing)? {
            let message = format!(
                "the message and pins need about {least} tokens, but its window of {} leaves {} after the prompt and the reply",
                briefing.window, plan.room
            );
            let failure = Class::Overflow { window: None, prompt: None }.failure(message);
            return Ok(Err(GaveUp(failure, if has_fallback { Next::Switch } else { Next::GiveUp })));
        }
        let failure = match attempt(run, model, &briefing)? {
            Ok(answer) => return Ok(Ok(answer)),
            Err(failure) => failure,
        };
        run.stream.retract();
        log::debug!("run {}: {}: {}", run.id, model.name, failure.message);
        match failover::after_failure(
            &failure,
            tried,
            has_fallback,
            run.services.config.limits.retry_seconds.0,
        ) {
            Next::Retry(wait) => {
                tried.retries += 1;
                bare |= run.progress.closing && failure.class == Class::Empty;
                let message = format!(
                    "{} failed ({}). Retrying in {:.1} s.",
                    model.name,
                    failure.message,
                    wait.as_secs_f32()
                );
                run.feed.notice(Notice::Retry, message);
                // Up to an eighth more, so that sessions that failed together do not return together.
                run.cancel.sleep(wait + wait * (Hash::of(run.id).0 % 64) as u32 / 512)?;
            }
            Next::Repair(quirks) => {
                tried.repairs += 1;
                if quirks.no_tools && !known.quirks(model).no_tools {
                    run.feed.notice(
                        Notice::Warning,
                        format!("{} cannot use tools, so it will only chat.", model.name),
                    );
                }
                known.learn_quirks(model, quirks);
            }
            Next::DropImages => {
                tried.repairs += 1;
                let message =
                    format!("{} rejected an image ({}). Going on without it.", model.name, failure.message);
                run.feed.notice(Notice::Warning, message);
                let newest = run.transcript.history.newest_time();
                run.change_settings(|settings| settings.images_rejected_at = newest)?;
            }
            Next::Compact => {
                tried.compactions += 1;
                ceiling = after_overflow(run, model, &briefing, failure.class);
                if ceiling >= run.transcript.history.tokens() && known.window(model) == briefing.window {
                    return Ok(Err(GaveUp(failure, if has_fallback { Next::Switch } else { Next::GiveUp })));
                }
            }
            next @ (Next::Switch | Next::GiveUp) => return Ok(Err(GaveUp(failure, next))),
        }
    }
}

/// Learns the window if the error names it. Returns how much history the next request may hold.
fn after_overflow(run: &Run, model: &Model, briefing: &Briefing, class: Class) -> usize {
    let history = &run.transcript.history;
    let mut ceiling = history.tokens() * 2 / 3;
    if let Class::Overflow { window: Some(window), prompt } = class {
        run.services.known.learn_window(model, window);
        if let Some(real) = prompt.filter(|&real| real > window) {
            let scale = real as f64 / (briefing.tokens + history.tokens()) as f64;
            ceiling = ceiling.min(((window as f64 * 0.75 / scale) as usize).saturating_sub(briefing.tokens));
        }
    }
    ceiling.max(crate::transcript::cut::least_tokens(history, run.id))
}

pub fn brief(run: &Run, plan: &mut Plan, model: &Arc<Model>, bare: bool) -> Result<Arc<Briefing>, Halt> {
    run.feed.awaiting(&model.name);
    let window = run.services.window(model, run.cancel)?;
    let tools = if bare || run.services.known.quirks(model).no_tools { &[][..] } else { &plan.tools };
    let reusable = plan.briefing.take().filter(|old| old.window == window && old.tools.len() == tools.len());
    let briefing = reusable.unwrap_or_else(|| {
        let briefing = Briefing::new(&plan.workspace, tools, &run.request.options.instructions, window);
        briefing.prompt.warnings.iter().for_each(|warning| run.warn_of_setup(warning));
        Arc::new(briefing)
    });
    Ok(Arc::clone(plan.briefing.insert(briefing)))
}

fn attempt(run: &mut Run, model: &Arc<Model>, briefing: &Briefing) -> Result<Result<Answer, Failure>, Halt> {
    check_budget(run)?;
    let (services, closing) = (run.services, run.progress.closing);
    let (store, quirks, has_tools) =
        (&services.toolbox.store, services.known.quirks(model), !briefing.tools.is_empty());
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
        &Prompt { system, tools, turns: &seen.turns, forbid_tools: closing, reserve },
        &store.folder,
    );
    let estimate = briefing.tokens + run.transcript.history.tokens() + seen.images * briefing.image_tokens();
    let binding = seen.binding;

    run.feed.awaiting(&model.name);
    run.stream.begin(has_tools || closing);
    let mut heard = 0;
    let outcome = services.pool.call(model, body, run.cancel, &mut |piece| {
        let (wire::Piece::Text(text) | wire::Piece::Reasoning(text)) = &piece;
        heard += text::tokens(text);
        run.stream.take(piece);
    });
    let usage =
        count_usage(run, outcome.as_ref().ok().and_then(|outcome| outcome.as_ref().ok()), estimate, heard);
    Ok(outcome?.and_then(|reply| {
        let reported = reply.usage.is_some_and(|usage| usage.prompt() > 0);
        if reported && !model.needs_key && briefing::was_cut_silently(estimate, usage.prompt() as usize) {
            shrink_window(run, model, estimate, usage.prompt() as usize);
        }
        run.context = Some(Context {
            tokens: usage.prompt() + u64::from(usage.output),
            window: services.known.window(model),
        });
        let (api, provider, id) = (model.api.name().into(), model.provider.clone(), model.id.clone());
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
    let mut calls = if reply.calls.is_empty() { said.written_calls } else { reply.calls };
    calls.retain(|_| !cut && !run.progress.closing);
    let reasoned = !reply.thinking.is_empty() || !said.thought.is_empty();
    if said.text.is_empty() && calls.is_empty() && !lost_call && (cut || !said.hushed) {
        return Err(Class::Empty.failure(match (cut, reasoned) {
            (true, _) => {
                "it reached its output limit before saying anything; raise maxOutputTokens or the window"
            }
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
    message.content.extend((!said.thought.is_empty()).then(|| Block::thinking(said.thought, None)));
    message.content.extend((!said.text.is_empty()).then(|| Block::text(said.text)));
    message.content.extend(calls.into_iter().map(Block::ToolCall));
    Ok(Answer { message, lost_call })
}

fn shrink_window(run: &Run, model: &Model, estimate: usize, reported: usize) {
    run.services.known.learn_window(model, reported.max(2048));
    let message = format!(
        "{} read only {reported} of about {estimate} prompt tokens, so its server cuts prompts. Later requests will be \
         smaller. Raise its window (OLLAMA_CONTEXT_LENGTH for Ollama) or set contextWindow.",
        model.name
    );
    log::warn!("{message}");
    run.feed.notice(Notice::Warning, message);
}

/// Books an attempt. One that reported nothing is estimated, unless the model never began to answer.
pub fn count_usage(run: &mut Run, reply: Option<&Reply>, estimate: usize, heard: usize) -> Usage {
    let usage = match reply.and_then(|reply| reply.usage) {
        Some(usage) if usage != Usage::default() => usage,
        _ if reply.is_none() && heard == 0 => return Usage::default(),
        _ => Usage { input: estimate as u32, output: heard as u32, ..Usage::default() },
    };
    run.usage.add(&usage);
    lock(&run.services.ledger).add(&run.services.today(), &usage, run.request.options.scheduled.is_some());
    usage
}

pub fn check_budget(run: &Run) -> Result<(), Error> {
    let limits = &run.services.config.limits;
    let scheduled_limit = limits.daily_scheduled_tokens.filter(|_| run.request.options.scheduled.is_some());
    if limits.daily_tokens.or(scheduled_limit).is_none() {
        return Ok(());
    }
    let mut ledger = lock(&run.services.ledger);
    let day = ledger.day(&run.services.today());
    let budgets = [
        ("dailyTokens", limits.daily_tokens, day.usage.total()),
        ("dailyScheduledTokens", scheduled_limit, day.scheduled),
    ];
    let Some(which) = budgets.iter().position(|(_, limit, used)| limit.is_some_and(|limit| *used >= limit))
    else {
        return Ok(());
    };
    let (key, _, used) = budgets[which];
    let message =
        format!("Today's budget is spent: {used} tokens. It renews at midnight, or raise limits.{key}.");
    if !std::mem::replace(&mut day.told[which], true) {
        ledger.save();
        drop(ledger);
        run.host.tell_owner(&message, None);
    }
    Err(Code::Budget.error(message))
}
