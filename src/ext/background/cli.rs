//! `peacrab processes`.

use peacrab::base::{Result, invalid, net, text};
use peacrab::cli::{Args, Exit, Link, print, print_json, word};
use serde_json::Value;

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let route = |id: &str| format!("/v1/processes/{}", net::percent_encode(id));
    let (method, route) = match args.rest()[..] {
        [] | ["list"] => ("GET", "/v1/processes".to_owned()),
        ["log", id] => ("GET", route(id)),
        ["kill", id] => ("DELETE", route(id)),
        _ => {
            return Err(invalid(
                "Use: peacrab processes list | log ID | kill ID. See `peacrab --help`.",
            ));
        }
    };
    let reply = Link::open(home, None)?.call(method, &route, &Value::Null)?;
    if args.has("--json") {
        return print_json(reply.get("items").unwrap_or(&reply));
    }
    print(
        &match (reply["items"].as_array(), reply["killed"].as_bool()) {
            (Some(all), _) if all.is_empty() => "Nothing runs in the background.".into(),
            (Some(all), _) => all.iter().map(describe).collect::<Vec<_>>().join("\n"),
            (_, Some(true)) => format!("Killed {}.", word(&reply["id"])),
            (_, Some(false)) => format!("{} has ended already.", word(&reply["id"])),
            _ => format!(
                "{}\n{}",
                describe(&reply),
                word(&reply["output"]).trim_end()
            ),
        },
    )
}

pub fn describe(activity: &Value) -> String {
    let code = activity["exitCode"]
        .as_i64()
        .map_or(String::new(), |code| format!(" with code {code}"));
    format!(
        "{}  {}{code}, from {}: {}",
        word(&activity["id"]),
        word(&activity["status"]),
        word(&activity["sessionKey"]),
        text::preview(&word(&activity["title"]), 100)
    )
}
