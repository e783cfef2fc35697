//! Workspaces and folders of skills.

use std::fs;
use std::path::Path;

use peacrab::base::{Result, clock, storage, text};
use peacrab::sandbox::{SKILL_HOMES, STEERING};

use super::tree::TreeCopy;
use super::writer::{Attributes, Writer};
use crate::ext::import::report::{Report, listed};
use crate::ext::import::settings::agents::workspace_owner;
use crate::ext::import::settings::draft::Draft;
use crate::ext::import::settings::skills::extra_folders;
use crate::ext::import::source::job_store::heartbeat_tasks;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent};

pub fn import(
    source: &OpenClaw,
    agents: &[SourceAgent],
    draft: &mut Draft,
    writer: &mut Writer,
) -> Result<()> {
    let (report, home) = (&mut draft.report, writer.home.clone());
    for agent in agents
        .iter()
        .filter(|agent| workspace_owner(agents, agent).is_none())
    {
        let (from, to) = (&agent.workspace, &draft.config.agents[&agent.id].workspace);
        let what = format!("The workspace of {}", agent.id);
        if to.starts_with(&source.location.folder)
            || to.starts_with(from) && !home.starts_with(from)
        {
            report.note(&format!(
                "{what} is a link to OpenClaw's own, so nothing was copied."
            ));
            continue;
        }
        let has_tasks = import_tasks(source, agent, to, writer, report)?;
        // A whole user's folder has OpenClaw's keys in it, which a model could then read.
        let is_too_wide = source.location.folder.starts_with(from) || home.starts_with(from);
        if is_too_wide {
            let why =
                "it holds a home with keys, so only instructions, memory and skills are taken";
            report.left(&format!("The rest of {}", from.display()), why);
        }
        let wants = |path: &Path| {
            let mut usual = STEERING.iter().chain(&SKILL_HOMES).chain(&["memory"]);
            let is_usual = usual
                .any(|name| path.starts_with(from.join(name)) || from.join(name).starts_with(path));
            let is_anothers = agents.iter().any(|other| other.workspace == path);
            let is_replaced = has_tasks && path == from.join("HEARTBEAT.md");
            (is_usual || !is_too_wide) && !is_anothers && !is_replaced
        };
        copy(&what, from, to, &wants, writer, report);
    }
    let managed = (source.location.locate("skills"), Some("skills".into()));
    for (from, name) in extra_folders(source).into_iter().chain([managed]) {
        if let Some(name) = name.filter(|_| from.is_dir()) {
            copy("Skills", &from, &home.join(name), &|_| true, writer, report);
        }
    }
    writer.save()
}

/// Returns whether the agent has the heartbeat's tasks in the database, which then override the file.
fn import_tasks(
    source: &OpenClaw,
    agent: &SourceAgent,
    workspace: &Path,
    writer: &mut Writer,
    report: &mut Report,
) -> Result<bool> {
    let Some(tasks) = heartbeat_tasks(source, &agent.id)? else {
        return Ok(false);
    };
    let (path, key) = (
        workspace.join("HEARTBEAT.md"),
        format!("heartbeat {}", agent.id),
    );
    let what = format!("The heartbeat's tasks for {}, as HEARTBEAT.md", agent.id);
    if writer.record.contains_key(&key) {
        return Ok(true);
    }
    if path.symlink_metadata().is_err() {
        let written = writer.write(&path, &mut tasks.as_bytes(), Attributes::default());
        written.map_err(|cause| storage(&path, cause))?;
    } else if fs::read(&path).ok().as_deref() != Some(tasks.as_bytes()) {
        report.left(&what, "there is such a file here already");
        return Ok(true);
    }
    writer.record.insert(key, clock::now());
    report.brought(&what);
    Ok(true)
}

fn copy(
    what: &str,
    from: &Path,
    to: &Path,
    wants: &dyn Fn(&Path) -> bool,
    writer: &mut Writer,
    report: &mut Report,
) {
    let shown = from.display();
    if !from.is_dir() {
        return report.left(what, &format!("there is no folder {shown} on this machine"));
    }
    let (key, began) = (format!("folder {shown}"), clock::now());
    let since = writer.record.get(&key).copied();
    let copied = TreeCopy {
        writer,
        from,
        to,
        wants,
        since,
    }
    .run();
    let files = text::count(
        copied.files,
        if since.is_some() { "new file" } else { "file" },
    );
    report.brought(&format!(
        "{what}: {files}, {}, into {}",
        text::size(copied.bytes),
        to.display()
    ));
    let within = format!("Files in {shown}");
    report.left_all(
        &within,
        &copied.differing,
        "others of the same names are here, and stay",
    );
    report.left_all(
        &within,
        &copied.foreign,
        "they are links that lead out of it, or no plain files",
    );
    if !copied.failed.is_empty() {
        report.failed(&within, &listed(&copied.failed));
    } else if copied.differing.is_empty() && (since.is_none() || copied.files > 0) {
        // Not recorded while a file conflicts, so that the user can remove it and import again.
        writer.record.insert(key, began);
    }
}
