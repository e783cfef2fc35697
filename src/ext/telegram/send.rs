//! Sending one part of a message.

use serde_json::{Value, json};

use super::api::BotApi;
use super::thread::Thread;
use crate::ext::channels::{ApiError, Part, markup, words};

/// Follows a group that has become a supergroup, and leaves a topic that has been deleted.
pub fn send(api: &BotApi, mut thread: Thread, part: &Part) -> Result<(), ApiError> {
    let mut redirections = 0..2;
    loop {
        let Err(error) = send_to(api, thread, part) else {
            return Ok(());
        };
        match migrated_to(&error) {
            Some(id) if redirections.next().is_some() => thread.id = id,
            _ if error.description.contains("thread not found") && thread.topic.is_some() => {
                thread.topic = None
            }
            _ => return Err(error),
        }
    }
}

fn migrated_to(error: &ApiError) -> Option<i64> {
    error.body["parameters"]["migrate_to_chat_id"].as_i64()
}

fn send_to(api: &BotApi, thread: Thread, part: &Part) -> Result<Value, ApiError> {
    let message = |text: &str| {
        let mut message = thread.address();
        // A preview would make Telegram fetch any address that the model was talked into writing.
        (message["text"], message["link_preview_options"]) =
            (text.into(), json!({"is_disabled": true}));
        message
    };
    match part {
        Part::Markdown(text) => {
            let mut rich = message(&markup::to_html(text, "\n"));
            rich["parse_mode"] = "HTML".into();
            match api.call("sendMessage", &rich) {
                Err(error) if error.status == 400 && migrated_to(&error).is_none() => {
                    api.call("sendMessage", &message(text))
                }
                sent => sent,
            }
        }
        Part::Verbatim { text, approval } => {
            let mut plain = message(text);
            if let Some(approval) = approval {
                let buttons: Vec<_> = words::buttons(approval)
                    .map(|(label, data)| json!({"text": label, "callback_data": data}))
                    .collect();
                plain["reply_markup"] = json!({"inline_keyboard": [buttons]});
            }
            api.call("sendMessage", &plain)
        }
        // As a document, so that Telegram does not recompress it.
        Part::File { name, content } => api.send_document(&thread.address(), name, content),
    }
}
