//! All that a person sees in a message.

use serde_json::Value;

use crate::ext::channels::{InboundFile, MediaKind, MessageContent, text_in};

/// In a question of ours, the approval that a reaction to it answers.
pub const APPROVAL_FIELD: &str = "peacrab.approval";

/// In a thread, a message may only pretend to be a reply, for apps that have no threads.
pub fn replied_to(content: &Value) -> Option<&str> {
    let relation = &content["m.relates_to"];
    let replied = relation["m.in_reply_to"]["event_id"].as_str();
    let meant = replied.filter(|_| relation["is_falling_back"] != true);
    meant.or(thread_of(content))
}

/// The message under which this one's thread began.
pub fn thread_of(content: &Value) -> Option<&str> {
    let relation = &content["m.relates_to"];
    relation["event_id"]
        .as_str()
        .filter(|_| relation["rel_type"] == "m.thread")
}

/// All is a message that is not known to be something else, so the sender of a new kind is told.
pub fn is_message(event: &Value) -> bool {
    let (kind, content) = (text_in(&event["type"]), &event["content"]);
    let is_redacted = content.as_object().is_none_or(|fields| fields.is_empty());
    // Such as a vote in a poll, or the next place of a live location.
    let is_follow_up = content["m.relates_to"]["rel_type"] == "m.reference";
    let is_signalling = kind == "m.room.redaction"
        || kind.starts_with("m.key.")
        || (kind.starts_with("m.call.") && kind != "m.call.invite");
    // A live location begins as a state of the room.
    let is_state = event.get("state_key").is_some() && content["live"] != true;
    !(is_redacted || is_follow_up || is_signalling || is_state)
}

/// A poll, and any other extensible event, has a text for the apps that do not know its kind.
fn fallback(content: &Value) -> MessageContent {
    let texts = [
        &content["org.matrix.msc1767.text"],
        &content["m.text"][0]["body"],
    ];
    let text = texts.into_iter().find_map(Value::as_str);
    MessageContent {
        has_unread: text.is_none(),
        ..MessageContent::text(text.unwrap_or(""))
    }
}

pub fn shown(content: &Value) -> MessageContent {
    let mut body = text_in(&content["body"]);
    // Older apps put the quoted lines before a reply.
    if content["m.relates_to"].get("m.in_reply_to").is_some() && body.starts_with("> <") {
        body = body.split_once("\n\n").map_or("", |(_, own)| own);
    }
    let medium = match content["msgtype"].as_str() {
        Some("m.image") => MediaKind::Photo,
        Some("m.audio") if content.get("org.matrix.msc3245.voice").is_some() => MediaKind::Voice,
        Some("m.file" | "m.audio" | "m.video") => MediaKind::Document,
        Some("m.location") => {
            return MessageContent::text(format!("[A location: {}]", text_in(&content["geo_uri"])));
        }
        Some(_) => return with_links(body, content),
        None if body.is_empty() => return fallback(content),
        None => return MessageContent::text(format!("[A sticker: {body}]")),
    };
    // The body is a caption only if the file has another name.
    let name = content["filename"].as_str().unwrap_or(body);
    let mut shown = MessageContent::text(if name == body { "" } else { body });
    shown.files.push(InboundFile {
        id: text_in(&content["url"]).to_owned(),
        name: name.to_owned(),
        bytes: content["info"]["size"].as_u64().unwrap_or(0),
        medium,
    });
    shown
}

/// An address may stand only in the formatted text. Those to `matrix.to` are mentions and quotes.
fn with_links(body: &str, content: &Value) -> MessageContent {
    let mut shown = MessageContent::text(body);
    let links = text_in(&content["formatted_body"]).split("href=\"").skip(1);
    for url in links
        .filter_map(|rest| Some(rest.split_once('"')?.0.replace("&amp;", "&")))
        .take(20)
    {
        if !body.contains(&url) && !url.starts_with("https://matrix.to/") {
            shown.add_line(&format!("[A link in the text: {url}]"));
        }
    }
    shown
}
