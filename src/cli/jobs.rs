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
            if !args.has("--message") {
                return Err(invalid("Say what the job should do, with -m TEXT."));
            }
            let link = Link::open(home, None)?;
            let job = link.call("POST", "/v1/jobs", &terms(args)?)?;
            if job["to"].is_null() {
                remark(
                    "Its replies go only to the log. `peacrab jobs update ID --to TARGET` sends them elsewhere; later jobs go to the config's `owner`, if it has one.",
                );
            }
            if !link.is_server() {
                remark("Jobs fire only while `peacrab serve` runs.");
            }
            show(&job, describe(&job))
        }
        ["update", id] => {
            let job = Link::open(home, None)?.call("PATCH", &route(id), &terms(args)?)?;
            show(&job, describe(&job))
        }
        _ if terms(args)? != json!({}) => Err(invalid(
            "Those options go only with `jobs add` and `jobs update ID`.",
        )),
        [verb @ ("pause" | "resume"), id] => {
            let job = Link::open(home, None)?.call(
                "POST",
                &format!("{}/{verb}", route(id)),
                &Value::Null,
            )?;
            show(&job, describe(&job))
        }
        ["log", id] => {
            let history =
                Link::open(home, None)?.call("GET", &route(id), &Value::Null)?["history"].take();
            let lines: Vec<_> = history
                .as_array()
                .into_iter()
                .flatten()
                .map(describe_firing)
                .collect();
            show(
                &history,
                if lines.is_empty() {
                    "It has not fired yet.".into()
                } else {
                    lines.join("\n")
                },
            )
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
            "Use: peacrab jobs add | list, or update | log | pause | resume | remove | run with an id. See `peacrab --help`.",
        )),
    }
}

fn terms(args: &Args) -> Result<Value> {
    let mut terms = json!({});
    for name in [
        "message", "at", "every", "cron", "tz", "agent", "model", "to", "check",
    ] {
        if let Some(value) = args.get(&format!("--{name}")) {
            terms[if name == "agent" { "agentId" } else { name }] = value.into();
        }
    }
    for (flag, name) in [("--on-change", "onChange"), ("--once", "once")] {
        if let Some(value) = args.get(flag) {
            let is_on: bool = value
                .parse()
                .map_err(|_| invalid(format!("Write {flag}, or {flag}=false.")))?;
            terms[name] = is_on.into();
        }
    }
    Ok(terms)
}

fn describe_firing(firing: &Value) -> String {
    format!(
        "{}, {}; {}",
        word(&firing["time"]),
        word(&firing["outcome"]),
        word(&firing["delivery"])
    )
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
        or(
            &job["nextTime"],
            if job["paused"] == true {
                "paused"
            } else {
                "none"
            },
        ),
        or(&job["to"], "the log"),
    );
    let mut described = format!(
        "{id}  {schedule}, next: {next}, to {to}\n  {}",
        text::preview(&word(&job["message"]), 200)
    );
    for (title, name) in [
        ("Zone", "tz"),
        ("Model", "model"),
        ("Check", "check"),
        ("It last gave", "checkOutput"),
    ] {
        if let Some(value) = job[name].as_str() {
            described += &format!(
                "\n  {title}: {}",
                if value.is_empty() {
                    "nothing".into()
                } else {
                    text::preview(value, 300)
                }
            );
        }
    }
    for (name, meaning) in [
        ("onChange", "Runs only when that changes."),
        ("once", "Ends once it has said something."),
    ] {
        if job[name] == true {
            described += &format!("\n  {meaning}");
        }
    }
    if job["last"].is_object() {
        described += &format!("\n  Last: {}", describe_firing(&job["last"]));
    }
    described
}

pub fn send(home: &Path, args: &Args) -> Result<Exit> {
    let to = args.get("--to").ok_or_else(|| {
        invalid("Say where to, with --to and <channel>:<peer>, person:<name> or session:<key>.")
    })?;
    if args.has("--message") && !args.rest().is_empty() {
        return Err(invalid("Put all of the text in quotes after -m."));
    }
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
