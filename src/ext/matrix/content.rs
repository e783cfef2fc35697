//! All that a person sees in a message.

use serde_json::Value;

use crate::ext::channels::{InboundFile, MediaKind, MessageContent, text_in};

/// In a question of ours, the approval that a reaction to it answers.
pub const APPROVAL_FIELD: &str = "peacrab.approval";

/// In a thread, a message only pretends to be a reply, for apps that have no threads.
pub fn replied_to(content: &Value) -> Option<&str> {
    let relation = &content["m.relates_to"];
    match relation["is_falling_back"] == true {
        true => relation["event_id"].as_str(),
        false => relation["m.in_reply_to"]["event_id"].as_str(),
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
        Some("m.audio") => MediaKind::Voice,
        Some("m.file" | "m.video") => MediaKind::Document,
        Some("m.location") => {
            return MessageContent::text(format!("[A location: {}]", text_in(&content["geo_uri"])));
        }
        Some(_) => return with_links(body, content),
        None if body.is_empty() => return MessageContent::default(),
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
