//! Sending one part of a message. Its key makes the nonce, by which Discord drops a repeat for some minutes.

use peacrab::base::Digest;
use serde_json::{Value, json};

use super::api::DiscordApi;
use crate::ext::channels::{ApiError, Part, Payload, words};

/// A preview would make Discord fetch any address that the model was talked into writing.
const NO_PREVIEWS: u64 = 4;

pub fn send(api: &DiscordApi, peer: &str, part: &Part, key: &str) -> Result<(), ApiError> {
    let mut message = json!({
        "nonce": Digest::of(key).hex(12),
        "enforce_nonce": true,
        "allowed_mentions": {"parse": []},
        "flags": NO_PREVIEWS,
    });
    match part {
        Part::Markdown(text) => message["content"] = (*text).into(),
        Part::Verbatim { text, approval } => {
            // Nothing escapes a backtick in a code block, so an invisible mark keeps three from meeting.
            message["content"] = format!("```\n{}\n```", text.replace('`', "`\u{200b}")).into();
            if let Some(approval) = approval {
                message["components"] = row(words::buttons(approval)
                    .map(|(label, data)| json!({"label": label, "custom_id": data})));
            }
        }
        Part::File { name, .. } => message["attachments"] = json!([{"id": 0, "filename": name}]),
    }
    let post = |channel: u64| {
        let payload = match part {
            Part::File { name, content } => Payload::Form {
                fields: vec![("payload_json", message.to_string())],
                file_field: "files[0]",
                name,
                content,
            },
            _ => Payload::Json(&message),
        };
        api.call("POST", &format!("/channels/{channel}/messages"), payload)
    };
    api.in_chat(peer, post).map(drop)
}

/// A message's `components`: one row of grey buttons.
pub fn row(buttons: impl IntoIterator<Item = Value>) -> Value {
    let mut buttons = Vec::from_iter(buttons);
    for button in &mut buttons {
        (button["type"], button["style"]) = (2.into(), 2.into());
    }
    json!([{"type": 1, "components": buttons}])
}
