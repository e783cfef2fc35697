//! Whose files a run works in, and the path policy for them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::path_policy::PathPolicy;
use crate::base::disk;

/// The agent's own files that members and guests may read. They steer every conversation.
pub const INSTRUCTIONS: [&str; 3] = ["AGENTS.md", "SOUL.md", "IDENTITY.md"];
/// Every file of a workspace that goes into a prompt by itself.
pub const STEERING: [&str; 7] = [
    "AGENTS.md",
    "SOUL.md",
    "IDENTITY.md",
    "USER.md",
    "TOOLS.md",
    "MEMORY.md",
    "HEARTBEAT.md",
];
/// Where a workspace keeps its skills. The later wins.
pub const SKILL_HOMES: [&str; 2] = [".agents/skills", "skills"];
/// What is private to the person whose workspace it is.
pub const PRIVATE: [&str; 4] = ["USER.md", "TOOLS.md", "MEMORY.md", "memory"];
pub const SHARED: &str = "shared";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct WorkspaceScope {
    pub kind: WorkspaceKind,
    /// Whether what is `PRIVATE` is open.
    pub memory: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum WorkspaceKind {
    /// The agent's workspace. `owner` is who alone reads the reply, if they have a name.
    Agents { owner: Option<String> },
    /// A member's or a guest's own workspace.
    Own { person: String, shares: bool },
    /// For a member in a group: the agent's `shared/` folder alone.
    Shared,
    /// For a guest in a group: a folder that holds nothing of anyone's.
    GuestGroup,
}

/// The folders that the config names for one agent.
pub struct Folders<'a> {
    pub home: &'a Path,
    pub agent_id: &'a str,
    /// Its real path.
    pub workspace: &'a Path,
    pub read_dirs: &'a [PathBuf],
    pub write_dirs: &'a [PathBuf],
    /// Those of all agents.
    pub all_workspaces: Vec<PathBuf>,
}

/// Where a person's workspaces and count of tokens are kept.
pub fn folder_of(home: &Path, person: &str) -> PathBuf {
    home.join("people").join(person)
}

impl WorkspaceScope {
    pub fn agents(memory: bool) -> WorkspaceScope {
        WorkspaceScope {
            kind: WorkspaceKind::Agents { owner: None },
            memory,
        }
    }

    pub fn is_agents(&self) -> bool {
        matches!(self.kind, WorkspaceKind::Agents { .. })
    }

    /// Makes the folders that are missing.
    pub fn paths(&self, folders: &Folders) -> io::Result<PathPolicy> {
        let (home, agent_id, agents_folder) = (folders.home, folders.agent_id, folders.workspace);
        let mut paths = PathPolicy {
            home: home.to_owned(),
            workspace: agents_folder.to_owned(),
            readable: folders.read_dirs.to_vec(),
            write_dirs: folders.write_dirs.to_vec(),
            // These two may be links to somewhere that is otherwise readable.
            hidden: ["config.json", "token"]
                .iter()
                .flat_map(|name| home.join(name).canonicalize())
                .collect(),
            shared: None,
            foreign: Vec::new(),
        };
        if !self.is_agents() {
            paths.write_dirs.clear();
            let shared = agents_folder.join(SHARED);
            paths.workspace = match &self.kind {
                WorkspaceKind::Own { person, .. } => {
                    real_folder(&folder_of(home, person).join(agent_id))?
                }
                WorkspaceKind::Shared => unlinked_folder(&shared)?,
                _ => real_folder(&folder_of(home, ".lobby"))?,
            };
            if matches!(
                self.kind,
                WorkspaceKind::Shared | WorkspaceKind::Own { shares: true, .. }
            ) {
                paths.shared = unlinked_folder(&shared).ok();
            }
            let open = INSTRUCTIONS.map(|name| disk::in_any_case(agents_folder, name));
            paths.readable = open
                .into_iter()
                .chain(SKILL_HOMES.map(|name| agents_folder.join(name)))
                .collect();
            let workspaces = folders.all_workspaces.iter().cloned();
            paths.foreign = workspaces.chain([agents_folder.to_owned()]).collect();
        }
        if matches!(self.kind, WorkspaceKind::Own { .. }) {
            link_shared_files(&paths);
        }
        // What lies in a common folder is nobody's alone, whatever it is called.
        if !self.memory && !matches!(self.kind, WorkspaceKind::Shared | WorkspaceKind::GuestGroup) {
            paths.hidden.extend(private_in(&paths.workspace));
        }
        Ok(paths)
    }
}

/// What is `PRIVATE` under each spelling that it has, and where any of those leads.
fn private_in(workspace: &Path) -> BTreeSet<PathBuf> {
    let is_private = |path: &PathBuf| {
        PRIVATE
            .iter()
            .any(|name| name.eq_ignore_ascii_case(disk::file_name(path)))
    };
    let mut paths = BTreeSet::from(PRIVATE.map(|name| workspace.join(name)));
    for path in disk::entries(workspace).filter(is_private) {
        paths.extend(path.canonicalize());
        paths.insert(path);
    }
    paths
}

fn real_folder(path: &Path) -> io::Result<PathBuf> {
    disk::make_folder(path)?;
    path.canonicalize()
}

/// The owner's model could make it a link to the whole workspace.
fn unlinked_folder(path: &Path) -> io::Result<PathBuf> {
    if real_folder(path)? != path {
        return Err(io::Error::other("`shared` is a link, and must be a folder"));
    }
    Ok(path.to_owned())
}

/// Links what a person has of the agent's into their own workspace, so that it has the same name
/// for all. A link opens nothing: the path policy judges where it leads.
fn link_shared_files(paths: &PathPolicy) {
    let open = paths.readable.iter().chain(&paths.shared);
    // `.agents/skills` is reached by its full path.
    for target in open.filter(|path| path.exists() && !path.ends_with(SKILL_HOMES[0])) {
        let link = paths.workspace.join(disk::file_name(target));
        if link.read_link().is_ok_and(|old| old != *target) {
            let _ = fs::remove_file(&link);
        }
        let _ = std::os::unix::fs::symlink(target, link);
    }
}
