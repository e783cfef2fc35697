//! Telegram as a channel.

use std::io::Read;
use std::sync::{Arc, Mutex};

use peacrab::base::{Result, lock};
use peacrab::queue::RunHandle;
use serde_json::json;

use super::api::BotApi;
use super::poll::Poller;
use super::settings::{self, TelegramSection};
use super::thread::Thread;
use super::{presence, send};
use crate::ext::channels::{
    Channel, ChannelError, ChannelService, ChannelSetup, Inbox, Part, markup, text_in,
};

pub const SERVICE: ChannelService = ChannelService {
    kind: settings::KIND,
    connect,
};

/// A message may have 4,096 characters.
const PART: usize = 4000;

struct TelegramBot {
    api: BotApi,
    previews: bool,
    poller: Mutex<Poller>,
}

fn connect(setup: &ChannelSetup) -> Result<Arc<dyn Channel>> {
    let section: TelegramSection = setup.section()?;
    Ok(Arc::new(TelegramBot {
        api: BotApi::new(&section)?,
        previews: section.previews.0,
        poller: Mutex::default(),
    }))
}

impl Channel for TelegramBot {
    fn receive(&self, inbox: &Inbox) -> Result<(), ChannelError> {
        lock(&self.poller).poll(&self.api, inbox)
    }

    fn split(&self, text: &str, is_markdown: bool) -> Vec<String> {
        markup::split(text, is_markdown, PART)
    }

    /// Telegram has no idempotent send, so the key is of no use.
    fn send(&self, peer: &str, part: &Part, _: &str) -> Result<(), ChannelError> {
        let thread = Thread::parse(peer).ok_or(ChannelError::permanent("that is no chat's id"))?;
        Ok(send::send(&self.api, thread, part)?)
    }

    fn download(&self, id: &str) -> Result<Box<dyn Read>, String> {
        self.api.download(id)
    }

    fn examine(&self) -> Result<String> {
        let me = self.api.call("getMe", &json!({}));
        let me = me.map_err(|error| error.with_advice("telegram.token"))?;
        Ok(format!("@{}", text_in(&me["username"])))
    }

    fn title(&self) -> &str {
        "Telegram"
    }

    fn show(&self, peer: &str, _: &str, run: &RunHandle) {
        if let Some(thread) = Thread::parse(peer) {
            presence::show(&self.api, run, thread, self.previews);
        }
    }
}
