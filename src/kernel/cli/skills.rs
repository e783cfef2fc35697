//! `peacrab skills`.

use super::args::Args;
use super::command::Command;
use super::output::{Exit, eprint_line, load_config, print, print_json};
use crate::agent::workspace::{Workspace, stray_entries};
use crate::base::{Result, invalid};

pub(crate) const COMMAND: Command = Command {
    options: &["--agent"],
    takes_words: true,
    ..Command::new(
        "skills",
        (
            150,
            "skills [--agent ID] [--json]
                        Every skill found, and why one is not offered",
        ),
        run,
    )
};

fn run(args: &Args) -> Result<Exit> {
    if !matches!(args.rest()[..], [] | ["list"]) {
        return Err(invalid(
            "Use: peacrab skills list | add DIR-OR-GIT-URL | remove NAME.",
        ));
    }
    let home = &args.home()?;
    let config = load_config(home)?;
    let skills = Workspace::load(&config, args.agent(), true)?.skills;
    stray_entries(&config)
        .iter()
        .for_each(|warning| eprint_line(warning));
    if args.has("--json") {
        return print_json(&skills);
    }
    for skill in skills {
        let mark = if skill.eligible { '✓' } else { '✗' };
        print(&format!(
            "{mark} {} ({}, {})",
            skill.name,
            skill.source,
            skill.path.display()
        ))?;
        print(&format!(
            "    {}",
            skill.reason.map_or(skill.description, |reason| format!(
                "Not offered: {reason}."
            ))
        ))?;
        if let Some(warning) = skill.warning {
            print(&format!("    {warning}"))?;
        }
        for name in skill.withheld {
            print(&format!(
                "    Its commands will not see {name} until skills.entries.{}.env passes it.",
                skill.key
            ))?;
        }
    }
    Ok(Exit::Success)
}
