//! The two commands.

use std::io::{self, IsTerminal};

use peacrab::base::{Code, Result, disk, invalid, text, variable};
use peacrab::cli::{Args, Exit, eprint_line, print, print_json};
use peacrab::config::{jsonc, secrets};
use serde_json::Value;

use super::draft::{Draft, written_config};
use super::edit;
use super::hidden::{self, SECRET_BYTES};

pub fn config(args: &Args) -> Result<Exit> {
    match args.rest()[..] {
        ["get"] => get(args, ""),
        ["get", key] => get(args, key),
        ["set", key, value] => set(args, key, value),
        ["unset", key] => {
            let mut draft = Draft::open(&args.home()?)?;
            draft.unset(key)?;
            print(&draft.save()?)
        }
        _ => Err(invalid(
            "Use: peacrab config get KEY | set KEY VALUE | unset KEY. Put a value with spaces in quotes.",
        )),
    }
}

/// As it is written, so `${NAME}` gives no secret away.
fn get(args: &Args, key: &str) -> Result<Exit> {
    match edit::get(&written_config(&args.home()?)?, key)? {
        None => Err(Code::NotFound.error(format!("{key} is not set in config.json."))),
        Some(Value::String(text)) if !args.has("--json") => print(&text),
        Some(value) => print_json(&value),
    }
}

fn set(args: &Args, key: &str, typed: &str) -> Result<Exit> {
    let mut draft = Draft::open(&args.make_home()?)?;
    let value = if typed.trim_start().starts_with(['{', '[']) {
        jsonc::parse(typed).map_err(|cause| {
            invalid(format!("The value is no JSON: {cause}. For a text that starts with a bracket, put it in double quotes too."))
        })?
    } else {
        serde_json::from_str(typed).unwrap_or(Value::from(typed))
    };
    draft.set(key, &value)?;
    print(&draft.save()?)
}

pub fn secret(args: &Args) -> Result<Exit> {
    match args.rest()[..] {
        ["list"] => {
            let names: Vec<_> = secrets::read(&args.home()?)?.into_keys().collect();
            match (args.has("--json"), names.is_empty()) {
                (true, _) => print_json(&names),
                (false, true) => print("No secret is stored."),
                (false, false) => print(&names.join("\n")),
            }
        }
        ["set", name] => store(args, name),
        ["remove", name] => {
            let mut draft = Draft::open(&args.home()?)?;
            draft.secrets.remove(name).ok_or_else(|| {
                Code::NotFound.error(format!(
                    "No secret is named {name}. `peacrab secret list` names them."
                ))
            })?;
            print(&draft.save()?)
        }
        _ => Err(invalid(
            "Use: peacrab secret set NAME | list | remove NAME. The value is asked for or read from standard input, since others can see a command line.",
        )),
    }
}

fn store(args: &Args, name: &str) -> Result<Exit> {
    let is_name = name
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if !is_name || !(1..=128).contains(&name.len()) {
        return Err(invalid(
            "A secret's name has letters, digits and _, as in MAIL_PASSWORD. Its value is asked for.",
        ));
    }
    let home = args.make_home()?;
    let value = if io::stdin().is_terminal() {
        match hidden::ask(&format!("The value of {name} (not shown):")) {
            Err(error) if error.code == Code::Interrupted => return Ok(Exit::Interrupted),
            typed => typed?,
        }
    } else {
        match disk::read_up_to(io::stdin(), SECRET_BYTES) {
            Ok((bytes, false)) => text::decode(&bytes).text.trim().to_owned(),
            Ok((_, true)) => return Err(hidden::too_long()),
            Err(cause) => return Err(invalid(format!("Cannot read standard input: {cause}."))),
        }
    };
    if value.is_empty() {
        return Err(invalid("The value is empty, so nothing was stored."));
    }
    let mut draft = Draft::open(&home)?;
    draft.secrets.insert(name.to_owned(), value);
    let said = draft.save()?;
    if variable(name).is_some() {
        eprint_line(&format!(
            "{name} is also set in the environment, which wins."
        ));
    }
    print(&said)
}
