//! OpenAI Responses, without state on the server: reasoning comes encrypted, and we send it back.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::body::{Fields, Items};
use super::completions::Counts;
use super::draft::{Draft, DraftCall, argument_text};
use super::seam::parse;
use super::seam::{Prompt, Wire, bearer};
use crate::base::message::{Block, Exchange, ToolSpec, Turn};
use crate::config::Model;
use crate::model::failure::{Class, Failure};

pub const WIRE: Wire = Wire {
    name: "openai-responses",
    url: |base| format!("{base}/responses"),
    headers: bearer,
    encode,
    decode,
    done_mark: None,
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ResponsesTool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a RawValue,
    strict: bool,
}

fn encode(body: &mut Fields, model: &Model, prompt: &Prompt) {
    let quirks = body.quirks;
    body.field("store", false);
    if !quirks.no_signed_thinking {
        body.field("include", json!(["reasoning.encrypted_content"]));
    }
    if model.max_output.is_some() {
        body.field("max_output_tokens", prompt.reserve);
    }
    body.tools(
        prompt.tools,
        |ToolSpec {
             name,
             description,
             parameters,
         }| ResponsesTool {
            name,
            description,
            parameters,
            strict: false,
        },
    );
    body.field("instructions", prompt.system);
    body.list("input", |body| {
        for turn in prompt.turns {
            match turn {
                Turn::User { text, images } => user(body, text, images),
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
        body.field("tool_choice", "none");
    }
}

fn user(body: &mut Items, text: &str, images: &[&str]) {
    let mut parts = vec![json!({"type": "input_text", "text": text})];
    parts.extend(
        images
            .iter()
            .map(|name| json!({"type": "input_image", "image_url": body.image_url(name)})),
    );
    body.push(json!({"type": "message", "role": "user", "content": parts}));
}

fn assistant(body: &mut Items, text: &str, thinking: &[&Block], calls: &[Exchange]) {
    for block in thinking {
        if let Block::Thinking {
            thinking_signature: Some(item),
            ..
        } = block
            && let Ok(item) = serde_json::from_str(item)
        {
            body.push(item);
        }
    }
    if !text.is_empty() {
        body.push(json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}));
    }
    for Exchange { id, call, .. } in calls {
        let arguments = call.arguments.to_string();
        body.push(json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": arguments}));
    }
    for Exchange { id, result, .. } in calls {
        body.push(json!({"type": "function_call_output", "call_id": id, "output": result}));
    }
    let images: Vec<&str> = calls
        .iter()
        .flat_map(|call| call.images.iter().copied())
        .collect();
    if !images.is_empty() {
        user(body, "[The images from the tool results above.]", &images);
    }
}

#[derive(Deserialize)]
struct ResponsesEvent {
    r#type: Option<String>,
    delta: Option<Value>,
    item: Option<Value>,
    response: Option<ResponseObject>,
}

#[derive(Deserialize)]
struct ResponseObject {
    status: Option<String>,
    output: Option<Vec<Value>>,
    usage: Option<Counts>,
    error: Option<Value>,
    incomplete_details: Option<Value>,
}

fn decode(draft: &mut Draft, data: &str) -> Result<(), Failure> {
    let event: ResponsesEvent = parse(data)?;
    let delta = event.delta.as_ref().and_then(Value::as_str).unwrap_or("");
    match (event.r#type.as_deref().unwrap_or(""), event.response) {
        ("response.output_text.delta", _) => draft.text(delta),
        ("response.reasoning_summary_text.delta" | "response.reasoning_text.delta", _) => {
            draft.reasoning(delta)
        }
        ("response.refusal.delta", _) => return Err(Class::Refusal.failure("the model refused")),
        ("response.function_call_arguments.delta", _) => draft.bytes += 1, // progress; the item follows whole
        ("response.output_item.done", _) => take_item(draft, event.item.unwrap_or_default()),
        ("response.completed" | "response.incomplete" | "response.failed", Some(response)) => {
            end(draft, response)?
        }
        ("error", _) => return Err(draft.error(data)),
        ("", _) => match parse::<ResponseObject>(data)? {
            whole if whole.status.is_some() || whole.error.is_some() => end(draft, whole)?,
            _ => {}
        },
        _ => {}
    }
    Ok(())
}

fn take_item(draft: &mut Draft, mut item: Value) {
    let field = |name: &str| item[name].as_str().unwrap_or("").to_owned();
    match field("type").as_str() {
        "function_call" => {
            let (id, name) = (field("call_id"), field("name"));
            draft.start_call(DraftCall {
                id,
                name,
                arguments: argument_text(item["arguments"].take()),
                ..DraftCall::default()
            });
        }
        // Without its encrypted content, an item refers to state that the server did not keep.
        "reasoning" if item["encrypted_content"].is_string() => draft.sign(item.to_string()),
        "message" if !draft.said_text => {
            let parts = item["content"].as_array().into_iter().flatten();
            parts.for_each(|part| draft.text(part["text"].as_str().unwrap_or("")));
        }
        _ => {}
    }
}

fn end(draft: &mut Draft, response: ResponseObject) -> Result<(), Failure> {
    if let Some(error) = response.error {
        return Err(draft.error(&error.to_string()));
    }
    if !draft.said_text && draft.calls.is_empty() && draft.thinking.is_empty() {
        response
            .output
            .into_iter()
            .flatten()
            .for_each(|item| take_item(draft, item));
    }
    draft.usage = response.usage.map(Counts::usage);
    draft.done = true;
    let details = response.incomplete_details.unwrap_or_default();
    draft.finish_with(
        match (response.status.as_deref(), details["reason"].as_str()) {
            (Some("failed"), _) => "error",
            (_, Some("content_filter")) => "content_filter",
            (Some("incomplete"), _) | (_, Some(_)) => "length",
            _ => "stop",
        },
    )
}
