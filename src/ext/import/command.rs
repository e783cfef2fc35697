//! The import from start to end.
//!
//! Everything that can refuse it is read before anything is written. Then the order is such that a
//! kill leaves a home that works: the files, the config that names them, and last the jobs, which
//! must not fire without that config's limits.

use std::fs;
use std::path::{Path, PathBuf};

use peacrab::base::{Code, Result, invalid};
use peacrab::cli::{Args, Exit};
use peacrab::config::{Holder, home};

use super::home::writer::Writer;
use super::home::{config_file, conversations, folders, jobs};
use super::settings::agents::workspace_owner;
use super::settings::draft::Draft;
use super::source::location::Location;
use super::source::openclaw::OpenClaw;
use super::{advice, settings};

pub fn run(args: &Args) -> Result<Exit> {
    if !matches!(args.rest()[..], [name] if name.eq_ignore_ascii_case("openclaw")) {
        return Err(invalid(
            "Use: peacrab import openclaw [--from DIR] [--dry-run]",
        ));
    }
    let (location, home) = (Location::find(args.get("--from"))?, future_home(args)?);
    if home.starts_with(&location.folder) {
        return Err(invalid(
            "peacrab's home cannot lie in OpenClaw's, which an import leaves as it is. Name another with --home.",
        ));
    }
    if args.has("--dry-run") {
        return import(
            location,
            Writer::open(&home, true)?,
            &std::env::temp_dir(),
            args,
        );
    }
    let home = home::make(args.get("--home"))?;
    let Holder::Us(_lock) = home::claim(&home, |_| false)? else {
        return Err(
            Code::Busy.error("A server is running on this home. Stop it, and import again.")
        );
    };
    // The system's temporary folder may be in memory, which a small box has little of.
    let temp_dir = home.join("tmp/import");
    let _ = fs::remove_dir_all(&temp_dir);
    let outcome = import(location, Writer::open(&home, false)?, &temp_dir, args);
    let _ = fs::remove_dir(&temp_dir).and_then(|()| fs::remove_dir(home.join("tmp")));
    outcome
}

/// The path that `home::make` would give, without creating the folder: a dry run must not.
fn future_home(args: &Args) -> Result<PathBuf> {
    let path = home::locate(args.get("--home"))?;
    let path = std::path::absolute(&path).map_err(|cause| {
        invalid(format!(
            "Cannot use {} as the home: {cause}. Name another with --home.",
            path.display()
        ))
    })?;
    let real = |part: &Path| {
        Some(
            part.canonicalize()
                .ok()?
                .join(path.strip_prefix(part).ok()?),
        )
    };
    Ok(path
        .ancestors()
        .find_map(real)
        .unwrap_or_default()
        .components()
        .collect())
}

fn import(location: Location, mut writer: Writer, temp_dir: &Path, args: &Args) -> Result<Exit> {
    let source = OpenClaw::open(location, temp_dir)?;
    let agents = source.agents(temp_dir)?;
    let draft = &mut Draft::new(&writer.home)?;
    settings::convert(&source, &agents, draft)?;

    writer.remove_unfinished(&writer.home);
    folders::import(&source, &agents, draft, &mut writer)?;
    let is_in_force = config_file::write(draft, &mut writer)?;
    for agent in &agents {
        conversations::import(&source, agent, draft, &mut writer)?;
    }
    jobs::import(&source, &agents[0].id, is_in_force, draft, &mut writer)?;

    for agent in agents
        .iter()
        .filter(|agent| workspace_owner(&agents, agent).is_none())
    {
        advice::check_instructions(agent, draft);
    }
    advice::list_unused(&source, &agents, &mut draft.report);
    advice::check_gaps(draft);
    let report = &mut draft.report;
    report.dry_run = writer.is_dry;
    if writer.is_dry {
        report.next("Nothing was written. Run it again without --dry-run.");
    }
    report.next("Stop OpenClaw (`openclaw gateway stop`), or both will answer your chats and run your jobs.");
    report.next("Run `peacrab doctor`, and then `peacrab serve` or `peacrab chat`.");
    let version = source
        .get("meta.lastTouchedVersion")
        .text()
        .map_or(String::new(), |own| format!(" {own}"));
    let (from, to) = (source.location.folder.display(), writer.home.display());
    report.show(
        &format!("From OpenClaw{version} in {from}, to {to}."),
        args.has("--json"),
    )
}
