//! The kernel's slash commands that wait their turn. `at_once` has the others.

use serde::Deserialize;

use super::hook::hooks;
use super::run::Run;
use super::slash::split_word;
use super::workspace::front_matter;
use super::{execute, prepare};
use crate::base::{Halt, Message, QueueMode, invalid, text};
use crate::limits::PIN_BYTES;

pub(crate) fn start_afresh(run: &mut Run, rest: &str) -> Result<String, Halt> {
    if !rest.is_empty() {
        return Err(invalid(
            "/new takes no text, so nothing was changed. Send /new alone, and then your message.",
        )
        .into());
    }
    if run.transcript.is_stored() {
        hooks().for_each(|hook| hook.before_forgetting(run, &run.transcript.history.items));
        prepare::set_aside(run)?;
    }
    Ok(
        "Started a new conversation. The old one stays on disk until the session is deleted."
            .into(),
    )
}

pub fn model(run: &mut Run, name: &str) -> Result<String, Halt> {
    if !name.is_empty() {
        let chosen = (name != "default")
            .then(|| run.config.model(name))
            .transpose()?;
        run.change_settings(|settings| settings.model = chosen.map(|model| model.name))?;
    }
    let current = run
        .transcript
        .history
        .settings
        .model
        .as_ref()
        .or(run.agent.model.as_ref());
    let fallbacks = if run.agent.fallbacks.is_empty() {
        String::new()
    } else {
        format!("\nFallbacks: {}", run.agent.fallbacks.join(", "))
    };
    Ok(format!(
        "Model: {}{fallbacks}",
        current.map_or("none", String::as_str)
    ))
}

pub fn queue(run: &mut Run, mode: &str) -> Result<String, Halt> {
    if !mode.is_empty() {
        let mode = QueueMode::deserialize(serde_json::Value::from(mode.to_ascii_lowercase()));
        let mode = mode
            .map_err(|_| invalid("The queue modes are followup, steer, collect and interrupt."))?;
        run.change_settings(|settings| settings.queue = mode)?;
    }
    Ok(format!(
        "Queue mode: {}",
        run.transcript.history.settings.queue.name()
    ))
}

/// A pin is appended as a message, so that the prompt only grows; each summary then repeats it.
pub fn pin(run: &mut Run, line: &str) -> Result<String, Halt> {
    let pins = &run.transcript.history.settings.pins;
    if !line.is_empty() && !pins.iter().any(|pin| pin == line) {
        if pins.iter().map(String::len).sum::<usize>() + line.len() > PIN_BYTES {
            return Err(invalid(format!(
                "Pins may have {PIN_BYTES} bytes in all. Shorten it, or remove one with /unpin."
            ))
            .into());
        }
        run.transcript
            .push(Message::note(&format!("Pinned by the user: {line}")))?;
        run.change_settings(|settings| settings.pins.push(line.to_owned()))?;
    }
    let pins = (1..).zip(&run.transcript.history.settings.pins);
    let list: String = pins
        .map(|(number, pin)| format!("\n{number}. {pin}"))
        .collect();
    Ok(if list.is_empty() {
        "Nothing is pinned.".into()
    } else {
        format!("Pinned (remove one with /unpin N):{list}")
    })
}

pub fn unpin(run: &mut Run, which: &str) -> Result<String, Halt> {
    let count = run.transcript.history.settings.pins.len();
    let range = match which.parse::<usize>() {
        Ok(number) if (1..=count).contains(&number) => number - 1..number,
        _ if which == "all" && count > 0 => 0..count,
        _ => {
            return Err(
                invalid("Give /unpin the number of a pin, or `all`. /pin lists them.").into(),
            );
        }
    };
    let mut removed = Vec::new();
    run.change_settings(|settings| removed.extend(settings.pins.drain(range)))?;
    run.transcript.push(Message::note(&format!(
        "No longer pinned: {}",
        removed.join("; ")
    )))?;
    pin(run, "")
}

/// The skill's text goes into the message, which works with any model and for skills that are not offered.
pub fn skill(run: &mut Run, words: &str) -> Result<String, Halt> {
    let (name, task) = split_word(words);
    let workspace_scope = run.grant().workspace_scope();
    let workspace = run.services.workspaces.current(
        run.config,
        &run.request.session.agent,
        &workspace_scope,
    )?;
    let usable = || workspace.skills.iter().filter(|skill| skill.eligible);
    if name.is_empty() {
        let lines: Vec<_> = usable()
            .map(|skill| format!("{}: {}", skill.name, text::preview(&skill.description, 100)))
            .collect();
        return Ok(if lines.is_empty() {
            "There are no skills.".into()
        } else {
            lines.join("\n")
        });
    }
    let skill = workspace.skill(name).ok_or_else(|| {
        let hint = text::nearest(name, usable().map(|skill| skill.name.as_str()))
            .map(|name| format!(" Did you mean {name}?"));
        invalid(format!(
            "There is no skill `{}`.{} /skill lists them.",
            text::preview(name, 64),
            hint.unwrap_or_default()
        ))
    })?;
    let unusable = |reason: &str| {
        invalid(format!(
            "The skill {} cannot be used: {reason}.",
            skill.name
        ))
    };
    if !skill.eligible {
        return Err(unusable(skill.reason.as_deref().unwrap_or("")).into());
    }
    let file = skill
        .text(run.config, run.agent, &workspace.paths)
        .map_err(|cause| unusable(&cause.to_string()))?;
    let (_, body) = front_matter::parse(&file).map_err(|problem| unusable(&problem))?;
    let (name, path) = (&skill.name, skill.path.display());
    let message = format!("Use the skill {name} ({path}):\n\n{body}\n\n{task}");
    execute::answer(run, message.trim_end()).map(|()| String::new())
}
