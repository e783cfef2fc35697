//! `peacrab usage`.

use peacrab::base::{Result, net, text};
use peacrab::cli::{Args, Exit, Link, print, print_json, word};
use serde_json::Value;

/// Each table's field and heading, and what its row without a name is.
const TABLES: [(&str, &str, &str); 4] = [
    ("byDay", "Day", ""),
    ("byModel", "Model", "(not recorded)"),
    ("byPerson", "Person", "(the owner)"),
    ("byJob", "Job", "(conversations)"),
];

fn line(name: &str, [calls, input, cached, output, cost]: [&str; 5]) -> String {
    format!("{name:<36} {calls:>6} {input:>11} {cached:>11} {output:>10} {cost:>10}")
}

fn row(name: &str, sum: &Value) -> String {
    let more = if sum["unpricedTokens"] == 0 { "" } else { "+" };
    let cost = sum["cost"]
        .as_f64()
        .map_or("-".into(), |cost| format!("{cost:.4}{more}"));
    let [calls, input, cached, output] =
        ["calls", "input", "cacheRead", "output"].map(|field| word(&sum[field]));
    line(name, [&calls, &input, &cached, &output, &cost])
}

pub fn usage(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let (link, days) = (
        Link::open(home, None)?,
        net::percent_encode(args.get("--days").unwrap_or("30")),
    );
    let usage = link.call("GET", &format!("/v1/usage?days={days}"), &Value::Null)?;
    if args.has("--json") {
        return print_json(&usage);
    }
    let period = format!("from {} to {}", word(&usage["from"]), word(&usage["to"]));
    if usage["items"][0].is_null() {
        return print(&format!("No model was asked {period}."));
    }
    let jobs = link
        .call("GET", "/v1/jobs", &Value::Null)
        .unwrap_or_default();
    for (field, heading, unnamed) in TABLES {
        print(&line(
            heading,
            ["Calls", "Input", "Cached", "Output", "Cost"],
        ))?;
        for sum in usage[field].as_array().into_iter().flatten() {
            let job = jobs["items"]
                .as_array()
                .into_iter()
                .flatten()
                .find(|job| field == "byJob" && job["id"] == sum["name"]);
            let task = job.map_or(String::new(), |job| {
                format!(" {}", text::preview(&word(&job["message"]), 26))
            });
            print(&row(
                &format!("{}{task}", sum["name"].as_str().unwrap_or(unnamed)),
                sum,
            ))?;
        }
        print("")?;
    }
    print(&row(&format!("All {period}"), &usage["total"]))?;
    if usage["total"]["unpricedTokens"] != 0 {
        print("A cost leaves out the models that have no `price` in the config.")?;
    }
    Ok(Exit::Success)
}
