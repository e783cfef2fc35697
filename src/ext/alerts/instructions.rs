//! Text from outside can tell a model to rewrite its own instructions, which would outlast the
//! conversation. That is not prevented, but the owner is told.

use std::collections::BTreeMap;
use std::path::PathBuf;

use peacrab::agent::tool::{Context, Effect, converter, effect_of, tool_of, tool_set};
use peacrab::agent::{Run, SlashCommand};
use peacrab::base::{AS_DATA, Block, Call, Stamp, disk, text};
use peacrab::config::Config;
use peacrab::extension;
use peacrab::sandbox::{Right, SKILL_HOMES, STEERING};

use super::limits::WATCHED_SKILL_FILES;

/// The files that steer the agent, as they were before a call.
pub struct InstructionStamps(BTreeMap<PathBuf, Stamp>);

/// Whether a call's result may hold text from outside.
fn fetches(config: &Config, call: &Call) -> bool {
    let Some(tool) = tool_of(call) else {
        return tool_set::is_external_name(&call.name);
    };
    let signs: &[&str] = match (tool.needs, tool.effect) {
        (Right::Web, _) => return true,
        (Right::Read, _) => &[],
        (Right::Exec, Effect::Any) => &["curl", "wget", "://"],
        _ => return false,
    };
    let written = call.arguments.to_string().to_lowercase();
    let mut names = written.split(|c: char| !(c.is_alphanumeric() || "._-".contains(c)));
    let is_document =
        |name: &str| name.contains(".pdf") || converter::find(config, name, b"").is_some();
    names.any(is_document) || signs.iter().any(|sign| written.contains(sign))
}

fn is_from_outside(config: &Config, block: &Block) -> bool {
    let is_enclosed = |text: &str| {
        text.contains(AS_DATA) || text.starts_with("[file: ") || text.starts_with("[image: ")
    };
    block.as_call().is_some_and(|call| fetches(config, call))
        || block.as_text().is_some_and(is_enclosed)
}

/// Whatever its parent has read may stand in its task, unmarked.
fn is_child(run: &Run) -> bool {
    run.request.options().parent.is_some()
}

fn stamps(context: &Context) -> BTreeMap<PathBuf, Stamp> {
    let folder = context.folder();
    let mut paths = Vec::from(STEERING.map(|name| disk::in_any_case(folder, name)));
    let mut folders = Vec::from(SKILL_HOMES.map(|name| folder.join(name)));
    while let Some(folder) = folders.pop().filter(|_| paths.len() < WATCHED_SKILL_FILES) {
        for path in disk::entries(&folder).take(WATCHED_SKILL_FILES) {
            if path.is_dir() && !path.is_symlink() {
                folders.push(path)
            } else {
                paths.push(path)
            }
        }
    }
    paths
        .into_iter()
        .map(|path| (disk::stamp(&path), path))
        .filter(|(stamp, _)| stamp.is_some())
        .map(|(stamp, path)| (path, stamp))
        .collect()
}

impl InstructionStamps {
    /// `None` unless the model can see outside text, and the call could change the agent's own files.
    pub fn before(run: &Run, context: &Context, call: &Call) -> Option<InstructionStamps> {
        let mut seen = run
            .transcript
            .history
            .items
            .iter()
            .flat_map(|item| item.message.content());
        let may_steer =
            effect_of(call) != Effect::None && context.grant.workspace_scope().is_agents();
        (may_steer && (is_child(run) || seen.any(|block| is_from_outside(run.config, block))))
            .then(|| InstructionStamps(stamps(context)))
    }

    pub fn after(&self, run: &Run, context: &Context) {
        let (before, now) = (&self.0, stamps(context));
        let gone = before.keys().filter(|path| !now.contains_key(*path));
        let changed = now
            .iter()
            .filter(|(path, stamp)| before.get(*path) != Some(stamp))
            .map(|(path, _)| path)
            .chain(gone);
        let names: Vec<_> = changed
            .flat_map(|path| path.strip_prefix(context.folder()))
            .map(|name| name.to_string_lossy())
            .collect();
        if names.is_empty() {
            return;
        }
        let (names, id) = (text::preview(&names.join(", "), 300), run.id);
        let remedy = if extension::rows::<SlashCommand>().any(|command| command.name == "undo") {
            format!(" If you did not ask for that, send /undo {id}")
        } else {
            String::new()
        };
        let why = if is_child(run) {
            "on a task that a model wrote"
        } else {
            "after reading text from outside"
        };
        let notice = format!(
            "A run in {} has changed {names} {why}.{remedy}",
            context.session
        );
        run.tell_owner_once(&format!("steering {id} {names}"), &notice);
    }
}
