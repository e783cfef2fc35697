//! All that a person sees in a message.

use serde_json::Value;

use crate::ext::channels::{
    InboundFile, InboundMessage, MediaKind, MessageContent, items_in, replying_to, text_in,
    with_names,
};

pub fn name_of(user: &Value) -> &str {
    user["global_name"]
        .as_str()
        .unwrap_or(text_in(&user["username"]))
}

pub fn arrival(message: &Value, words: &str, me: &str) -> InboundMessage {
    let mut quoted = Vec::new();
    let replied = &message["referenced_message"];
    if replied.is_object() {
        let source = replying_to(name_of(&replied["author"]), replied["author"]["id"] == me);
        quoted.push((source, shown(replied, text_in(&replied["content"]))));
    }
    // Discord does not say whose a forwarded message was.
    for forwarded in items_in(&message["message_snapshots"])
        .iter()
        .map(|snapshot| &snapshot["message"])
    {
        quoted.push((
            "Forwarded from someone".into(),
            shown(forwarded, text_in(&forwarded["content"])),
        ));
    }
    InboundMessage {
        own: shown(message, words),
        quoted,
    }
}

pub fn shown(message: &Value, words: &str) -> MessageContent {
    let mention = |user: &Value| {
        (
            format!("<@{}>", text_in(&user["id"])),
            format!("@{}", name_of(user)),
        )
    };
    let mentions = Vec::from_iter(items_in(&message["mentions"]).iter().map(mention));
    let mut shown = MessageContent::text(with_names(words, &mentions));
    for sticker in items_in(&message["sticker_items"]) {
        shown.add_line(&format!("[A sticker: {}]", text_in(&sticker["name"])));
    }
    if let Some(question) = message["poll"]["question"]["text"].as_str() {
        let options: Vec<&str> = items_in(&message["poll"]["answers"])
            .iter()
            .map(|answer| text_in(&answer["poll_media"]["text"]))
            .collect();
        shown.add_line(&format!(
            "[A poll: {question} Options: {}]",
            options.join("; ")
        ));
    }
    // A person's embeds are previews of pages, and not their words. A forward has no author.
    for embed in items_in(&message["embeds"])
        .iter()
        .filter(|_| message["author"]["bot"] == true || message["author"].is_null())
    {
        shown.add_line(text_in(&embed["title"]));
        shown.add_line(text_in(&embed["description"]));
        for field in items_in(&embed["fields"]) {
            shown.add_line(&[text_in(&field["name"]), text_in(&field["value"])].join(": "));
        }
    }
    shown.files.extend(
        items_in(&message["attachments"])
            .iter()
            .map(|file| InboundFile {
                id: text_in(&file["url"]).to_owned(),
                name: text_in(&file["filename"]).to_owned(),
                bytes: file["size"].as_u64().unwrap_or(0),
                medium: match text_in(&file["content_type"]).starts_with("image/") {
                    true => MediaKind::Photo,
                    false if file["waveform"].is_string() => MediaKind::Voice,
                    false => MediaKind::Document,
                },
            }),
    );
    shown.has_unread = shown.is_empty()
        && text_in(&message["content"]).is_empty()
        && items_in(&message["message_snapshots"]).is_empty();
    shown
}
