//! What the model is told of who it is talking with. This only explains: the grant and the path policy decide.

use peacrab::config::Config;
use peacrab::sandbox::WorkspaceKind;

use super::directory::HasDirectory;

const IN_A_GROUP: &str = "This is a group chat. Each message ends with who sent it.";

pub fn describe(config: &Config, kind: &WorkspaceKind) -> Option<String> {
    let directory = config.directory();
    let everyone = directory.everyone().into_iter().filter_map(|key| {
        Some(format!(
            "{} ({})",
            directory.name_of(key),
            directory.person(key).ok()?.role.name()
        ))
    });
    let everyone = everyone.collect::<Vec<_>>().join(", ");
    let household = format!("Household: {everyone}.");
    let common = "The folder shared/ is common to its owners and members.";
    Some(match kind {
        WorkspaceKind::Agents { .. } if everyone.is_empty() => return None,
        WorkspaceKind::Agents { owner: None } => household,
        WorkspaceKind::Agents { owner: Some(owner) } => {
            format!(
                "You are talking with {}, an owner. {household} {common}",
                directory.name_of(owner)
            )
        }
        WorkspaceKind::Own { person, shares } => {
            let (role, more) = if *shares {
                ("member of the household", format!(" {household} {common}"))
            } else {
                ("guest", String::new())
            };
            format!(
                "You are talking with {}, a {role}. Your files and memory here are theirs alone, and other people's are closed.{more}",
                directory.name_of(person)
            )
        }
        WorkspaceKind::Shared => format!(
            "{IN_A_GROUP} {household} Your workspace is its shared folder. Nobody's own files or memory are open here."
        ),
        WorkspaceKind::GuestGroup => {
            format!("{IN_A_GROUP} Nobody's files or memory are open here.")
        }
    })
}
