//! The heartbeat, which in OpenClaw is on unless it is switched off.

use peacrab::base::clock;
use serde_json::json;

use super::draft::Draft;
use super::routes;
use crate::ext::import::source::openclaw::{OpenClaw, SourceAgent};
use crate::ext::jobs::Heartbeat;
use crate::ext::people::HasDirectory;

pub fn import(source: &OpenClaw, agents: &[SourceAgent], draft: &mut Draft) {
    let shared = source.get("agents.defaults.heartbeat");
    // Once an agent has a heartbeat of its own, only such agents have one.
    let mut with_heartbeat: Vec<_> = agents
        .iter()
        .filter(|agent| agent.entry.get("heartbeat").is_set())
        .collect();
    if with_heartbeat.is_empty() {
        let named = shared.get("agentId").word();
        let agent = agents
            .iter()
            .find(|agent| Some(&agent.id) == named.as_ref());
        with_heartbeat.push(agent.unwrap_or(&agents[0]));
    }
    for agent in with_heartbeat {
        let (id, own) = (&agent.id, agent.entry.get("heartbeat"));
        let get = |key| own.get(key).or(shared.get(key));
        let mut every = get("every").text().unwrap_or("30m").to_owned();
        if every.ends_with(|c: char| c.is_ascii_digit()) {
            every.push('m');
        }
        let what = format!("The heartbeat of {id}, every {every}");
        if clock::duration(&every).is_some_and(|every| every.is_zero())
            || source.get("cron.enabled").is_off()
        {
            continue;
        }
        if draft.config.section::<Option<Heartbeat>>().is_some() {
            draft
                .report
                .left(&what, "peacrab has one heartbeat. Make this one a job");
            continue;
        }
        // What OpenClaw sent to no chat stays in the agent's own conversation.
        let kept = format!("session:agent:{id}:main");
        let usual = if source.state.has("cron_jobs") {
            "owner"
        } else {
            "none"
        };
        let (target, to) = (
            get("target").word().unwrap_or(usual.into()),
            get("to").names().pop(),
        );
        let owner = draft
            .config
            .directory()
            .owner
            .as_ref()
            .map(ToString::to_string);
        let to = match (target.as_str(), to) {
            ("none", _) => None,
            ("owner" | "last", _) => owner,
            (channel, None) => owner.filter(|owner| owner.starts_with(channel)),
            (channel, Some(to)) => routes::chat(&draft.config, channel, &to).map(String::from),
        };
        let to = to.unwrap_or(kept);
        let hours = get("activeHours.start")
            .text()
            .zip(get("activeHours.end").text());
        let heartbeat = json!({
            "every": every,
            "agent": id,
            "to": to,
            "activeHours": hours.map(|(start, end)| format!("{start}-{end}")),
        });
        draft.try_put(&format!("{what}, to {to}"), &["heartbeat"], Ok(heartbeat));
    }
}
