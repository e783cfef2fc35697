//! What the model is told of who it is talking with. This only explains: the grant and the path policy decide.

use peacrab::config::Config;
use peacrab::sandbox::{Role, WorkspaceKind, WorkspaceScope};

use super::directory::{Directory, HasDirectory};

const IN_A_GROUP: &str =
    "This is a group chat, and all in it read your reply. Each message ends with who sent it.";
const COMMON: &str = "Its lists go in shared/, its facts in shared/MEMORY.md.";

pub fn describe(config: &Config, scope: &WorkspaceScope) -> Option<String> {
    let directory = config.directory();
    let mut sentences = Vec::new();
    let (speaker, is_group) = match &scope.kind {
        WorkspaceKind::Agents { owner } => (owner.as_deref(), false),
        WorkspaceKind::Own { person } => (Some(person.as_str()), false),
        WorkspaceKind::Group { .. } => (None, true),
    };
    let speaker =
        speaker.and_then(|name| Some((directory.name_of(name), directory.person(name).ok()?.role)));
    match (&scope.reader, &speaker) {
        _ if is_group => sentences.push(IN_A_GROUP.to_owned()),
        (Some(reader), _) => sentences.push(format!(
            "You are writing for {}, but your reply goes to {reader}.",
            speaker.as_ref().map_or("the owner", |(name, _)| name)
        )),
        (None, Some((name, role))) => sentences.push(format!(
            "You are talking with {name}, {}.",
            match role {
                Role::Owner => "an owner",
                Role::Member => "a member of the household",
                Role::Guest => "a guest",
            }
        )),
        (None, None) => {}
    }
    if matches!(scope.kind, WorkspaceKind::Own { .. }) {
        sentences.push(
            "Your files and memory here are theirs alone, and other people's are closed.".into(),
        );
    }
    let is_of_household = scope.shared
        || (scope.reader.is_none() && speaker.is_some_and(|(_, role)| role != Role::Guest));
    let household = household(directory).filter(|_| is_of_household);
    let has_folder = household.is_some() && scope.shared;
    sentences.extend(household);
    sentences.extend(match (is_group, scope.shared) {
        (true, true) => Some("Your workspace is the household's folder, shared/, and its MEMORY.md is the household's.".into()),
        (true, false) => Some("No files are open to this speaker.".into()),
        (false, _) => has_folder.then(|| COMMON.into()),
    });
    Some(sentences.join(" ")).filter(|text| !text.is_empty())
}

fn household(directory: &Directory) -> Option<String> {
    let everyone = directory.everyone().into_iter().filter_map(|key| {
        let role = directory.person(key).ok()?.role;
        Some(format!("{} ({})", directory.name_of(key), role.name()))
    });
    let mut everyone: Vec<_> = everyone.collect();
    // An owner without a name is written to by that word.
    if !everyone.is_empty() && directory.owners().is_empty() && directory.owner.is_some() {
        everyone.insert(0, "owner".into());
    }
    (!everyone.is_empty()).then(|| format!("Household: {}.", everyone.join(", ")))
}
