//! Telegram as a channel.

use std::io::Read;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::api::BotApi;
use super::place::Thread;
use super::poll::Poller;
use super::settings::{self, TelegramSection};
use super::{markup, presence, send};
use crate::base::error::{Result, invalid};
use crate::base::threads::lock;
use crate::config::{ChannelConfig, ChannelKind, Peer};
use crate::front::channel::inbox::{Inbox, Presence};
use crate::front::channel::seam::{Channel, Part, Retry, Service, Setback};
use crate::session::ticket::Ticket;

pub const SERVICE: Service = Service {
    kind: ChannelKind {
        name: "telegram",
        peer_form: "<chat id>[:<topic id>]",
        parse_peer,
        read: Some(settings::read),
    },
    title: "Telegram",
    connect,
};

struct Bot {
    api: BotApi,
    previews: bool,
    poller: Mutex<Poller>,
}

fn parse_peer(peer: &str) -> Option<Peer> {
    Thread::parse(peer).map(|thread| Peer {
        id: thread.to_string(),
        room: thread.id.to_string(),
    })
}

fn connect(config: &ChannelConfig) -> Result<Arc<dyn Channel>> {
    let section: TelegramSection =
        serde_json::from_str(&config.section).map_err(|cause| invalid(cause.to_string()))?;
    Ok(Arc::new(Bot {
        api: BotApi::new(&section)?,
        previews: section.previews.0,
        poller: Mutex::default(),
    }))
}

impl Channel for Bot {
    fn receive(&self, inbox: &Inbox) -> Result<(), Setback> {
        lock(&self.poller).poll(&self.api, inbox)
    }

    fn split(&self, text: &str, is_markdown: bool) -> Vec<String> {
        markup::split(text, is_markdown)
    }

    /// Telegram has no idempotent send, so the key is of no use.
    fn send(&self, peer: &str, part: &Part, _: &str) -> Result<(), Setback> {
        let thread = Thread::parse(peer).ok_or(Setback {
            message: "that is no chat's id".into(),
            retry: Retry::Never,
        })?;
        send::send(&self.api, thread, part).map_err(Setback::from)
    }

    fn download(&self, id: &str) -> Result<Box<dyn Read>, String> {
        Ok(Box::new(
            self.api
                .download(id)
                .map_err(|refusal| refusal.to_string())?,
        ))
    }

    fn examine(&self) -> Result<String> {
        let me = self.api.call("getMe", &json!({}));
        let me = me.map_err(|refusal| {
            invalid(format!("{refusal}. Check telegram.token and the network."))
        })?;
        Ok(format!("@{}", me["username"].as_str().unwrap_or("")))
    }
}

impl Presence for Bot {
    fn title(&self) -> &'static str {
        SERVICE.title
    }

    fn show(&self, peer: &str, run: &Ticket) {
        if let Some(thread) = Thread::parse(peer) {
            presence::show(&self.api, run, thread, self.previews);
        }
    }
}
