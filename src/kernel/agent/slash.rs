//! Slash commands: one row each, which also gives `/help`.

use std::sync::Arc;

use super::hub::Hub;
use super::run::Run;
use super::{commands, compact, immediate};
use crate::base::{Halt, Result, SessionKey, invalid};
use crate::extension::{self, Missing, Name, Row};
use crate::sandbox::Grant;

pub struct SlashCommand {
    pub name: &'static str,
    /// Its line in `/help`, and its place there.
    pub help: (u8, &'static str),
    /// Whether it is this command with the text after it. `/help me move` is an ordinary message.
    pub takes: fn(&str) -> bool,
    /// Whether it then changes something for all who share the conversation.
    pub disturbs_others: fn(&str) -> bool,
    pub action: Action,
}

impl Row for SlashCommand {}

/// Each is given the text after the command, and returns the reply.
pub enum Action {
    /// At entry, without waiting behind a running run.
    AtOnce(fn(&Arc<Hub>, &Grant, &SessionKey, &str) -> Result<String>),
    InTurn(fn(&mut Run, &str) -> Result<String, Halt>),
}

impl SlashCommand {
    pub const fn new(name: &'static str, help: (u8, &'static str), action: Action) -> SlashCommand {
        SlashCommand {
            name,
            help,
            takes: |_| true,
            disturbs_others: |_| false,
            action,
        }
    }
}

const NEW: SlashCommand = SlashCommand {
    disturbs_others: |_| true,
    ..SlashCommand::new(
        "new",
        (10, "/new: start afresh (also /reset)"),
        Action::InTurn(commands::start_afresh),
    )
};

const BUILT_IN: &[SlashCommand] = &[
    NEW,
    SlashCommand {
        name: "reset",
        help: (10, ""),
        ..NEW
    },
    SlashCommand::new(
        "stop",
        (20, "/stop: stop the run and cancel what is queued"),
        Action::AtOnce(immediate::stop),
    ),
    SlashCommand {
        takes: str::is_empty,
        ..SlashCommand::new(
            "status",
            (30, "/status: model, context, queue and background work"),
            Action::AtOnce(immediate::status),
        )
    },
    SlashCommand::new(
        "model",
        (
            50,
            "/model [provider/model | default]: show or set this session's model",
        ),
        Action::InTurn(commands::model),
    ),
    SlashCommand {
        disturbs_others: |_| true,
        ..SlashCommand::new(
            "compact",
            (60, "/compact [focus]: summarise older messages"),
            Action::InTurn(compact::on_request),
        )
    },
    SlashCommand {
        disturbs_others: |line| !line.is_empty(),
        ..SlashCommand::new(
            "pin",
            (
                80,
                "/pin [text]: keep a line through every summary, or list the pins",
            ),
            Action::InTurn(commands::pin),
        )
    },
    SlashCommand {
        disturbs_others: |_| true,
        ..SlashCommand::new(
            "unpin",
            (90, "/unpin N: remove a pin (or all)"),
            Action::InTurn(commands::unpin),
        )
    },
    SlashCommand {
        disturbs_others: |mode| !mode.is_empty(),
        ..SlashCommand::new(
            "queue",
            (
                100,
                "/queue [followup | steer | collect | interrupt]: what a message does during a run",
            ),
            Action::InTurn(commands::queue),
        )
    },
    SlashCommand::new(
        "skill",
        (110, "/skill [name [text]]: use a skill, or list them"),
        Action::InTurn(commands::skill),
    ),
    SlashCommand::new(
        "approve",
        (
            120,
            "/approve ID [always], /deny ID: answer a request for approval",
        ),
        Action::AtOnce(|hub, grant, session, id| immediate::decide(hub, grant, session, id, true)),
    ),
    SlashCommand::new(
        "deny",
        (120, ""),
        Action::AtOnce(|hub, grant, session, id| immediate::decide(hub, grant, session, id, false)),
    ),
    SlashCommand {
        takes: str::is_empty,
        ..SlashCommand::new(
            "help",
            (130, "/help: this list"),
            Action::AtOnce(|_, _, _, _| Ok(help())),
        )
    },
];

/// Stands for the commands of extensions that are not in this build.
const ABSENT: SlashCommand = SlashCommand::new(
    "",
    (0, ""),
    Action::InTurn(|run, _| {
        let missing = extension::missing(Name::Slash(&name_in(&run.request.text)));
        Err(invalid(missing.map(Missing::message).unwrap_or_default()).into())
    }),
);

fn all() -> impl Iterator<Item = &'static SlashCommand> {
    BUILT_IN.iter().chain(extension::rows())
}

fn help() -> String {
    let mut lines: Vec<_> = all().map(|command| command.help).collect();
    lines.sort_unstable();
    let lines = lines
        .into_iter()
        .map(|(_, line)| line)
        .filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join("\n")
}

pub(crate) fn split_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim()))
}

fn name_in(text: &str) -> String {
    split_word(text.strip_prefix('/').unwrap_or(text))
        .0
        .to_ascii_lowercase()
}

/// A command and the text after it.
pub fn parse(text: &str) -> Option<(&'static SlashCommand, &str)> {
    let (_, rest) = split_word(text.strip_prefix('/')?);
    let name = name_in(text);
    let known = all().find(|command| command.name == name && (command.takes)(rest));
    let absent = || extension::missing(Name::Slash(&name)).and(Some(&ABSENT));
    Some((known.or_else(absent)?, rest))
}

/// Runs the command that has waited its turn.
pub(super) fn run(run: &mut Run) -> Result<(), Halt> {
    let said = match parse(&run.request.text) {
        Some((
            SlashCommand {
                action: Action::InTurn(act),
                ..
            },
            rest,
        )) => act(run, rest)?,
        _ => help(),
    };
    run.stream.say(&said);
    Ok(())
}
