//! All that a person sees in a message.

use serde_json::Value;

use crate::ext::channels::{
    InboundFile, InboundMessage, MediaKind, MessageContent, items_in, replying_to, text_in,
};

/// What people send and we cannot read. A message with none of these and nothing to show is the
/// chat's own service message, such as a pin or a new topic.
const UNREADABLE: [&str; 7] = [
    "sticker",
    "story",
    "game",
    "paid_media",
    "invoice",
    "giveaway",
    "checklist",
];

pub fn words_of(message: &Value) -> &str {
    message["text"]
        .as_str()
        .unwrap_or(text_in(&message["caption"]))
}

pub fn entities_of(message: &Value) -> impl Iterator<Item = &Value> {
    items_in(&message["entities"])
        .iter()
        .chain(items_in(&message["caption_entities"]))
}

pub fn is_from_a_person(message: &Value) -> bool {
    !shown(message, words_of(message)).is_empty()
        || UNREADABLE.iter().any(|kind| message.get(kind).is_some())
}

/// In a topic, every message counts as a reply to the topic's creation.
pub fn replied_to(message: &Value) -> Option<&Value> {
    message
        .get("reply_to_message")
        .filter(|replied| replied["forum_topic_created"].is_null())
}

/// One message, or an album's, each with its words.
pub fn arrival(messages: &[(&Value, String)], me: &Value) -> InboundMessage {
    let mut arrival = InboundMessage::default();
    arrival
        .quoted
        .extend(messages.iter().find_map(|(message, _)| quoted(message, me)));
    let mut whole = MessageContent::default();
    for (message, words) in messages {
        let part = shown(message, words);
        whole.add_line(&part.text);
        whole.files.extend(part.files);
    }
    match messages
        .iter()
        .find_map(|(message, _)| message.get("forward_origin"))
    {
        Some(origin) => arrival
            .quoted
            .push((format!("Forwarded from {}", author(origin)), whole)),
        None => arrival.own = whole,
    }
    arrival
}

fn quoted(message: &Value, me: &Value) -> Option<(String, MessageContent)> {
    let replied = replied_to(message).or(message.get("external_reply"))?;
    // The sender may have picked out a part.
    let words = message["quote"]["text"]
        .as_str()
        .unwrap_or(words_of(replied));
    let source = match replied.get("forward_origin").or(replied.get("origin")) {
        Some(origin) => replying_to(author(origin), false),
        None => replying_to(
            text_in(&replied["from"]["first_name"]),
            replied["from"]["id"] == me["id"],
        ),
    };
    Some((source, shown(replied, words)))
}

fn author(origin: &Value) -> &str {
    let names = [
        &origin["sender_user"]["first_name"],
        &origin["sender_user_name"],
        &origin["sender_chat"]["title"],
        &origin["chat"]["title"],
    ];
    names
        .into_iter()
        .find_map(Value::as_str)
        .unwrap_or("someone")
}

pub fn shown(message: &Value, words: &str) -> MessageContent {
    let mut shown = MessageContent::text(words);
    for url in entities_of(message).filter_map(|entity| entity["url"].as_str()) {
        shown.add_line(&format!("[A link in the text: {url}]"));
    }
    shown.add_line(&card(message).unwrap_or_default());
    shown.files.extend(file_of(message));
    shown
}

/// What is neither words nor a file.
fn card(message: &Value) -> Option<String> {
    let joined = |whole: &Value, fields: &[&str]| {
        let parts: Vec<&str> = fields
            .iter()
            .filter_map(|field| whole[field].as_str())
            .collect();
        parts.join(", ")
    };
    Some(if let Some(place) = message.get("location") {
        let venue = joined(&message["venue"], &["title", "address"]);
        let comma = if venue.is_empty() { "" } else { ", " };
        format!(
            "[A location: {venue}{comma}latitude {}, longitude {}]",
            place["latitude"], place["longitude"]
        )
    } else if let Some(contact) = message.get("contact") {
        format!(
            "[A contact: {}]",
            joined(contact, &["first_name", "last_name", "phone_number"])
        )
    } else if let Some(poll) = message.get("poll") {
        let options: Vec<&str> = items_in(&poll["options"])
            .iter()
            .map(|option| text_in(&option["text"]))
            .collect();
        format!(
            "[A poll: {} Options: {}]",
            text_in(&poll["question"]),
            options.join("; ")
        )
    } else if let Some(dice) = message.get("dice") {
        format!("[{} shows {}]", text_in(&dice["emoji"]), dice["value"])
    } else {
        format!("[A sticker: {}]", message["sticker"]["emoji"].as_str()?)
    })
}

fn file_of(message: &Value) -> Option<InboundFile> {
    let fits = |size: &&Value| size["file_size"].as_u64().unwrap_or(0) <= 3 << 20;
    let sizes = items_in(&message["photo"]);
    let kinds = [
        (
            sizes.iter().rfind(fits).or(sizes.first()),
            MediaKind::Photo,
            "photo",
        ),
        (message.get("document"), MediaKind::Document, "unnamed"),
        (
            message.get("voice").or(message.get("audio")),
            MediaKind::Voice,
            "voice.ogg",
        ),
        (
            message.get("video").or(message.get("video_note")),
            MediaKind::Document,
            "video.mp4",
        ),
    ];
    kinds.into_iter().find_map(|(file, medium, usual_name)| {
        Some(InboundFile {
            id: text_in(&file?["file_id"]).to_owned(),
            name: file?["file_name"].as_str().unwrap_or(usual_name).to_owned(),
            bytes: file?["file_size"].as_u64().unwrap_or(0),
            medium,
        })
    })
}
