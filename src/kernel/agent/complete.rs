//! Stage 5. Stores the ending, and shapes the result. The session then journals and announces it.

use super::run::Run;
use super::tool_lines::{self, tool_line};
use super::transcript::{Custom, Ending};
use crate::base::{
    Assistant, Code, Error, Halt, Message, RunResult, Status, Stop, StopReason, ToolStatus,
};
use crate::config::Config;
use crate::queue::TimelineItem;

/// Without this the model would see an open request, and take it up again at the next message.
const LEFT_OFF: &str =
    "This request was stopped before it was finished. Do not go on with it unless asked.";

pub fn complete(mut run: Run, outcome: Result<(), Halt>) -> Option<Ended> {
    let (status, error) = match outcome {
        Ok(()) => (Status::Ok, None),
        Err(halt) => {
            if matches!(halt, Halt::Failed(_)) {
                run.stream.retract();
            }
            let Some(ending) = ending_of(halt, run.config) else {
                let _ = run.transcript.sync();
                return None;
            };
            ending
        }
    };
    if run.request.waits_for_room()
        && error
            .as_ref()
            .is_some_and(|error| error.code == Code::StorageFull)
    {
        // Without a stored ending, it can go on from here once there is room.
        return Some(shape(run, status, error));
    }
    Some(match store_ending(&mut run, status, &error) {
        Ok(()) => shape(run, status, error),
        // A delivery that is stored has been made, and must not be made again.
        Err(_) if run.request.work.is_posted() && run.transcript.is_safe() => {
            shape(run, status, error)
        }
        Err(unstored) => shape(run, Status::Error, Some(unstored)),
    })
}

/// How a halted run ends. `None` if it does not, since the process is leaving.
pub(crate) fn ending_of(halt: Halt, config: &Config) -> Option<(Status, Option<Error>)> {
    let error = match halt {
        Halt::Stopped(Stop::Shutdown) => return None,
        Halt::Stopped(Stop::Aborted) => return Some((Status::Aborted, None)),
        Halt::Stopped(Stop::TimedOut) => Code::Timeout.error(format!(
            "The run was stopped after {:?}. Ask for less at a time, or raise limits.runSeconds.",
            config.limits.run_seconds.0
        )),
        Halt::Failed(error) => error,
    };
    Some((Status::Error, Some(error)))
}

fn store_ending(run: &mut Run, status: Status, error: &Option<Error>) -> Result<(), Error> {
    let request = run.request;
    if !(run.transcript.is_stored() || request.options().always_stored) {
        return Ok(());
    }
    run.store_notices();
    if !run.stream.unsettled().is_empty() {
        let partial = Assistant {
            stop_reason: StopReason::Aborted,
            ..Assistant::said(run.stream.unsettled())
        };
        run.transcript.push(Message::Assistant(partial))?;
        run.stream.settle();
    }
    let code = error.as_ref().map(|error| error.code);
    if run.progress.begun
        && (status == Status::Aborted || matches!(code, Some(Code::Interrupted | Code::Timeout)))
    {
        run.transcript.push(Message::note(LEFT_OFF))?;
    }
    let withdrawn = code == Some(Code::Refused)
        || (code == Some(Code::ContextOverflow) && run.progress.rounds == 0);
    let timeline_item = timeline_item(run, status, error.as_ref());
    run.transcript.append(
        Ending {
            timeline_item,
            run_id: run.id.to_owned(),
            status,
            error: error.clone(),
            withdrawn,
            counts: run.context.map(|context| (run.usage, context)),
        }
        .body(),
    )?;
    run.transcript.sync()
}

fn timeline_item(run: &Run, status: Status, error: Option<&Error>) -> Option<TimelineItem> {
    if run.progress.begun {
        return None;
    }
    let notices = run
        .events
        .take_unstored()
        .into_iter()
        .map(|(_, message)| message)
        .collect();
    Some(TimelineItem {
        notices,
        ..run
            .request
            .as_timeline_item(run.id, &run.stream.reply, status, error)?
    })
}

pub fn shape(run: Run, status: Status, error: Option<Error>) -> Ended {
    let (progress, reply) = (run.progress, run.stream.reply);
    let silent = status == Status::Ok && reply.is_empty() && progress.last_was_silent;
    let shown = progress
        .tools
        .iter()
        .filter(|tool| run.agent.tool_summaries.0 || tool.status == ToolStatus::Error);
    let lines = if status == Status::Ok && !reply.is_empty() && run.request.options().in_chat {
        tool_lines::for_chat(shown.collect())
    } else {
        shown.map(tool_line).collect()
    };
    let lines = lines.join("\n");
    let parts = [
        lines.as_str(),
        &reply,
        error.as_ref().map_or("", |error| &error.message),
    ];
    let text = parts
        .into_iter()
        .filter(|part| !part.is_empty() && !silent)
        .collect::<Vec<_>>()
        .join("\n\n");
    let result = RunResult {
        reply,
        text,
        silent,
        tools: progress.tools,
        attachments: progress.attachments,
        model: progress.model,
        usage: run.usage,
        context: run.context,
        error,
        ..RunResult::new(run.id, &run.request.session, status, "")
    };
    Ended {
        result,
        last_was_silent: progress.last_was_silent,
        has_outside_text: run.transcript.history.has_outside_text(),
    }
}

pub struct Ended {
    pub result: RunResult,
    /// The last model message was silent, whatever came before it.
    pub last_was_silent: bool,
    /// The model could see outside text.
    pub has_outside_text: bool,
}

impl From<RunResult> for Ended {
    fn from(result: RunResult) -> Ended {
        Ended {
            result,
            last_was_silent: false,
            has_outside_text: false,
        }
    }
}
