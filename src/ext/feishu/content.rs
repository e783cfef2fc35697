//! A message, whether it came as an event or from the history, and all that a person sees in it.

use peacrab::base::{Millis, percent_encode};
use serde_json::Value;

use crate::ext::channels::{InboundFile, MediaKind, MessageContent, items_in, text_in, with_names};

pub struct FeishuMessage<'a> {
    pub id: &'a str,
    pub sender: &'a str,
    pub is_from_a_person: bool,
    pub kind: &'a str,
    pub parent: Option<&'a str>,
    pub created_at: Millis,
    mentions: &'a [Value],
    content: Value,
}

impl<'a> FeishuMessage<'a> {
    pub fn of_event(event: &'a Value) -> FeishuMessage<'a> {
        let (message, sender) = (&event["message"], &event["sender"]);
        FeishuMessage {
            sender: text_in(&sender["sender_id"]["open_id"]),
            is_from_a_person: sender["sender_type"] == "user",
            kind: text_in(&message["message_type"]),
            content: serde_json::from_str(text_in(&message["content"])).unwrap_or_default(),
            ..FeishuMessage::of_item(message)
        }
    }

    pub fn of_item(item: &'a Value) -> FeishuMessage<'a> {
        FeishuMessage {
            id: text_in(&item["message_id"]),
            sender: text_in(&item["sender"]["id"]),
            is_from_a_person: item["sender"]["sender_type"] == "user" && item["deleted"] != true,
            kind: text_in(&item["msg_type"]),
            parent: item["parent_id"].as_str().filter(|id| !id.is_empty()),
            created_at: text_in(&item["create_time"]).parse().unwrap_or(0),
            mentions: items_in(&item["mentions"]),
            content: serde_json::from_str(text_in(&item["body"]["content"])).unwrap_or_default(),
        }
    }

    pub fn mentions(&self, user: &str) -> bool {
        self.mentions.iter().any(|mention| is_of(mention, user))
    }

    /// A mention of `me` is left out, and the others become names.
    pub fn shown(&self, me: &str) -> MessageContent {
        let (content, mut shown) = (&self.content, MessageContent::default());
        let name = content["file_name"].as_str();
        match self.kind {
            "text" => shown.text = text_in(&content["text"]).to_owned(),
            "post" | "interactive" => self.read_rows(&mut shown),
            "image" => {
                shown
                    .files
                    .push(self.file(&content["image_key"], "photo", MediaKind::Photo))
            }
            "file" | "media" => shown.files.push(self.file(
                &content["file_key"],
                name.unwrap_or("unnamed"),
                MediaKind::Document,
            )),
            "audio" => {
                shown
                    .files
                    .push(self.file(&content["file_key"], "voice.opus", MediaKind::Voice))
            }
            "location" => {
                let [name, latitude, longitude] =
                    ["name", "latitude", "longitude"].map(|field| text_in(&content[field]));
                shown.text =
                    format!("[A location: {name}, latitude {latitude}, longitude {longitude}]");
            }
            _ => {}
        }
        // What is forwarded together is fetched apart.
        shown.has_unread |= shown.is_empty() && self.kind != "merge_forward";
        let named = |mention: &Value| {
            let name = if is_of(mention, me) {
                String::new()
            } else {
                format!("@{}", text_in(&mention["name"]))
            };
            (text_in(&mention["key"]).to_owned(), name)
        };
        shown.text = with_names(
            &shown.text,
            &Vec::from_iter(self.mentions.iter().map(named)),
        );
        shown
    }

    fn read_rows(&self, shown: &mut MessageContent) {
        shown.add_line(text_in(&self.content["title"]));
        for row in items_in(
            self.content
                .get("content")
                .unwrap_or(&self.content["elements"]),
        ) {
            let mut line = String::new();
            for piece in items_in(row) {
                match text_in(&piece["tag"]) {
                    "a" => {
                        line +=
                            &format!("{} ({})", text_in(&piece["text"]), text_in(&piece["href"]))
                    }
                    "at" => line += text_in(&piece["user_id"]),
                    "img" => {
                        shown
                            .files
                            .push(self.file(&piece["image_key"], "photo", MediaKind::Photo))
                    }
                    "media" => shown.files.push(self.file(
                        &piece["file_key"],
                        "video.mp4",
                        MediaKind::Document,
                    )),
                    "emotion" => line += &format!("[{}]", text_in(&piece["emoji_type"])),
                    "hr" => line += "---",
                    _ => match piece["text"].as_str() {
                        Some(text) => line += text,
                        None => shown.has_unread = true,
                    },
                }
            }
            shown.add_line(&line);
        }
    }

    fn file(&self, key: &Value, name: &str, medium: MediaKind) -> InboundFile {
        let kind = if medium == MediaKind::Photo {
            "image"
        } else {
            "file"
        };
        let id = format!(
            "{}/resources/{}?type={kind}",
            percent_encode(self.id),
            percent_encode(text_in(key))
        );
        InboundFile {
            id,
            name: name.to_owned(),
            bytes: 0,
            medium,
        }
    }
}

/// An event gives a mention's ids in an object, and the history gives one.
fn is_of(mention: &Value, user: &str) -> bool {
    mention["id"] == user || mention["id"]["open_id"] == user
}
