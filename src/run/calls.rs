//! Running a reply's tool calls: each is on disk before it starts, and none is ever started twice.

use serde_json::json;

use super::progress::{self, REPEATING};
use super::{Halt, Plan, Run, approvals};
use crate::clock;
use crate::error::Error;
use crate::event::{Event, ToolEvent, ToolLine, ToolStatus};
use crate::message::{Block, Call, Message, ToolResult, text_of};
use crate::tool::{self, Context, Outcome, fault, gate, hooks};
use crate::transcript::entry::{Custom, Settings};
use crate::transcript::view::OUTCOME_UNKNOWN;

pub fn run_pending(run: &mut Run, plan: &Plan) -> Result<(), Halt> {
    // Together, the results of one reply take at most 40% of the room; and a token is at least two bytes.
    let share = plan.room.saturating_mul(4) / 5 / run.progress.pending.len().max(1);
    let result_bytes = share
        .max(200)
        .min(run.services.config.limits.tool_result_bytes);
    let settings = run.transcript.history.settings.clone();
    let context = context(run, plan, &settings, result_bytes);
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
        run.feed.push(Event::Tool(ToolEvent {
            line,
            call_id: call.id.clone(),
            approval_id: None,
        }));
        let outcome = clear(run, plan, &context, &call)?.map_or_else(Outcome::from, |cleared| {
            run.feed.awaiting(&format!("the tool {}", call.name));
            tool::run(cleared, &context)
        });
        let result = store_result(run, &call, outcome)?;
        hooks::after_tool(&context, &call, &result);
    }
    Ok(())
}

fn context<'a, 'run: 'a>(
    run: &Run<'run>,
    plan: &'a Plan,
    settings: &'a Settings,
    result_bytes: usize,
) -> Context<'a> {
    Context {
        config: &run.services.config,
        toolbox: &run.services.toolbox,
        agent: run.agent,
        workspace: &plan.workspace,
        session: &run.request.session,
        settings,
        run_id: run.id,
        cancel: run.cancel,
        result_bytes,
    }
}

/// Passes the gate. If the owner was asked, the decision is on disk before the call runs.
fn clear(
    run: &mut Run,
    plan: &Plan,
    context: &Context,
    call: &Call,
) -> Result<Result<gate::Cleared, tool::Fault>, Error> {
    let mut decision = None;
    let cleared = gate::check(call, &plan.tools, context, &mut |command| {
        let made = decision.insert(approvals::ask(run, call, command));
        if made.allowed {
            Ok(())
        } else {
            Err(format!("denied by {}", made.by))
        }
    });
    if let Some(decision) = decision {
        run.transcript.append(decision.body())?;
        run.transcript.sync()?;
    }
    Ok(cleared)
}

fn store_result(
    run: &mut Run,
    call: &Call,
    Outcome {
        content,
        mut details,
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
        run.feed.notice(
            crate::event::Notice::Warning,
            format!("The model keeps repeating one {} call.", call.name),
        );
    }
    run.record(Message::ToolResult(result.clone()))?;
    run.feed.push(Event::Tool(ToolEvent {
        line: progress::line(&result),
        call_id: call.id.clone(),
        approval_id: None,
    }));
    Ok(result)
}

/// After a restart. Results are synced one by one, so only the first open call can have started.
pub fn close_interrupted(run: &mut Run) -> Result<(), Error> {
    if let Some(call) = run.progress.pending.front().cloned() {
        store_result(
            run,
            &call,
            fault(OUTCOME_UNKNOWN, "peacrab was restarted while it ran.").into(),
        )?;
    }
    close_pending(run)
}

fn close_pending(run: &mut Run) -> Result<(), Error> {
    while let Some(call) = run.progress.pending.front().cloned() {
        store_result(
            run,
            &call,
            fault(
                "interrupted before it started; it did not run",
                "Call it again if it is still needed.",
            )
            .into(),
        )?;
    }
    Ok(())
}

/// Runs a job's check. Returns what it printed or how it failed, or `None` if all is well.
pub fn run_check(run: &mut Run, plan: &Plan, command: &str) -> Result<Option<String>, Halt> {
    let settings = run.transcript.history.settings.clone();
    let context = context(
        run,
        plan,
        &settings,
        run.services.config.limits.tool_result_bytes.min(2000),
    );
    let cleared = if run
        .request
        .options
        .scheduled
        .as_ref()
        .is_some_and(|scheduled| scheduled.made_by_model)
    {
        let call = Call {
            id: "check".into(),
            name: "exec".into(),
            arguments: json!({"command": command}),
            ..Call::default()
        };
        clear(run, plan, &context, &call)?
    } else {
        Ok(gate::owners_command(command, &context))
    };
    let outcome = cleared.map_or_else(Outcome::from, |cleared| tool::run(cleared, &context));
    run.cancel.check()?;
    Ok(Some(text_of(&outcome.content).trim().to_owned()).filter(|found| !found.is_empty()))
}
