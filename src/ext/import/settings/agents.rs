//! Agents, with their models and rights.

use std::collections::BTreeMap;

use peacrab::base::{Result, invalid};
use serde_json::json;

use super::draft::{Draft, unless_empty};
use super::policy::{TOOLS, ToolPolicy};
use super::providers::{model_name, models_of};
use super::rights::{self, ShellMode};
use crate::ext::import::report::listed;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent};

/// By the agents' ids.
pub type Policies = BTreeMap<String, ToolPolicy>;

pub fn import(source: &OpenClaw, agents: &[SourceAgent], draft: &mut Draft) -> Result<Policies> {
    let approvals = rights::approvals(source)?;
    let mut policies = Policies::new();
    for agent in agents {
        let id = &agent.id;
        let policy = rights::policy_of(source, agent, &mut draft.report);
        let shell = match policy.allows("exec") {
            true => rights::shell_of(source, agent, &approvals),
            false => ShellMode::Off,
        };
        let tools = TOOLS.iter().map(|(tool, ..)| tool.to_string());
        let mut denied: Vec<String> = tools.filter(|tool| !policy.allows(tool)).collect();
        denied.extend(policy.denied_mcp_tools());
        // `memory_add` would let an agent without `write` add to its memory, which it could not in OpenClaw.
        denied.extend((!policy.allows("write")).then(|| "memory_add".into()));

        if ["exec", "web_fetch"].iter().any(|tool| policy.allows(tool)) {
            draft.report.note(&format!(
                "The agent {id} asks before it reaches a host that you have not named. Put those that its skills and jobs need in agents.{id}.allowHosts."
            ));
        }
        let models = usable_models(source, agent, draft);
        let skills = agent
            .entry
            .get("skills")
            .or(source.get("agents.defaults.skills"));
        let exec = ["off", "ask", "sandbox"][shell as usize];
        let entry = json!({
            "model": models.first(),
            "fallbacks": unless_empty(models.get(1..).unwrap_or_default()),
            "workspace": workspace_owner(agents, agent).map(|first| folder_name(&first.id)),
            "exec": exec,
            "denyTools": unless_empty(&denied),
            "skills": skills.is_set().then(|| skills.names()),
            "autoNotes": (!policy.allows("write")).then_some(false),
        });
        // Without its entry, `main` would have every right.
        let refused = |why| invalid(format!("The agent {id} cannot come over: {why}"));
        draft.put(&["agents", id], entry).map_err(refused)?;
        let model = models.first().map_or("no model", String::as_str);
        let without = match denied.is_empty() {
            true => String::new(),
            false => format!(", without {}", listed(&denied)),
        };
        draft.report.brought(&format!(
            "The agent {id}: {model}, exec \"{exec}\"{without}"
        ));
        if shell == ShellMode::Sandbox {
            draft.report.note(
                "Commands now run in a sandbox, and write only to the workspace. An agent's `readDirs`, `writeDirs` and `exec` allow more.",
            );
        }
        let has_patterns =
            |document: &serde_json::Value| document["agents"][id]["allowlist"][0].is_object();
        if approvals.iter().any(has_patterns) {
            draft.report.left(
                &format!("The approved programs of {id}"),
                "they are patterns, and `allowCommands` takes exact commands",
            );
        }
        agent.entry.get("name").take();
        policies.insert(id.clone(), policy);
    }
    ensure_main(agents, &mut policies, draft)?;
    let seconds = source
        .get("tools.exec.timeoutSeconds")
        .or(source.get("tools.exec.timeoutSec"));
    if let Some(seconds) = seconds.number() {
        draft.try_put(
            "The time limit for commands",
            &["limits", "execSeconds"],
            Ok(json!(seconds)),
        );
    }
    Ok(policies)
}

fn usable_models(source: &OpenClaw, agent: &SourceAgent, draft: &mut Draft) -> Vec<String> {
    let (primary, fallbacks) = models_of(source, agent);
    let mut usable = Vec::new();
    for written in primary.iter().chain(&fallbacks) {
        match model_name(source, written, &draft.config) {
            Ok(name) => usable.push(name),
            Err(why) => draft.report.left(&format!("The model {written}"), &why),
        }
    }
    usable
}

/// The earlier agent that has the same workspace, if there is one.
pub fn workspace_owner<'a>(
    agents: &'a [SourceAgent<'a>],
    agent: &SourceAgent,
) -> Option<&'a SourceAgent<'a>> {
    let first = agents
        .iter()
        .find(|other| other.workspace == agent.workspace);
    first.filter(|first| first.id != agent.id)
}

fn folder_name(id: &str) -> String {
    match id {
        "main" => "workspace".into(),
        id => format!("workspace-{id}"),
    }
}

/// peacrab always has `main`, and the terminal and the web page talk to it.
fn ensure_main(agents: &[SourceAgent], policies: &mut Policies, draft: &mut Draft) -> Result<()> {
    if policies.contains_key("main") {
        return Ok(());
    }
    let id = &agents[0].id;
    let mut entry = draft.json["agents"][id].clone();
    entry["workspace"] = json!(folder_name(id));
    draft.put(&["agents", "main"], entry).map_err(invalid)?;
    policies.insert("main".into(), policies[id].clone());
    draft.report.note(&format!(
        "peacrab always has an agent `main`. It got the settings and the workspace of {id}, whose conversations need `--agent {id}`."
    ));
    Ok(())
}
