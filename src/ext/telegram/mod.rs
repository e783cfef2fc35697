//! Telegram as a channel, by long polling.
//!
//! It stores nothing, and connects only to the Bot API at `telegram.baseUrl`.

mod api;
mod bot;
pub mod content;
mod gather;
mod incoming;
mod limits;
mod poll;
mod presence;
mod rich;
mod send;
mod settings;
mod thread;

use peacrab::extension::Rows;

use crate::ext::channels::section::section_row;

pub const ROWS: Rows = &[
    &crate::ext::channels::BotSetup {
        channel: "telegram",
        secret: "TELEGRAM_BOT_TOKEN",
        advice: "To talk from your phone, send /newbot to @BotFather in Telegram. It gives you a token.",
        link: |bot, code| format!("https://t.me/{}?start={code}", bot.trim_start_matches('@')),
    },
    &bot::SERVICE,
    &section_row!(settings::KIND),
];
