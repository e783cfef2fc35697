//! The commands that do not wait behind a running run.

use super::Hub;
use super::entry::Caller;
use crate::address::SessionKey;
use crate::error::{Code, Result, invalid};
use crate::event::Context;
use crate::run::commands::{Command, HELP};
use crate::text::{count, preview};
use crate::threads::lock;
use crate::transcript::Transcript;
use crate::transcript::entry::Settings;

pub fn answer(
    hub: &Hub,
    caller: &Caller,
    session: &SessionKey,
    command: Command,
    rest: &str,
) -> Result<String> {
    match command {
        Command::Stop => Ok(match hub.stop(session) {
            0 => "Nothing is running.".into(),
            stopped => format!("Stopped {}.", count(stopped, "run")),
        }),
        Command::Approve | Command::Deny if *caller != Caller::Owner => {
            Err(Code::Forbidden.error("Only the owner can answer an approval."))
        }
        Command::Approve | Command::Deny if rest.is_empty() => {
            let waiting = hub.services.approvals.pending();
            let lines = waiting
                .iter()
                .map(|pending| format!("\n{}: {}", pending.id, preview(&pending.command, 100)));
            Err(invalid(format!(
                "Give the approval's id. {} waiting.{}",
                count(waiting.len(), "approval"),
                lines.collect::<String>()
            )))
        }
        Command::Approve => hub
            .services
            .approvals
            .answer(rest, true)
            .map(|()| "Approved.".into()),
        Command::Deny => hub
            .services
            .approvals
            .answer(rest, false)
            .map(|()| "Denied.".into()),
        Command::Status => Ok(status(hub, session)),
        _ => Ok(HELP.into()),
    }
}

impl Hub {
    /// A session's settings with its model filled in, and how full that model's window is.
    pub fn describe(&self, session: &SessionKey) -> (Settings, Option<Context>) {
        // One at a time, since each reads a whole history outside the memory budget.
        static READING: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _reading = lock(&READING);
        let config = self.config();
        let history = Transcript::peek(&config.home, session);
        let tokens = history.reported_tokens();
        let mut settings = history.settings;
        settings.model = settings
            .model
            .or_else(|| config.agent(&session.agent).ok()?.model.clone());
        let model = settings
            .model
            .as_ref()
            .and_then(|name| config.model(name).ok());
        (
            settings,
            model.map(|model| Context {
                tokens,
                window: self.services.known.window(&model),
            }),
        )
    }
}

fn status(hub: &Hub, session: &SessionKey) -> String {
    let (settings, context) = hub.describe(session);
    let open = lock(&hub.registry).open_runs(session).len();
    let mut lines = vec![
        format!("Session: {session}"),
        format!("Model: {}", settings.model.as_deref().unwrap_or("none")),
    ];
    lines.extend(
        context.map(|Context { tokens, window }| {
            format!("Context: about {tokens} of {window} tokens")
        }),
    );
    let queue = if open == 0 {
        "idle".into()
    } else {
        format!("1 running, {} waiting", open - 1)
    };
    lines.push(format!("Queue: {queue} ({})", settings.queue.name()));
    lines.extend((!settings.pins.is_empty()).then(|| format!("Pins: {}", settings.pins.len())));
    lines.push(format!(
        "Today: {} tokens in all sessions",
        hub.services.usage_today().usage.total()
    ));
    lines.join("\n")
}
