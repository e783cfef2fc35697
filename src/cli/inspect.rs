//! The commands that only look: `skills`, `prompt`, `status` and `link`.

use std::net::SocketAddr;
use std::path::Path;

use serde_json::{Value, json};

use super::args::Args;
use super::link::Link;
use super::output::{Exit, print, print_json, remark, word};
use super::wiring;
use crate::base::cancel::Cancel;
use crate::base::error::{Code, Result};
use crate::base::{net, text};
use crate::config::home;
use crate::confine::grant::Grant;
use crate::model::wire::{self, Prompt};
use crate::run::briefing::Briefing;
use crate::run::services::Services;
use crate::tool::Offer;
use crate::workspace::{Workspace, stray_entries};

pub fn skills(home: &Path, args: &Args) -> Result<Exit> {
    match args.rest()[..] {
        [] | ["list"] => {}
        #[cfg(feature = "skill-store")]
        ["add", source] => return super::skill_store::add(home, args, source),
        #[cfg(feature = "skill-store")]
        ["remove", name] => return super::skill_store::remove(home, args, name),
        #[cfg(not(feature = "skill-store"))]
        ["add" | "remove", _] => {
            return Err(Code::InvalidRequest.error(crate::config::lacks_feature("skill-store")));
        }
        _ => {
            return Err(Code::InvalidRequest
                .error("Use: peacrab skills list | add DIR-OR-GIT-URL | remove NAME."));
        }
    }
    let config = wiring::config(home)?;
    let skills = Workspace::load(&config, args.agent(), true)?.skills;
    stray_entries(&config)
        .iter()
        .for_each(|warning| remark(warning));
    if args.has("--json") {
        return print_json(&skills);
    }
    for skill in skills {
        let mark = if skill.eligible { '✓' } else { '✗' };
        print(&format!(
            "{mark} {} ({}, {})",
            skill.name,
            skill.source,
            skill.path.display()
        ))?;
        print(&format!(
            "    {}",
            skill.reason.map_or(skill.description, |reason| format!(
                "Not offered: {reason}."
            ))
        ))?;
        if let Some(warning) = skill.warning {
            print(&format!("    {warning}"))?;
        }
        for name in skill.withheld {
            print(&format!(
                "    Its commands will not see {name} until skills.entries.{}.env passes it.",
                skill.key
            ))?;
        }
    }
    Ok(Exit::Success)
}

/// No server is asked for its window, so with a local model the budgets and the tool style may differ from a run's.
pub fn prompt(home: &Path, args: &Args) -> Result<Exit> {
    let config = &wiring::config(home)?;
    let services = Services::new(config);
    let agent = config.agent(args.agent())?;
    let named = args.get("--model").or(agent.model.as_deref());
    let model = config.model(named.unwrap_or("openai/unset"))?;
    let offer = Offer::new(
        &Grant::of_terminal(agent),
        agent,
        &services.toolbox,
        &Cancel::default(),
    );
    let mut tools = offer.map_or(Vec::new(), |offer| offer.specs);
    tools.retain(|_| !model.quirks.no_tools);
    let briefing = Briefing::for_model(
        &services.models.known,
        &model,
        &Workspace::load(config, args.agent(), true)?,
        &tools,
        "",
        services.models.known.window(&model),
    );
    if briefing.is_guided() {
        tools.clear(); // the system prompt lists them, as actions
    }
    let opening = briefing.opening();
    let request = |tools| {
        wire::encode(
            &model,
            model.quirks,
            &Prompt {
                system: &briefing.system,
                tools,
                turns: &[],
                forbid_tools: false,
                reserve: 0,
            },
            home,
        )
    };
    let mut bytes = request(&tools).json.len();
    let mut parts: Vec<(&str, usize)> = briefing
        .prompt
        .parts
        .iter()
        .map(|(name, text)| (*name, text.len()))
        .collect();
    parts.push(("tools", bytes - request(&[]).json.len()));
    let mut examples = String::new();
    if briefing.is_guided() {
        parts.push(("examples", opening.len()));
        bytes += opening.len();
        examples = format!("\n\n--- Examples\n{opening}");
    }
    briefing
        .prompt
        .warnings
        .iter()
        .for_each(|warning| remark(warning));
    if args.has("--json") {
        return print_json(&json!({
            "model": named, "system": briefing.system, "tools": tools,
            "parts": parts.iter().map(|(name, bytes)| json!({"name": name, "bytes": bytes})).collect::<Vec<_>>(),
            "bytes": bytes, "tokens": briefing.tokens, "window": briefing.window, "warnings": briefing.prompt.warnings,
        }));
    }
    let tools: String = tools
        .iter()
        .map(|tool| format!("{}: {}\n", tool.name, tool.description))
        .collect();
    let sizes: String = parts
        .iter()
        .map(|(name, bytes)| format!("{bytes:>7}  {name}\n"))
        .collect();
    let (system, tokens) = (&briefing.system, briefing.tokens);
    print(&format!(
        "{system}{examples}\n\n--- Tools\n{tools}\n--- Bytes\n{sizes}\
         {bytes:>7}  the whole request before any message, about {tokens} tokens"
    ))
}

fn server(home: &Path) -> Result<SocketAddr> {
    home::server(home).ok_or_else(|| {
        Code::NotFound.error(format!(
            "No server is running on {}. Start one with `peacrab serve`.",
            home.display()
        ))
    })
}

/// The token is in the fragment, which a browser never sends.
pub fn link(home: &Path, args: &Args) -> Result<Exit> {
    let link = format!(
        "http://{}/#token={}",
        server(home)?,
        net::percent_encode(&home::token(home).unwrap_or_default())
    );
    if args.has("--json") {
        print_json(&json!({"url": link}))
    } else {
        print(&link)
    }
}

pub fn status(home: &Path, args: &Args) -> Result<Exit> {
    let address = server(home)?;
    let status = Link::to_server(home, address).call("GET", "/v1/status", &Value::Null)?;
    if args.has("--json") {
        return print_json(&status);
    }
    let at = |place: &str| status.pointer(place).map_or(String::new(), word);
    let number = |place: &str| status.pointer(place).and_then(Value::as_u64).unwrap_or(0);
    let up = number("/uptimeSeconds");
    let mut lines = vec![
        format!(
            "peacrab {} at http://{address}, up {}h {}m {}s",
            at("/version"),
            up / 3600,
            up / 60 % 60,
            up % 60
        ),
        format!(
            "Runs:     {} running, {} queued; {} ok, {} failed",
            at("/runs/running"),
            at("/runs/queued"),
            at("/runs/ok"),
            at("/runs/error")
        ),
        format!("Sessions: {} live", at("/sessions/live")),
        format!(
            "Pool:     {} of {} busy, {} waiting",
            at("/pool/busy"),
            at("/pool/size"),
            at("/pool/waiting")
        ),
        format!(
            "Today:    {} tokens, {} of them scheduled",
            at("/tokensToday/total"),
            at("/tokensToday/scheduled")
        ),
        format!("Memory:   {}", text::size(number("/memory/residentBytes"))),
        format!(
            "Waiting:  {} approvals, {} messages for chats",
            at("/approvals"),
            at("/outbox")
        ),
    ];
    let listed = |name: &str| status[name].as_array().into_iter().flatten();
    lines.extend(listed("queues").map(|queue| {
        format!(
            "Busy:     {}, {} queued",
            word(&queue["sessionKey"]),
            queue["queued"]
        )
    }));
    lines.extend(
        listed("processes")
            .map(|running| format!("Running:  {}", super::processes::describe(running))),
    );
    lines.extend(listed("cooldowns").map(|rest| {
        format!(
            "Cooldown: {}, {} s more",
            word(&rest["model"]),
            rest["seconds"]
        )
    }));
    print(&lines.join("\n"))
}
