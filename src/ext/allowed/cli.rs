//! `peacrab allowed`.

use peacrab::base::{Result, invalid, percent_encode, text};
use peacrab::cli::{Args, Exit, Link, print, print_json, word};
use serde_json::Value;

pub fn run(args: &Args) -> Result<Exit> {
    let (method, target, verb) = match &args.rest()[..] {
        [] | ["list"] => ("GET", "/v1/allowed".to_owned(), ""),
        ["remove", what @ ..] if !what.is_empty() => (
            "DELETE",
            format!("/v1/allowed?what={}", percent_encode(&what.join(" "))),
            "Removed: ",
        ),
        _ => {
            return Err(invalid(
                "Use `peacrab allowed list` or `peacrab allowed remove WHAT`.",
            ));
        }
    };
    let reply = Link::open(&args.home()?, None)?.call(method, &target, &Value::Null)?;
    if args.has("--json") {
        return print_json(&reply);
    }
    let line = |entry: &Value| {
        let person = entry["person"]
            .as_str()
            .map_or(String::new(), |name| format!("  (for {name})"));
        format!(
            "{verb}{:<8}{}{person}",
            word(&entry["kind"]),
            text::printable(&word(&entry["what"]))
        )
    };
    let lines: Vec<_> = reply["items"]
        .as_array()
        .into_iter()
        .flatten()
        .map(line)
        .collect();
    print(&if lines.is_empty() {
        "Nothing is remembered.".into()
    } else {
        lines.join("\n")
    })
}
