//! `peacrab jobs` and `peacrab send`.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::args::Args;
use super::link::Link;
use super::output::{Exit, print, print_json, remark, word};
use super::{agent, watch};
use crate::base::error::{Result, exhausted, invalid};
use crate::base::{net, text};
use crate::front::channel;
use crate::storage::disk;
use crate::sys::signals::Signals;

pub fn run(home: &Path, args: &Args) -> Result<Exit> {
    let route = |id: &str| format!("/v1/jobs/{}", net::percent_encode(id));
    let show = |value: &Value, described: String| {
        if args.has("--json") {
            print_json(value)
        } else {
            print(&described)
        }
    };
    match args.rest()[..] {
        ["add"] => {
            let message = args
                .get("--message")
                .ok_or_else(|| invalid("Say what the job should do, with -m TEXT."))?;
            let mut job = json!({"message": message, "agentId": args.get("--agent")});
            for name in ["at", "every", "cron", "to", "check"] {
                job[name] = args.get(&format!("--{name}")).into();
            }
            let link = Link::open(home, None)?;
            let job = link.call("POST", "/v1/jobs", &job)?;
            if job["to"].is_null() {
                remark("Its replies go only to the log. Give --to, or set `owner` in the config.");
            }
            if !link.is_server() {
                remark("Jobs fire only while `peacrab serve` runs.");
            }
            show(&job, describe(&job))
        }
        [] | ["list"] => {
            let jobs =
                Link::open(home, None)?.call("GET", "/v1/jobs", &Value::Null)?["items"].take();
            let lines: Vec<_> = jobs
                .as_array()
                .into_iter()
                .flatten()
                .map(describe)
                .collect();
            show(
                &jobs,
                if lines.is_empty() {
                    "There are no jobs.".into()
                } else {
                    lines.join("\n")
                },
            )
        }
        ["remove", id] => show(
            &Link::open(home, None)?.call("DELETE", &route(id), &Value::Null)?,
            format!("Removed {id}."),
        ),
        ["run", id] => {
            let link = Link::open(home, None)?;
            let signals = Signals::catch().map_err(exhausted)?;
            let exit = watch::watch(
                &link,
                &link.call("POST", &format!("{}/run", route(id)), &Value::Null)?,
                &signals,
                args.has("--json"),
            )?;
            finish_deliveries(&link).map(|_| exit)
        }
        _ => Err(invalid(
            "Use: peacrab jobs add | list | remove ID | run ID. See `peacrab --help`.",
        )),
    }
}

fn describe(job: &Value) -> String {
    let or = |value: &Value, otherwise: &str| {
        if value.is_null() {
            otherwise.to_owned()
        } else {
            word(value)
        }
    };
    let (id, schedule, next, to) = (
        word(&job["id"]),
        word(&job["schedule"]),
        or(&job["nextTime"], "none"),
        or(&job["to"], "the log"),
    );
    let mut described = format!(
        "{id}  {schedule}, next: {next}, to {to}\n  {}",
        text::preview(&word(&job["message"]), 200)
    );
    if let Some(check) = job["check"].as_str() {
        described += &format!("\n  Check: {check}");
    }
    if let last @ Value::Object(_) = &job["last"] {
        described += &format!(
            "\n  Last: {}, {}; {}",
            word(&last["time"]),
            word(&last["outcome"]),
            word(&last["delivery"])
        );
    }
    described
}

pub fn send(home: &Path, args: &Args) -> Result<Exit> {
    let to = args.get("--to").ok_or_else(|| {
        invalid("Say where to, with --to and <channel>:<peer>, person:<name> or session:<key>.")
    })?;

    let file = |path: &str| {
        Ok(
            json!({"name": disk::file_name(Path::new(path)), "data": BASE64_STANDARD.encode(agent::file_content(path)?)}),
        )
    };
    let file: Option<Value> = args.get("--file").map(file).transpose()?;
    let mut said = args
        .get("--message")
        .map_or_else(|| args.rest().join(" "), str::to_owned);
    if said == "-" || (said.is_empty() && file.is_none()) {
        said = agent::piped_text("Give the text to send, or pipe it in.")?;
    }
    let link = Link::open(home, None)?;
    let sent = link.call(
        "POST",
        "/v1/send",
        &json!({"to": to, "text": said, "file": file}),
    )?;
    if args.has("--json") {
        print_json(&sent)?;
    }
    finish_deliveries(&link)
}

/// With no server to do it later, deliveries are made now.
fn finish_deliveries(link: &Link) -> Result<Exit> {
    let Link::Own { hub, .. } = link else {
        return Ok(Exit::Success);
    };
    let open = hub.all_open();
    for delivery in open.iter().filter(|ticket| ticket.recovered.is_none()) {
        delivery.feed.result(hub.config().limits.run_seconds.0);
    }
    channel::send_waiting(hub)?;
    Ok(Exit::Success)
}
