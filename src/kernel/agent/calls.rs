//! Running a reply's tool calls: each is on disk before it starts, and none is ever started twice.

use super::hook::hooks;
use super::noted;
use super::plan::Plan;
use super::progress::{self, REPEATING};
use super::run::Run;
use super::source::messenger;
use super::tool::{self, Context, Outcome, PermittedAction, RetryAdvice, tool_error};
use super::transcript::{Custom, Decision, OUTCOME_UNKNOWN};
use crate::base::{
    Block, Call, Error, Event, Halt, Message, Notice, ToolEvent, ToolLine, ToolResult, ToolStatus,
    clock, text,
};

pub(crate) fn run_pending(run: &mut Run, plan: &Plan) -> Result<(), Halt> {
    // Together, the results of one reply take at most 40% of the room; and a token is at least two bytes.
    let share = plan.room.saturating_mul(4) / 5 / run.progress.pending.len().max(1);
    let result_bytes = share.max(200).min(run.config.limits.tool_result_bytes);
    let chat = run.transcript.history.settings.chat.clone();
    let reply_to = run.reply_to(&plan.grant);
    let context = Context {
        chat: chat.as_ref(),
        reply_to: Some(&reply_to),
        ..context(run, plan, result_bytes)
    };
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
        }));
        let watchers: Vec<_> = hooks()
            .filter_map(|hook| hook.watch_tool(run, &context, &call))
            .collect();
        let outcome = permit_and_run(run, plan, &context, &call)?;
        watchers
            .into_iter()
            .for_each(|watcher| watcher(run, &context));
        let result = store_result(run, &call, outcome)?;
        noted::after_call(run, plan, &call)?;
        hooks().for_each(|hook| hook.after_tool(&context, &call, &result));
    }
    Ok(())
}

pub fn context<'a, 'run: 'a>(run: &Run<'run>, plan: &'a Plan, result_bytes: usize) -> Context<'a> {
    Context {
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

/// Passes the gate. If the owner was asked, the decision is on disk before the call runs.
pub fn permit_and_run(
    run: &mut Run,
    plan: &Plan,
    context: &Context,
    call: &Call,
) -> Result<Outcome, Error> {
    let mut decision = None;
    let permitted = plan.tools.authorize(call, context, &mut |command| {
        let made = decision.insert(ask_owner(run, call, command));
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
    run.events.awaiting(&format!("the tool {}", call.name));
    Ok(permitted.map_or_else(Outcome::from, PermittedAction::run))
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
    }));
    Ok(result)
}

/// After a restart. Results are synced one by one, so only the first open call can have started.
pub(crate) fn close_interrupted(run: &mut Run) -> Result<(), Error> {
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

/// Asks the owner about a command, and waits for the answer.
fn ask_owner(run: &Run, call: &Call, command: &str) -> Decision {
    let (approvals, session) = (&run.services.approvals, &run.request.session);
    let wait = run.config.limits.approval_seconds.0;
    let (id, answered) = approvals.open(run.id, session, command, wait);

    let requester = match run.request.grant.caller.person() {
        Some(person) => format!("{}, in {session},", run.config.profile(person).name),
        None => session.to_string(),
    };
    let question = format!(
        "{requester} wants to run this outside the sandbox:\n{}\n/approve {id} or /deny {id}",
        text::printable(command)
    );
    log::warn!("{question}");
    let is_asked =
        messenger().is_some_and(|messenger| messenger.ask_owner(run.hub, session, &question, &id));
    let (allowed, by) = if !is_asked && !run.request.options().attended {
        (
            false,
            "default, since nobody can be asked (set `owner` or allowCommands in the config)",
        )
    } else {
        let line = ToolLine {
            name: call.name.clone(),
            status: ToolStatus::Approval,
            summary: command.to_owned(),
            hint: None,
        };
        run.events.awaiting("the owner's approval");
        run.events.push(Event::Tool(ToolEvent {
            line,
            call_id: call.id.clone(),
            approval_id: Some(id.clone()),
        }));
        match run.cancel.recv(&answered, wait) {
            Ok(Some(allowed)) => (allowed, "the owner"),
            Ok(None) => (false, "silence: no answer came in time"),
            Err(_) => (false, "stopping the run"),
        }
    };
    approvals.take(&id);
    Decision {
        call_id: call.id.clone(),
        command: command.to_owned(),
        allowed,
        by: by.to_owned(),
    }
}
