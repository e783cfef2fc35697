//! Discord as a channel.

use std::io::Read;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use peacrab::base::{Result, lock};
use peacrab::queue::RunHandle;
use serde_json::json;

use super::api::DiscordApi;
use super::catch_up::ReadPositions;
use super::gateway::Gateway;
use super::{send, settings};
use crate::ext::channels::{
    Channel, ChannelError, ChannelService, ChannelSetup, Inbox, Part, Payload, Retry, StoredCursor,
    markup, rest, text_in, typing,
};

pub const SERVICE: ChannelService = ChannelService {
    kind: settings::KIND,
    connect,
};

/// A message may have 2,000 characters. Showing a text exactly can double it.
const PART: usize = 2000;
const VERBATIM_PART: usize = 990;
const TYPING_DURATION: Duration = Duration::from_secs(8);

struct DiscordBot {
    api: DiscordApi,
    gateway: Mutex<Gateway>,
}

fn connect(setup: &ChannelSetup) -> Result<Arc<dyn Channel>> {
    Ok(Arc::new(DiscordBot {
        api: DiscordApi::new(&setup.section()?)?,
        gateway: Mutex::new(Gateway::new(ReadPositions::new(StoredCursor::open(setup)?))),
    }))
}

impl Channel for DiscordBot {
    fn receive(&self, inbox: &Inbox) -> Result<(), ChannelError> {
        lock(&self.gateway).receive(&self.api, inbox)
    }

    fn split(&self, text: &str, is_markdown: bool) -> Vec<String> {
        markup::split(
            text,
            is_markdown,
            if is_markdown { PART } else { VERBATIM_PART },
        )
    }

    fn send(&self, peer: &str, part: &Part, key: &str) -> Result<(), ChannelError> {
        send::send(&self.api, peer, part, key).map_err(|error| match error.status {
            // Discord bans an address that is refused too often.
            401 => ChannelError {
                retry: Retry::After(Duration::from_secs(600)),
                ..error.into()
            },
            _ => error.into(),
        })
    }

    /// The address is signed, and needs no token.
    fn download(&self, url: &str) -> Result<Box<dyn Read>, String> {
        rest::download(url, &[])
    }

    fn examine(&self) -> Result<String> {
        let me = self.api.get("/users/@me");
        let me = me.map_err(|error| error.with_advice("discord.token"))?;
        Ok(text_in(&me["username"]).to_owned())
    }

    fn title(&self) -> &str {
        "Discord"
    }

    fn show(&self, peer: &str, _: &str, run: &RunHandle) {
        let post = |channel| {
            self.api.call(
                "POST",
                &format!("/channels/{channel}/typing"),
                Payload::Json(&json!({})),
            )
        };
        typing::while_running(run, TYPING_DURATION, || _ = self.api.in_chat(peer, post));
    }
}
