//! `peacrab status`.

use peacrab::base::{Result, text};
use peacrab::cli::{Args, Exit, Link, print, print_json, running_server, word};
use serde_json::Value;

pub fn status(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let address = running_server(home)?;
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
    lines.extend(listed("processes").map(|running| format!("Running:  {}", describe(running))));
    lines.extend(listed("cooldowns").map(|rest| {
        format!(
            "Cooldown: {}, {} s more",
            word(&rest["model"]),
            rest["seconds"]
        )
    }));
    print(&lines.join("\n"))
}

fn describe(activity: &Value) -> String {
    let [id, session, title] = ["id", "sessionKey", "title"].map(|field| word(&activity[field]));
    format!(
        "{id}  running, from {session}: {}",
        text::preview(&title, 100)
    )
}
