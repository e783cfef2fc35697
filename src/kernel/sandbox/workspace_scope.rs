//! Whose files a run works in, and the path policy for them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::path_policy::PathPolicy;
use super::policy::GroupRights;
use crate::base::{clock, disk};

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
/// The household's memory, by the name that it has for everyone.
pub const SHARED_MEMORY: &str = "shared/MEMORY.md";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct WorkspaceScope {
    pub kind: WorkspaceKind,
    /// Whether what is `PRIVATE` is open.
    pub memory: bool,
    /// Whether the household's folder and memory are.
    pub shared: bool,
    /// Who reads the reply, if that is not the speaker.
    pub reader: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum WorkspaceKind {
    /// The agent's workspace. `owner` is who speaks, if they have a name.
    Agents { owner: Option<String> },
    /// A member's or a guest's own workspace.
    Own { person: String },
    /// The agent's `shared/` folder, or an empty one for a speaker who lacks that.
    Group { is_owners: bool },
}

/// The folders that the config names for one agent.
pub struct Folders<'a> {
    pub home: &'a Path,
    pub agent_id: &'a str,
    /// Its real path.
    pub workspace: &'a Path,
    pub read_dirs: &'a [PathBuf],
    pub write_dirs: &'a [PathBuf],
    pub groups: GroupRights,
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
            shared: true,
            reader: None,
        }
    }

    pub fn is_agents(&self) -> bool {
        matches!(self.kind, WorkspaceKind::Agents { .. })
    }

    /// Whether it has the owner's skills, services and further folders.
    pub fn is_owners(&self) -> bool {
        self.is_agents() || self.kind == WorkspaceKind::Group { is_owners: true }
    }

    /// Makes the folders that are missing.
    pub fn paths(&self, folders: &Folders) -> io::Result<PathPolicy> {
        let (home, agent_id, agents_folder) = (folders.home, folders.agent_id, folders.workspace);
        let mut paths = PathPolicy {
            home: home.to_owned(),
            workspace: agents_folder.to_owned(),
            readable: folders.read_dirs.to_vec(),
            write_dirs: folders.write_dirs.to_vec(),
            // These may be links to somewhere that is otherwise readable.
            hidden: ["config.json", "secrets.json", "token"]
                .iter()
                .flat_map(|name| home.join(name).canonicalize())
                .collect(),
            shared: None,
            foreign: Vec::new(),
        };
        if self.is_agents() {
            if !self.memory {
                paths.hidden.extend(private_in(agents_folder));
            }
            let is_for_someone =
                self.reader.is_some() || self.kind != WorkspaceKind::Agents { owner: None };
            if !self.shared && is_for_someone {
                paths.hidden.push(agents_folder.join(SHARED));
            }
            return Ok(paths);
        }
        if !self.is_owners() {
            paths.readable.clear();
            paths.write_dirs.clear();
        } else if folders.groups.write != Some(true) {
            paths.readable.append(&mut paths.write_dirs);
        }
        let instructions = INSTRUCTIONS.map(|name| disk::in_any_case(agents_folder, name));
        paths.readable.extend(instructions);
        paths
            .readable
            .extend(SKILL_HOMES.map(|name| agents_folder.join(name)));
        let workspaces = folders.all_workspaces.iter().cloned();
        paths.foreign = workspaces.chain([agents_folder.to_owned()]).collect();
        let shared = agents_folder.join(SHARED);
        match &self.kind {
            WorkspaceKind::Own { person } => {
                paths.workspace = real_folder(&folder_of(home, person).join(agent_id))?;
                paths.shared = self.shared.then(|| unlinked_folder(&shared).ok()).flatten();
                link_agents_files(&paths, &shared)?;
                if !self.memory {
                    paths.hidden.extend(private_in(&paths.workspace));
                }
            }
            _ if self.shared => {
                paths.workspace = unlinked_folder(&shared)?;
                // So that to a command, too, `shared/x` is the file that it is for everyone.
                if folders.groups.exec {
                    let _ = std::os::unix::fs::symlink(".", shared.join(SHARED));
                }
                paths.shared = Some(shared);
                if self.memory {
                    paths.readable.extend(private_in(agents_folder));
                }
            }
            _ => paths.workspace = real_folder(&folder_of(home, ".lobby"))?,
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
fn link_agents_files(paths: &PathPolicy, shared: &Path) -> io::Result<()> {
    // Else what they put in `shared/` would silently reach nobody.
    let own = paths.workspace.join(SHARED);
    if own.symlink_metadata().is_ok_and(|own| !own.is_symlink()) {
        fs::rename(
            &own,
            own.with_file_name(format!("not-shared-{}", clock::now())),
        )?;
    }
    // `.agents/skills` is reached by its full path.
    let open = paths.readable.iter().map(PathBuf::as_path);
    let open = open.filter(|path| path.exists() && !path.ends_with(SKILL_HOMES[0]));
    // Without it the link would lead nowhere, and a refusal would give the wrong cause.
    let _ = disk::make_folder(shared);
    for target in open.chain([shared]) {
        let link = paths.workspace.join(disk::file_name(target));
        if link.read_link().is_ok_and(|old| old != target) {
            let _ = fs::remove_file(&link);
        }
        let _ = std::os::unix::fs::symlink(target, link);
    }
    Ok(())
}
