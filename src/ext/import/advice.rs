//! Warnings about what was imported whole but may not work as it did.

use std::path::Path;

use peacrab::base::{disk, text};
use peacrab::limits::WORKSPACE_TOKENS;
use peacrab::sandbox::STEERING;

use super::limits::IMPORT_SMALL_WINDOW;
use super::report::{Report, listed};
use super::settings::draft::Draft;
use super::source::document;
use super::source::openclaw::{OpenClaw, SourceAgent};

/// OpenClaw's program and home, and those of its tools that peacrab lacks.
const OPENCLAW_WORDS: &str = "openclaw clawhub apply_patch memory_get sessions_send sessions_list sessions_history \
    sessions_search session_status agents_list image_generate view_image automations bootstrap.md \
    `browser` `canvas` `nodes` `gateway` `tts`";

/// What an import reads in OpenClaw's home, or what only a running OpenClaw needs.
const ACCOUNTED_FOR: &str = "openclaw. clawdbot. moltbot. .env agents state cron credentials skills workspace \
    exec-approvals logs tmp cache config- migration plugin-skills update-check completions";

pub fn check_text(what: &str, text: &str, report: &mut Report) {
    let (mut words, mut lines) = (Vec::new(), Vec::new());
    for (number, line) in (1..).zip(text.to_lowercase().lines()) {
        let found: Vec<_> = OPENCLAW_WORDS
            .split_whitespace()
            .filter(|word| line.contains(word))
            .collect();
        lines.extend(found.first().map(|_| number.to_string()));
        words.extend(found.iter().map(|word| word.trim_matches('`').to_owned()));
    }
    words.sort();
    words.dedup();
    if !words.is_empty() {
        let noun = if lines.len() == 1 { "line" } else { "lines" };
        report.note(&format!(
            "{what} speaks of what only OpenClaw has ({}), in {noun} {}. Reword that, or the model may try to use it.",
            listed(&words),
            listed(&lines)
        ));
    }
}

pub fn check_instructions(agent: &SourceAgent, draft: &mut Draft) {
    let ours = &draft.config.agents[&agent.id];
    let (mut total, mut largest) = (0, (0, ""));
    for name in STEERING {
        let path = disk::in_any_case(&agent.workspace, name);
        let text = text::decode(&document::bytes_of(&path).ok().flatten().unwrap_or_default()).text;
        check_text(&format!("{name} of {}", agent.id), &text, &mut draft.report);
        if name != "HEARTBEAT.md" {
            total += text::tokens(&text);
            largest = largest.max((text::tokens(&text), name));
        }
    }
    let model = ours
        .model
        .as_ref()
        .and_then(|name| draft.config.model(name).ok());
    let window = model
        .and_then(|model| model.window)
        .unwrap_or(IMPORT_SMALL_WINDOW);
    let window = window.min(IMPORT_SMALL_WINDOW);
    if total > (window / 4).min(WORKSPACE_TOKENS) {
        draft.report.note(&format!(
            "The instructions of {} take about {total} tokens of every request, {} of them in {}. In a window of {window} they are cut to {}. Shorten them for a small model.",
            agent.id, largest.0, largest.1, window / 4
        ));
    }
}

/// What lies in OpenClaw's home that no part of the import has looked at.
pub fn list_unused(source: &OpenClaw, agents: &[SourceAgent], report: &mut Report) {
    let names = |folder: &Path, is_known: &dyn Fn(&str) -> bool| {
        let entries = disk::entries(folder)
            .filter(|path| path.is_file() || disk::entries(path).next().is_some());
        let mut names: Vec<String> = entries
            .map(|path| disk::file_name(&path).to_owned())
            .collect();
        names.retain(|name| !is_known(name));
        names.sort();
        names
    };
    let folder = &source.location.folder;
    let rest = names(folder, &|name| {
        ACCOUNTED_FOR
            .split_whitespace()
            .any(|start| name.starts_with(start))
            || agents
                .iter()
                .any(|agent| agent.workspace == folder.join(name))
    });
    report.left_all(
        "Other files and folders",
        &rest,
        "peacrab has no use for them",
    );
    let removed = names(&folder.join("agents"), &|name| {
        agents.iter().any(|agent| agent.id == name)
    });
    report.left_all(
        "Agents",
        &removed,
        "they have folders, and are no longer in the config",
    );
}

/// What the config still lacks.
pub fn check_gaps(draft: &mut Draft) {
    for (id, agent) in &draft.config.agents {
        if agent.model.is_none() {
            draft
                .report
                .next(&format!("Give {id} a `model` in the config."));
        }
        let models = agent.model.iter().chain(&agent.fallbacks);
        for model in models.filter_map(|name| draft.config.model(name).ok()) {
            if model.needs_key && model.api_key.is_none() {
                draft.report.next(&format!(
                    "Set {} to a key for {}.",
                    model.key_source, model.provider
                ));
            }
        }
    }
    let written = draft.json.to_string().replace("$${", "");
    for (name, _) in written
        .split("${")
        .skip(1)
        .filter_map(|rest| rest.split_once('}'))
    {
        draft.report.next(&format!(
            "The config takes {name} from the environment, so the server needs it too."
        ));
    }
}
