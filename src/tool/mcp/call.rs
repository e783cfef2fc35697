//! One call of an MCP tool, and its result as a model is shown it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::base::message::{Call, text_of};
use crate::base::text;
use crate::limits::IMAGES_PER_MESSAGE;
use crate::tool::context::Context;
use crate::tool::gate::Action;
use crate::tool::outcome::Outcome;

pub fn action(call: &Call) -> Action {
    let (name, arguments) = (call.name.clone(), call.arguments.clone());
    Action::new(move |context| {
        let wait = context.config.limits.exec_seconds;
        let result = context
            .toolbox
            .mcp
            .call(&name, arguments, wait, context.cancel)?;
        Ok(outcome(context, &result))
    })
}

fn outcome(context: &Context, result: &Value) -> Outcome {
    let (mut texts, mut files) = (Vec::new(), Vec::new());
    for part in result["content"].as_array().into_iter().flatten() {
        let part = part.get("resource").unwrap_or(part);
        let data = part["data"]
            .as_str()
            .or(part["blob"].as_str())
            .filter(|_| files.len() < IMAGES_PER_MESSAGE);
        let stored = data.and_then(|data| {
            context
                .toolbox
                .store
                .put(&BASE64_STANDARD.decode(data).ok()?[..], "bin")
                .ok()
        });
        match (part["text"].as_str(), stored, part["uri"].as_str()) {
            (Some(text), ..) => texts.push(text.to_owned()),
            (_, Some(stored), _) => files.push(stored.reference()),
            (.., Some(uri)) => texts.push(format!("[resource: {uri}]")),
            _ => texts.push(format!("[content of type {} left out]", part["type"])),
        }
    }
    if let Some(structured) = result.get("structuredContent").filter(|_| texts.is_empty()) {
        texts.push(structured.to_string());
    }
    let text = texts.join("\n");
    let mut outcome = context.say(&text, text::size(text.len() as u64));
    if result["isError"] == true {
        outcome.details.summary = text::preview(&text_of(&outcome.content), 200);
        outcome.details.hint = Some("Check the arguments before retrying.".into());
    }
    outcome.content.extend(files);
    outcome
}
