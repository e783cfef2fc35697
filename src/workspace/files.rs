//! An agent's workspace files and skills, read once and again only when one of them changes.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use super::skills::{self, Skill};
use super::watch::Watch;
use crate::base::error::{Result, storage};
use crate::base::text::{self, Decoded};
use crate::base::threads::lock;
use crate::config::Config;
use crate::confine::fence::Fence;
use crate::storage::disk;

const FILES: [&str; 6] = [
    "AGENTS.md",
    "SOUL.md",
    "IDENTITY.md",
    "USER.md",
    "TOOLS.md",
    "MEMORY.md",
];
pub const STARTER_USER: &str = include_str!("starters/USER.md");
const STARTERS: [(&str, &str); 3] = [
    ("AGENTS.md", include_str!("starters/AGENTS.md")),
    ("SOUL.md", include_str!("starters/SOUL.md")),
    ("USER.md", STARTER_USER),
];

pub struct Workspace {
    pub fence: Fence,
    /// Each file that goes into the prompt, or why it cannot.
    pub files: Vec<(&'static str, io::Result<Decoded>)>,
    pub skills: Vec<Skill>,
    watch: Watch,
}

/// By agent, and by whether private memory is open.
#[derive(Default)]
pub struct Workspaces(Mutex<HashMap<(String, bool), CachedWorkspace>>);

/// A workspace, and the config that it was loaded under.
type CachedWorkspace = (Arc<Workspace>, Weak<Config>);

impl Workspaces {
    pub fn current(
        &self,
        config: &Arc<Config>,
        agent_id: &str,
        memory: bool,
    ) -> Result<Arc<Workspace>> {
        let (key, snapshot) = ((agent_id.to_owned(), memory), Arc::downgrade(config));
        let cached = lock(&self.0).get(&key).cloned();
        if let Some((workspace, loaded_under)) = cached
            && loaded_under.ptr_eq(&snapshot)
            && !workspace.watch.changed()
        {
            return Ok(workspace);
        }
        let mut cache = lock(&self.0);
        let workspace = Arc::new(Workspace::load(config, agent_id, memory)?);
        cache.insert(key, (Arc::clone(&workspace), snapshot));
        Ok(workspace)
    }
}

impl Workspace {
    pub fn load(config: &Config, agent_id: &str, memory: bool) -> Result<Workspace> {
        let agent = config.agent(agent_id)?;
        let folder = start(&agent.workspace).map_err(|cause| storage(&agent.workspace, cause))?;
        let mut watch = Watch::default();
        watch.add(&folder);
        // These two may be links to somewhere that is otherwise readable.
        let mut hidden: Vec<_> = ["config.json", "token"]
            .iter()
            .flat_map(|name| config.home.join(name).canonicalize())
            .collect();
        if !memory {
            let private = [
                find_file(&folder, "MEMORY.md"),
                find_file(&folder, "memory"),
            ];
            hidden.extend(
                private
                    .into_iter()
                    .map(|path| path.canonicalize().unwrap_or(path)),
            );
        }
        let mut fence = Fence {
            home: config.home.clone(),
            workspace: folder,
            readable: agent.read_dirs.clone(),
            hidden,
        };
        let skills = skills::find(config, agent_id, &mut fence, &mut watch);
        let mut files = Vec::new();
        for name in FILES
            .into_iter()
            .filter(|&name| memory || name != "MEMORY.md")
        {
            watch.add(&find_file(&fence.workspace, name));
            files.extend(read_file(&fence, name).transpose().map(|text| (name, text)));
        }
        Ok(Workspace {
            fence,
            files,
            skills,
            watch,
        })
    }

    /// A line for each file that is in use, but was not saved as UTF-8.
    pub fn misread(&self) -> Vec<String> {
        let files = self.files.iter().filter_map(|(name, file)| {
            file.as_ref()
                .ok()?
                .warning(self.fence.workspace.join(name).display())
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
pub fn read_file(fence: &Fence, name: &str) -> io::Result<Option<Decoded>> {
    let path = find_file(&fence.workspace, name);
    match fence
        .find(&path)
        .and_then(|found| skills::read(found.open()?))
    {
        Ok(file) if file.text.trim().is_empty() => Ok(None),
        Ok(file) => Ok(Some(Decoded {
            text: file.text.trim().to_owned(),
            ..file
        })),
        Err(cause) if cause.kind() == ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(cause) => Err(cause),
    }
}

/// `name` in any letter case.
pub fn find_file(folder: &Path, name: &str) -> PathBuf {
    let exact = folder.join(name);
    if exact.exists() {
        return exact;
    }
    disk::entries(folder)
        .find(|path| disk::file_name(path).eq_ignore_ascii_case(name))
        .unwrap_or(exact)
}

/// Gives a missing or empty workspace its starter files. Returns the folder's real path.
fn start(folder: &Path) -> io::Result<PathBuf> {
    disk::make_folder(folder)?;
    if disk::entries(folder).next().is_none() {
        for (name, content) in STARTERS {
            match disk::private().create_new(true).open(folder.join(name)) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                file => file?.write_all(content.as_bytes())?,
            }
        }
    }
    folder.canonicalize()
}
