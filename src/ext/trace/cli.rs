//! `peacrab trace`.

use peacrab::base::{Code, Result, clock, invalid, net, text};
use peacrab::cli::{Args, Exit, Link, print, print_json, word};
use serde_json::Value;

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn indented(text: &Value) -> String {
    text.as_str()
        .unwrap_or("")
        .lines()
        .map(|line| format!("\n    {line}"))
        .collect()
}

fn tokens(usage: &Value) -> String {
    match (
        &usage["input"],
        &usage["output"],
        usage["cacheRead"].as_u64().unwrap_or(0),
    ) {
        (input, output, _) if input == 0 && output == 0 => String::new(),
        (input, output, 0) => format!(", {input} tokens in, {output} out"),
        (input, output, cached) => format!(", {input} tokens in ({cached} cached), {output} out"),
    }
}

/// A heading, and what stands under it.
fn describe(item: &Value) -> String {
    let (said, model) = (
        indented(
            item.get("sent")
                .filter(|sent| sent.is_string())
                .unwrap_or(&item["text"]),
        ),
        word(&item["model"]),
    );
    let error = indented(&item["error"]["message"]);
    match item["type"].as_str().unwrap_or("") {
        "user" | "report" => format!(
            "Message{}{said}",
            each(&item["quotes"]).map(indented).collect::<String>()
        ),
        "note" => format!("Note from peacrab to the model{said}"),
        "attempt" => format!("{model} failed{}{said}", tokens(&item["usage"])),
        "reply" => {
            let who = if item["model"].is_null() {
                "Unfinished reply".into()
            } else {
                format!("{model} replied")
            };
            let reasoning = indented(&item["reasoning"]).replace("\n    ", "\n    (reasoning) ");
            let calls = each(&item["calls"])
                .map(|call| format!("\n    → {} {}", word(&call["name"]), call["arguments"]));
            let silence = if item["silent"] == true {
                "\n    (it chose to stay silent)"
            } else {
                ""
            };
            format!(
                "{who}{}{reasoning}{said}{silence}{}",
                tokens(&item["usage"]),
                calls.collect::<String>()
            )
        }
        "approval" => {
            let verdict = if item["allowed"] == true {
                "Approved"
            } else {
                "Denied"
            };
            format!(
                "{verdict} by {}{}",
                word(&item["by"]),
                indented(&item["command"])
            )
        }
        "result" => format!(
            "{} {}{said}",
            word(&item["name"]),
            if item["isError"] == true {
                "failed"
            } else {
                "returned"
            }
        ),
        "compaction" => format!(
            "Older messages were summarised{}",
            indented(&item["summary"])
        ),
        "unheard" => format!(
            "No model was asked{said}{}{error}",
            indented(&item["reply"])
        ),
        "end" => format!("Ended: {}{error}", word(&item["status"])),
        "delivery" => format!("Delivered{said}"),
        _ => format!("Notice{said}"),
    }
}

fn show(trace: &Value) -> Result<Exit> {
    let (run, steps) = (&trace["run"], &trace["steps"]);
    let started = steps[0]["at"]
        .as_i64()
        .or(run["acceptedAt"].as_i64())
        .unwrap_or(0);
    print(&format!(
        "Run {} in {}, {}",
        word(&trace["runId"]),
        word(&trace["sessionKey"]),
        clock::iso(started)
    ))?;
    if !run.is_null() {
        let origin = run["job"]
            .as_str()
            .filter(|job| run["origin"] != *job)
            .map_or(String::new(), |job| format!(" {job}"));
        print(&format!(
            "From: {}{origin}. Status: {}{}",
            word(&run["origin"]),
            word(&run["status"]),
            tokens(&run["usage"])
        ))?;
    }
    let mut names: Vec<_> = each(steps)
        .filter_map(|step| step["prompt"].as_str())
        .filter(|name| !name.is_empty())
        .collect();
    names.dedup();
    for (at, name) in names.into_iter().enumerate() {
        let (prompt, title) = (
            &trace["prompts"][name],
            if at == 0 {
                "System prompt"
            } else {
                "A later system prompt"
            },
        );
        let tools: Vec<_> = each(&prompt["tools"])
            .map(|tool| word(&tool["name"]))
            .collect();
        print(&match prompt {
            Value::Null => format!("\n== {title}: no longer kept"),
            _ => format!(
                "\n== {title}{}{}\n\n== Tools: {}",
                indented(&prompt["system"]),
                indented(&prompt["examples"]),
                tools.join(", ")
            ),
        })?;
    }
    if trace["summary"].is_string() {
        print(&format!("\n== Before this{}", indented(&trace["summary"])))?;
    }
    let earlier = each(&trace["earlier"]).count();
    if earlier > 0 {
        print(&format!(
            "\n== {} (whole with --json)",
            text::count(earlier, "earlier message")
        ))?;
    }
    for item in each(&trace["earlier"]) {
        let calls: String = each(&item["calls"])
            .map(|call| format!(" → {}", word(&call["name"])))
            .collect();
        print(&format!(
            "    {}: {}{calls}",
            word(&item["type"]),
            text::preview(&word(&item["text"]), 160)
        ))?;
    }
    print("\n== What happened")?;
    for step in each(steps) {
        let seconds = (step["at"].as_i64().unwrap_or(started) - started) as f64 / 1000.0;
        print(&format!("+{seconds:.2} s  {}", describe(step)))?;
    }
    if steps[0].is_null() {
        print(&format!(
            "No model has been asked.{}",
            indented(&run["error"]["message"])
        ))?;
    }
    Ok(Exit::Success)
}

pub fn trace(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let link = Link::open(home, None)?;
    let id = match args.rest()[..] {
        [id] => id.to_owned(),
        [] => {
            let recent = link.call("GET", "/v1/runs?limit=20", &Value::Null)?;
            // Notes are taken after a run, and are not what its user asks about.
            let newest = each(&recent["items"])
                .find(|run| run["origin"] != "notes")
                .map(|run| word(&run["runId"]));
            newest.ok_or_else(|| {
                Code::NotFound.error("No recent run is kept. Give the id of an older one.")
            })?
        }
        _ => return Err(invalid("Use: peacrab trace [RUN].")),
    };
    let trace = link.call(
        "GET",
        &format!("/v1/runs/{}/trace", net::percent_encode(&id)),
        &Value::Null,
    )?;
    if args.has("--json") {
        print_json(&trace)
    } else {
        show(&trace)
    }
}
