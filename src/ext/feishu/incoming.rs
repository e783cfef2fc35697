//! What one event means, and fetching those that were missed.

use std::collections::BTreeMap;

use peacrab::base::{Millis, Result, percent_encode};
use peacrab::sandbox::Scope;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::FeishuApi;
use super::content::FeishuMessage;
use super::settings::is_user;
use crate::ext::channels::limits::{CHANNEL_CATCH_UP, CHANNEL_CHATS};
use crate::ext::channels::{
    ChannelError, InboundMessage, Inbox, MessageContent, ONLY_THE_OWNER, Payload, Speaker,
    StoredCursor, items_in, text_in, words,
};

pub const KEY_PREFIX: &str = "feishu-";
const PAGE: usize = 50;

/// By `chat_id`: the chats in which someone who is served has written to us.
pub type FeishuCursor = BTreeMap<String, ChatCursor>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChatCursor {
    peer: String,
    /// The time of the last message that was taken, by Feishu's clock.
    read_until: Millis,
}

pub struct EventReader<'a> {
    pub api: &'a FeishuApi,
    pub inbox: &'a Inbox,
    pub marks: &'a StoredCursor<FeishuCursor>,
    /// The bot's `open_id`.
    pub me: &'a str,
}

impl EventReader<'_> {
    /// Returns what goes back with the acknowledgement, if anything. An error means that the event must come again.
    pub fn take_event(&self, envelope: &Value) -> Result<Option<Value>> {
        let event = &envelope["event"];
        match text_in(&envelope["header"]["event_type"]) {
            "im.message.receive_v1" => {
                let (message, chat) = (
                    FeishuMessage::of_event(event),
                    text_in(&event["message"]["chat_id"]),
                );
                let peer = if event["message"]["chat_type"] == "p2p" {
                    message.sender
                } else {
                    chat
                };
                self.take_message(&message, chat, peer).map(|()| None)
            }
            "card.action.trigger" => Ok(Some(self.take_press(event))),
            _ => Ok(None),
        }
    }

    fn take_message(&self, message: &FeishuMessage, chat: &str, peer: &str) -> Result<()> {
        if !message.is_from_a_person || message.kind == "system" {
            return Ok(());
        }
        let speaker = Speaker {
            id: message.sender.to_owned(),
            peer: peer.to_owned(),
            name: None,
            scope: Scope::of(!is_user(peer)),
        };
        let (key, own) = (
            format!("{KEY_PREFIX}{}", message.id),
            message.shown(self.me),
        );
        let (words, is_mention) = (own.text.clone(), message.mentions(self.me));
        if speaker.scope == Scope::Group && !is_mention && !words::is_command(&words) {
            self.inbox
                .add_group_context(&speaker, &key, &own.describe());
            return Ok(());
        }
        self.inbox.take(&speaker, &key, &words, || {
            let mut quoted: Vec<_> = message
                .parent
                .iter()
                .flat_map(|id| self.fetch(id, true))
                .collect();
            if message.kind == "merge_forward" {
                quoted.extend(self.fetch(message.id, false));
            }
            Ok(words::or_help(InboundMessage { own, quoted }, is_mention))
        })?;
        if !self.inbox.served().contains(&speaker.id) {
            return Ok(());
        }
        self.marks.change(|marks| {
            let mark = marks.entry(chat.to_owned()).or_insert(ChatCursor {
                peer: peer.to_owned(),
                read_until: 0,
            });
            mark.read_until = mark.read_until.max(message.created_at);
            if marks.len() > CHANNEL_CHATS {
                let quietest = marks.values().map(|mark| mark.read_until).min();
                marks.retain(|_, mark| Some(mark.read_until) > quietest);
            }
        })
    }

    /// A message that is replied to, or those that one forwards.
    fn fetch(&self, id: &str, is_reply: bool) -> Vec<(String, MessageContent)> {
        let Ok(items) = self.api.message(id) else {
            return vec![words::unavailable_quote()];
        };
        let quote = |item| {
            let message = FeishuMessage::of_item(item);
            let shown = message.shown("");
            if is_reply && message.id == id {
                return (
                    words::replying_to(message.sender, message.sender == self.api.app_id),
                    shown,
                );
            }
            // Feishu gives out no file of a forwarded message.
            (
                format!("Forwarded from {}", message.sender),
                MessageContent::text(shown.describe()),
            )
        };
        items_in(&items).iter().map(quote).collect()
    }

    fn take_press(&self, event: &Value) -> Value {
        let presser = Speaker {
            id: text_in(&event["operator"]["open_id"]).to_owned(),
            peer: text_in(&event["context"]["open_chat_id"]).to_owned(),
            name: None,
            scope: Scope::Group,
        };
        let pressed = words::pressed(text_in(&event["action"]["value"]["press"]));
        let answered =
            pressed.and_then(|(id, allow)| self.inbox.answer_approval(&presser, id, allow));
        json!({"toast": {"type": "info", "content": answered.unwrap_or(ONLY_THE_OWNER)}})
    }

    /// Feishu gives up on an event after some hours, and waits long between its tries.
    pub fn catch_up(&self) -> Result<(), ChannelError> {
        self.marks
            .read(Clone::clone)
            .iter()
            .try_for_each(|(chat, mark)| self.catch_up_on(chat, mark))
    }

    fn catch_up_on(&self, chat: &str, mark: &ChatCursor) -> Result<(), ChannelError> {
        let first = format!(
            "/im/v1/messages?container_id_type=chat&container_id={}&start_time={}&sort_type=ByCreateTimeAsc&page_size={PAGE}",
            percent_encode(chat),
            mark.read_until / 1000
        );
        let (mut path, mut problem) = (
            first.clone(),
            format!("there were over {CHANNEL_CATCH_UP} messages"),
        );
        for _ in 0..CHANNEL_CATCH_UP / PAGE {
            let page = match self.api.call("GET", &path, Payload::Nothing) {
                Err(error) if error.is_final() => {
                    problem = error.to_string();
                    break;
                }
                page => page?["data"].take(),
            };
            let messages = items_in(&page["items"]).iter().map(FeishuMessage::of_item);
            for message in messages.filter(|message| message.created_at > mark.read_until) {
                self.take_message(&message, chat, &mark.peer)?;
            }
            if page["has_more"] != true {
                return Ok(());
            }
            path = format!(
                "{first}&page_token={}",
                percent_encode(text_in(&page["page_token"]))
            );
        }
        if self.inbox.is_first(&format!("history {chat}")) {
            log::warn!(
                "Feishu: the history of {} could not all be read, so a message from a long absence may be missing: {problem}",
                mark.peer
            );
        }
        Ok(())
    }
}
