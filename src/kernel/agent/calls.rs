//! Running a reply's tool calls: each is on disk before it starts, and none is ever started twice.

use std::sync::Arc;

use super::active_call::ActiveCall;
use super::hook::hooks;
use super::noted;
use super::plan::Plan;
use super::progress::{self, REPEATING};
use super::run::Run;
use super::tool::{self, Context, Effect, Outcome, PermittedAction, RetryAdvice, tool_error};
use super::transcript::{Asking, Custom, OUTCOME_UNKNOWN};
use crate::base::{
    Block, Call, Error, Event, Halt, Message, Notice, Stop, ToolEvent, ToolLine, ToolResult,
    ToolStatus, clock, mask,
};
use crate::sandbox::Approver;

pub(crate) fn run_pending(run: &mut Run, plan: &Plan) -> Result<(), Halt> {
    // Together, the results of one reply take at most 40% of the room; and a token is at least two bytes.
    let share = plan.room.saturating_mul(4) / 5 / run.progress.pending.len().max(1);
    let result_bytes = share.max(200).min(run.config.limits.tool_result_bytes);
    let chat = run.transcript.history.settings.chat.clone();
    let reply_to = run.reply_to(&plan.grant);
    while let Some(call) = run.progress.pending.front().cloned() {
        if let Err(stop) = run.cancel.check() {
            close_pending(run)?;
            return Err(stop.into());
        }
        run.transcript.sync()?;
        let line = ToolLine {
            name: call.name.clone(),
            status: ToolStatus::Start,
            summary: tool::subject(&call),
            hint: None,
        };
        run.events.push(Event::Tool(ToolEvent {
            line,
            call_id: call.id.clone(),
            approval_id: None,
            approval: None,
        }));
        let mut context = Context {
            chat: chat.as_ref(),
            reply_to: Some(&reply_to),
            ..context(run, plan, &call, result_bytes)
        };
        let outcome = permit_and_run(run, plan, &context, &call)?;
        // While they are shared, adding to them would copy them all.
        context.messages = Arc::default();
        let result = store_result(run, &call, outcome)?;
        noted::after_call(run, plan, &call)?;
        hooks().for_each(|hook| hook.after_tool(&context, &call, &result));
    }
    Ok(())
}

pub fn context<'a, 'run: 'a>(
    run: &Run<'run>,
    plan: &'a Plan,
    call: &Call,
    result_bytes: usize,
) -> Context<'a> {
    Context {
        call: ActiveCall::new(run, &plan.grant, call),
        messages: Arc::clone(&run.transcript.history.items),
        config: run.config,
        toolbox: &run.services.toolbox,
        agent: run.agent,
        workspace: &plan.workspace,
        session: &run.request.session,
        grant: &plan.grant,
        chat: None,
        reply_to: None,
        hub: run.hub,
        in_view_since: run.transcript.history.oldest_time(),
        takes_pdf: run.takes_pdf(&plan.models[0]),
        run_id: run.id,
        cancel: run.cancel,
        result_bytes,
    }
}

/// Passes the gate. If that has asked a person, the decision is on disk before the call runs.
/// A call that has done nothing when a restart cuts its question off stays open, and asks again.
pub fn permit_and_run(
    run: &mut Run,
    plan: &Plan,
    context: &Context,
    call: &Call,
) -> Result<Outcome, Halt> {
    let watchers: Vec<_> = hooks()
        .filter_map(|hook| hook.watch_tool(run, context, call))
        .collect();
    let active = &context.call;
    let permitted = plan.tools.authorize(call, context, &mut |question| {
        note_asking(run, true).map_err(|error| error.message)?;
        active.ask(question, context.cancel)
    });
    let is_cut_off_at_gate = active.is_cut_off();
    let has_asked = run.progress.is_asking;
    // This comes before the answer, so that no question with an answer on record is asked again.
    note_asking(run, is_cut_off_at_gate)?;
    if store_decisions(run, active)? || has_asked {
        run.transcript.sync()?;
    }
    run.events.awaiting(&format!("the tool {}", call.name));
    let run_it = |action: PermittedAction| {
        if tool::effect_of(call) != Effect::None {
            active
                .before_change()
                .map_err(|cause| tool::failed(context, cause))?;
        }
        Ok(action.run())
    };
    let mut outcome = permitted.and_then(run_it).unwrap_or_else(Outcome::from);
    hooks().for_each(|hook| hook.after_call(context, call, &mut outcome));
    watchers
        .into_iter()
        .for_each(|watcher| watcher(run, context));
    store_decisions(run, active)?;
    let remarks = active.end();
    if is_cut_off_at_gate || active.will_ask_again() {
        note_asking(run, true)?;
        return Err(Stop::Shutdown.into());
    }
    outcome.content.extend(
        remarks
            .iter()
            .map(|remark| Block::text(mask(&format!("[{remark}]")))),
    );
    outcome.details.outside |= active.brings_outside_text();
    Ok(outcome)
}

fn note_asking(run: &mut Run, is_waiting: bool) -> Result<(), Error> {
    if run.progress.is_asking != is_waiting {
        run.transcript.append(Asking { is_waiting }.body())?;
        run.progress.is_asking = is_waiting;
    }
    Ok(())
}

/// Returns whether there were any.
fn store_decisions(run: &mut Run, call: &ActiveCall) -> Result<bool, Error> {
    let decisions = call.take_decisions();
    decisions
        .iter()
        .try_for_each(|decision| run.transcript.append(decision.body()))?;
    Ok(!decisions.is_empty())
}

fn store_result(
    run: &mut Run,
    call: &Call,
    Outcome {
        content,
        mut details,
        ..
    }: Outcome,
) -> Result<ToolResult, Error> {
    let is_error = details.hint.is_some();
    let subject = tool::subject(call);
    if !subject.is_empty() {
        details.summary = format!(
            "{subject}{} {}",
            if is_error { ":" } else { "," },
            details.summary
        );
    }
    let (tool_call_id, tool_name) = (call.id.clone(), call.name.clone());
    let mut result = ToolResult {
        tool_call_id,
        tool_name,
        content,
        is_error,
        details,
        timestamp: clock::now(),
    };
    if run.progress.would_repeat(call, &result) {
        result.content.push(Block::text(REPEATING));
        run.events.notice(
            Notice::Warning,
            format!("The model keeps repeating one {} call.", call.name),
        );
    }
    run.record(Message::ToolResult(result.clone()))?;
    run.events.push(Event::Tool(ToolEvent {
        line: progress::result_line(&result),
        call_id: call.id.clone(),
        approval_id: None,
        approval: None,
    }));
    Ok(result)
}

/// After a restart. Results are synced one by one, so only the first open call can have started.
pub(crate) fn close_interrupted(run: &mut Run) -> Result<(), Error> {
    if run.progress.is_asking {
        return Ok(());
    }
    if let Some(call) = run.progress.pending.front().cloned() {
        store_result(
            run,
            &call,
            tool_error("peacrab was restarted while it ran", OUTCOME_UNKNOWN)
                .with(RetryAdvice::Uncertain)
                .into(),
        )?;
    }
    close_pending(run)
}

fn close_pending(run: &mut Run) -> Result<(), Error> {
    while let Some(call) = run.progress.pending.front().cloned() {
        store_result(
            run,
            &call,
            tool_error(
                "interrupted before it started; it did not run",
                "Call it again if it is still needed.",
            )
            .with(RetryAdvice::Later)
            .into(),
        )?;
    }
    Ok(())
}
