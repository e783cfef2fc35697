//! What is answered at entry, without waiting behind a running run.

use std::sync::Arc;

use super::approvals::Answer;
use super::hub::Hub;
use super::transcript::{Settings, Transcript};
use super::{service, slash, source};
use crate::base::{
    Event, Phase, Result, RunResult, SessionKey, WindowUse, count, invalid, lock, preview,
};
use crate::queue::{Request, RunHandle};
use crate::sandbox::Grant;

/// Gives a result that needs no worker. It works on a full disk too, since `/stop` must.
pub fn give(
    hub: &Arc<Hub>,
    request: &Request,
    key: Option<&str>,
    mut result: RunResult,
) -> Arc<RunHandle> {
    let handle = hub.queue.claim_new(request, key);
    handle.events.push(Event::Lifecycle(Phase::Start));
    if !result.reply.is_empty() {
        handle.events.push(Event::Text {
            delta: result.reply.clone(),
        });
    }
    result.run_id = handle.id.clone();
    let _ = source::deliver(hub, request, &result.clone().into());
    if !result.dropped {
        hub.add_to_timeline(request, &result);
    }
    hub.queue.conclude(vec![(Arc::clone(&handle), result)]);
    handle
}

pub fn stop(hub: &Arc<Hub>, grant: &Grant, session: &SessionKey, _: &str) -> Result<String> {
    Ok(match hub.stop_for(session, &grant.caller) {
        0 => "Nothing is running.".into(),
        stopped => format!("Stopped {}.", count(stopped, "run")),
    })
}

/// An answer goes on the timeline, so in a member's session it lists only what is the member's.
fn reader(hub: &Hub, grant: &Grant, session: &SessionKey) -> Result<Grant> {
    Ok(hub
        .config()
        .grant_in(session, grant)?
        .unwrap_or(grant.clone()))
}

pub fn decide(
    hub: &Hub,
    grant: &Grant,
    session: &SessionKey,
    words: &str,
    allow: bool,
) -> Result<String> {
    let (approvals, (id, how)) = (&hub.services().approvals, slash::split_word(words));
    let answer = match how.to_lowercase().as_str() {
        "" if !allow => Answer::No,
        "" | "once" if allow => Answer::Once,
        "always" if allow => Answer::Always,
        _ => {
            return Err(invalid(
                "Send /approve ID, /approve ID always, or /deny ID.",
            ));
        }
    };
    if !id.is_empty() {
        return approvals
            .answer(&hub.config(), &grant.caller, id, answer)
            .map(Into::into);
    }
    let (mut waiting, oversees) = (
        approvals.pending(&grant.caller),
        reader(hub, grant, session)?.oversees(),
    );
    waiting.retain(|pending| oversees || pending.session_key == *session);
    let lines = waiting
        .iter()
        .map(|pending| format!("\n{}: {}", pending.id, preview(&pending.command, 100)));
    Err(invalid(format!(
        "Give the approval's id. {} waiting.{}",
        count(waiting.len(), "approval"),
        lines.collect::<String>()
    )))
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
                window: self.services().models.cache.window(&model),
            }),
        )
    }
}

pub fn status(hub: &Arc<Hub>, grant: &Grant, session: &SessionKey, _: &str) -> Result<String> {
    let (settings, context) = hub.describe(session);
    let open = hub
        .queue
        .open_runs(session)
        .iter()
        .filter(|run| run.timeline_item.is_none())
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
    let reader = reader(hub, grant, session)?;
    lines.extend(
        service::services().flat_map(|service| service.status_lines(hub, &reader, session)),
    );
    Ok(lines.join("\n"))
}
