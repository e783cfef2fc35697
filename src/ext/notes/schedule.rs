//! Whether notes are taken, and of what.

use peacrab::agent::Run;
use peacrab::agent::transcript::Item;
use peacrab::base::{Digest, Message, QueueMode, SessionKey, text, text_of, typed_words};
use peacrab::queue::{Quote, Request, Work};
use peacrab::sandbox::Right;

use super::limits::NOTES_SOURCE_TOKENS;
use super::source::{self, NoteTaking};
use crate::ext::people::HasDirectory;
use crate::ext::recall::Participant;

pub const PREFIX: &str = "notes:";

const TASK: &str = "List the lasting facts in that conversation that are worth remembering: about the user, their people, things, plans \
    and decisions. One short line each, with its names, numbers and dates. Use no tool. If there are none, reply NO_REPLY.";

pub fn session_for(conversation: &SessionKey) -> SessionKey {
    SessionKey::new(
        &conversation.agent,
        &format!("{PREFIX}{}", Digest::of(&conversation.name).hex(8)),
    )
}

/// Queues a run that takes notes of `leaving`. They go into the speaker's memory, so they are taken only
/// where that is the speaker's own: a second owner shares the first one's.
pub fn schedule(run: &Run, leaving: &[Item]) {
    let (request, settings, grant) = (run.request, &run.transcript.history.settings, run.grant());
    let has_own_memory = match Participant::of(run.config, &request.session, settings) {
        Participant::Owner => grant.caller.is_owner(),
        Participant::Person(name) => grant.caller.non_owner() == Some(&name),
        // The one user of a bot, who has not said that they are its owner.
        Participant::Stranger(_) => {
            request.options().in_chat && run.config.directory().owners_chat().is_none()
        }
        _ => false,
    };
    let can_recall = grant.allows(Right::Memory)
        && !run
            .agent
            .deny_tools
            .iter()
            .any(|tool| tool == "memory_search");
    let is_wanted = has_own_memory && can_recall && !request.options().ephemeral;
    let chosen = request
        .model
        .as_ref()
        .or(settings.model.as_ref())
        .or(run.agent.model.as_ref());
    let Some(model) = chosen
        .filter(|_| is_wanted)
        .and_then(|name| run.config.model(name).ok())
    else {
        return;
    };
    let budget = NOTES_SOURCE_TOKENS.min(run.services.models.cache.window(&model) / 4);
    let Some(text) = excerpt(leaving, budget) else {
        return;
    };
    let origin = source::KIND.origin(&NoteTaking {
        of: request.session.clone(),
        chat: settings.chat.clone(),
    });
    let notes = Request {
        model: Some(model.name),
        queue: Some(QueueMode::Followup),
        quotes: vec![Quote {
            source: "An earlier conversation".into(),
            text,
        }],
        ..Request::new(
            session_for(&request.session),
            Work::Message,
            TASK.into(),
            grant,
            origin,
        )
    };
    if let Err(error) = run.hub.accept(&notes, None) {
        log::warn!("no notes are taken of {}: {error}", request.session);
    }
}

/// The newest messages of the user and the assistant that fit in `budget`, without tool results and quotes.
fn excerpt(items: &[Item], budget: usize) -> Option<String> {
    let line = |item: &Item| match &item.message {
        Message::User(_) => typed_words(&item.message)
            .map(|said| format!("User: {}", text::preview(said, 2000.min(budget)))),
        // Notes are read in later conversations, which must not inherit outside text.
        Message::Assistant(reply) if !item.is_outside => Some(text_of(&reply.content))
            .filter(|said| !said.is_empty())
            .map(|said| format!("Assistant: {}", text::preview(&said, 500.min(budget / 2)))),
        _ => None,
    };
    let mut used = 0;
    let fits = |line: &String| {
        used += text::tokens(line) + 2;
        used <= budget
    };
    let mut lines: Vec<String> = items
        .iter()
        .rev()
        .filter_map(line)
        .take_while(fits)
        .collect();
    lines.reverse();
    lines
        .iter()
        .any(|line| line.starts_with("User:"))
        .then(|| lines.join("\n"))
}
