//! Sending one part of a message. Its key is the transaction's id, so the homeserver drops a repeat.

use peacrab::base::mime_type_of;
use serde_json::{Value, json};

use super::api::{Homeserver, in_room};
use super::content::APPROVAL_FIELD;
use crate::ext::channels::{ApiError, Part, Payload, markup};

const HOW_TO_ANSWER: &str = "Or react with 👍 or 👎.";

pub fn send(api: &Homeserver, room: &str, part: &Part, key: &str) -> Result<(), ApiError> {
    let put = |mut content: Value| {
        // With this, no `@room` or name in the text alerts anyone.
        content["m.mentions"] = json!({});
        api.call(
            "PUT",
            &in_room(room, &["send", "m.room.message", key]),
            Payload::Json(&content),
        )
        .map(drop)
    };
    let plain = |text: &str| json!({"msgtype": "m.text", "body": text});
    match part {
        Part::Markdown(text) => {
            let mut rich = plain(text);
            rich["format"] = "org.matrix.custom.html".into();
            rich["formatted_body"] = markup::to_html(text, "<br>").into();
            match put(rich) {
                Err(error) if error.status == 413 => put(plain(text)),
                sent => sent,
            }
        }
        Part::Verbatim {
            text,
            approval: None,
        } => put(plain(text)),
        Part::Verbatim {
            text,
            approval: Some(approval),
        } => {
            let always = if approval.always.is_some() {
                " For always, react with 💯."
            } else {
                ""
            };
            let mut question = plain(&format!("{text}\n{HOW_TO_ANSWER}{always}"));
            question[APPROVAL_FIELD] = approval.id.as_str().into();
            put(question)
        }
        Part::File { name, content } => {
            let mime_type = mime_type_of(name);
            put(json!({
                "msgtype": if mime_type.starts_with("image/") { "m.image" } else { "m.file" },
                "body": name,
                "url": api.upload(name, mime_type, content)?,
                "info": {"mimetype": mime_type, "size": content.metadata().map_or(0, |file| file.len())},
            }))
        }
    }
}
