//! `peacrab jobs`.

use peacrab::base::{Result, exhausted, invalid, net, text};
use peacrab::cli::{Args, Exit, Link, eprint_line, print, print_json, watch, word};
use peacrab::sys::signals::Signals;
use serde_json::{Value, json};

use crate::ext::delivery::finish_deliveries;

pub fn run(args: &Args) -> Result<Exit> {
    let home = &if args.rest().first() == Some(&"add") {
        args.make_home()?
    } else {
        args.home()?
    };
    let route = |id: &str| format!("/v1/jobs/{}", net::percent_encode(id));
    let show = |value: &Value, described: String| {
        if args.has("--json") {
            print_json(value)
        } else {
            print(&described)
        }
    };
    let show_all = |list: &Value, describe: fn(&Value) -> String, if_empty: &str| {
        let lines: Vec<_> = list
            .as_array()
            .into_iter()
            .flatten()
            .map(describe)
            .collect();
        match lines.is_empty() {
            true => show(list, if_empty.into()),
            false => show(list, lines.join("\n")),
        }
    };
    match args.rest()[..] {
        ["add"] => {
            if !["--message", "--text", "--run"]
                .iter()
                .any(|name| args.has(name))
            {
                return Err(invalid(
                    "Say what the job should do, with -m TASK, --text REMINDER or --run COMMAND.",
                ));
            }
            let link = Link::open(home, None)?;
            let job = link.call("POST", "/v1/jobs", &terms(args)?)?;
            if job["to"].is_null() {
                eprint_line(
                    "Its replies go only to the log. `peacrab jobs update ID --to TARGET` sends them elsewhere; later jobs go to the config's `owner`, if it has one.",
                );
            }
            if !link.is_server() {
                eprint_line("Jobs fire only while `peacrab serve` runs.");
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
            let job = Link::open(home, None)?.call("GET", &route(id), &Value::Null)?;
            show_all(&job["history"], describe_firing, "It has not fired yet.")
        }
        [] | ["list"] => {
            let jobs = Link::open(home, None)?.call("GET", "/v1/jobs", &Value::Null)?;
            show_all(&jobs["items"], describe, "There are no jobs.")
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
        "message", "text", "run", "at", "every", "cron", "tz", "agent", "model", "to", "check",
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
    let words = job["nextInWords"]
        .as_str()
        .map_or(String::new(), |words| format!(" ({words})"));
    let work = match job["run"].as_str() {
        Some(command) => format!("$ {command}"),
        None => or(&job["text"], &word(&job["message"])),
    };
    let mut described = format!(
        "{id}  {schedule}, next: {next}{words}, to {to}\n  {}",
        text::preview(&work, 200)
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
