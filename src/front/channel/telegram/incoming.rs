//! What one update means: a message for the agent, an answer to an approval, or nothing for us.

use serde_json::{Value, json};

use super::api::BotApi;
use super::place::Thread;
use crate::base::error::{Result, invalid};
use crate::base::text;
use crate::confine::grant::Scope;
use crate::front::channel::inbox::{Arrival, Inbox, Speaker};
use crate::limits::MEDIA_BYTES;
use crate::run::commands::Command;
use crate::run::received::not_fetched;
use crate::run::request::RemoteFile;
use crate::storage::store::extension_of;

pub struct Updates<'a> {
    pub inbox: &'a Inbox,
    pub api: &'a BotApi,
    pub me: &'a Value,
}

/// Ordinary reply threads have an id too, but only a topic is a conversation of its own.
fn chat_of(message: &Value) -> Option<Thread> {
    let topic = message["message_thread_id"]
        .as_i64()
        .filter(|_| message["is_topic_message"] == true);
    Some(Thread {
        id: message["chat"]["id"].as_i64()?,
        topic,
    })
}

impl Updates<'_> {
    /// An error means that the update could not be stored, and must come again.
    pub fn take(&self, id: i64, update: &Value) -> Result<()> {
        let key = format!("telegram-{}-{id}", self.me["id"]);
        if let Some(press) = update.get("callback_query") {
            self.take_press(press);
            return Ok(());
        }
        if let Some(stop) = update.get("stopped_message_generation") {
            // Drafts exist only in private chats, whose id is their user's.
            if let Some(chat) = chat_of(stop) {
                let thread = Thread {
                    topic: stop["message_thread_id"].as_i64(),
                    ..chat
                };
                self.inbox.stop(&Speaker {
                    id: chat.id.to_string(),
                    peer: thread.to_string(),
                });
            }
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
        let is_edit = update.get("message").is_none();
        if is_edit && message["location"].is_object() {
            return Ok(()); // a live location moves by edits
        }
        self.inbox.take(
            &Speaker {
                id: sender.to_string(),
                peer: chat.to_string(),
            },
            &key,
            || {
                if is_edit {
                    return Err(invalid(
                        "I do not follow edits. Send the corrected text as a new message.",
                    ));
                }
                self.arrival(message, words)
            },
        )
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

    fn arrival(&self, message: &Value, words: String) -> Result<Arrival> {
        let name = message["from"]["first_name"]
            .as_str()
            .map(|name| text::preview(name, 64))
            .filter(|name| !name.is_empty());
        let scope = Scope::of(message["chat"]["type"] != "private");
        let mut arrival = Arrival {
            text: words,
            name,
            scope,
            files: Vec::new(),
        };
        let attached = self.attach(message, &mut arrival)?;
        if attached.is_none() && !message["text"].is_string() {
            return Err(invalid(
                "I cannot read that kind of message. Send text, a photo, a document, a location or a voice note.",
            ));
        }
        arrival.text += &format!("\n{}", attached.unwrap_or_default());
        Ok(arrival)
    }

    /// Notes what came with the message, and returns a line that says what it is.
    fn attach(&self, message: &Value, arrival: &mut Arrival) -> Result<Option<String>> {
        let fits = |size: &&Value| size["file_size"].as_u64().unwrap_or(0) <= 3 << 20;
        let photo = message["photo"]
            .as_array()
            .and_then(|sizes| sizes.iter().rfind(fits).or(sizes.first()));
        Ok(Some(if let Some(photo) = photo {
            arrival.files.push(remote(photo, "bin")?);
            "[A photo.]".into()
        } else if let Some(document) = message.get("document") {
            let name = text::preview(document["file_name"].as_str().unwrap_or("unnamed"), 100);
            arrival.files.push(remote(document, extension_of(&name))?);
            format!("[A document: {name}]")
        } else if let Some(voice) = message.get("voice").or(message.get("audio")) {
            self.inbox.check_can_listen()?;
            let file = remote(
                voice,
                extension_of(voice["file_name"].as_str().unwrap_or("voice.ogg")),
            )?;
            arrival.files.push(RemoteFile {
                is_voice: true,
                ..file
            });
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

    fn take_press(&self, press: &Value) {
        let chat = &press["message"]["chat"]["id"];
        let presser = Speaker {
            id: press["from"]["id"].to_string(),
            peer: chat.to_string(),
        };
        let answered = match press["data"].as_str().and_then(|data| data.split_once(':')) {
            Some((verdict @ ("approve" | "deny"), id)) => {
                self.inbox
                    .answer_approval(&presser, id, verdict == "approve")
            }
            _ => None,
        };
        let said = answered.unwrap_or("Only the owner can answer.");
        let _ = self.api.call(
            "answerCallbackQuery",
            &json!({"callback_query_id": press["id"], "text": said}),
        );
        if answered.is_some() {
            let _ = self.api.call(
                "editMessageReplyMarkup",
                &json!({"chat_id": chat, "message_id": press["message"]["message_id"]}),
            );
        }
    }
}

fn remote(file: &Value, extension: &str) -> Result<RemoteFile> {
    if file["file_size"].as_u64() > Some(MEDIA_BYTES) {
        return Err(not_fetched(
            "it is too big, as Telegram gives bots 20 MB at most",
        ));
    }
    let id = file["file_id"].as_str().unwrap_or("").to_owned();
    Ok(RemoteFile {
        id,
        extension: extension.to_owned(),
        is_voice: false,
    })
}
