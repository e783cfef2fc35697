//! The wire format of Anthropic Messages. It only encodes requests and decodes replies, and stores and
//! touches nothing.

#[cfg(test)]
mod tests;

use peacrab::agent::model::ModelError;
use peacrab::agent::model::wire::{
    Draft, DraftCall, Fields, Headers, Items, Prompt, WireFormat, argument_text, parse, skim,
};
use peacrab::base::{Block, Exchange, ReplyPart, Turn, is_pdf, mime_type};
use peacrab::config::Model;
use peacrab::extension::Rows;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub const ROWS: Rows = &[&WireFormat {
    name: "anthropic-messages",
    url,
    headers,
    encode,
    decode,
    done_mark: None,
}];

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
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a RawValue,
}

fn encode(body: &mut Fields, model: &Model, prompt: &Prompt) {
    let quirks = body.quirks;
    let mut system = json!({"type": "text", "text": prompt.system});
    if !quirks.no_cache_control {
        // One marker shares tools and system among sessions. The top-level one follows the newest message
        // without changing any of them.
        system["cache_control"] = json!({"type": "ephemeral"});
        body.field("cache_control", json!({"type": "ephemeral"}));
    }
    body.output_cap("max_tokens", model, prompt.reserve);
    body.tools(prompt.tools, |tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.parameters,
    });
    body.field("system", json!([system]));
    body.list("messages", |body| {
        for turn in prompt.turns {
            match turn {
                Turn::User { text, images } => {
                    let content = text_and_images(body, text, images);
                    body.push(json!({"role": "user", "content": content}));
                }
                Turn::Assistant { parts, calls, .. } => {
                    assistant(body, parts, calls);
                    results(body, calls);
                }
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
        json!({"type": if is_pdf(name) { "document" } else { "image" }, "source": source})
    };
    [json!({"type": "text", "text": text})]
        .into_iter()
        .chain(images.iter().map(image))
        .collect()
}

#[derive(Serialize)]
#[serde(tag = "role", rename = "assistant")]
struct SentReply<'a> {
    content: Vec<SentBlock<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum SentBlock<'a> {
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    RedactedThinking {
        data: &'a str,
    },
    Text {
        text: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: Box<RawValue>,
    },
}

fn assistant(body: &mut Items, parts: &[ReplyPart], calls: &[Exchange]) {
    let mut content = Vec::new();
    for part in parts {
        content.push(match part {
            ReplyPart::Thinking(Block::Thinking {
                thinking_signature: Some(data),
                redacted: true,
                ..
            }) => SentBlock::RedactedThinking { data },
            ReplyPart::Thinking(Block::Thinking {
                thinking,
                thinking_signature: Some(signature),
                ..
            }) => SentBlock::Thinking {
                thinking,
                signature,
            },
            ReplyPart::Thinking(_) => continue,
            ReplyPart::Text(text, _) => SentBlock::Text { text },
            ReplyPart::Call(at, _) => {
                let Exchange { id, call, .. } = &calls[*at];
                SentBlock::ToolUse {
                    id,
                    name: &call.name,
                    input: call.written_arguments(),
                }
            }
        });
    }
    body.push(SentReply { content });
}

/// A result that is an error may hold only text, so its images follow the results.
fn results(body: &mut Items, calls: &[Exchange]) {
    let mut content = Vec::new();
    for call in calls {
        let result = if call.images.is_empty() || call.is_error {
            json!(call.result)
        } else {
            text_and_images(body, &call.result, &call.images).into()
        };
        content.push(json!({"type": "tool_result", "tool_use_id": call.id, "content": result, "is_error": call.is_error}));
    }
    for failed in calls
        .iter()
        .filter(|call| call.is_error && !call.images.is_empty())
    {
        let caption = format!("[The images from the tool result {}.]", failed.id);
        content.extend(text_and_images(body, &caption, &failed.images));
    }
    if !content.is_empty() {
        body.push(json!({"role": "user", "content": content}));
    }
}

/// An event, or a whole message from a server that does not stream.
#[derive(Deserialize)]
struct Event<'a> {
    r#type: Option<String>,
    index: Option<u64>,
    message: Option<MessageStart>,
    content_block: Option<Content>,
    delta: Option<Content>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    stop_reason: Option<String>,
    usage: Option<Counts>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a message")]
struct MessageStart {
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Counts {
    input_tokens: Option<u32>,
    output_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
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
    input: Option<Box<RawValue>>,
    partial_json: Option<String>,
    stop_reason: Option<String>,
}

fn decode(draft: &mut Draft, data: &str) -> Result<(), ModelError> {
    // A gateway's error may have text where an event has its message.
    let event: Event = skim(data).map_err(|_| draft.error(data))?;
    draft.has_order = true;
    match event.r#type.as_deref().unwrap_or("") {
        _ if event.error.is_some() => return Err(draft.error(data)),
        "message_start" => count(draft, event.message.and_then(|message| message.usage)),
        "content_block_start" | "content_block_delta" | "message_delta" | "message" => {
            let whole: Vec<Content> = event.content.map(parse).transpose()?.unwrap_or_default();
            for content in whole
                .into_iter()
                .chain(event.content_block)
                .chain(event.delta)
            {
                take(draft, event.index, content)?;
            }
            count(draft, event.usage);
            draft.finish_with(event.stop_reason.as_deref().unwrap_or(""))?;
            draft.done = event.stop_reason.is_some();
        }
        "content_block_stop" => draft.is_thinking = false,
        "message_stop" => draft.done = true,
        _ => {}
    }
    Ok(())
}

fn take(draft: &mut Draft, index: Option<u64>, content: Content) -> Result<(), ModelError> {
    let kind = content.r#type.as_deref().unwrap_or("");
    draft.text_ended |= kind == "text";
    draft.is_thinking |= kind == "thinking";
    match kind {
        "text" | "text_delta" => draft.text(&content.text.unwrap_or_default()),
        "thinking" | "thinking_delta" | "signature_delta" => {
            draft.reasoning(&content.thinking.unwrap_or_default());
            if let Some(signature) = content.signature.filter(|signature| !signature.is_empty()) {
                draft.sign(signature);
            }
        }
        "redacted_thinking" => {
            draft.bytes += content.data.as_ref().map_or(1, String::len);
            draft.start_thinking(Block::Thinking {
                thinking: String::new(),
                thinking_signature: content.data,
                redacted: true,
            });
        }
        "tool_use" => {
            // In a stream, an empty object stands here until the deltas come.
            let is_placeholder =
                |input: &RawValue| input.get().trim_matches(['{', '}']).trim().is_empty();
            let input = content.input.filter(|input| !is_placeholder(input));
            draft.start_call(DraftCall {
                index,
                id: content.id.unwrap_or_default(),
                name: content.name.unwrap_or_default(),
                arguments: argument_text(input.as_deref()),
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
fn count(draft: &mut Draft, counts: Option<Counts>) {
    let Some(counts) = counts else { return };
    let usage = draft.usage.get_or_insert_default();
    usage.input = counts.input_tokens.unwrap_or(usage.input);
    usage.output = counts.output_tokens.unwrap_or(usage.output);
    usage.cache_read = counts.cache_read_input_tokens.unwrap_or(usage.cache_read);
    usage.cache_write = counts
        .cache_creation_input_tokens
        .unwrap_or(usage.cache_write);
}
