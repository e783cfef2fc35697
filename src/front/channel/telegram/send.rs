//! Sending one part of a letter.

use serde_json::{Value, json};

use super::api::{BotApi, Refusal};
use super::markup;
use super::place::Thread;
use crate::front::channel::seam::Part;

/// Follows a group that has become a supergroup, and leaves a topic that has been deleted.
pub fn send(api: &BotApi, mut thread: Thread, part: &Part) -> Result<(), Refusal> {
    let mut redirections = 0..2;
    loop {
        match send_to(api, thread, part) {
            Err(Refusal {
                migrated_to: Some(id),
                ..
            }) if redirections.next().is_some() => thread.id = id,
            Err(refusal)
                if refusal.description.contains("thread not found") && thread.topic.is_some() =>
            {
                thread.topic = None
            }
            sent => return sent.map(drop),
        }
    }
}

fn send_to(api: &BotApi, thread: Thread, part: &Part) -> Result<Value, Refusal> {
    let message = |text: &str| {
        let mut message = thread.address();
        // A preview would make Telegram fetch any address that the model was talked into writing.
        (message["text"], message["link_preview_options"]) =
            (text.into(), json!({"is_disabled": true}));
        message
    };
    match part {
        Part::Markdown(text) => {
            let mut rich = message(&markup::to_html(text));
            rich["parse_mode"] = "HTML".into();
            match api.call("sendMessage", &rich) {
                Err(Refusal {
                    code: 400,
                    migrated_to: None,
                    ..
                }) => api.call("sendMessage", &message(text)),
                sent => sent,
            }
        }
        Part::Verbatim { text, approval_id } => {
            let mut plain = message(text);
            if let Some(id) = approval_id {
                let button = |label, verdict| json!({"text": label, "callback_data": format!("{verdict}:{id}")});
                let buttons = [button("Approve", "approve"), button("Deny", "deny")];
                plain["reply_markup"] = json!({"inline_keyboard": [buttons]});
            }
            api.call("sendMessage", &plain)
        }
        // As a document, so that Telegram does not recompress it.
        Part::File { name, content } => {
            api.upload("sendDocument", &thread.address(), "document", name, content)
        }
    }
}
