//! What one update means: a message for the agent, an answer to an approval, or nothing for us.

use std::sync::Arc;

use serde_json::{Value, json};

use super::api::Api;
use super::presence;
use crate::address::{Chat, Target};
use crate::error::{Code, Result, invalid, storage};
use crate::limits::MEDIA_BYTES;
use crate::run::commands::Command;
use crate::run::request::{Options, Work};
use crate::session::Hub;
use crate::session::entry::{self, Caller, Channel, Incoming};
use crate::session::outbox::Letter;
use crate::store::{Stored, extension_of};
use crate::text;

pub struct Bot<'a> {
    pub hub: &'a Arc<Hub>,
    pub api: &'a Arc<Api>,
    pub me: &'a Value,
}

/// Ordinary reply threads have an id too, but only a topic is a conversation of its own.
fn chat_of(message: &Value) -> Option<Chat> {
    let topic = message["message_thread_id"]
        .as_i64()
        .filter(|_| message["is_topic_message"] == true);
    Some(Chat {
        id: message["chat"]["id"].as_i64()?,
        topic,
    })
}

impl Bot<'_> {
    /// An error means that the update could not be stored, and must come again.
    pub fn take(&self, id: i64, update: &Value) -> Result<()> {
        let key = format!("telegram-{}-{id}", self.me["id"]);
        if let Some(press) = update.get("callback_query") {
            self.take_press(press);
            return Ok(());
        }
        if let Some(stop) = update.get("stopped_message_generation") {
            // Drafts exist only in private chats, whose id is their user's.
            let chat = chat_of(stop)
                .filter(|chat| self.allows(chat.id))
                .map(|chat| Chat {
                    topic: stop["message_thread_id"].as_i64(),
                    ..chat
                });
            chat.map(|chat| {
                self.hub
                    .stop(&self.hub.config().session_of(&Target::Telegram(chat)))
            });
            return Ok(());
        }
        let message = update.get("message").unwrap_or(&update["edited_message"]);
        let (Some(chat), Some(words)) = (chat_of(message), self.addressed(message)) else {
            return Ok(());
        };
        let Some(sender) = message["from"]["id"]
            .as_i64()
            .filter(|_| message["sender_chat"].is_null())
        else {
            return Ok(());
        };
        if !self.allows(sender) {
            if self.hub.services.is_news(&format!("stranger {sender}")) {
                log::warn!(
                    "Telegram: ignored user {sender} in chat {}. To serve them, add {sender} to telegram.allowFrom.",
                    chat.id
                );
            }
            return Ok(());
        }
        let taken = match update.get("message") {
            Some(_) => self.submit(chat, sender, message, words, &key),
            None if message["location"].is_object() => Ok(()), // a live location moves by edits
            None => Err(invalid(
                "I do not follow edits. Send the corrected text as a new message.",
            )),
        };
        let tell = |text| {
            self.hub.outbox.post_or_hold(&Letter::new(
                &key,
                &Target::Telegram(chat),
                text,
                Vec::new(),
            ))
        };
        match taken {
            Ok(()) => Ok(()),
            Err(error) if crate::threads::lock(&self.hub.registry).closing => Err(error),
            Err(error) if matches!(error.code, Code::StorageFull | Code::Busy) => {
                if self.hub.services.is_news(&key) {
                    let _ = tell(
                        "I cannot take your message yet, as the disk is full or I am too busy. It will be answered later.",
                    );
                }
                Err(error)
            }
            Err(error) => tell(&error.message),
        }
    }

    fn allows(&self, user: i64) -> bool {
        self.hub
            .config()
            .telegram
            .as_ref()
            .is_some_and(|telegram| telegram.allow_from.contains(&user))
    }

    fn is_owner(&self, user: i64, chat: Option<i64>) -> bool {
        matches!(self.hub.config().owner, Some(Target::Telegram(owner)) if owner.id == user || Some(owner.id) == chat)
    }

    /// The message's words without our name, unless it is in a group and not meant for us.
    fn addressed(&self, message: &Value) -> Option<String> {
        let words = message["text"]
            .as_str()
            .or(message["caption"].as_str())
            .unwrap_or("");
        let name = format!("@{}", self.me["username"].as_str()?.to_ascii_lowercase());
        let whole = |at: &usize| {
            !words
                .split_at(at + name.len())
                .1
                .starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        };
        let mention = words
            .to_ascii_lowercase()
            .match_indices(&name)
            .map(|(at, _)| at)
            .find(whole);
        let mut words = words.to_owned();
        if let Some(at) = mention {
            words.replace_range(at..at + name.len(), "");
        }
        let entities = ["entities", "caption_entities"]
            .into_iter()
            .filter_map(|list| message[list].as_array())
            .flatten();
        let replied_to = Some(&message["reply_to_message"])
            .filter(|replied| replied["forum_topic_created"].is_null());
        let names_us = entities
            .map(|entity| &entity["user"])
            .chain(replied_to.map(|replied| &replied["from"]))
            .any(|user| user["id"] == self.me["id"]);
        let for_us = message["chat"]["type"] == "private"
            || mention.is_some()
            || names_us
            || Command::parse(&words).is_some();
        for_us.then(|| {
            if words.trim() == "/start"
                || (mention.is_some() && words.trim().is_empty() && message["text"].is_string())
            {
                "/help".into()
            } else {
                words
            }
        })
    }

    fn submit(
        &self,
        chat: Chat,
        sender: i64,
        message: &Value,
        words: String,
        key: &str,
    ) -> Result<()> {
        let mut options = Options {
            chat: Some(Target::Telegram(chat)),
            deliver: true,
            unattended: true,
            ..Options::default()
        };
        let attached = self.attach(message, &mut options)?;
        if attached.is_none() && !message["text"].is_string() {
            return Err(invalid(
                "I cannot read that kind of message. Send text, a photo, a document, a location or a voice note.",
            ));
        }
        let name = message["from"]["first_name"]
            .as_str()
            .map(|name| text::preview(name, 64))
            .filter(|name| !name.is_empty());
        let group = Some(message["chat"]["type"] != "private");
        let channel = Channel {
            name: "telegram".into(),
            peer: Some(chat.to_string()),
            sender: name.or(Some(sender.to_string())),
            group,
        };
        let incoming = Incoming {
            message: format!("{words}\n{}", attached.unwrap_or_default()),
            agent_id: Some(self.hub.config().session_of(&Target::Telegram(chat)).agent),
            channel: Some(channel),
            idempotency_key: Some(key.to_owned()),
            options,
            ..Incoming::default()
        };
        let caller = if self.is_owner(sender, Some(chat.id)) {
            Caller::Owner
        } else {
            Caller::Member
        };
        let ticket = entry::submit(self.hub, &caller, incoming)?;
        if ticket.work != Work::Answered {
            presence::show(self.hub, self.api, ticket, chat);
        }
        Ok(())
    }

    /// Stores what came with the message, and returns a line that says what it is.
    fn attach(&self, message: &Value, options: &mut Options) -> Result<Option<String>> {
        let fits = |size: &&Value| size["file_size"].as_u64().unwrap_or(0) <= 3 << 20;
        let photo = message["photo"]
            .as_array()
            .and_then(|sizes| sizes.iter().rfind(fits).or(sizes.first()));
        Ok(Some(if let Some(photo) = photo {
            options.files.push(self.download(photo, "bin")?.reference());
            "[A photo.]".into()
        } else if let Some(document) = message.get("document") {
            let name = text::preview(document["file_name"].as_str().unwrap_or("unnamed"), 100);
            options
                .files
                .push(self.download(document, extension_of(&name))?.reference());
            format!("[A document: {name}]")
        } else if let Some(voice) = message.get("voice").or(message.get("audio")) {
            if self
                .hub
                .config()
                .telegram
                .as_ref()
                .is_some_and(|telegram| telegram.transcribe.is_empty())
            {
                return Err(invalid(
                    "I cannot listen to voice notes until the owner sets telegram.transcribe. Please type it.",
                ));
            }
            options.voice = Some(
                self.download(
                    voice,
                    extension_of(voice["file_name"].as_str().unwrap_or("voice.ogg")),
                )?
                .name,
            );
            "[A voice note:]".into()
        } else if let Some(place) = message.get("location") {
            format!(
                "[A location: latitude {}, longitude {}]",
                place["latitude"], place["longitude"]
            )
        } else {
            return Ok(None);
        }))
    }

    fn download(&self, file: &Value, extension: &str) -> Result<Stored> {
        let failed = |problem: String| {
            invalid(format!(
                "I could not fetch that file: {problem}. Please send it again, or a smaller one."
            ))
        };
        if file["file_size"].as_u64() > Some(MEDIA_BYTES) {
            return Err(failed(
                "it is too big, as Telegram gives bots 20 MB at most".into(),
            ));
        }
        let content = self
            .api
            .download(file["file_id"].as_str().unwrap_or(""))
            .map_err(|refusal| failed(refusal.to_string()))?;
        let store = &self.hub.services.toolbox.store;
        store
            .put(content, extension)
            .map_err(|cause| match cause.kind() {
                std::io::ErrorKind::StorageFull | std::io::ErrorKind::ReadOnlyFilesystem => {
                    storage(&store.folder, cause)
                }
                _ => failed(cause.to_string()),
            })
    }

    /// Anyone who sees a button can press it, and can send any data, so the presser is checked.
    fn take_press(&self, press: &Value) {
        let (user, chat) = (
            press["from"]["id"].as_i64().unwrap_or(0),
            press["message"]["chat"]["id"].as_i64(),
        );
        let from_owner = self.allows(user) && self.is_owner(user, chat);
        let said = match press["data"].as_str().and_then(|data| data.split_once(':')) {
            Some((verdict @ ("approve" | "deny"), id)) if from_owner => {
                match self.hub.services.approvals.answer(id, verdict == "approve") {
                    Ok(()) if verdict == "approve" => "Approved.",
                    Ok(()) => "Denied.",
                    Err(_) => "That is no longer waiting.",
                }
            }
            _ => "Only the owner can answer.",
        };
        let _ = self.api.call(
            "answerCallbackQuery",
            &json!({"callback_query_id": press["id"], "text": said}),
        );
        if from_owner {
            let _ = self.api.call(
                "editMessageReplyMarkup",
                &json!({"chat_id": chat, "message_id": press["message"]["message_id"]}),
            );
        }
    }
}
