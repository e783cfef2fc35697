//! `peacrab skills add` and `peacrab skills remove`.

use std::fs;
use std::io::{self, IsTerminal};
use std::path::Path;

use peacrab::agent::workspace::Workspace;
use peacrab::base::{Code, Result, disk, invalid, storage, text};
use peacrab::cli::{Args, Exit, ask, eprint_line, load_config, print, print_json};
use peacrab::sandbox::child;
use peacrab::sys;
use serde_json::json;

use super::package::{Package, folder_name};
use super::source;

const FILES_SHOWN: usize = 40;

pub fn add(home: &Path, args: &Args, source: &str) -> Result<Exit> {
    // Staged inside `skills/`, so that one rename installs it. The search for skills skips hidden folders.
    let temp_dir = home
        .join("skills")
        .join(format!(".adding-{}", sys::random_hex(4)));
    disk::make_folder(&temp_dir).map_err(|cause| storage(&temp_dir, cause))?;
    let added = install(home, args, source, &temp_dir);
    child::remove_tree(&temp_dir);
    added
}

fn install(home: &Path, args: &Args, source: &str, temp_dir: &Path) -> Result<Exit> {
    let config = load_config(home)?;
    config.agent(args.agent())?;
    let package = Package::read(&source::folder_of(source, &temp_dir.join("clone"))?)?;
    let target = disk::in_any_case(&home.join("skills"), &folder_name(&package.name));
    if target.symlink_metadata().is_ok() {
        return Err(invalid(format!(
            "{} is there already. To replace it, first run `peacrab skills remove {}`.",
            target.display(),
            package.name
        )));
    }
    if !args.has("--json") {
        print(&describe(&package))?;
        if io::stdin().is_terminal()
            && !ask("Add it? [y/N]").is_some_and(|answer| answer.to_lowercase().starts_with('y'))
        {
            eprint_line("Nothing was added.");
            return Ok(Exit::Failed);
        }
    }
    let staged = temp_dir.join("staged");
    let placed = package
        .copy_to(&staged)
        .and_then(|()| fs::rename(&staged, &target))
        .and_then(|()| disk::sync_parent(&target));
    placed.map_err(|cause| storage(&target, cause))?;
    let workspace = Workspace::load(&config, args.agent(), true)?;
    let obstacle = workspace
        .skill(&package.name)
        .and_then(|skill| match &skill.reason {
            None if skill.source == "workspace" => Some(format!(
                "{} has the same name, and wins",
                skill.path.display()
            )),
            reason => reason.clone(),
        });
    for other in workspace
        .skill(&package.name)
        .iter()
        .flat_map(|skill| &skill.overrides)
        .filter(|path| !path.starts_with(&target))
    {
        eprint_line(&format!("It takes the place of {}.", other.display()));
    }
    if args.has("--json") {
        return print_json(&json!({"skill": package, "path": target, "reason": obstacle}));
    }
    let state = obstacle.map_or("It is offered from the next message on.".into(), |reason| {
        format!("It is not offered yet: {reason}.")
    });
    print(&format!(
        "Added to {}. None of it was run. {state}\nThe agent will follow it, so read it first.",
        target.display()
    ))
}

fn describe(package: &Package) -> String {
    let mut lines = vec![
        format!("{}: {}", package.name, package.description),
        format!("It holds {}:", text::count(package.files.len(), "file")),
    ];
    for file in package.files.iter().take(FILES_SHOWN) {
        let mark = if file.executable { ", a program" } else { "" };
        lines.push(format!(
            "  {} ({}{mark})",
            text::preview(&file.path.to_string_lossy(), 200),
            text::size(file.bytes)
        ));
    }
    lines.extend(
        (package.files.len() > FILES_SHOWN).then(|| "  and more; --json lists them all".into()),
    );
    lines.push(if package.needs.is_empty() {
        "It names nothing that it needs.".into()
    } else {
        format!("It needs {}.", package.needs.join("; "))
    });
    lines.join("\n")
}

pub fn remove(home: &Path, args: &Args, name: &str) -> Result<Exit> {
    let (ours, meant) = (home.join("skills"), folder_name(name.trim()));
    let by_folder =
        disk::entries(&ours).find(|folder| disk::file_name(folder).eq_ignore_ascii_case(&meant));
    let workspace = Workspace::load(&load_config(home)?, args.agent(), true)?;
    let folder = match (
        by_folder.filter(|folder| disk::in_any_case(folder, "SKILL.md").exists()),
        workspace.skill(name),
    ) {
        (Some(folder), _) => folder,
        (_, Some(skill)) => match skill
            .path
            .parent()
            .filter(|folder| folder.parent() == Some(&ours))
        {
            Some(folder) => folder.to_owned(),
            None => {
                return Err(invalid(format!(
                    "{} was not added here. Delete it yourself, or set skills.entries.{}.enabled to false.",
                    skill.path.display(),
                    skill.key
                )));
            }
        },
        _ => {
            return Err(Code::NotFound.error(format!(
                "There is no skill `{}`. `peacrab skills` lists them.",
                text::preview(name, 64)
            )));
        }
    };
    fs::remove_dir_all(&folder).map_err(|cause| storage(&folder, cause))?;
    if args.has("--json") {
        print_json(&json!({"deleted": true}))
    } else {
        print(&format!("Removed {}.", folder.display()))
    }
}
