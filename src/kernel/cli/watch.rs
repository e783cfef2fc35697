//! Following one run from a command: showing it, answering its approvals, and stopping it on Ctrl-C.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use crossbeam_channel::RecvTimeoutError;
use serde_json::{Value, json};

use super::link::Link;
use super::output::{Exit, print_json, word};
use super::screen::{Screen, Tone};
use crate::agent::tool_line;
use crate::base::{Code, Event, Notice, Result, RunResult, Status, ToolEvent, ToolStatus};
use crate::sys::signals::Signals;
use crate::sys::{self, terminal};

const TICK: Duration = Duration::from_millis(100);

struct Watcher<'a> {
    link: &'a Link,
    screen: Screen,
    /// What the sign of life says.
    doing: String,
    /// The approval that the next line typed will answer.
    asking: Option<String>,
}

/// `accepted` is the reply that acknowledged the run. With `json`, only its result is printed.
pub fn watch(link: &Link, accepted: &Value, signals: &Signals, json: bool) -> Result<Exit> {
    let id = word(&accepted["runId"]);
    let events = link.events(&id)?;
    let mut watcher = Watcher {
        link,
        screen: Screen::new(),
        doing: String::new(),
        asking: None,
    };
    let (mut interrupted, mut stopping, mut heard) = (false, false, Instant::now());
    let result = loop {
        match events.recv_timeout(TICK) {
            Ok(Event::End { result }) => break result,
            Ok(Event::Text { .. } | Event::Reset { .. }) if json => {}
            Ok(event) => {
                heard = if matches!(event, Event::Text { .. }) {
                    Instant::now()
                } else {
                    heard
                };
                watcher.show(event);
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                watcher.screen.end_line();
                return Err(Code::Internal.error("The server went away before the run ended."));
            }
        }
        if watcher.asking.is_some() {
            watcher.take_answer();
        } else if heard.elapsed() > 3 * TICK {
            heard = Instant::now() - 2 * TICK;
            watcher.screen.spin(&watcher.doing);
        }
        interrupted |= signals.wait(Duration::ZERO);
        if (interrupted || watcher.screen.closed) && !std::mem::replace(&mut stopping, true) {
            link.call("POST", &format!("/v1/runs/{id}/abort"), &Value::Null)?;
        }
    };
    watcher.finish(&result, json)?;
    Ok(match result.status {
        _ if interrupted => Exit::Interrupted,
        Status::Ok => Exit::Success,
        _ => Exit::Failed,
    })
}

impl Watcher<'_> {
    fn show(&mut self, event: Event) {
        match event {
            Event::Text { delta } => {
                self.doing.clear();
                self.screen.text(&delta);
            }
            Event::Reset { text } => self.screen.reset(&text),
            Event::Reasoning { .. } => "thinking".clone_into(&mut self.doing),
            Event::Tool(tool) => self.show_tool(tool),
            Event::Notice {
                kind: Notice::Waiting,
                message,
            } => {
                if !self.screen.is_animated() && message != self.doing {
                    self.screen.line(Tone::Quiet, &message);
                }
                self.doing = message;
            }
            Event::Notice { message, .. } => self.screen.line(Tone::Warning, &message),
            _ => {}
        }
    }

    fn show_tool(
        &mut self,
        ToolEvent {
            line,
            approval_id,
            approval,
            ..
        }: ToolEvent,
    ) {
        self.screen.commit(); // a call shows that the attempt before it succeeded
        self.asking = None;
        self.doing.clear();
        match (line.status, approval_id) {
            (ToolStatus::Start, _) => self.doing = format!("{} {}", line.name, line.summary),
            (ToolStatus::Approval, Some(id)) => {
                let approval = approval.unwrap_or_default();
                let question = format!(
                    "The agent wants to {}:\n{}",
                    word(&approval["title"]),
                    line.summary
                );
                self.screen.line(Tone::Warning, &question);
                if io::stdin().is_terminal() {
                    terminal::discard_input();
                    let always = if approval["canAlways"] == true {
                        ", or a for always"
                    } else {
                        ""
                    };
                    self.screen
                        .line(Tone::Warning, &format!("Allow it? [y/N]{always}"));
                    self.asking = Some(id);
                } else {
                    self.screen.line(
                        Tone::Warning,
                        &format!("Answer with: peacrab agent -m '/approve {id}' (or /deny)"),
                    );
                }
            }
            (ToolStatus::Error, _) => self.screen.line(Tone::Error, &tool_line(&line)),
            _ => self.screen.line(Tone::Quiet, &tool_line(&line)),
        }
    }

    fn take_answer(&mut self) {
        let Some(id) = self
            .asking
            .take_if(|_| sys::readable(io::stdin(), Duration::ZERO))
        else {
            return;
        };
        let mut answer = String::new();
        let _ = io::stdin().read_line(&mut answer);
        let answer = answer.trim().to_lowercase();
        let always = matches!(answer.as_str(), "a" | "always");
        let allow = always || matches!(answer.as_str(), "y" | "yes");
        if let Err(error) = self.link.call(
            "POST",
            &format!("/v1/approvals/{id}"),
            &json!({"allow": allow, "always": always}),
        ) {
            self.screen.line(Tone::Error, &error.message);
            // It still waits if only "always" was refused.
            self.asking = (error.code == Code::InvalidRequest).then_some(id);
        }
    }

    fn finish(&mut self, result: &RunResult, json: bool) -> Result<()> {
        if json {
            self.screen.end_line();
            return print_json(result).map(drop);
        }
        if result.status == Status::Ok {
            self.screen.commit();
        }
        self.screen.end_line();
        match (&result.error, &result.merged_into) {
            (Some(error), _) => self.screen.line(Tone::Error, &error.message),
            _ if result.status == Status::Aborted => self.screen.line(Tone::Quiet, "Stopped."),
            (_, Some(host)) => self.screen.line(
                Tone::Quiet,
                &format!("Joined run {host}, which has the reply."),
            ),
            _ if result.silent && self.screen.is_animated() => {
                self.screen.line(Tone::Quiet, "(no reply)")
            }
            _ => {}
        }
        Ok(())
    }
}
