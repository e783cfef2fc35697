//! An agent's workspace files and skills, read once and again only when one of them changes.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::skills::{self, Skill};
use super::watch::Watch;
use super::{agreed, skill_secrets};
use crate::agent::hook::hooks;
use crate::base::{Decoded, Result, disk, lock, storage, text};
use crate::config::{Config, identities};
use crate::sandbox::{
    Folders, INSTRUCTIONS, PathPolicy, SHARED, SHARED_MEMORY, WorkspaceKind, WorkspaceScope,
};

pub const STARTER_USER: &str = include_str!("starters/USER.md");
pub const STARTERS: [(&str, &str); 3] = [
    ("AGENTS.md", include_str!("starters/AGENTS.md")),
    ("SOUL.md", include_str!("starters/SOUL.md")),
    ("USER.md", STARTER_USER),
];

pub struct Workspace {
    pub paths: PathPolicy,
    /// The folders whose `MEMORY.md` and `memory/` it has.
    pub memory_folders: Vec<PathBuf>,
    /// Each file that goes into the prompt, or why it cannot.
    pub files: Vec<(&'static str, io::Result<Decoded>)>,
    pub skills: Vec<Skill>,
    /// Who the model is talking with, where the household has people.
    pub company: Option<String>,
    /// What extensions add to the prompt.
    pub additions: Vec<String>,
    watch: Watch,
}

/// By agent and scope.
#[derive(Default)]
pub struct Workspaces(Mutex<HashMap<(String, WorkspaceScope), CachedWorkspace>>);

/// A workspace, and the config that it was loaded under.
type CachedWorkspace = (Arc<Workspace>, Weak<Config>);

impl Workspaces {
    pub fn current(
        &self,
        config: &Arc<Config>,
        agent_id: &str,
        workspace_scope: &WorkspaceScope,
    ) -> Result<Arc<Workspace>> {
        let (key, snapshot) = (
            (agent_id.to_owned(), workspace_scope.clone()),
            Arc::downgrade(config),
        );
        let cached = lock(&self.0).get(&key).cloned();
        if let Some((workspace, loaded_under)) = cached
            && loaded_under.ptr_eq(&snapshot)
            && !workspace.watch.changed()
        {
            return Ok(workspace);
        }
        let mut cache = lock(&self.0);
        let workspace = Arc::new(Workspace::of(config, agent_id, workspace_scope)?);
        cache.retain(|_, (_, loaded_under)| loaded_under.strong_count() > 0);
        cache.insert(key, (Arc::clone(&workspace), snapshot));
        Ok(workspace)
    }
}

impl Workspace {
    /// The agent's own.
    pub fn load(config: &Config, agent_id: &str, memory: bool) -> Result<Workspace> {
        Workspace::of(config, agent_id, &WorkspaceScope::agents(memory))
    }

    pub fn of(
        config: &Config,
        agent_id: &str,
        workspace_scope: &WorkspaceScope,
    ) -> Result<Workspace> {
        let agent = config.agent(agent_id)?;
        let unusable = |cause| storage(&agent.workspace, cause);
        let folder = start(&agent.workspace).map_err(unusable)?;
        let mut watch = Watch::default();
        watch.add(&folder);
        let folders = Folders {
            home: &config.home,
            agent_id,
            workspace: &folder,
            read_dirs: &agent.read_dirs,
            write_dirs: &agent.write_dirs,
            groups: agent.groups,
            all_workspaces: config
                .agents
                .values()
                .map(|agent| agent.workspace.clone())
                .collect(),
        };
        let paths_of =
            |workspace_scope: &WorkspaceScope| workspace_scope.paths(&folders).map_err(unusable);
        let mut paths = paths_of(workspace_scope)?;
        let skills = skills::find(
            config,
            agent_id,
            &folder,
            workspace_scope,
            &mut paths,
            &mut watch,
        );
        if !workspace_scope.is_owners() {
            paths.close(skill_secrets::closed_to_others(&skills, &mut watch));
        }
        // Elsewhere, the instructions are read by a policy that follows no link into the owner's memory.
        let agents = match workspace_scope.kind {
            WorkspaceKind::Agents { .. } => paths.clone(),
            WorkspaceKind::Own { .. } => paths_of(&WorkspaceScope::agents(false))?,
            WorkspaceKind::Group { .. } => {
                paths_of(&WorkspaceScope::agents(workspace_scope.memory))?
            }
        };
        let own = match workspace_scope.kind {
            WorkspaceKind::Own { .. } => Some(&paths),
            _ => Some(&agents),
        };
        let own = own.filter(|_| workspace_scope.memory);
        let shared = paths.shared_alone().filter(|_| workspace_scope.shared);
        let mut sources = Vec::from(INSTRUCTIONS.map(|name| (name, &agents)));
        // In a group, the plain names are those of the household's files.
        let private = match workspace_scope.kind {
            WorkspaceKind::Group { .. } => ["../USER.md", "../TOOLS.md", "../MEMORY.md"],
            _ => ["USER.md", "TOOLS.md", "MEMORY.md"],
        };
        for name in private {
            sources.extend(own.map(|paths| (name, paths)));
        }
        let is_folder = |shared: &&PathPolicy| !shared.workspace.is_symlink();
        sources.extend(
            shared
                .iter()
                .filter(is_folder)
                .map(|paths| (SHARED_MEMORY, paths)),
        );
        watch.add(&paths.workspace);
        shared
            .iter()
            .for_each(|shared| watch.add(&shared.workspace));
        let mut files = Vec::new();
        for (name, paths) in sources {
            let file = disk::file_name(Path::new(name));
            watch.add(&disk::in_any_case(&paths.workspace, file));
            let text = read_watching(config, paths, file, &mut watch);
            files.extend(text.transpose().map(|text| (name, text)));
        }
        let mut memory_folders = Vec::from_iter(own.map(|own| own.workspace.clone()));
        memory_folders.extend(shared.map(|_| match paths.is_in_shared() {
            true => paths.workspace.clone(),
            false => paths.workspace.join(SHARED),
        }));
        Ok(Workspace {
            memory_folders,
            company: identities().find_map(|identity| identity.introduce(config, workspace_scope)),
            additions: hooks()
                .filter_map(|hook| hook.prompt_part(config, agent, workspace_scope, &skills))
                .collect(),
            paths,
            files,
            skills,
            watch,
        })
    }

    /// Of a file in the prompt. Empty if it is not there.
    pub fn text_of(&self, name: &str) -> &str {
        let found = self.files.iter().find(|(own, _)| *own == name);
        found
            .and_then(|(_, file)| file.as_ref().ok())
            .map_or("", |file| &file.text)
    }

    /// As if each of these files had only so many bytes.
    pub(crate) fn with_cuts(&self, cuts: &[(&str, usize)]) -> Workspace {
        let cut = |(name, file): &(&'static str, io::Result<Decoded>)| {
            let kept = cuts
                .iter()
                .find(|(own, _)| own == name)
                .map_or(usize::MAX, |(_, bytes)| *bytes);
            let file = file.as_ref().map(|file| Decoded {
                text: text::head(&file.text, kept).to_owned(),
                ..*file
            });
            (kept > 0).then(|| {
                (
                    *name,
                    file.map_err(|cause| io::Error::other(cause.to_string())),
                )
            })
        };
        Workspace {
            paths: self.paths.clone(),
            memory_folders: self.memory_folders.clone(),
            files: self.files.iter().filter_map(cut).collect(),
            skills: self.skills.clone(),
            company: self.company.clone(),
            additions: self.additions.clone(),
            watch: Watch::default(),
        }
    }

    /// A line for each file that is in use, but was not saved as UTF-8.
    pub fn misread(&self) -> Vec<String> {
        let files = self.files.iter().filter_map(|(name, file)| {
            file.as_ref()
                .ok()?
                .warning(self.paths.workspace.join(name).display())
        });
        files
            .chain(self.skills.iter().filter_map(|skill| skill.warning.clone()))
            .collect()
    }

    pub fn skill(&self, name: &str) -> Option<&Skill> {
        self.skills
            .iter()
            .find(|skill| skill.name.eq_ignore_ascii_case(name))
    }
}

/// A warning for each name in `skills.entries` that no agent has a skill for.
pub fn stray_entries(config: &Config) -> Vec<String> {
    let agents = config
        .agents
        .keys()
        .filter(|_| !config.skills.entries.is_empty());
    let skills = agents
        .flat_map(|id| Workspace::load(config, id, true))
        .flat_map(|workspace| workspace.skills);
    let keys: Vec<String> = skills.map(|skill| skill.key).collect();
    let stray = config
        .skills
        .entries
        .keys()
        .filter(|name| !keys.iter().any(|key| key.eq_ignore_ascii_case(name)));
    let warning = |name: &String| {
        let guess = text::suggestion(name, keys.iter().map(String::as_str));
        format!("skills.entries.{name} has no effect, since no skill has that name.{guess}")
    };
    stray.map(warning).collect()
}

/// The text of a file at the top of the workspace, unless it is missing or blank.
pub fn read_file(config: &Config, paths: &PathPolicy, name: &str) -> io::Result<Option<Decoded>> {
    read_watching(config, paths, name, &mut Watch::default())
}

fn read_watching(
    config: &Config,
    paths: &PathPolicy,
    name: &str,
    watch: &mut Watch,
) -> io::Result<Option<Decoded>> {
    let path = disk::in_any_case(&paths.workspace, name);
    match agreed::read(config, &paths.workspace, paths, &path, watch) {
        Ok(file) if file.text.trim().is_empty() => Ok(None),
        Ok(file) => Ok(Some(Decoded {
            text: file.text.trim().to_owned(),
            ..file
        })),
        Err(cause) if cause.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(cause) => Err(cause),
    }
}

/// Gives a missing or empty workspace its starter files. Returns its path, which is a real one.
fn start(folder: &Path) -> io::Result<PathBuf> {
    disk::make_folder(folder)?;
    // The config's path had no link. Within `writeDirs`, a command can put one in its way.
    if folder.canonicalize()? != folder {
        return Err(io::Error::other(
            "it has become a link; if that is your doing, run `peacrab reload`",
        ));
    }
    if disk::entries(folder).next().is_none() {
        for (name, content) in STARTERS {
            match disk::private().create_new(true).open(folder.join(name)) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                file => file?.write_all(content.as_bytes())?,
            }
        }
    }
    Ok(folder.to_owned())
}
