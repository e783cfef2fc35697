//! `peacrab doctor`: tries each part for real, and gives a remedy for what fails.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;

use super::args::Args;
use super::output::{Exit, print, print_json};
use super::{trial, wiring};
use crate::base::cancel::Cancel;
use crate::base::error::Result;
use crate::base::masks::mask;
use crate::base::{clock, text};
use crate::config::{Agent, Config, ExecMode, Model, NO_MODEL};
use crate::confine::child::{self, ChildExit, Stderr};
use crate::confine::grant::Grant;
use crate::confine::sandbox::{self, Sandbox};
use crate::front::channel;
use crate::model::Models;
use crate::run::briefing::Briefing;
use crate::run::services::Services;
use crate::storage::disk;
use crate::sys::{self, landlock};
use crate::tool::Offer;
use crate::workspace::{Workspace, stray_entries};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: String,
    status: Health,
    message: String,
}

struct Report {
    json: bool,
    findings: Vec<Finding>,
}

impl Report {
    fn add(&mut self, check: &str, (status, message): (Health, String)) {
        let message = mask(&message);
        if !self.json {
            let _ = print(&format!(
                "{} {check}: {message}",
                ["✓", "!", "✗"][status as usize]
            ));
        }
        self.findings.push(Finding {
            check: check.to_owned(),
            status,
            message,
        });
    }
}

pub fn run(home: &Path, args: &Args) -> Result<Exit> {
    let mut report = Report {
        json: args.has("--json"),
        findings: Vec::new(),
    };
    match Config::load(home, &wiring::parts()) {
        Ok(config) => {
            let found = home.join("config.json").exists();
            report.add(
                "config",
                (
                    Health::Ok,
                    if found {
                        "valid"
                    } else {
                        "none, so the defaults apply"
                    }
                    .into(),
                ),
            );
            config
                .warning
                .clone()
                .into_iter()
                .for_each(|warning| report.add("config", (Health::Warning, warning)));
            configured(&config, &mut report);
        }
        Err(error) => report.add("config", (Health::Failed, error.message)),
    }
    #[cfg(feature = "import")]
    if let Some(mention) = super::import::mention(home) {
        report.add("OpenClaw", (Health::Ok, mention));
    }
    report.add("permissions", permissions(home));
    report.add("disk", disk_space(home));
    report.add("clock", clock());
    if report.json {
        print_json(&report.findings)?;
    }
    Ok(
        if report
            .findings
            .iter()
            .any(|finding| finding.status == Health::Failed)
        {
            Exit::Failed
        } else {
            Exit::Success
        },
    )
}

fn configured(config: &Config, report: &mut Report) {
    let services = &Services::new(config);
    let mut tried = Vec::new();
    for (id, agent) in config.agents.iter().filter(|(_, agent)| agent.enabled.0) {
        let workspace = match Workspace::load(config, id, true) {
            Ok(workspace) => workspace,
            Err(error) => {
                report.add(
                    &format!("workspace of {id}"),
                    (Health::Failed, error.message),
                );
                continue;
            }
        };
        for warning in workspace.misread() {
            report.add(&format!("workspace of {id}"), (Health::Warning, warning));
        }
        if agent.model.is_none() {
            report.add(&format!("model of {id}"), (Health::Failed, NO_MODEL.into()));
        }
        for model in agent
            .model
            .iter()
            .chain(&agent.fallbacks)
            .filter_map(|name| config.model(name).ok())
        {
            if !tried.contains(&model.name) {
                tried.push(model.name.clone());
                report.add(
                    &format!("model {}", model.name),
                    try_model(
                        &services.models,
                        config,
                        agent,
                        &workspace,
                        &Arc::new(model),
                    ),
                );
            }
        }
        let usable = workspace
            .skills
            .iter()
            .filter(|skill| skill.eligible)
            .count();
        report.add(
            &format!("skills of {id}"),
            (
                Health::Ok,
                format!(
                    "{usable} usable of {}; `peacrab skills` has details",
                    workspace.skills.len()
                ),
            ),
        );
        for skill in workspace
            .skills
            .iter()
            .filter(|skill| skill.description.is_empty())
        {
            report.add(
                "skill",
                (
                    Health::Warning,
                    format!(
                        "{}: {}",
                        skill.path.display(),
                        skill.reason.as_deref().unwrap_or("")
                    ),
                ),
            );
        }
        report.add(&format!("sandbox of {id}"), try_sandbox(agent, &workspace));
        if let Some(warning) = try_group_shell(config, id, agent) {
            report.add(&format!("groups of {id}"), (Health::Warning, warning));
        }
    }
    stray_entries(config)
        .into_iter()
        .for_each(|warning| report.add("skills", (Health::Warning, warning)));
    for program in config.hooks.iter().flat_map(|hook| hook.command.first()) {
        if !child::can_start(program, &config.home) {
            let problem = format!(
                "{program} is missing, or not executable. Correct its path, or use chmod +x."
            );
            report.add("hook", (Health::Failed, problem));
        }
    }
    #[cfg(feature = "mcp")]
    for (name, outcome) in services.toolbox.mcp().examine() {
        let failed = |problem| {
            (
                Health::Failed,
                format!("{problem}. Check mcpServers.{name} in the config."),
            )
        };
        report.add(
            &format!("MCP server {name}"),
            outcome.map_or_else(failed, |tools| (Health::Ok, text::count(tools, "tool"))),
        );
    }
    #[cfg(feature = "search")]
    for engine in &config.search {
        let finding = match crate::tool::web_search::ask(engine, "weather", 1, None) {
            Ok(links) if links.is_empty() => (
                Health::Warning,
                "it answers, but found nothing for \"weather\"".into(),
            ),
            Ok(_) => (Health::Ok, "it answers".into()),
            Err(problem) => (Health::Failed, problem),
        };
        report.add(&format!("search {}", engine.provider.facts().0), finding);
    }
    if let Some(warning) = config.shared_memory_warning() {
        report.add("people", (Health::Warning, warning));
    }
    for (title, outcome) in channel::examine(config) {
        report.add(
            &title,
            outcome.map_or_else(
                |error| (Health::Failed, error.message),
                |found| (Health::Ok, found),
            ),
        );
    }
}

fn try_model(
    models: &Models,
    config: &Config,
    agent: &Agent,
    workspace: &Workspace,
    model: &Arc<Model>,
) -> (Health, String) {
    let window = models.window(model, &Cancel::default()).unwrap_or(0);
    let started = Instant::now();
    let called = match trial::calls_tool(models, config, workspace, model) {
        Ok(called) => called,
        Err(advice) => return (Health::Failed, advice),
    };
    let briefing = Briefing::for_model(
        &models.known,
        model,
        workspace,
        &Offer::built_in(&Grant::of_terminal(agent), agent).specs,
        "",
        window,
    );
    let source = if models.known.knows_window(model) {
        ""
    } else {
        " (assumed; set contextWindow to be sure)"
    };
    let said = format!(
        "answered in {:.1} s; window {window} tokens{source}",
        started.elapsed().as_secs_f32()
    );
    match briefing.room(model, 1.0) {
        ..300 => (
            Health::Failed,
            format!(
                "{said}, of which the prompt takes {}. Give it at least 4096.",
                briefing.tokens
            ),
        ),
        _ if !called => (
            Health::Warning,
            format!(
                "{said}, but it did not call the test tool. It can chat; for tools, try a larger model."
            ),
        ),
        _ if !briefing.prompt.warnings.is_empty() => (
            Health::Warning,
            format!("{said}. {}", briefing.prompt.warnings.join(" ")),
        ),
        _ if briefing.is_guided() => (Health::Ok, format!("{said}; calls tools, guided")),
        _ => (Health::Ok, format!("{said}; calls tools")),
    }
}

/// Why a group that may run commands and write could still make no file, if that is so.
fn try_group_shell(config: &Config, id: &str, agent: &Agent) -> Option<String> {
    if !(agent.groups.exec && agent.groups.write)
        || sandbox::effective(agent.exec) != ExecMode::Sandbox
    {
        return None;
    }
    let fence = Workspace::load(config, id, agent.groups.memory).ok()?.fence;
    let is_closed = Sandbox::around(&mut child::shell(":"), &fence, true, false)
        .ok()?
        .top_is_closed;
    is_closed.then(|| "this system allows no mount namespace or hard link, so a group's commands can make files only inside the workspace's folders (docs/security.md)".into())
}

/// Runs a confined command that must work, and must not see the home.
fn try_sandbox(agent: &Agent, workspace: &Workspace) -> (Health, String) {
    let Some(version) = landlock::version().filter(|_| agent.exec == ExecMode::Sandbox) else {
        return match agent.exec {
            ExecMode::Sandbox => (Health::Warning, sandbox::NO_LANDLOCK.into()),
            ExecMode::Full => (
                Health::Warning,
                "exec is \"full\", so commands can read the config and the token. \"sandbox\" is safer.".into(),
            ),
            ExecMode::Ask => (Health::Ok, "not used: each command needs the owner's approval".into()),
            ExecMode::Off => (Health::Ok, "not needed: exec is off".into()),
        };
    };
    let fence = &workspace.fence;
    let mut command = child::shell("ls /usr && ! ls \"$0\"");
    command.arg(&fence.home);
    let exit = Sandbox::around(&mut command, fence, true, false).and_then(|_sandbox| {
        child::run(
            command,
            Stderr::WithStdout,
            Duration::from_secs(10),
            &Cancel::default(),
            &mut |_| true,
        )
    });
    let open = if version < 9 {
        "; it leaves Unix sockets open (docs/security.md)"
    } else {
        ""
    };
    match exit {
        Ok(ChildExit::Code(0)) => match sandbox::way_out(sys::is_root(), Some(version)) {
            Some(warning) => (Health::Warning, warning.into()),
            None => (
                Health::Ok,
                format!("Landlock version {version} confines commands{open}"),
            ),
        },
        other => (
            Health::Failed,
            format!(
                "a test command gave {other:?}. Set the agent's exec to \"ask\" until that is solved."
            ),
        ),
    }
}

fn permissions(home: &Path) -> (Health, String) {
    let open = |path: &Path| {
        path.metadata()
            .is_ok_and(|file| file.permissions().mode() & 0o077 != 0)
    };
    match [home.to_owned(), home.join("token")]
        .into_iter()
        .find(|path| open(path))
    {
        Some(path) => (
            Health::Warning,
            format!("others can read {0}. Run: chmod go-rwx {0}", path.display()),
        ),
        None => (Health::Ok, "the home is private".into()),
    }
}

fn disk_space(home: &Path) -> (Health, String) {
    let probe = home.join(".doctor");
    let started = Instant::now();
    let free = disk::replace(&probe, b"test", None)
        .and_then(|()| std::fs::remove_file(&probe))
        .and_then(|()| sys::free_disk_bytes(home));
    match free {
        Err(cause) => (
            Health::Failed,
            format!(
                "cannot write to {}: {cause}. Free some space, or make it writable.",
                home.display()
            ),
        ),
        Ok(free) if free < 50 << 20 => (
            Health::Warning,
            format!(
                "only {} free. Free some space, or lower limits.fileBytes.",
                text::size(free)
            ),
        ),
        Ok(free) => (
            Health::Ok,
            format!(
                "{} free; a synced write took {} ms",
                text::size(free),
                started.elapsed().as_millis()
            ),
        ),
    }
}

fn clock() -> (Health, String) {
    let now = clock::iso(clock::now());
    match sys::clock_is_synchronised() {
        _ if clock::now() < clock::EARLIEST_PLAUSIBLE => (
            Health::Failed,
            format!("it says {now}, so HTTPS and jobs will fail. Switch on NTP."),
        ),
        true => (Health::Ok, format!("{now}, synchronised")),
        false => (
            Health::Ok,
            format!("{now}; no time daemon vouches for it, so check that it is right"),
        ),
    }
}
