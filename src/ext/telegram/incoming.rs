//! What one update means: a message for the agent, an answer to an approval, or nothing for us.

use std::collections::VecDeque;

use peacrab::base::{Result, fingerprint};
use peacrab::sandbox::Scope;
use serde_json::{Value, json};

use super::api::BotApi;
use super::content::{self, entities_of, replied_to, words_of};
use super::thread::Thread;
use crate::ext::channels::{Inbox, ONLY_THE_OWNER, Speaker, edited, text_in, words};

/// How many messages' words are remembered, to tell an edit from a reaction.
const REMEMBERED: usize = 500;

pub struct UpdateReader<'a> {
    pub inbox: &'a Inbox,
    pub api: &'a BotApi,
    pub me: &'a Value,
    /// The fingerprints of recent messages, each with that of its words.
    pub recent: &'a mut VecDeque<(u64, u64)>,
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

/// A group that becomes a supergroup says so under both of its ids.
fn migration(message: &Value) -> Option<(i64, i64)> {
    let id = |field: &str| message[field].as_i64();
    let here = message["chat"]["id"].as_i64();
    let from_old = here.zip(id("migrate_to_chat_id"));
    from_old.or(id("migrate_from_chat_id").zip(here))
}

fn speaker(user: &Value, message: &Value, peer: String) -> Speaker {
    Speaker {
        id: user["id"].to_string(),
        peer,
        name: user["first_name"].as_str().map(str::to_owned),
        scope: Scope::of(message["chat"]["type"] != "private"),
    }
}

impl UpdateReader<'_> {
    /// Takes one update, or all of one sending. An error means that they could not be stored, and must come again.
    pub fn take(&mut self, updates: &[&Value]) -> Result<()> {
        let [update, ..] = updates else { return Ok(()) };
        if let Some(press) = update.get("callback_query") {
            self.take_press(press);
        } else if let Some(stop) = update.get("stopped_message_generation") {
            // Drafts exist only in private chats, whose id is their user's.
            if let Some(chat) = chat_of(stop) {
                let thread = Thread {
                    topic: stop["message_thread_id"].as_i64(),
                    ..chat
                };
                self.inbox
                    .stop(&speaker(&stop["chat"], stop, thread.to_string()));
            }
        } else if let Some((old, new)) = migration(&update["message"]) {
            return self.inbox.note_move(&old.to_string(), &new.to_string());
        } else {
            return self.take_messages(updates);
        }
        Ok(())
    }

    fn take_messages(&mut self, updates: &[&Value]) -> Result<()> {
        let ids: Vec<String> = updates
            .iter()
            .map(|update| update["update_id"].to_string())
            .collect();
        let key = format!("telegram-{}-{}", self.me["id"], ids.join("-"));
        let messages = updates
            .iter()
            .map(|update| update.get("message").unwrap_or(&update["edited_message"]));
        let messages: Vec<_> = messages
            .map(|message| (message, self.without_our_name(message)))
            .collect();
        let message = messages[0].0;
        let Some(chat) = chat_of(message).filter(|_| content::is_from_a_person(message)) else {
            return Ok(());
        };
        let is_edit = updates[0].get("message").is_none();
        let changes = messages
            .iter()
            .map(|(message, _)| self.has_new_words(message));
        if changes.filter(|is_new| *is_new).count() == 0 && is_edit {
            return Ok(());
        }
        let speaker = speaker(&message["from"], message, chat.to_string());
        let is_mention = messages
            .iter()
            .any(|(message, words)| *words != words_of(message));
        // Whoever writes as a chat or a channel cannot be known.
        let is_known = message["from"]["id"].is_i64() && message["sender_chat"].is_null();
        let is_for_us = is_mention || messages.iter().any(|(message, _)| self.is_for_us(message));
        if !is_known || !(speaker.scope == Scope::Private || is_for_us) {
            for ((message, words), id) in messages.iter().zip(&ids) {
                let said = content::shown(message, words).describe();
                self.inbox.add_group_context(&speaker, id, &said);
            }
            return Ok(());
        }
        let words = Vec::from_iter(messages.iter().map(|(_, words)| words.as_str())).join("\n");
        self.inbox.take(&speaker, &key, &words, || {
            if is_edit {
                return edited();
            }
            let mut arrival = content::arrival(&messages, self.me);
            if arrival.own.text.trim() == "/start" {
                arrival.own.text = "/help".into();
            }
            Ok(words::or_help(arrival, is_mention))
        })
    }

    /// A reaction, a link's preview and a live location all come as edits that leave the words alone.
    fn has_new_words(&mut self, message: &Value) -> bool {
        let id = fingerprint((
            message["chat"]["id"].as_i64(),
            message["message_id"].as_i64(),
        ));
        let words = fingerprint(words_of(message));
        let before = self
            .recent
            .iter()
            .rfind(|(own, _)| *own == id)
            .map(|(_, words)| *words);
        self.recent.push_back((id, words));
        if self.recent.len() > REMEMBERED {
            self.recent.pop_front();
        }
        !words_of(message).is_empty()
            && before.map_or(message.get("edit_date").is_some(), |before| before != words)
    }

    /// Our name in a forwarded text was written by its author, and does not address us.
    fn without_our_name(&self, message: &Value) -> String {
        let mut words = words_of(message);
        let name = format!("@{}", text_in(&self.me["username"]).to_ascii_lowercase());
        let goes_on = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let is_whole = |at: &usize| !words.split_at(at + name.len()).1.starts_with(goes_on);
        let mention = words
            .to_ascii_lowercase()
            .match_indices(&name)
            .map(|(at, _)| at)
            .find(is_whole);
        if let Some(at) = mention.filter(|_| message["forward_origin"].is_null()) {
            words.replace_range(at..at + name.len(), "");
        }
        words
    }

    /// Whether a group's message that lacks our name is for us all the same.
    fn is_for_us(&self, message: &Value) -> bool {
        let named = entities_of(message).map(|entity| &entity["user"]);
        let mut users = named.chain(replied_to(message).map(|replied| &replied["from"]));
        message["forward_origin"].is_null()
            && (users.any(|user| user["id"] == self.me["id"])
                || words::is_command(&words_of(message)))
    }

    fn take_press(&self, press: &Value) {
        let (message, chat) = (&press["message"], &press["message"]["chat"]["id"]);
        let presser = speaker(&press["from"], message, chat.to_string());
        let pressed = words::pressed(text_in(&press["data"]));
        let answered =
            pressed.and_then(|(id, allow)| self.inbox.answer_approval(&presser, id, allow));
        let said = answered.unwrap_or(ONLY_THE_OWNER);
        let _ = self.api.call(
            "answerCallbackQuery",
            &json!({"callback_query_id": press["id"], "text": said}),
        );
        if answered.is_some() {
            let _ = self.api.call(
                "editMessageReplyMarkup",
                &json!({"chat_id": chat, "message_id": message["message_id"]}),
            );
        }
    }
}
