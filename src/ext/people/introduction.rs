//! What the model is told of who it is talking with. This only explains: the grant and the path policy decide.

use peacrab::config::Config;
use peacrab::sandbox::{Role, WorkspaceKind};

use super::directory::HasDirectory;

const IN_A_GROUP: &str = "This is a group chat. Each message ends with who sent it.";

pub fn describe(config: &Config, kind: &WorkspaceKind) -> Option<String> {
    let directory = config.directory();
    Some(match kind {
        WorkspaceKind::Agents { owner } => {
            let mut said = format!(
                "You are talking with {}, an owner.",
                directory.name_of(owner.as_ref()?)
            );
            let is_member = |name: &&str| {
                directory
                    .person(name)
                    .is_ok_and(|own| own.role == Role::Member)
            };
            let members = directory.everyone().into_iter().filter(is_member);
            let members: Vec<_> = members.map(|name| directory.name_of(name)).collect();
            if !members.is_empty() {
                said += &format!(" The folder shared/ is shared with {}.", members.join(", "));
            }
            said
        }
        WorkspaceKind::Own { person, shares } => {
            let (role, more) = if *shares {
                (
                    "member of the household",
                    " Only the folder shared/ is common to the household.",
                )
            } else {
                ("guest", "")
            };
            format!(
                "You are talking with {}, a {role}. Your files and memory here are theirs alone, and other people's are closed.{more}",
                directory.name_of(person)
            )
        }
        WorkspaceKind::Shared => format!(
            "{IN_A_GROUP} Your workspace is the household's shared folder. Nobody's own files or memory are open here."
        ),
        WorkspaceKind::GuestGroup => {
            format!("{IN_A_GROUP} Nobody's files or memory are open here.")
        }
    })
}
