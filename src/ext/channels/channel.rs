//! The `Channel` trait, which each chat service implements, and its error.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use peacrab::agent::Pending;
use peacrab::base::{Error, Result, invalid};
use peacrab::extension::Row;
use peacrab::queue::RunHandle;

use super::inbox::Inbox;
use super::limits::CHANNEL_BACK_OFF;
use crate::ext::people::{ChannelConfig, ChannelKind};

pub struct ChannelService {
    pub kind: ChannelKind,
    /// Makes no call yet.
    pub connect: fn(&ChannelSetup) -> Result<Arc<dyn Channel>>,
}

impl Row for ChannelService {}

/// What a channel is made from.
pub struct ChannelSetup<'a> {
    /// The start of its targets.
    pub name: &'a str,
    pub config: &'a ChannelConfig,
    pub home: &'a Path,
    pub purpose: Purpose,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Serving,
    /// A command that ends soon, and never calls `Channel::receive`.
    Command,
}

impl ChannelSetup<'_> {
    /// The channel's own keys, which its `ChannelKind` has checked.
    pub fn section<T: serde::de::DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.config.section).map_err(|cause| invalid(cause.to_string()))
    }
}

pub type Channels = BTreeMap<String, Arc<dyn Channel>>;

pub trait Channel: Send + Sync {
    /// The service's name as people write it.
    fn title(&self) -> &str;

    /// Shows the chat that the message with this key is being worked on, and returns when that has ended.
    fn show(&self, peer: &str, key: &str, run: &RunHandle);

    /// Waits for messages, and gives them to the inbox. It is called again and again. The service may be
    /// told that we have a message only after `Inbox::take` has returned without an error.
    fn receive(&self, inbox: &Inbox) -> Result<(), ChannelError>;

    /// Pieces that each fit in one message. The same text must always give the same pieces.
    fn split(&self, text: &str, is_markdown: bool) -> Vec<String>;

    /// `key` is the same each time that this part is tried, for services that can drop a repeat.
    fn send(&self, peer: &str, part: &Part, key: &str) -> Result<(), ChannelError>;

    /// A file that came with a message. It may be asked for after a restart.
    fn download(&self, id: &str) -> Result<Box<dyn Read>, String>;

    /// The bot's name at the service.
    fn examine(&self) -> Result<String>;
}

pub enum Part<'a> {
    Markdown(&'a str),
    /// Shown exactly as it is. With an approval, it gets buttons that answer that.
    Verbatim {
        text: &'a str,
        approval: Option<&'a Pending>,
    },
    File {
        name: &'a str,
        content: File,
    },
}

/// A call to a service has failed.
pub struct ChannelError {
    pub message: String,
    pub retry: Retry,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    /// After a pause that grows with each failure.
    Later,
    After(Duration),
    Never,
}

impl ChannelError {
    pub fn transient(message: impl Into<String>) -> ChannelError {
        ChannelError {
            message: message.into(),
            retry: Retry::Later,
        }
    }

    pub fn permanent(message: impl Into<String>) -> ChannelError {
        ChannelError {
            message: message.into(),
            retry: Retry::Never,
        }
    }
    /// The pause after this many earlier failures in a row.
    pub fn pause(&self, failures: u32) -> Duration {
        match self.retry {
            Retry::After(asked) => asked,
            _ => Duration::from_secs(1 << failures.min(16)).min(CHANNEL_BACK_OFF),
        }
    }
}

impl From<Error> for ChannelError {
    fn from(error: Error) -> ChannelError {
        ChannelError::transient(error.message)
    }
}

/// A service whose bot needs only a `token`, so that `peacrab init` can set it up.
#[derive(Clone, Copy)]
pub struct BotSetup {
    pub channel: &'static str,
    /// The name under which the token is stored.
    pub secret: &'static str,
    /// How to get a token.
    pub advice: &'static str,
    /// An address that sends the bot of this name a pairing code.
    pub link: fn(&str, &str) -> String,
}

impl Row for BotSetup {}
