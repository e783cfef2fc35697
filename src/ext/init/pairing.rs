//! The steps that take a bot's token, and pair the owner.

use std::io;
use std::path::Path;
use std::time::Duration;

use peacrab::base::{Result, invalid, variable};
use peacrab::cli::{Link, eprint_line, word};
use peacrab::config::Config;
use peacrab::{extension, sys};
use serde_json::json;

use super::questions::{ask, is_skip};
use crate::ext::channels::{BotSetup, bot_name};
use crate::ext::people::{HasDirectory, pairing};
use crate::ext::settings::{Draft, hidden};

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub fn choose_bot(home: &Path, setup: &BotSetup) -> Result<()> {
    let (
        config,
        BotSetup {
            channel,
            secret,
            advice,
            ..
        },
    ) = (Config::load(home)?, *setup);
    let usual = match config.directory().channels.contains_key(channel) {
        true => "keep the present one",
        false => "skip",
    };
    eprint_line(&format!("\n{advice}"));
    let token = hidden::ask(&format!("The bot's token (not shown)? [{usual}]"))?;
    if token.is_empty() || is_skip(&token) {
        return Ok(());
    }
    if variable(secret).is_some_and(|set| set != token) {
        return Err(invalid(format!(
            "The variable {secret} holds another token, and would win. Unset it first."
        )));
    }
    let mut draft = Draft::open(home)?;
    draft.secrets.insert(secret.into(), token);
    draft.set(
        &format!("{channel}.token"),
        &format!("${{{secret}}}").into(),
    )?;
    let bot = bot_name(&draft.config()?, channel)?;
    draft.save()?;
    eprint_line(&format!("✓ The bot is {bot}."));
    Ok(())
}

pub fn is_needed(config: &Config) -> bool {
    !config.directory().channels.is_empty() && config.directory().owners_chat().is_none()
}

/// `link` leads to a server, since only that hears the bot.
pub fn pair_owner(home: &Path, link: &Link) -> Result<()> {
    let usual = variable("SUDO_USER").or(variable("USER"));
    let usual = usual
        .filter(|user| !["root", "peacrab"].contains(&user.as_str()))
        .unwrap_or("me".into());
    let answer = ask(&format!(
        "\nYour first name, in the letters a to z? [{usual}]"
    ))?;
    if is_skip(&answer) {
        return Ok(());
    }
    let name = if answer.is_empty() { usual } else { answer };
    let made = link.call(
        "POST",
        "/v1/pairings",
        &json!({"name": name, "role": "owner"}),
    )?;
    let (code, config) = (word(&made["code"]), Config::load(home)?);
    eprint_line(&format!(
        "Send this code to the bot, in a private chat: {code}"
    ));
    for setup in extension::rows::<BotSetup>() {
        if config.directory().channels.contains_key(setup.channel)
            && let Ok(bot) = bot_name(&config, setup.channel)
        {
            eprint_line(&format!("Or open {}", (setup.link)(&bot, &code)));
        }
    }
    eprint_line("Waiting for it. Enter goes on without; the code works for an hour.");
    while !sys::readable(io::stdin(), LOOK_EVERY) {
        let config = Config::load(home)?;
        if config.directory().owners_chat().is_some() {
            eprint_line(&format!("✓ You are paired as {name}, the owner."));
            return Ok(());
        }
        if !pairing::is_open(&config.directory().pairings) {
            return Err(invalid("That code no longer works."));
        }
    }
    ask("").map(drop)
}
