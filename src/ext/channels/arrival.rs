//! A received chat message, in the same form for every service.

use peacrab::agent::Incoming;
use peacrab::base::{Error, Result, extension_of, invalid, text};
use peacrab::limits::MEDIA_BYTES;
use peacrab::queue::{Origin, Quote, RemoteFile};

use super::limits::CHANNEL_FILES;
use super::received::not_fetched;
use crate::ext::people::ChannelConfig;

const UNREAD: &str = "\n[Something of a kind that cannot be read.]";
pub const PARTLY_READ: &str =
    "Part of that message is of a kind that I cannot read. I go on with the rest.";

#[derive(Default)]
pub struct InboundMessage {
    /// What is the sender's own. Only this can be a command.
    pub own: MessageContent,
    /// What they quote, forward or reply to, each with its `Quote::source`.
    pub quoted: Vec<(String, MessageContent)>,
}

#[derive(Default)]
pub struct MessageContent {
    pub text: String,
    pub files: Vec<InboundFile>,
    /// It has more than that, of a kind that we cannot read. Its sender and the model are told so.
    pub has_unread: bool,
}

/// It is fetched through `Channel::download` when its message's turn has come.
pub struct InboundFile {
    pub id: String,
    pub name: String,
    /// 0 if the service does not say.
    pub bytes: u64,
    pub medium: MediaKind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum MediaKind {
    Photo,
    Document,
    Voice,
}

impl InboundFile {
    fn label(&self) -> String {
        match self.medium {
            MediaKind::Photo => "[A photo.]".into(),
            MediaKind::Document => format!("[A document: {}]", text::preview(&self.name, 100)),
            MediaKind::Voice => "[A voice note:]".into(),
        }
    }

    fn remote(&self, channel: &ChannelConfig) -> Result<RemoteFile> {
        if self.bytes > MEDIA_BYTES {
            let most = text::size(MEDIA_BYTES);
            return Err(not_fetched(format!(
                "it is too big, as the limit is {most}"
            )));
        }
        let is_voice = self.medium == MediaKind::Voice;
        if is_voice && !channel.hears_voice {
            return Err(invalid(format!(
                "I cannot listen to voice notes until the owner sets `transcription` or {}.transcribe. Please type it.",
                channel.key
            )));
        }
        Ok(RemoteFile {
            id: self.id.clone(),
            extension: extension_of(&self.name).to_owned(),
            is_voice,
            source: None,
        })
    }
}

impl MessageContent {
    pub fn text(text: impl Into<String>) -> MessageContent {
        MessageContent {
            text: text.into(),
            ..MessageContent::default()
        }
    }

    pub fn append(&mut self, more: MessageContent) {
        self.add_line(&more.text);
        self.files.extend(more.files);
        self.has_unread |= more.has_unread;
    }

    pub fn add_line(&mut self, line: &str) {
        if !self.text.is_empty() && !line.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(line);
    }

    pub fn is_empty(&self) -> bool {
        self.text.trim().is_empty() && self.files.is_empty()
    }

    /// Its text, a line for each file, and one for what could not be read.
    pub fn describe(&self) -> String {
        let labels = self.files.iter().map(|file| format!("\n{}", file.label()));
        let unread = if self.has_unread { UNREAD } else { "" };
        format!("{}{}{unread}", self.text, labels.collect::<String>())
            .trim()
            .to_owned()
    }
}

impl InboundMessage {
    pub fn is_empty(&self) -> bool {
        self.own.is_empty() && self.quoted.iter().all(|(_, shown)| shown.is_empty())
    }

    /// The error is for the sender. A quoted file that cannot be had is only noted.
    pub fn into_incoming(self, origin: Origin, channel: &ChannelConfig) -> Result<Incoming> {
        if self.is_empty() || (self.own.is_empty() && self.own.has_unread) {
            return Err(unreadable());
        }
        let own = self.own.files.iter().map(|file| file.remote(channel));
        let mut remote_files = own.collect::<Result<Vec<_>>>()?;
        let mut quotes = Vec::new();
        for (source, shown) in self.quoted {
            let mut text = shown.describe();
            for file in &shown.files {
                match file.remote(channel) {
                    Ok(file) => remote_files.push(RemoteFile {
                        source: Some(source.clone()),
                        ..file
                    }),
                    Err(error) => text += &format!("\n[{error}]"),
                }
            }
            quotes.push(Quote { source, text });
        }
        if remote_files.len() > CHANNEL_FILES {
            return Err(invalid(format!(
                "A message may have {CHANNEL_FILES} files. Send fewer at a time."
            )));
        }
        let message = match self.own.is_empty() {
            true => "[Sent without a comment.]".into(),
            false => self.own.describe(),
        };
        Ok(Incoming {
            remote_files,
            quotes,
            ..Incoming::new(origin, message)
        })
    }
}

pub fn unreadable() -> Error {
    invalid(
        "I cannot read that kind of message. Send text, a photo, a document, a location or a voice note.",
    )
}

pub fn edited() -> Result<InboundMessage> {
    Err(invalid(
        "I do not follow edits. Send the corrected text as a new message.",
    ))
}
