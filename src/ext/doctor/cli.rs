//! `peacrab doctor`: tries each part for real, and gives a remedy for what fails.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use peacrab::agent::tool::ToolSet;
use peacrab::agent::workspace::{Workspace, stray_entries};
use peacrab::agent::{Health, PromptPrefix, Services, service};
use peacrab::base::{Cancel, Result, clock, disk, mask, text};
use peacrab::cli::{Args, Exit, print, print_json};
use peacrab::config::{Agent, Config, Model, NO_MODEL};
use peacrab::sys;
use serde::Serialize;

use super::{jail, trial};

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

    fn warn(&mut self, check: &str, message: String) {
        self.add(check, (Health::Warning, message));
    }
}

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.make_home()?;
    let mut report = Report {
        json: args.has("--json"),
        findings: Vec::new(),
    };
    match Config::load(home) {
        Ok(config) => {
            let state = if home.join("config.json").exists() {
                "valid"
            } else {
                "none, so the defaults apply"
            };
            report.add("config", (Health::Ok, state.into()));
            if let Some(warning) = config.warning.clone() {
                report.warn("config", warning);
            }
            configured(&config, &mut report);
        }
        Err(error) => {
            report.add("config", (Health::Failed, error.message));
            // An extension may have something to say of the home itself.
            if let Ok(defaults) = Config::parse("", home) {
                examine_extensions(&defaults, &Services::new(&defaults), &mut report);
            }
        }
    }
    report.add("permissions", permissions(home));
    report.add("disk", disk_space(home));
    report.add("clock", clock());
    if report.json {
        print_json(&report.findings)?;
    }
    let has_failed = report.findings.iter().any(|it| it.status == Health::Failed);
    Ok(if has_failed {
        Exit::Failed
    } else {
        Exit::Success
    })
}

fn configured(config: &Config, report: &mut Report) {
    let services = &Services::new(config);
    let mut tried = Vec::new();
    for (id, agent) in config.agents.iter().filter(|(_, agent)| agent.enabled.0) {
        let check = format!("workspace of {id}");
        let workspace = match Workspace::load(config, id, true) {
            Ok(workspace) => workspace,
            Err(error) => {
                report.add(&check, (Health::Failed, error.message));
                continue;
            }
        };
        for warning in workspace.misread() {
            report.warn(&check, warning);
        }
        if agent.model.is_none() {
            report.add(&format!("model of {id}"), (Health::Failed, NO_MODEL.into()));
        }
        let names = agent.model.iter().chain(&agent.fallbacks);
        for model in names.filter_map(|name| config.model(name).ok()) {
            if !tried.contains(&model.name) {
                tried.push(model.name.clone());
                report.add(
                    &format!("model {}", model.name),
                    try_model(services, config, agent, &workspace, &Arc::new(model)),
                );
            }
        }
        check_skills(id, &workspace, report);
        report.add(
            &format!("sandbox of {id}"),
            jail::try_sandbox(agent, &workspace),
        );
    }
    for warning in stray_entries(config) {
        report.warn("skills", warning);
    }
    examine_extensions(config, services, report);
}

fn check_skills(id: &str, workspace: &Workspace, report: &mut Report) {
    let skills = &workspace.skills;
    let (usable, all) = (skills.iter().filter(|it| it.eligible).count(), skills.len());
    let summary = format!("{usable} usable of {all}; `peacrab skills` has details");
    report.add(&format!("skills of {id}"), (Health::Ok, summary));
    for skill in skills.iter().filter(|skill| skill.description.is_empty()) {
        let reason = skill.reason.as_deref().unwrap_or("");
        report.warn("skill", format!("{}: {reason}", skill.path.display()));
    }
}

fn examine_extensions(config: &Config, services: &Services, report: &mut Report) {
    for service in service::services() {
        service.examine(config, services, &mut |check, finding| {
            report.add(check, finding)
        });
    }
}

fn try_model(
    services: &Services,
    config: &Config,
    agent: &Agent,
    workspace: &Workspace,
    model: &Arc<Model>,
) -> (Health, String) {
    let models = &services.models;
    let window = models.window(model, &Cancel::default()).unwrap_or(0);
    let started = Instant::now();
    let called = match trial::calls_tool(services, config, workspace, model) {
        Ok(called) => called,
        Err(advice) => return (Health::Failed, advice),
    };
    let tools = config.terminal_grant(agent).map_or(Vec::new(), |grant| {
        ToolSet::built_in(config, &grant, agent).specs
    });
    let prefix = PromptPrefix::for_model(&models.cache, model, workspace, &tools, "", window);
    let source = if models.cache.knows_window(model) {
        ""
    } else {
        " (assumed; set contextWindow to be sure)"
    };
    let said = format!(
        "answered in {:.1} s; window {window} tokens{source}",
        started.elapsed().as_secs_f32()
    );
    match prefix.room(model, 1.0) {
        ..300 => (
            Health::Failed,
            format!(
                "{said}, of which the prompt takes {}. Give it at least 4096.",
                prefix.tokens
            ),
        ),
        _ if !called => (
            Health::Warning,
            format!(
                "{said}, but it did not call the test tool. It can chat; for tools, try a larger model."
            ),
        ),
        _ if !prefix.prompt.warnings.is_empty() => (
            Health::Warning,
            format!("{said}. {}", prefix.prompt.warnings.join(" ")),
        ),
        _ if prefix.style.is_some() => (Health::Ok, format!("{said}; calls tools, guided")),
        _ => (Health::Ok, format!("{said}; calls tools")),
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
