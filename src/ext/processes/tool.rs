//! `process`: looking at, writing to and ending what runs in the background.
#![deny(clippy::disallowed_fields)]
#![deny(clippy::disallowed_methods, clippy::disallowed_types)]

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use peacrab::agent::tool::{
    Action, Arguments, Context, Effect, Outcome, RetryAdvice, Tool, ToolError, forbidden, stopped,
    tool_error,
};
use peacrab::base::text;
use peacrab::sandbox::{Right, Shell};
use serde::Deserialize;
use serde_json::json;

use super::limits::PROCESS_POLL_WAIT;
use super::table::Processes;
use super::{Process, launch};

pub const TOOL: Tool = Tool {
    name: "process",
    about: |_| "Background commands.".into(),
    schema: concat!(
        r#"{"type":"object","properties":{"action":{"type":"string","enum":["list","poll","log","write","kill"]},"#,
        r#""sessionId":{"type":"string"},"data":{"type":"string"}},"required":["action"]}"#,
    ),
    unlisted: || {
        json!({"properties": {
            "action": {"enum": ["list", "poll", "log", "write", "submit", "kill"]},
            "sessionId": {"aka": ["id", "processId"]}, "eof": {"type": "boolean"},
            "timeout": {"type": "integer", "minimum": 0}, "limit": {"type": "integer", "minimum": 1},
        }})
    },
    needs: Right::Exec,
    effect: Effect::Concurrent,
    is_useful: |_, _, _| true,
    parse,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct ProcessArguments {
    action: String,
    session_id: String,
    data: String,
    eof: bool,
    /// The milliseconds that `poll` waits for output or for the end.
    timeout: u64,
    /// The last lines that `log` gives.
    limit: Option<usize>,
}

fn parse(arguments: Arguments, context: &Context) -> Result<Action, ToolError> {
    let given: ProcessArguments = arguments.read()?;
    let writes = matches!(given.action.as_str(), "write" | "submit");
    let misplaced = [
        ("data", !writes && !given.data.is_empty()),
        ("eof", !writes && given.eof),
        ("timeout", given.action != "poll" && given.timeout > 0),
        ("limit", given.action != "log" && given.limit.is_some()),
    ];
    if let Some((name, _)) = misplaced.iter().find(|(_, is_misplaced)| *is_misplaced) {
        return Err(tool_error(
            format!("`{name}` does not go with the action {}", given.action),
            "Nothing was done. Leave it out.",
        ));
    }
    if Duration::from_millis(given.timeout) > PROCESS_POLL_WAIT {
        let problem = format!(
            "`timeout` is over the limit of {} ms",
            PROCESS_POLL_WAIT.as_millis()
        );
        return Err(tool_error(
            problem,
            "Do not wait: you will be told when it ends.",
        ));
    }
    if given.action == "list" {
        return Ok(Action::new(|context| Ok(list(context))));
    }
    let id = given.session_id.trim();
    let process = visible(context)
        .into_iter()
        .find(|process| process.id == id)
        .ok_or_else(|| {
            tool_error(
                format!("there is no process `{}`", text::preview(id, 40)),
                "Give `sessionId`; the action list has the ids.",
            )
        })?;
    if writes {
        return write(context, process, given);
    }
    Ok(Action::new(move |context| {
        match given.action.as_str() {
            "log" => return Ok(show(context, &process, 0, given.limit)),
            "poll" => await_output(context, &process, Duration::from_millis(given.timeout))?,
            _ if process.kill() => {}
            _ => {
                return Err(tool_error("it has not ended yet", "Poll it later.")
                    .with(RetryAdvice::Uncertain));
            }
        }
        Ok(show(context, &process, process.polled.load(SeqCst), None))
    }))
}

fn visible(context: &Context) -> Vec<Arc<Process>> {
    let mut all = context.hub.state::<Processes>().all();
    all.retain(|process| {
        process
            .reply_to
            .is_open_to(context.grant, context.conversation())
    });
    all
}

fn list(context: &Context) -> Outcome {
    let lines: Vec<_> = visible(context)
        .iter()
        .map(|process| process.describe())
        .collect();
    let listed = if lines.is_empty() {
        "No processes.".into()
    } else {
        lines.join("\n")
    };
    context.say(&listed, format!("{} found", lines.len()))
}

/// A shell runs whatever it is sent, so input passes the gate as a command would.
fn write(
    context: &Context,
    process: Arc<Process>,
    given: ProcessArguments,
) -> Result<Action, ToolError> {
    if process.reply_to.session != *context.conversation() {
        return Err(forbidden(
            "only the conversation that started a process can write to it",
        ));
    }
    if process.is_confined
        && process
            .reach
            .as_ref()
            .is_some_and(|reach| *reach != launch::reach(context))
    {
        return Err(forbidden(
            "it was started with other rights than this conversation has now, so it takes no more input",
        ));
    }
    let data = given.data + if given.action == "submit" { "\n" } else { "" };
    let command = format!(
        "# As input for: {}\n{data}",
        text::preview(&process.command, 100)
    );
    let shell = Shell {
        command,
        elevated: !process.is_confined,
    };
    Ok(Action::in_shell(shell, move |context, _| {
        process
            .write(&data, given.eof)
            .map_err(|cause| tool_error(format!("nothing was written: {cause}"), "Poll it."))?;
        Ok(context.say(
            "Written. Poll it for its answer.",
            text::size(data.len() as u64),
        ))
    }))
}

fn await_output(context: &Context, process: &Process, wait: Duration) -> Result<(), ToolError> {
    let deadline = Instant::now() + wait;
    let is_quiet =
        || process.end().is_none() && process.tail(0, 0).end == process.polled.load(SeqCst);
    while Instant::now() < deadline && is_quiet() {
        context
            .cancel
            .sleep(Duration::from_millis(20))
            .map_err(|_| stopped())?;
    }
    Ok(())
}

/// Its state, and the end of its output from the byte `from` on.
fn show(context: &Context, process: &Process, from: u64, lines: Option<usize>) -> Outcome {
    // In this order, so that an end that is shown comes with all the output.
    let (end, state) = (process.end(), process.describe());
    // What it has read since it began is not known here.
    context.call.note_outside_text();
    let tail = process.tail(
        from,
        context.result_bytes.saturating_sub(state.len() + 50) as u64,
    );
    process.polled.store(tail.end, SeqCst);
    if end.is_some() && process.reply_to.session == *context.session {
        process.note_seen();
    }
    let all: Vec<_> = tail.text.lines().collect();
    let shown = all[all.len().saturating_sub(lines.unwrap_or(usize::MAX))..].join("\n");
    let output = match tail.start.saturating_sub(from) {
        _ if shown.is_empty() => "[No new output.]".to_owned(),
        0 => shown,
        skipped => format!(
            "[{} before this are left out.]\n{shown}",
            text::size(skipped)
        ),
    };
    context.say(
        &format!("{state}\n{output}"),
        end.map_or("is running".into(), |end| end.describe()),
    )
}
