//! Sending one part of a message. Its key makes the `uuid`, by which Feishu drops a repeat for an hour.

use std::fs::File;

use peacrab::agent::Pending;
use peacrab::base::{Digest, mime_type_of};
use serde_json::{Value, json};

use super::api::FeishuApi;
use super::settings::is_user;
use crate::ext::channels::{ApiError, Part, Payload, words};

pub fn send(api: &FeishuApi, peer: &str, part: &Part, key: &str) -> Result<(), ApiError> {
    let path = format!(
        "/im/v1/messages?receive_id_type={}",
        if is_user(peer) { "open_id" } else { "chat_id" }
    );
    let post = |kind: &str, content: Value| {
        let message = json!({"receive_id": peer, "msg_type": kind, "content": content.to_string(), "uuid": Digest::of(key).hex(16)});
        api.call("POST", &path, Payload::Json(&message)).map(drop)
    };
    match part {
        Part::Markdown(text) => {
            let text = without_mentions(text);
            match post(
                "post",
                json!({"zh_cn": {"content": [[{"tag": "md", "text": text}]]}}),
            ) {
                Err(error) if error.is_final() => post("text", json!({"text": text})),
                sent => sent,
            }
        }
        Part::Verbatim { text, approval } => post("interactive", card(text, *approval)),
        Part::File { name, content } => {
            let (kind, content) = upload(api, name, content)?;
            post(kind, content)
        }
    }
}

/// `<at user_id="all">` would alert a whole group.
fn without_mentions(text: &str) -> String {
    ["<at", "<AT", "<At", "<aT"]
        .iter()
        .fold(text.to_owned(), |text, tag| {
            text.replace(tag, &tag.replace('<', "<\u{200b}"))
        })
}

/// Only a card has text in which nothing is markup.
fn card(text: &str, approval: Option<&Pending>) -> Value {
    let plain = |content: &str| json!({"tag": "plain_text", "content": content});
    let mut elements = vec![json!({"tag": "div", "text": plain(text)})];
    if let Some(approval) = approval {
        let button = |(label, data)| json!({"tag": "button", "text": plain(label), "value": {"press": data}});
        let buttons: Vec<_> = words::buttons(approval).map(button).collect();
        elements.push(json!({"tag": "action", "actions": buttons}));
    }
    json!({"elements": elements})
}

/// Returns the message's kind and content. An image that is refused as such goes as a file.
fn upload(api: &FeishuApi, name: &str, content: &File) -> Result<(&'static str, Value), ApiError> {
    let form = |path, fields, file_field| {
        api.call(
            "POST",
            path,
            Payload::Form {
                fields,
                file_field,
                name,
                content,
            },
        )
    };
    if mime_type_of(name).starts_with("image/") {
        match form(
            "/im/v1/images",
            vec![("image_type", "message".into())],
            "image",
        ) {
            Err(error) if error.is_final() => {}
            stored => return Ok(("image", json!({"image_key": stored?["data"]["image_key"]}))),
        }
    }
    let stored = form(
        "/im/v1/files",
        vec![("file_type", "stream".into()), ("file_name", name.into())],
        "file",
    )?;
    Ok(("file", json!({"file_key": stored["data"]["file_key"]})))
}
