//! Folders of skills, and each skill's variables.

use std::fs::File;
use std::path::{Path, PathBuf};

use peacrab::agent::workspace::{front_matter, skills};
use peacrab::base::{disk, expand_tilde};
use peacrab::limits::{SKILL_DEPTH, SKILL_FOLDERS};
use peacrab::sandbox::SKILL_HOMES;
use serde_json::{Value, json};

use super::draft::Draft;
use super::providers::strings;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent};
use crate::ext::import::source::setting::Setting;
use crate::ext::import::source::variables::escape;

struct SourceSkill {
    /// Its key in `skills.entries` there, and here.
    key: String,
    our_key: String,
    gates: Value,
}

/// The further folders, each with the name of its copy in our home. One outside theirs is used in place.
pub fn extra_folders(source: &OpenClaw) -> Vec<(PathBuf, Option<String>)> {
    let listed = source.get("skills.load.extraDirs").items();
    let mut folders: Vec<PathBuf> = listed
        .iter()
        .filter_map(|folder| source.path(folder))
        .collect();
    let personal = expand_tilde("~/.agents/skills").filter(|folder| folder.is_dir());
    let user = expand_tilde("~").and_then(|user| user.canonicalize().ok());
    folders.extend(personal.filter(|_| source.location.folder.parent() == user.as_deref()));
    let location = |(at, folder): (usize, PathBuf)| {
        let copy = folder
            .starts_with(&source.location.folder)
            .then(|| format!("skills-{}", at + 1));
        (folder, copy)
    };
    folders.into_iter().enumerate().map(location).collect()
}

pub fn import(source: &OpenClaw, agents: &[SourceAgent], draft: &mut Draft) {
    let (mut found, mut dirs) = (Vec::new(), Vec::new());
    for (folder, copy) in extra_folders(source) {
        let what = format!("The skills in {}", folder.display());
        if !folder.is_dir() {
            draft.report.left(&what, "there is no such folder");
            continue;
        }
        dirs.push(copy.clone().unwrap_or(escape(&folder.to_string_lossy())));
        if let Err(why) = draft.put(&["skills", "dirs"], json!(dirs)) {
            dirs.pop();
            draft.report.left(&what, &why);
            continue;
        }
        if copy.is_none() {
            draft.report.brought(&format!("{what}, which stay there"));
        }
        search(&folder, false, &mut found);
    }
    search(&source.location.folder.join("skills"), false, &mut found);
    for agent in agents {
        for folder in SKILL_HOMES {
            search(&agent.workspace.join(folder), true, &mut found);
        }
    }

    let entries = source.get("skills.entries").fields();
    for skill in &found {
        let entry = entries
            .iter()
            .find(|(key, _)| key.eq_ignore_ascii_case(&skill.key));
        let entry = entry.map_or(source.beside(&Value::Null), |(_, entry)| entry.clone());
        let (name, path) = (&skill.our_key, ["skills", "entries", &skill.our_key]);
        if entry.get("enabled").is_off() {
            draft.try_put(
                &format!("The skill {name}, switched off"),
                &path,
                Ok(json!({"enabled": false})),
            );
        }
        let env = variables(source, skill, &entry);
        if env != Ok(json!({})) {
            draft.try_put(
                &format!("The variables of the skill {name}"),
                &[path[0], path[1], name, "env"],
                env,
            );
        }
    }
    let mut bundled = Vec::new();
    for (key, entry) in &entries {
        if !found
            .iter()
            .any(|skill| skill.key.eq_ignore_ascii_case(key))
        {
            bundled.extend((entry.take()["enabled"] != false).then(|| key.to_string()));
        }
    }
    let why = "they are part of OpenClaw's package, and not of its home. `peacrab skills add` takes one from there";
    draft
        .report
        .left_all("Skills and their keys", &bundled, why);
}

fn variables(source: &OpenClaw, skill: &SourceSkill, entry: &Setting) -> Result<Value, String> {
    let mut env = strings(source, &entry.get("env"))?;
    let primary = skill.gates["primaryEnv"].as_str();
    if let Some(name) = primary
        && let Some(key) = source.secret(&entry.get("apiKey"))?
        && env[name].is_null()
    {
        env[name] = json!(key);
    }
    // OpenClaw's commands inherit its variables, and ours get only those of a skill.
    for name in skills::words(&skill.gates["requires"]["env"])
        .into_iter()
        .chain(primary)
    {
        if let (true, Some(value)) = (env[name].is_null(), source.variables.get(name)) {
            env[name] = json!(value);
        }
    }
    Ok(env)
}

fn search(top: &Path, is_in_workspace: bool, found: &mut Vec<SourceSkill>) {
    let mut folders = vec![(top.to_owned(), 0)];
    for _ in 0..SKILL_FOLDERS {
        let Some((folder, depth)) = folders.pop() else {
            return;
        };
        let file = disk::in_any_case(&folder, "SKILL.md");
        if !file.is_file() {
            let inner = disk::entries(&folder).filter(|path| path.is_dir() && depth < SKILL_DEPTH);
            folders.extend(inner.map(|path| (path, depth + 1)));
            continue;
        }
        let text = File::open(file).and_then(skills::read);
        let Some((fields, _)) = text
            .as_ref()
            .ok()
            .and_then(|own| front_matter::parse(&own.text).ok())
        else {
            continue;
        };
        let name = fields
            .get("name")
            .and_then(Value::as_str)
            .unwrap_or(disk::file_name(&folder));
        let gates = skills::gates_in(fields.get("metadata")).clone();
        let key = gates["skillKey"].as_str().unwrap_or(name).to_owned();
        found.push(SourceSkill {
            our_key: if is_in_workspace { name } else { &key }.to_owned(),
            key,
            gates,
        });
    }
}
