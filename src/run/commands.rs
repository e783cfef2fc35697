//! Slash commands. Those that wait their turn run here; `session::at_once` has the others.

use serde::Deserialize;

use super::state::Run;
use super::{compact, execute, prepare};
use crate::base::cancel::Halt;
use crate::base::error::{Error, invalid};
use crate::base::event::QueueMode;
use crate::base::message::Message;
use crate::base::text;

use crate::limits::PIN_BYTES;

use crate::workspace::front_matter;

pub const HELP: &str = "/new: start afresh (also /reset)
/stop: stop the run and cancel what is queued
/status: model, context, queue and background work
/kill ID: end a background command or a sub-agent
/model [provider/model | default]: show or set this session's model
/compact [focus]: summarise older messages
/undo [RUN]: put back the files that the last run changed
/pin [text]: keep a line through every summary, or list the pins
/unpin N: remove a pin (or all)
/queue [followup | steer | collect | interrupt]: what a message does during a run
/skill [name [text]]: use a skill, or list them
/approve ID, /deny ID: answer a request to run a command
/help: this list";

#[derive(Clone, Copy, PartialEq)]
pub enum Command {
    Help,
    Status,
    Stop,
    Kill,
    Approve,
    Deny,
    New,
    Model,
    Compact,
    Pin,
    Unpin,
    Queue,
    Skill,
    Undo,
}

impl Command {
    /// A command and the text after it. `/help me move` is an ordinary message.
    pub fn parse(text: &str) -> Option<(Command, &str)> {
        let (word, rest) = split_word(text.strip_prefix('/')?);
        let command = match (word.to_ascii_lowercase().as_str(), rest.is_empty()) {
            ("help", true) => Command::Help,
            ("status", true) => Command::Status,
            ("new" | "reset", _) => Command::New,
            ("stop", _) => Command::Stop,
            ("kill", _) if !rest.contains(char::is_whitespace) => Command::Kill,
            ("approve", _) => Command::Approve,
            ("deny", _) => Command::Deny,
            ("model", _) => Command::Model,
            ("compact", _) => Command::Compact,
            ("pin", _) => Command::Pin,
            ("unpin", _) => Command::Unpin,
            ("queue", _) => Command::Queue,
            ("undo", _) => Command::Undo,
            ("skill", _) => Command::Skill,
            _ => return None,
        };
        Some((command, rest))
    }

    /// Whether it changes something for all who share the conversation.
    pub fn disturbs_others(self, rest: &str) -> bool {
        matches!(self, Command::New | Command::Unpin | Command::Compact)
            || (matches!(self, Command::Queue | Command::Pin) && !rest.is_empty())
    }

    pub fn is_answered_at_once(self) -> bool {
        matches!(
            self,
            Command::Help
                | Command::Status
                | Command::Stop
                | Command::Kill
                | Command::Approve
                | Command::Deny
        )
    }
}

fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

pub(super) fn run(run: &mut Run) -> Result<(), Halt> {
    let request = run.request;
    let said = match Command::parse(&request.text) {
        Some((Command::New, rest)) => start_afresh(run, rest)?,
        Some((Command::Model, name)) => model(run, name)?,
        Some((Command::Queue, mode)) => queue(run, mode)?,
        Some((Command::Pin, line)) => pin(run, line)?,
        Some((Command::Unpin, which)) => unpin(run, which)?,
        Some((Command::Compact, focus)) => {
            let mut plan = prepare::plan(run)?;
            compact::on_request(run, &mut plan, focus)?
        }
        Some((Command::Skill, words)) => return skill(run, words),
        #[cfg(feature = "undo")]
        Some((Command::Undo, id)) => undo(run, id)?,
        #[cfg(not(feature = "undo"))]
        Some((Command::Undo, _)) => {
            return Err(invalid(crate::config::lacks_feature("undo")).into());
        }
        _ => HELP.into(),
    };
    run.stream.say(&said);
    Ok(())
}

fn start_afresh(run: &mut Run, rest: &str) -> Result<String, Error> {
    if !rest.is_empty() {
        return Err(invalid(
            "/new takes no text, so nothing was changed. Send /new alone, and then your message.",
        ));
    }
    if run.transcript.is_stored() {
        #[cfg(feature = "notes")]
        super::notes::order(run, &run.transcript.history.items);
        prepare::set_aside(run)?;
    }
    Ok(
        "Started a new conversation. The old one stays on disk until the session is deleted."
            .into(),
    )
}

/// The model would otherwise go on believing what its calls have told it.
#[cfg(feature = "undo")]
fn undo(run: &mut Run, id: &str) -> Result<String, Error> {
    let (services, grant) = (run.services, run.grant());
    let undone = crate::tool::undo::undo(
        run.config,
        &services.toolbox,
        &grant,
        &run.request.session,
        id,
        run.id,
    )?;
    if undone.has_restored {
        run.transcript.push(Message::note(&format!(
            "The user has undone a change. {}",
            undone.report
        )))?;
    }
    if let Some(other) = undone
        .session
        .filter(|own| undone.has_restored && *own != run.request.session)
    {
        let (to, from) = (
            crate::base::address::Target::Session(other),
            grant.caller.title(run.config, &run.request.session),
        );
        if let Err(error) = run.courier.relay(
            &to,
            &from,
            &format!("I have undone a change. {}", undone.report),
        ) {
            log::warn!("{to} is not told of an undo: {error}");
        }
    }
    if undone.has_refused && !undone.has_restored {
        Err(invalid(undone.report))
    } else {
        Ok(undone.report)
    }
}

fn model(run: &mut Run, name: &str) -> Result<String, Error> {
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

fn queue(run: &mut Run, mode: &str) -> Result<String, Error> {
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
fn pin(run: &mut Run, line: &str) -> Result<String, Error> {
    let pins = &run.transcript.history.settings.pins;
    if !line.is_empty() && !pins.iter().any(|pin| pin == line) {
        if pins.iter().map(String::len).sum::<usize>() + line.len() > PIN_BYTES {
            return Err(invalid(format!(
                "Pins may have {PIN_BYTES} bytes in all. Shorten it, or remove one with /unpin."
            )));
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

fn unpin(run: &mut Run, which: &str) -> Result<String, Error> {
    let count = run.transcript.history.settings.pins.len();
    let range = match which.parse::<usize>() {
        Ok(number) if (1..=count).contains(&number) => number - 1..number,
        _ if which == "all" && count > 0 => 0..count,
        _ => {
            return Err(invalid(
                "Give /unpin the number of a pin, or `all`. /pin lists them.",
            ));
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
fn skill(run: &mut Run, words: &str) -> Result<(), Halt> {
    let (name, task) = split_word(words);
    let quarters = run.grant().quarters();
    let workspace =
        run.services
            .workspaces
            .current(run.config, &run.request.session.agent, &quarters)?;
    let usable = || workspace.skills.iter().filter(|skill| skill.eligible);
    if name.is_empty() {
        let lines: Vec<_> = usable()
            .map(|skill| format!("{}: {}", skill.name, text::preview(&skill.description, 100)))
            .collect();
        run.stream.say(&if lines.is_empty() {
            "There are no skills.".into()
        } else {
            lines.join("\n")
        });
        return Ok(());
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
        .text(&workspace.fence)
        .map_err(|cause| unusable(&cause.to_string()))?;
    let (_, body) = front_matter::parse(&file).map_err(|problem| unusable(&problem))?;
    execute::answer(
        run,
        format!(
            "Use the skill {} ({}):\n\n{body}\n\n{task}",
            skill.name,
            skill.path.display()
        )
        .trim_end(),
    )
}
