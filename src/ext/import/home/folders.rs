//! Workspaces and folders of skills.

use std::fs;
use std::path::Path;

use peacrab::base::{Result, clock, storage, text};
use peacrab::sandbox::{SKILL_HOMES, STEERING};

use super::landing::{Heritage, Landing};
use super::tree::TreeCopy;
use crate::ext::import::report::{ImportReport, listed};
use crate::ext::import::settings::agents::sharer;
use crate::ext::import::settings::draft::ConfigDraft;
use crate::ext::import::settings::skills::extra_folders;
use crate::ext::import::source::job_store::heartbeat_tasks;
use crate::ext::import::source::openclaw::{OpenClaw, TheirAgent};

pub fn bring(
    source: &OpenClaw,
    agents: &[TheirAgent],
    draft: &mut ConfigDraft,
    landing: &mut Landing,
) -> Result<()> {
    let (report, home) = (&mut draft.report, landing.home.clone());
    for agent in agents
        .iter()
        .filter(|agent| sharer(agents, agent).is_none())
    {
        let (from, to) = (&agent.workspace, &draft.config.agents[&agent.id].workspace);
        let what = format!("The workspace of {}", agent.id);
        if to.starts_with(&source.place.folder) || to.starts_with(from) && !home.starts_with(from) {
            report.note(&format!(
                "{what} is a link to OpenClaw's own, so nothing was copied."
            ));
            continue;
        }
        let has_tasks = bring_tasks(source, agent, to, landing, report)?;
        // A whole user's folder has OpenClaw's keys in it, which a model could then read.
        let is_too_wide = source.place.folder.starts_with(from) || home.starts_with(from);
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
        copy(&what, from, to, &wants, landing, report);
    }
    let managed = (source.place.locate("skills"), Some("skills".into()));
    for (from, name) in extra_folders(source).into_iter().chain([managed]) {
        if let Some(name) = name.filter(|_| from.is_dir()) {
            copy(
                "Skills",
                &from,
                &home.join(name),
                &|_| true,
                landing,
                report,
            );
        }
    }
    landing.save()
}

/// Says whether the agent has the heartbeat's tasks in the database, where they count in place of the file.
fn bring_tasks(
    source: &OpenClaw,
    agent: &TheirAgent,
    workspace: &Path,
    landing: &mut Landing,
    report: &mut ImportReport,
) -> Result<bool> {
    let Some(tasks) = heartbeat_tasks(source, &agent.id)? else {
        return Ok(false);
    };
    let (path, key) = (
        workspace.join("HEARTBEAT.md"),
        format!("heartbeat {}", agent.id),
    );
    let what = format!("The heartbeat's tasks for {}, as HEARTBEAT.md", agent.id);
    if landing.record.contains_key(&key) {
        return Ok(true);
    }
    if path.symlink_metadata().is_err() {
        let written = landing.write(&path, &mut tasks.as_bytes(), Heritage::default());
        written.map_err(|cause| storage(&path, cause))?;
    } else if fs::read(&path).ok().as_deref() != Some(tasks.as_bytes()) {
        report.left(&what, "there is such a file here already");
        return Ok(true);
    }
    landing.record.insert(key, clock::now());
    report.brought(&what);
    Ok(true)
}

fn copy(
    what: &str,
    from: &Path,
    to: &Path,
    wants: &dyn Fn(&Path) -> bool,
    landing: &mut Landing,
    report: &mut ImportReport,
) {
    let shown = from.display();
    if !from.is_dir() {
        return report.left(what, &format!("there is no folder {shown} on this machine"));
    }
    let (key, began) = (format!("folder {shown}"), clock::now());
    let since = landing.record.get(&key).copied();
    let copied = TreeCopy {
        landing,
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
        // While one is in the way, the user may remove it and ask again.
        landing.record.insert(key, began);
    }
}
