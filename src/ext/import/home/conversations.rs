//! Which conversation becomes which session here.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use peacrab::agent::transcript::path_of;
use peacrab::base::{Digest, Result, SessionKey, Target, clock, storage, text};
use peacrab::config::Config;

use super::transcript::{self, Converted};
use super::writer::{Attributes, Writer};
use crate::ext::import::report::listed;
use crate::ext::import::settings::draft::Draft;
use crate::ext::import::settings::routes;
use crate::ext::import::source::events;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent};
use crate::ext::import::source::sessions::{SourceSession, sessions_of};
use crate::ext::people::HasDirectory;

/// Prefixes of the names of sessions that no person took part in.
const UNATTENDED: [&str; 5] = ["cron:", "subagent:", "hook:", "acp:", "dreaming-"];
const ARCHIVES: [&str; 2] = [
    "session_transcript_archives",
    "session_transcript_cold_archives",
];

#[derive(Default)]
struct Totals {
    conversations: usize,
    messages: usize,
    media: usize,
    damaged: usize,
    /// Those whose name is taken by a session here. They are stored as `/new` stores an old transcript.
    displaced: Vec<String>,
}

pub fn import(
    source: &OpenClaw,
    agent: &SourceAgent,
    draft: &mut Draft,
    writer: &mut Writer,
) -> Result<()> {
    let (id, report) = (&agent.id, &mut draft.report);
    let sessions = sessions_of(source, agent).unwrap_or_else(|error| {
        report.failed(&format!("The conversations of {id}"), &error.message);
        Vec::new()
    });
    writer.remove_unfinished(&writer.home.join("agents").join(id).join("sessions"));
    let (mut totals, mut unattended, mut earlier) = (Totals::default(), 0, 0);
    for session in &sessions {
        let (name, key) = (&session.name, format!("conversation {id} {}", session.id));
        if UNATTENDED.iter().any(|start| name.starts_with(start)) || name.ends_with("heartbeat") {
            unattended += 1;
        } else if writer.record.contains_key(&key) {
            earlier += 1;
        } else if let Err(error) = import_one(agent, session, &draft.config, writer, &mut totals) {
            report.failed(&format!("The conversation {name} of {id}"), &error.message);
        } else {
            writer.record.insert(key, clock::now());
        }
    }
    if totals.conversations > 0 {
        let conversations = text::count(totals.conversations, "conversation");
        report.brought(&format!(
            "{conversations} of {id}, with {}",
            text::count(totals.messages, "message")
        ));
    }
    if !totals.displaced.is_empty() {
        report.note(&format!(
            "{id} has conversations of the same names here ({}), which go on. The imported ones lie behind them, where `peacrab sessions search` finds them.",
            listed(&totals.displaced)
        ));
    }
    let mut archived = 0;
    for table in ARCHIVES {
        archived += agent.database.rows(table, &["1"], "")?.len();
    }
    let left = [
        (
            earlier,
            "conversation",
            "they came over before, and what was said in them since stays behind",
        ),
        (
            unattended,
            "transcript",
            "they are those of jobs, hooks and sub-agents",
        ),
        (
            archived,
            "conversation",
            "OpenClaw has deleted or archived them",
        ),
        (totals.media, "image", "the conversations only mention them"),
        (
            totals.damaged,
            "record",
            "they are damaged, or of a kind that is not known here",
        ),
    ];
    for (count, noun, why) in left.into_iter().filter(|(count, ..)| *count > 0) {
        report.left(&format!("{} of {id}", text::count(count, noun)), why);
    }
    writer.save()
}

fn import_one(
    agent: &SourceAgent,
    session: &SourceSession,
    config: &Config,
    writer: &Writer,
    totals: &mut Totals,
) -> Result<()> {
    let branch = events::branch(session.lines(&agent.database)?);
    totals.damaged += branch.damaged;
    let keys = keys_for(agent, session, config)?;
    for (number, entries) in branch.parts.iter().enumerate() {
        let goes_on = session.is_current && number + 1 == branch.parts.len();
        let seed = Digest::of(format!("{} {number}", session.id));
        for (copy, key) in keys
            .iter()
            .enumerate()
            .filter(|(copy, _)| goes_on || *copy == 0)
        {
            let converted =
                transcript::convert(entries, key, seed.clone(), routes::is_group(&session.name));
            if converted.messages == 0 {
                continue;
            }
            let mut path = path_of(&writer.home, key);
            let is_taken = path.exists() && !has_same_header(&path, &converted);
            if is_taken && copy > 0 {
                continue;
            }
            if is_taken || !goes_on {
                totals.displaced.extend(goes_on.then(|| key.name.clone()));
                path.set_extension(format!(
                    "{}-{}.jsonl",
                    converted.first_at,
                    seed.clone().hex(2)
                ));
            }
            store(&path, &converted, writer)?;
            if copy == 0 {
                totals.conversations += 1;
                totals.messages += converted.messages;
                totals.media += converted.media;
                totals.damaged += converted.unreadable;
            }
        }
    }
    Ok(())
}

/// A chat's conversation goes to the session in which that chat goes on here.
fn keys_for(
    agent: &SourceAgent,
    session: &SourceSession,
    config: &Config,
) -> Result<Vec<SessionKey>> {
    let session_of = |chat: &Target| {
        config
            .directory()
            .session_of(chat)
            .ok()
            .filter(|key| key.agent == agent.id)
    };
    let route = session.route.as_ref();
    let last = route.and_then(|(channel, to)| routes::chat(config, channel, to));
    // The name may lack the channel, or have the id in small letters.
    let is_named = |chat: &Target| match chat {
        Target::Chat(chat) => session
            .name
            .ends_with(&format!(":{}", chat.peer.to_lowercase())),
        _ => false,
    };
    let in_chat = routes::chat_named(config, &session.name).or(last.clone().filter(is_named));
    let mut keys = match in_chat.as_ref().and_then(session_of) {
        Some(key) => vec![key],
        None => vec![SessionKey::parse(
            &format!("agent:{}:{}", agent.id, session.name),
            "",
        )?],
    };
    // By default OpenClaw has all private chats in `main`. Only its owner may go on with all of that.
    if session.name == "main" && last == config.directory().owner {
        keys.extend(last.as_ref().and_then(session_of));
    }
    Ok(keys)
}

fn has_same_header(path: &Path, converted: &Converted) -> bool {
    let mut first = Vec::new();
    let read = File::open(path).and_then(|file| BufReader::new(file).read_until(b'\n', &mut first));
    read.is_ok_and(|bytes| bytes > 0) && converted.lines.starts_with(&first)
}

fn store(path: &Path, converted: &Converted, writer: &Writer) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    // Sessions are listed by the times of their files.
    let like = Attributes {
        modified: Some(UNIX_EPOCH + Duration::from_millis(converted.last_at as u64)),
        ..Attributes::default()
    };
    let written = writer.write(path, &mut converted.lines.as_slice(), like);
    written.map_err(|cause| storage(path, cause))
}
