//! Finding skills, and deciding which are offered.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;

use super::watch::Watch;
use super::{agreed, bundled, claims, front_matter};
use crate::base::{Decoded, disk, mask, text, variable};
use crate::config::{Agent, Config, SkillEntry, leads_through};
use crate::limits::{SKILL_DEPTH, SKILL_FOLDERS, TEXT_FILE_BYTES};
use crate::sandbox::{PathPolicy, SKILL_HOMES, WorkspaceKind, WorkspaceScope, is_runnable};

/// In a skill's text, it stands for the skill's folder.
pub(crate) const BASE_DIR: &str = "{baseDir}";

#[derive(Clone, Serialize)]
pub struct Skill {
    pub name: String,
    pub description: String,
    pub source: &'static str,
    pub path: PathBuf,
    pub eligible: bool,
    /// Why the model is not told of it. An eligible skill with a reason runs only through `/skill`.
    pub reason: Option<String>,
    /// Skills of the same name that lost to this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<PathBuf>,
    /// Variables that it requires, and that we have but do not pass to commands.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld: Vec<String>,
    /// Why its file may have been misread.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Its commands get the `env` of its entry.
    #[serde(skip)]
    pub has_env: bool,
    /// Its key in `skills.entries`.
    #[serde(skip)]
    pub key: String,
}

struct Search<'a> {
    config: &'a Config,
    agent_id: &'a str,
    agents_folder: &'a Path,
    agent: &'a Agent,
    workspace_scope: &'a WorkspaceScope,
    paths: &'a mut PathPolicy,
    watch: &'a mut Watch,
    found: BTreeMap<String, Skill>,
    unreadable: Vec<Skill>,
    visited: HashSet<PathBuf>,
    watching_path: bool,
}

/// Every skill, by name. Folders that the owner's skills lie in are added to the path policy.
/// `agents_folder` is the real path of the agent's workspace.
pub fn find(
    config: &Config,
    agent_id: &str,
    agents_folder: &Path,
    workspace_scope: &WorkspaceScope,
    paths: &mut PathPolicy,
    watch: &mut Watch,
) -> Vec<Skill> {
    let agent = &config.agents[agent_id];
    claims::note_present(config);
    let mut search = Search {
        config,
        agent_id,
        agents_folder,
        agent,
        workspace_scope,
        paths,
        watch,
        found: Default::default(),
        unreadable: Default::default(),
        visited: Default::default(),
        watching_path: false,
    };
    for skill in bundled::all() {
        let text = text::decode(skill.text.as_bytes());
        search.add("bundled", &skill.path(), Ok(text));
    }
    for folder in config
        .skills
        .dirs
        .iter()
        .chain([&config.home.join("skills")])
    {
        search.walk("managed", folder, 0);
    }
    search.visited.clear();
    for folder in SKILL_HOMES {
        search.walk("workspace", &agents_folder.join(folder), 0);
    }
    let missing_folders = config.skills.dirs.iter().filter(|folder| !folder.is_dir());
    for folder in missing_folders {
        search.add(
            "managed",
            &folder.join("SKILL.md"),
            Err(io::Error::other(
                "this folder in skills.dirs does not exist",
            )),
        );
    }
    let is_found = |name: &String| search.found.contains_key(&name.to_lowercase());
    for name in agent
        .skills
        .iter()
        .flatten()
        .filter(|name| !is_found(name))
        .collect::<Vec<_>>()
    {
        let problem =
            io::Error::other("the agent's `skills` list names it, but no such skill was found");
        search.add(
            "managed",
            &config.home.join("skills").join(name).join("SKILL.md"),
            Err(problem),
        );
    }
    search
        .found
        .into_values()
        .chain(search.unreadable)
        .collect()
}

impl Search<'_> {
    fn walk(&mut self, source: &'static str, folder: &Path, depth: usize) {
        self.watch.add(folder);
        let Some(real) = folder
            .canonicalize()
            .ok()
            .filter(|real| self.visited.insert(real.clone()))
        else {
            return;
        };
        if depth > SKILL_DEPTH || self.visited.len() > SKILL_FOLDERS {
            let problem = format!(
                "not searched: over {SKILL_DEPTH} levels deep or beyond {SKILL_FOLDERS} folders"
            );
            return self.add(
                source,
                &folder.join("SKILL.md"),
                Err(io::Error::other(problem)),
            );
        }
        let mut entries: Vec<PathBuf> = disk::entries(folder).collect();
        entries.sort();
        let file = entries
            .iter()
            .find(|path| disk::file_name(path).eq_ignore_ascii_case("SKILL.md") && !path.is_dir());
        // The model can make links in its workspace, so only the owner's folders may lead elsewhere.
        let workspaces = self.config.writable_folders();
        let owners = source == "managed" && !leads_through(folder, &workspaces);
        if owners && (depth == 0 || file.is_some()) && !self.paths.is_readable(&real) {
            self.paths.readable.push(real);
        }
        if let Some(path) = file {
            self.watch.add(path);
            let text = agreed::read(
                self.config,
                self.agents_folder,
                self.paths,
                path,
                self.watch,
            );
            return self.add(source, path, text);
        }
        for entry in entries {
            let name = disk::file_name(&entry);
            if entry.is_dir()
                && !name.starts_with('.')
                && name != "node_modules"
                && self.visited.len() <= SKILL_FOLDERS
            {
                self.walk(source, &entry, depth + 1);
            }
        }
    }

    fn add(&mut self, source: &'static str, path: &Path, file: io::Result<Decoded>) {
        let warning = file
            .as_ref()
            .ok()
            .and_then(|file| file.warning(path.display()));
        let name = text::preview(path.parent().map_or("", disk::file_name), 64);
        let (description, overrides, path) = (String::new(), Vec::new(), path.to_owned());
        let mut skill = Skill {
            key: name.clone(),
            name,
            description,
            source,
            path,
            eligible: false,
            reason: None,
            withheld: Vec::new(),
            warning,
            has_env: false,
            overrides,
        };
        match file
            .map_err(|cause| cause.to_string())
            .and_then(|file| self.describe(&mut skill, &file.text))
        {
            Ok(()) => {
                if let Some(loser) = self.found.remove(&skill.name.to_lowercase()) {
                    skill.overrides = loser.overrides.into_iter().chain([loser.path]).collect();
                }
                self.found.insert(skill.name.to_lowercase(), skill);
            }
            Err(problem) => self.unreadable.push(Skill {
                reason: Some(problem),
                ..skill
            }),
        }
    }

    fn describe(&mut self, skill: &mut Skill, file: &str) -> Result<(), String> {
        let (fields, body) = front_matter::parse(file)?;
        let field = |name: &str| {
            fields
                .get(name)
                .and_then(Value::as_str)
                .filter(|text| !text.is_empty())
        };
        if let Some(name) = field("name") {
            skill.name = text::preview(name, 64);
        }
        let description =
            field("description").ok_or("its front matter has no `description`; add one")?;
        skill.description = text::preview(description, 1024);
        let gates = gates_in(fields.get("metadata"));
        // The model can write a workspace skill, and must not claim another skill's variables with it.
        skill.key = gates["skillKey"]
            .as_str()
            .filter(|_| skill.source != "workspace")
            .unwrap_or(&skill.name)
            .to_owned();
        let entry = self.config.skills.entry(&skill.key);
        let rival = self.found.values().find(|other| {
            other.source != "workspace" && other.key.eq_ignore_ascii_case(&skill.key)
        });
        skill.has_env = entry.is_some_and(|entry| match (&entry.agents, rival) {
            (Some(agents), _) => agents.iter().any(|id| id == self.agent_id),
            _ if skill.source != "workspace" || entry.env.is_empty() => true,
            // The entry is meant for the owner's skill, and this one gets no more than that does.
            (None, Some(owners)) => owners.eligible,
            (None, None) => claims::holds(self.config, self.agent_id, &skill.key),
        });
        // A command can print its variables in a form that no mask knows.
        skill.has_env &= match &self.workspace_scope.kind {
            WorkspaceKind::Own { person } => {
                entry.is_some_and(|entry| entry.people.contains(person))
            }
            _ => self.workspace_scope.is_owners(),
        };
        skill.reason = self.obstacle(skill, gates);
        if skill.reason.is_none()
            && is_for_openclaw(&skill.description, body)
            && !is_yes(&gates["always"])
        {
            skill.reason = Some("it is written for OpenClaw's own program; if it works here, set `always` in its metadata".into());
        }
        if skill.reason.is_none() {
            skill.reason = self.open_scripts(skill).err();
        }
        skill.eligible = skill.reason.is_none();
        let passed =
            |name: &str| skill.has_env && entry.is_some_and(|entry| entry.env.contains_key(name));
        let required = words(&gates["requires"]["env"]).into_iter();
        skill.withheld = required
            .filter(|name| skill.eligible && !passed(name))
            .map(str::to_owned)
            .collect();
        if skill.eligible && fields.get("disable-model-invocation").is_some_and(is_yes) {
            skill.reason = Some(format!(
                "disable-model-invocation is set; it runs only by /skill {}",
                skill.name
            ));
        }
        Ok(())
    }

    fn obstacle(&mut self, skill: &Skill, gates: &Value) -> Option<String> {
        let entry: Option<&SkillEntry> = self.config.skills.entry(&skill.key);
        if entry.is_some_and(|entry| !entry.enabled.0) {
            return Some(format!("disabled by skills.entries.{}.enabled", skill.key));
        }
        if self
            .agent
            .skills
            .as_ref()
            .is_some_and(|list| !list.iter().any(|n| n.eq_ignore_ascii_case(&skill.name)))
        {
            return Some("not in this agent's `skills` list".into());
        }
        if let Some(obstacle) = bundled::at(&skill.path)
            .and_then(|own| (own.obstacle)(self.config, self.agent, self.workspace_scope))
        {
            return Some(obstacle);
        }
        let is_owners = self.workspace_scope.is_owners();
        if !is_owners && !skill.has_env && entry.is_some_and(|entry| !entry.env.is_empty()) {
            return Some(format!(
                "its variables are meant for another; to share them, list this person in skills.entries.{}.people",
                skill.key
            ));
        }
        let systems = words(&gates["os"]);
        if !systems.is_empty()
            && !systems
                .iter()
                .any(|os| os.eq_ignore_ascii_case(std::env::consts::OS))
        {
            return Some(format!(
                "its `os` is {}, and this is {}",
                systems.join(" or "),
                std::env::consts::OS
            ));
        }
        if is_yes(&gates["always"]) {
            return None;
        }
        let requires = &gates["requires"];
        if let Some(program) = words(&requires["bins"])
            .into_iter()
            .find(|program| !self.on_path(program))
        {
            return Some(format!(
                "needs the program `{program}`, which is not on the PATH"
            ));
        }
        let is_foreign =
            |setting: &&str| setting.starts_with("channels.") || setting.starts_with("plugins.");
        if let Some(setting) = words(&requires["config"]).into_iter().find(is_foreign) {
            return Some(format!(
                "needs OpenClaw's `{setting}`, which peacrab does not have"
            ));
        }
        let any = words(&requires["anyBins"]);
        if !any.is_empty() && !any.iter().any(|program| self.on_path(program)) {
            return Some(format!(
                "needs one of these programs on the PATH: {}",
                any.join(", ")
            ));
        }
        let is_given = |name: &str| entry.is_some_and(|entry| entry.env.contains_key(name));
        let is_set = |name: &str| {
            (is_owners && variable(name).is_some()) || (skill.has_env && is_given(name))
        };
        let unset = words(&requires["env"])
            .into_iter()
            .find(|name| !is_set(name))?;
        if is_given(unset) {
            return Some(format!(
                "{unset} is meant for another; to share it, list this agent in skills.entries.{}.agents",
                skill.key
            ));
        }
        Some(format!(
            "needs the variable {unset}; set it in skills.entries.{}.env",
            skill.key
        ))
    }

    /// Lets commands read the scripts of a bundled skill.
    fn open_scripts(&mut self, skill: &Skill) -> Result<(), String> {
        let Some(own) = bundled::at(&skill.path).filter(|own| !own.scripts.is_empty()) else {
            return Ok(());
        };
        let folder = own.unpack(&self.config.home).map_err(|cause| {
            self.watch.unsettle();
            format!("its scripts cannot be written to the home: {cause}")
        })?;
        self.watch.add(&folder);
        self.paths.readable.push(folder);
        Ok(())
    }

    fn on_path(&mut self, program: &str) -> bool {
        let folders: Vec<PathBuf> =
            std::env::split_paths(&variable("PATH").unwrap_or_default()).collect();
        if !std::mem::replace(&mut self.watching_path, true) {
            folders.iter().for_each(|folder| self.watch.add(folder));
        }
        folders
            .iter()
            .any(|folder| is_runnable(&folder.join(program)))
    }
}

/// A text file of the owner's, up to the limit for such files.
pub fn read(file: File) -> io::Result<Decoded> {
    let (mut bytes, more) = disk::read_up_to(file, TEXT_FILE_BYTES)?;
    if more {
        // Half a character at the cut is no flaw of the file's.
        bytes.truncate(bytes.len() - text::unfinished_end(&bytes));
    }
    let decoded = text::decode(&bytes);
    Ok(Decoded {
        text: mask(&decoded.text) + if more { "\n[cut at 1 MiB]" } else { "" },
        ..decoded
    })
}

fn is_yes(value: &Value) -> bool {
    value.as_str().is_some_and(|word| {
        ["true", "yes", "on", "1"]
            .iter()
            .any(|yes| word.eq_ignore_ascii_case(yes))
    })
}

/// The conditions in a skill's `metadata`.
pub fn gates_in(metadata: Option<&Value>) -> &Value {
    let gates = ["openclaw", "clawdbot", "moltbot"]
        .iter()
        .find_map(|name| metadata?.get(name));
    gates.unwrap_or(&Value::Null)
}

/// A list, or one string with commas.
pub fn words(value: &Value) -> Vec<&str> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let words = items
        .iter()
        .filter_map(Value::as_str)
        .flat_map(|item| item.split(','));
    words
        .map(str::trim)
        .filter(|word| !word.is_empty())
        .collect()
}

impl Skill {
    /// The page of a bundled skill at `path`, which is relative to the workspace.
    pub(crate) fn page(&self, path: &Path) -> Option<&'static str> {
        let name = path.strip_prefix(self.path.parent()?).ok()?;
        let pages = bundled::at(&self.path).filter(|_| self.eligible)?.pages;
        let page = pages.iter().find(|(own, _)| name == Path::new(own));
        page.map(|(_, text)| *text)
    }

    /// The whole file, with `{baseDir}` filled in.
    pub fn text(&self, config: &Config, agent: &Agent, paths: &PathPolicy) -> io::Result<String> {
        if let Some(own) = bundled::at(&self.path) {
            return Ok(own.whole_text(&config.home));
        }
        let folder = self.path.parent().unwrap_or(&self.path).to_string_lossy();
        Ok(agreed::read(
            config,
            &agent.workspace,
            paths,
            &self.path,
            &mut Watch::default(),
        )?
        .text
        .replace(BASE_DIR, &folder))
    }
}

/// Its subject is a part of that program, or its steps are that program's commands.
fn is_for_openclaw(description: &str, body: &str) -> bool {
    let parts = ["control ui", "dashboard", "gateway", "hosts"];
    let description = description.to_lowercase();
    let is_command =
        |line: &&str| line.trim_start().starts_with("openclaw ") || line.contains("`openclaw ");
    parts
        .iter()
        .any(|part| description.contains(&format!("openclaw {part}")))
        || body.lines().filter(is_command).count() >= 4
}
