//! Anthropic Messages.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::body::{Fields, Items};
use super::draft::{Draft, DraftCall, argument_text};
use super::seam::parse;
use super::seam::{Headers, Prompt, Wire};
use crate::base::message::{Block, Exchange, ToolSpec, Turn};
use crate::config::Model;
use crate::model::failure::Failure;
use crate::storage::store::mime_type;

pub const WIRE: Wire = Wire {
    name: "anthropic-messages",
    url,
    headers,
    encode,
    decode,
    done_mark: None,
};

/// Anthropic's own SDK takes the base without `/v1`, so gateways document it both ways.
fn url(base: &str) -> String {
    format!("{}/v1/messages", base.strip_suffix("/v1").unwrap_or(base))
}

fn headers(key: Option<&str>) -> Headers {
    let key = key.map(|key| ("x-api-key", key.to_owned()));
    key.into_iter()
        .chain([("anthropic-version", "2023-06-01".to_owned())])
        .collect()
}

#[derive(Serialize)]
struct MessagesTool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

fn encode(body: &mut Fields, _: &Model, prompt: &Prompt) {
    let quirks = body.quirks;
    let mut system = json!({"type": "text", "text": prompt.system});
    if !quirks.no_cache_control {
        // One marker shares tools and system among sessions. The top-level one follows the newest message
        // without changing any of them.
        system["cache_control"] = json!({"type": "ephemeral"});
        body.field("cache_control", json!({"type": "ephemeral"}));
    }
    body.field("max_tokens", prompt.reserve);
    body.tools(
        prompt.tools,
        |ToolSpec {
             name,
             description,
             parameters,
         }| MessagesTool {
            name,
            description,
            input_schema: parameters,
        },
    );
    body.field("system", json!([system]));
    body.list("messages", |body| {
        for turn in prompt.turns {
            match turn {
                Turn::User { text, images } => {
                    let content = text_and_images(body, text, images);
                    body.push(json!({"role": "user", "content": content}));
                }
                Turn::Assistant {
                    text,
                    thinking,
                    calls,
                    ..
                } => assistant(body, text, thinking, calls),
            }
        }
    });
    if prompt.forbid_tools && !prompt.tools.is_empty() && !quirks.no_tool_choice {
        body.field("tool_choice", json!({"type": "none"}));
    }
}

fn text_and_images(body: &mut Items, text: &str, images: &[&str]) -> Vec<Value> {
    let image = |name: &&str| {
        let source =
            json!({"type": "base64", "media_type": mime_type(name), "data": body.image(name)});
        json!({"type": "image", "source": source})
    };
    [json!({"type": "text", "text": text})]
        .into_iter()
        .chain(images.iter().map(image))
        .collect()
}

fn assistant(body: &mut Items, text: &str, thinking: &[&Block], calls: &[Exchange]) {
    let mut content = Vec::new();
    for block in thinking {
        match block {
            Block::Thinking {
                thinking_signature: Some(data),
                redacted: true,
                ..
            } => {
                content.push(json!({"type": "redacted_thinking", "data": data}));
            }
            Block::Thinking {
                thinking,
                thinking_signature: Some(signature),
                ..
            } => {
                content.push(
                    json!({"type": "thinking", "thinking": thinking, "signature": signature}),
                );
            }
            _ => {}
        }
    }
    if !text.is_empty() {
        content.push(json!({"type": "text", "text": text}));
    }
    let mut results = Vec::new();
    for Exchange {
        id,
        call,
        result,
        is_error,
        images,
    } in calls
    {
        content.push(
            json!({"type": "tool_use", "id": id, "name": call.name, "input": call.arguments}),
        );
        let result = if images.is_empty() {
            json!(result)
        } else {
            text_and_images(body, result, images).into()
        };
        results.push(json!({"type": "tool_result", "tool_use_id": id, "content": result, "is_error": is_error}));
    }
    body.push(json!({"role": "assistant", "content": content}));
    if !results.is_empty() {
        body.push(json!({"role": "user", "content": results}));
    }
}

/// An event, or a whole message from a server that does not stream.
#[derive(Deserialize)]
struct MessagesEvent {
    r#type: Option<String>,
    index: Option<u64>,
    message: Option<Value>,
    content_block: Option<Content>,
    delta: Option<Content>,
    content: Option<Vec<Content>>,
    stop_reason: Option<String>,
    usage: Option<Value>,
    error: Option<Value>,
}

/// A block or a delta: their fields have the same names.
#[derive(Deserialize)]
struct Content {
    r#type: Option<String>,
    text: Option<String>,
    thinking: Option<String>,
    signature: Option<String>,
    data: Option<String>,
    id: Option<String>,
    name: Option<String>,
    input: Option<Value>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

fn decode(draft: &mut Draft, data: &str) -> Result<(), Failure> {
    let event: MessagesEvent = parse(data)?;
    match event.r#type.as_deref().unwrap_or("") {
        _ if event.error.is_some() => return Err(draft.error(data)),
        "message_start" => count(draft, &event.message.unwrap_or_default()["usage"]),
        "content_block_start" | "content_block_delta" | "message_delta" | "message" => {
            for content in event
                .content
                .into_iter()
                .flatten()
                .chain(event.content_block)
                .chain(event.delta)
            {
                take(draft, event.index, content)?;
            }
            count(draft, &event.usage.unwrap_or_default());
            draft.finish_with(event.stop_reason.as_deref().unwrap_or(""))?;
            draft.done = event.stop_reason.is_some();
        }
        "message_stop" => draft.done = true,
        _ => {}
    }
    Ok(())
}

fn take(draft: &mut Draft, index: Option<u64>, content: Content) -> Result<(), Failure> {
    match content.r#type.as_deref().unwrap_or("") {
        "text" | "text_delta" => draft.text(&content.text.unwrap_or_default()),
        "thinking" | "thinking_delta" | "signature_delta" => {
            draft.reasoning(&content.thinking.unwrap_or_default());
            if let Some(signature) = content.signature.filter(|signature| !signature.is_empty()) {
                draft.sign(signature);
            }
        }
        "redacted_thinking" => {
            draft.bytes += content.data.as_ref().map_or(1, String::len);
            draft.thinking.push(Block::Thinking {
                thinking: String::new(),
                thinking_signature: content.data,
                redacted: true,
            });
        }
        "tool_use" => {
            let input = content
                .input
                .filter(|input| *input != json!({}))
                .unwrap_or_default();
            let (id, name) = (
                content.id.unwrap_or_default(),
                content.name.unwrap_or_default(),
            );
            draft.start_call(DraftCall {
                index,
                id,
                name,
                arguments: argument_text(input),
                signature: None,
            });
        }
        "input_json_delta" => {
            if let (Some(call), Some(json)) = (
                draft.calls.iter_mut().rfind(|c| c.index == index),
                content.partial_json,
            ) {
                draft.bytes += json.len();
                call.arguments.push_str(&json);
            }
        }
        _ => {}
    }
    draft.finish_with(content.stop_reason.as_deref().unwrap_or(""))
}

/// Counts are cumulative, so each one given replaces the one before.
fn count(draft: &mut Draft, counts: &Value) {
    if counts.is_object() {
        let usage = draft.usage.get_or_insert_default();
        let fields = [
            ("input_tokens", &mut usage.input),
            ("output_tokens", &mut usage.output),
            ("cache_read_input_tokens", &mut usage.cache_read),
            ("cache_creation_input_tokens", &mut usage.cache_write),
        ];
        for (name, held) in fields {
            *held = counts[name]
                .as_u64()
                .and_then(|count| count.try_into().ok())
                .unwrap_or(*held);
        }
    }
}
