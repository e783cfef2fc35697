//! A fact that a conversation notes is in that conversation already. So its own prompt stays as it
//! was, and a local model need not read everything again. Any other change to the file shows at once.

use std::sync::Arc;

use super::plan::Plan;
use super::run::Run;
use super::tool::{Effect, tool_set};
use super::transcript::{Addition, History};
use super::workspace::Workspace;
use crate::base::{Call, Digest, Result};
use crate::sandbox::SHARED_MEMORY;

const FILES: [&str; 3] = ["MEMORY.md", "USER.md", SHARED_MEMORY];

fn digest(text: &str) -> String {
    Digest::of(text).hex(8)
}

fn may_note(call: &Call) -> bool {
    match tool_set::effect_of(call) {
        Effect::WritesPath => {
            let written = call.arguments.to_string().to_uppercase();
            FILES
                .iter()
                .any(|name| written.contains(&name.to_uppercase()))
        }
        effect => effect == Effect::WritesMemory,
    }
}

pub fn after_call(run: &mut Run, plan: &Plan, call: &Call) -> Result<()> {
    if !may_note(call) || run.request.options().ephemeral {
        return Ok(());
    }
    let Ok(now) = run.services.workspaces.current(
        run.config,
        &run.request.session.agent,
        &plan.grant.workspace_scope(),
    ) else {
        return Ok(());
    };
    // What was added before a compaction in this run may have left the model's view.
    let has_compacted = run
        .transcript
        .history
        .compaction
        .as_ref()
        .is_some_and(|last| last.details.run_id == run.id);
    let addition = |name: &&str| {
        let (shown, whole) = (plan.workspace.text_of(name), now.text_of(name));
        let is_added_to = whole.len() > shown.len() && whole.starts_with(shown) && !has_compacted;
        is_added_to.then(|| {
            (
                (*name).to_owned(),
                Addition {
                    shown: shown.len(),
                    digest: digest(whole),
                },
            )
        })
    };
    run.change_settings(|settings| settings.noted = FILES.iter().filter_map(addition).collect())
}

/// The workspace as this conversation's prompt has it.
pub fn as_shown(history: &History, workspace: Arc<Workspace>) -> Arc<Workspace> {
    let noted = history.settings.noted.iter();
    let unchanged =
        noted.filter(|(name, addition)| digest(workspace.text_of(name)) == addition.digest);
    let cuts: Vec<(&str, usize)> = unchanged
        .map(|(name, addition)| (name.as_str(), addition.shown))
        .collect();
    if cuts.is_empty() {
        workspace
    } else {
        Arc::new(workspace.with_cuts(&cuts))
    }
}
