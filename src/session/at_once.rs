//! What is answered at entry, without waiting behind a running run.

use std::sync::Arc;

use super::hub::Hub;
use super::ticket::Ticket;
use super::{background, results};
use crate::base::address::SessionKey;
use crate::base::clock;
use crate::base::error::{Code, Error, Result, invalid};
use crate::base::event::{Event, Phase, RunResult, WindowUse};
use crate::base::text::{count, preview};
use crate::base::threads::lock;
use crate::confine::grant::{Caller, Grant};
use crate::run::commands::{Command, HELP};
use crate::run::request::Request;
use crate::transcript::Transcript;
use crate::transcript::entry::Settings;

/// Gives a result that needs no worker. It works on a full disk too, since `/stop` must.
pub fn give(
    hub: &Arc<Hub>,
    request: &Request,
    key: Option<&str>,
    mut result: RunResult,
) -> Arc<Ticket> {
    let accepted = hub
        .journal()
        .make_room()
        .and_then(|()| hub.journal().accept(request, key));
    let ticket = Arc::new(match accepted {
        Ok((id, receipt)) => Ticket::new(id, request, receipt, None),
        Err(_) => Ticket::unrecorded(request),
    });
    ticket.announce(&hub.services().board);
    ticket.claim();
    ticket.feed.push(Event::Lifecycle(Phase::Start));
    if !result.reply.is_empty() {
        ticket.feed.push(Event::Text {
            delta: result.reply.clone(),
        });
    }
    result.run_id = ticket.id.clone();
    let _ = results::deliver(hub, request, &result, false);
    if !result.dropped {
        hub.remember(request, &result);
    }
    hub.conclude(vec![(Arc::clone(&ticket), result)]);
    ticket
}

pub fn answer(
    hub: &Arc<Hub>,
    grant: &Grant,
    session: &SessionKey,
    command: Command,
    rest: &str,
) -> Result<String> {
    let (caller, config) = (&grant.caller, hub.config());
    // An answer goes on record, so in a member's session it lists only what is the member's.
    let theirs = config.lodger_in(session).filter(|_| caller.is_owner());
    let theirs = theirs.map(|(name, person)| {
        Ok::<_, Error>(Grant::new(
            Caller::of(name, &person),
            grant.scope(),
            config.agent(&session.agent)?,
        ))
    });
    let reader = theirs.transpose()?.unwrap_or(grant.clone());
    match command {
        Command::Stop => Ok(match hub.stop(session) {
            0 => "Nothing is running.".into(),
            stopped => format!("Stopped {}.", count(stopped, "run")),
        }),
        Command::Approve | Command::Deny if !caller.is_owner() => {
            Err(Code::Forbidden.error("Only the owner can answer an approval."))
        }
        Command::Approve | Command::Deny if rest.is_empty() => {
            let mut waiting = hub.services().approvals.pending();
            waiting.retain(|pending| reader.oversees() || pending.session_key == *session);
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
            .services()
            .approvals
            .answer(rest, true)
            .map(|()| "Approved.".into()),
        Command::Deny => hub
            .services()
            .approvals
            .answer(rest, false)
            .map(|()| "Denied.".into()),
        Command::Status => Ok(status(hub, &reader, session)),
        Command::Kill => {
            let found = background::find(hub, rest, |back| back.is_open_to(grant, session))?;
            if !found.is_running() {
                return Ok(format!("{} has ended already.", found.id));
            }
            background::kill(hub, &found.id).map(|()| format!("Killed {}.", found.id))
        }
        _ => Ok(HELP.into()),
    }
}

impl Hub {
    /// A session's settings with its model filled in, and how full that model's window is.
    pub fn describe(&self, session: &SessionKey) -> (Settings, Option<WindowUse>) {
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
            model.map(|model| WindowUse {
                tokens,
                window: self.services().models.known.window(&model),
            }),
        )
    }
}

fn status(hub: &Hub, grant: &Grant, session: &SessionKey) -> String {
    let (settings, context) = hub.describe(session);
    let open = hub
        .open_runs(session)
        .iter()
        .filter(|run| run.unheard.is_none())
        .count();
    let mut lines = vec![
        format!("Session: {session}"),
        format!("Model: {}", settings.model.as_deref().unwrap_or("none")),
    ];
    lines.extend(
        context.map(|WindowUse { tokens, window }| {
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
    let (models, config) = (&hub.services().models, hub.config());
    for activity in background::list(hub)
        .iter()
        .filter(|own| own.is_running() && own.back.is_open_to(grant, session))
    {
        let since = clock::readable(activity.started_at, config.zone());
        lines.push(format!(
            "Background: {}, since {since}: {}",
            activity.id,
            preview(&activity.title, 100)
        ));
    }
    let (day, whose) = match grant.caller.lodger() {
        Some(person) => (models.usage_of(&config, person), "your"),
        None if grant.caller.is_owner() => (models.usage_today(&config), "all"),
        None => return lines.join("\n"),
    };
    lines.push(format!(
        "Today: {} tokens in {whose} sessions",
        day.usage.total()
    ));
    lines.join("\n")
}
