//! The run that takes the notes.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use peacrab::agent::workspace::read_file;
use peacrab::agent::{Hub, Run, Source, SourceKind, ask, prepare};
use peacrab::base::{
    Cancel, Halt, Message, SessionKey, Stop, Target, clock, disk, lock, storage, text,
};
use peacrab::limits::TEXT_FILE_BYTES;
use peacrab::queue::RunOptions;
use serde::{Deserialize, Serialize};

use super::limits::{NOTE_BYTES, NOTES_LINES, NOTES_MAX_WAIT, NOTES_QUIET};
use super::schedule::PREFIX;

pub const KIND: SourceKind = SourceKind::new::<NoteTaking>("notes");

#[derive(Serialize, Deserialize)]
pub struct NoteTaking {
    pub of: SessionKey,
    /// The chat of that conversation, so that both runs are offered the same tools.
    pub chat: Option<Target>,
}

impl Source for NoteTaking {
    fn options(&self) -> RunOptions {
        RunOptions {
            chat: self.chat.clone(),
            no_retries: true,
            ..RunOptions::background("notes", None)
        }
    }

    fn answer(&self, run: &mut Run) -> Result<(), Halt> {
        if !run.progress.answered {
            ask(run)?;
        }
        save(run, &self.of)
    }
}

/// One round, with one model, in which no tool can run.
fn ask(run: &mut Run) -> Result<(), Halt> {
    let model = run
        .request
        .model
        .as_ref()
        .and_then(|name| run.config.model(name).ok());
    let takes_turns = model
        .and_then(|model| model.max_concurrent)
        .is_some_and(|(_, most)| most == 1);
    await_idle(run.hub, run.cancel, NOTES_QUIET[usize::from(takes_turns)])?;
    let (mut plan, request) = (prepare::plan(run)?, run.request);
    plan.models.truncate(1);
    prepare::open(run, &plan, &request.text)?;
    run.progress.closing = true;
    let answer = ask::ask(run, &mut plan)?;
    run.record(Message::Assistant(answer.message))?;
    run.stream.settle();
    Ok(())
}

fn unmarked(line: &str) -> &str {
    ["- ", "* ", "• "]
        .iter()
        .find_map(|mark| line.trim().strip_prefix(mark))
        .unwrap_or(line)
        .trim()
}

/// Adds the answer's lines to today's note, less those that it or `MEMORY.md` has. So a repeat adds nothing.
fn save(run: &Run, of: &SessionKey) -> Result<(), Halt> {
    let workspace =
        run.services
            .workspaces
            .current(run.config, &of.agent, &run.grant().workspace_scope())?;
    let (paths, when) = (
        &workspace.paths,
        clock::local(run.request.accepted_at, run.config.zone()),
    );
    let mut name = format!(
        "{}/{}.md",
        disk::file_name(&disk::in_any_case(&paths.workspace, "memory")),
        when.date()
    );
    // Today's note may have been saved in another encoding, which these lines must not be mixed into.
    let present = paths
        .find(name.as_ref())
        .and_then(|found| disk::read_up_to(found.open()?, TEXT_FILE_BYTES));
    if present.is_ok_and(|(bytes, is_cut)| is_cut || str::from_utf8(&bytes).is_err()) {
        name = name.replace(".md", "-notes.md");
    }
    let _changing = lock(&run.services.toolbox.changing);
    let known: String = [&name, "MEMORY.md"]
        .iter()
        .flat_map(|name| read_file(run.config, paths, name))
        .flatten()
        .map(|file| file.text + "\n")
        .collect();
    let mut facts = String::new();
    for line in run
        .stream
        .reply
        .lines()
        .filter(|line| line.contains(char::is_alphanumeric) && !line.ends_with(':'))
        .take(NOTES_LINES)
    {
        let fact = text::preview(unmarked(line), NOTE_BYTES);
        if !known
            .lines()
            .chain(facts.lines())
            .any(|old| unmarked(old) == fact)
        {
            facts += &format!("- {fact}\n");
        }
    }
    if facts.is_empty() {
        return Ok(());
    }
    let note = format!(
        "## Noted at {:02}:{:02}, from {}\n{facts}",
        when.hour(),
        when.minute(),
        of.name
    );
    let written = peacrab::agent::hook::writing(run.hub, paths, name.as_ref(), || {
        match paths.append(name.as_ref(), format!("\n{note}").as_bytes()) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                paths.write(name.as_ref(), note.as_bytes())
            }
            appended => appended,
        }
    });
    Ok(written.map_err(|cause| storage(&paths.workspace.join(name), cause))?)
}

/// Waits until the server is idle, since notes must not take a model from someone who is waiting for it.
fn await_idle(hub: &Hub, cancel: &Cancel, quiet: Duration) -> Result<(), Stop> {
    let (began, mut last_activity, mut endings) =
        (Instant::now(), Instant::now(), hub.queue.endings());
    while hub.queue.is_serving()
        && last_activity.elapsed() < quiet
        && began.elapsed() < NOTES_MAX_WAIT
    {
        if hub.queue.is_closing() {
            return Err(Stop::Shutdown);
        }
        cancel.stop_after(hub.config().limits.run_seconds.0);
        cancel.sleep(Duration::from_millis(100))?;
        let is_busy = hub
            .queue
            .all_open()
            .iter()
            .any(|run| !run.session.name.starts_with(PREFIX));
        if is_busy || std::mem::replace(&mut endings, hub.queue.endings()) != endings {
            last_activity = Instant::now();
        }
    }
    Ok(())
}

/// Says where notes of a conversation are, if there are any. They are the user's memory, and stay.
pub fn taken_from(config: &peacrab::config::Config, session: &SessionKey) -> Option<String> {
    let others =
        disk::entries(&config.home.join("people")).map(|person| person.join(&session.agent));
    let workspaces = config
        .agent(&session.agent)
        .ok()
        .map(|agent| config.home.join(&agent.workspace))
        .into_iter()
        .chain(others);
    let ending = format!(", from {}", session.name);
    let has_notes = |path: &std::path::PathBuf| {
        let is_plain = path
            .symlink_metadata()
            .is_ok_and(|stats| stats.is_file() && stats.len() <= TEXT_FILE_BYTES as u64);
        is_plain
            && std::fs::read_to_string(path).is_ok_and(|text| {
                text.lines()
                    .any(|line| line.starts_with("## Noted at ") && line.ends_with(&ending))
            })
    };
    let notes = workspaces
        .flat_map(|workspace| disk::entries(&disk::in_any_case(&workspace, "memory")))
        .filter(has_notes);
    let mut names: Vec<_> = notes
        .map(|path| format!("memory/{}", disk::file_name(&path)))
        .collect();
    names.sort();
    (!names.is_empty()).then(|| {
        format!("Notes that were taken from it stay in {}. To remove them, delete there each section whose heading ends in \"from {}\".", names.join(", "), session.name)
    })
}
