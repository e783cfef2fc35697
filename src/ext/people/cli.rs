//! `peacrab pair` and `peacrab people`.

use peacrab::base::{Result, invalid, net};
use peacrab::cli::{Args, Exit, Link, eprint_line, print, print_json, word};
use serde_json::{Value, json};

use super::limits::PAIRING_LIFETIME;

pub fn pair(args: &Args) -> Result<Exit> {
    let home = &args.make_home()?;
    let [name] = args.rest()[..] else {
        return Err(invalid(
            "Use: peacrab pair NAME --role owner, member or guest.",
        ));
    };
    let role = args.get("--role").map(|role| role.trim().to_lowercase());
    let link = Link::open(home, None)?;
    let rights = |option| {
        let listed = args.get(option)?.to_lowercase();
        let words = listed.split([',', ' ']).filter(|word| !word.is_empty());
        Some(words.map(str::to_owned).collect::<Vec<_>>())
    };
    let pairing =
        json!({"name": name, "role": role, "grant": rights("--grant"), "deny": rights("--deny")});
    let made = link.call("POST", "/v1/pairings", &pairing)?;
    if args.has("--json") {
        return print_json(&made);
    }
    eprint_line(&format!(
        "Whoever sends this code to the bot, in a private chat, within {} minutes becomes {} ({}). It works once.",
        PAIRING_LIFETIME.as_secs() / 60,
        word(&made["name"]),
        word(&made["role"])
    ));
    if let Some(folder) = made["setAside"].as_str() {
        eprint_line(&format!(
            "What an earlier person of that name left is now in {folder}."
        ));
    }
    if !link.is_server() {
        eprint_line("The bot hears it only while `peacrab serve` runs.");
    }
    print(&word(&made["code"]))
}

pub fn run(args: &Args) -> Result<Exit> {
    let home = &args.home()?;
    let (method, route) = match args.rest()[..] {
        [] | ["list"] => ("GET", "/v1/people".to_owned()),
        ["remove", name] => (
            "DELETE",
            format!("/v1/people/{}", net::percent_encode(name)),
        ),
        _ => {
            return Err(invalid(
                "Use: peacrab people list | remove NAME. See `peacrab --help`.",
            ));
        }
    };
    let reply = Link::open(home, None)?.call(method, &route, &Value::Null)?;
    match (reply["items"].as_array(), args.has("--json")) {
        (Some(people), true) => print_json(people),
        (None, true) => print_json(&reply),
        (Some(people), _) if people.is_empty() => {
            print("There are no people. Add one with `peacrab pair`.")
        }
        (Some(people), _) => print(&people.iter().map(describe).collect::<Vec<_>>().join("\n")),
        (None, _) => print(&describe_removal(&reply)),
    }
}

fn words(list: &Value) -> Vec<String> {
    list.as_array().into_iter().flatten().map(word).collect()
}

fn describe(person: &Value) -> String {
    let mut ways = words(&person["ids"]);
    ways.extend((person["hasToken"] == true).then(|| "a token".into()));
    ways.extend((person["hasLink"] == true).then(|| "a link to the page".into()));
    format!(
        "{}  {}, {}, {} tokens today\n  {}",
        word(&person["key"]),
        word(&person["role"]),
        if person["inConfig"] == true {
            "in the config"
        } else {
            "paired"
        },
        person["tokensToday"],
        if ways.is_empty() {
            "no id yet".into()
        } else {
            ways.join(", ")
        },
    )
}

fn describe_removal(removal: &Value) -> String {
    if removal["inConfig"] == true {
        return "Removed the ids that were paired, and any link. The config still names this person.".into();
    }
    let mut lines = vec![
        "Removed, with their jobs. Their conversations stay until you delete them.".to_owned(),
    ];
    if let Some(folder) = removal["folder"].as_str() {
        lines.push(format!("Their files stay in {folder}."));
    }
    for id in words(&removal["stillAllowed"]) {
        lines.push(format!(
            "Warning: {id} is in allowFrom, and so is still served. Remove it there."
        ));
    }
    lines.join("\n")
}
