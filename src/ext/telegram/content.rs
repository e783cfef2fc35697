//! All that a person sees in a message.

use serde_json::Value;

use super::rich;
use crate::ext::channels::{
    InboundFile, InboundMessage, MediaKind, MessageContent, items_in, replying_to, text_in,
};

/// In UTF-16 units. An app sends a longer text as several messages.
pub const LONGEST_TEXT: usize = 4096;

/// How the fields of a chat's own notices begin. Only these get silence, so the sender of a kind
/// that Telegram adds is told that it cannot be read.
const NOTICES: [&str; 26] = [
    "boost_added",
    "channel_chat_created",
    "chat_background_set",
    "chat_owner_",
    "checklist_tasks_",
    "community_chat_",
    "connected_website",
    "delete_chat_photo",
    "direct_message_price_changed",
    "forum_topic_",
    "general_forum_topic_",
    "giveaway_c",
    "group_chat_created",
    "left_chat_",
    "managed_bot_created",
    "message_auto_delete_timer_changed",
    "migrate_",
    "new_chat_",
    "paid_message_price_changed",
    "pinned_message",
    "poll_option_",
    "proximity_alert_triggered",
    "suggested_post_",
    "supergroup_chat_created",
    "video_chat_",
    "write_access_allowed",
];

pub fn words_of(message: &Value) -> String {
    match message["text"].as_str().or(message["caption"].as_str()) {
        Some(words) => words.to_owned(),
        None => rich::words(&message["rich_message"]),
    }
}

pub fn length_of(message: &Value) -> usize {
    text_in(&message["text"]).encode_utf16().count()
}

pub fn entities_of(message: &Value) -> impl Iterator<Item = &Value> {
    items_in(&message["entities"])
        .iter()
        .chain(items_in(&message["caption_entities"]))
}

pub fn is_from_a_person(message: &Value) -> bool {
    let mut fields = message.as_object().into_iter().flatten();
    !fields.any(|(field, _)| NOTICES.iter().any(|start| field.starts_with(start)))
        || !shown(message, &words_of(message)).is_empty()
}

/// In a topic, every message counts as a reply to the topic's creation.
pub fn replied_to(message: &Value) -> Option<&Value> {
    message
        .get("reply_to_message")
        .filter(|replied| replied["forum_topic_created"].is_null())
}

/// The messages of one sending, each with its words.
pub fn arrival(messages: &[(&Value, String)], me: &Value) -> InboundMessage {
    let mut arrival = InboundMessage::default();
    arrival
        .quoted
        .extend(messages.iter().find_map(|(message, _)| quoted(message, me)));
    let origin = |message: &Value| Some(author(message.get("forward_origin")?).to_owned());
    for parts in messages.chunk_by(|(one, _), (next, _)| origin(one) == origin(next)) {
        let (mut whole, mut is_cut_in_a_line) = (MessageContent::default(), false);
        for (message, words) in parts {
            match is_cut_in_a_line {
                true => whole.text += words,
                false => whole.add_line(words),
            }
            is_cut_in_a_line = length_of(message) >= LONGEST_TEXT;
        }
        for (message, _) in parts {
            whole.append(shown(message, ""));
        }
        match origin(parts[0].0) {
            Some(author) => arrival
                .quoted
                .push((format!("Forwarded from {author}"), whole)),
            None => arrival.own.append(whole),
        }
    }
    arrival
}

fn quoted(message: &Value, me: &Value) -> Option<(String, MessageContent)> {
    let replied = replied_to(message).or(message.get("external_reply"))?;
    // The sender may have picked out a part.
    let words = message["quote"]["text"]
        .as_str()
        .map_or_else(|| words_of(replied), str::to_owned);
    let source = match replied.get("forward_origin").or(replied.get("origin")) {
        Some(origin) => replying_to(author(origin), false),
        None => replying_to(
            text_in(&replied["from"]["first_name"]),
            replied["from"]["id"] == me["id"],
        ),
    };
    Some((source, shown(replied, &words)))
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
    let blocks = rich::leaves(&message["rich_message"]);
    for part in if blocks.is_empty() {
        vec![message]
    } else {
        blocks
    } {
        let (card, file) = (card(part), file_of(part));
        shown.has_unread |= card.is_none() && file.is_none() && !rich::is_only_words(part);
        shown.add_line(&card.unwrap_or_default());
        shown.files.extend(file);
    }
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
    } else if let Some(list) = message.get("checklist") {
        let task = |task: &Value| {
            let is_done = task["completion_date"].as_i64() > Some(0);
            let done = if is_done { " (done)" } else { "" };
            format!("{}{done}", text_in(&task["text"]))
        };
        format!(
            "[A checklist: {} Tasks: {}]",
            text_in(&list["title"]),
            Vec::from_iter(items_in(&list["tasks"]).iter().map(task)).join("; ")
        )
    } else if let Some(dice) = message.get("dice") {
        format!("[{} shows {}]", text_in(&dice["emoji"]), dice["value"])
    } else {
        format!("[A sticker: {}]", message["sticker"]["emoji"].as_str()?)
    })
}

fn file_of(message: &Value) -> Option<InboundFile> {
    let fits = |size: &&Value| size["file_size"].as_u64().unwrap_or(0) <= 3 << 20;
    let sizes = items_in(
        message
            .get("photo")
            .unwrap_or(&message["live_photo"]["photo"]),
    );
    let kinds = [
        (
            sizes.iter().rfind(fits).or(sizes.first()),
            MediaKind::Photo,
            "photo",
        ),
        (message.get("document"), MediaKind::Document, "unnamed"),
        (message.get("audio"), MediaKind::Document, "audio.mp3"),
        (
            message.get("voice").or(message.get("voice_note")),
            MediaKind::Voice,
            "voice.ogg",
        ),
        (
            ["video", "video_note", "animation", "live_photo"]
                .iter()
                .find_map(|kind| message.get(kind)),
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
