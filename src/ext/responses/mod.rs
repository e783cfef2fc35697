//! The wire format of OpenAI Responses, without state on the server: reasoning comes encrypted, and we
//! send it back.
//!
//! It only encodes requests and decodes replies, and stores and touches nothing.

use peacrab::agent::model::wire::{
    Counts, Draft, DraftCall, Fields, Items, Prompt, WireFormat, argument_text, bearer, parse, skim,
};
use peacrab::agent::model::{Class, ModelError, field};
use peacrab::base::{Block, Exchange, ItemMarks, ReplyPart, ReplySlot, Turn, is_pdf};
use peacrab::config::Model;
use peacrab::extension::Rows;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

pub const ROWS: Rows = &[&WireFormat {
    name: "openai-responses",
    url: |base| format!("{base}/responses"),
    headers: bearer,
    encode,
    decode,
    done_mark: None,
}];

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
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
    body.output_cap("max_output_tokens", model, prompt.reserve);
    body.tools(prompt.tools, |tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.parameters,
        strict: false,
    });
    body.field("instructions", prompt.system);
    body.list("input", |body| {
        for turn in prompt.turns {
            match turn {
                Turn::User { text, images } => user(body, text, images),
                Turn::Assistant { parts, calls, .. } => assistant(body, parts, calls),
            }
        }
    });
    if prompt.forbid_tools && !prompt.tools.is_empty() && !quirks.no_tool_choice {
        body.field("tool_choice", "none");
    }
}

fn user(body: &mut Items, text: &str, images: &[&str]) {
    let mut parts = vec![json!({"type": "input_text", "text": text})];
    parts.extend(images.iter().map(|name| {
        if is_pdf(name) {
            json!({"type": "input_file", "filename": name, "file_data": body.image_url(name)})
        } else {
            json!({"type": "input_image", "image_url": body.image_url(name)})
        }
    }));
    body.push(json!({"type": "message", "role": "user", "content": parts}));
}

#[derive(Serialize)]
struct SentItem<'a, T> {
    #[serde(flatten)]
    marks: &'a ItemMarks,
    #[serde(flatten)]
    rest: T,
}

fn assistant(body: &mut Items, parts: &[ReplyPart], calls: &[Exchange]) {
    for part in parts {
        match part {
            ReplyPart::Thinking(Block::Thinking {
                thinking_signature: Some(item),
                ..
            }) => {
                if let Ok(item) = serde_json::from_str::<&RawValue>(item) {
                    body.push(item);
                }
            }
            ReplyPart::Thinking(_) => {}
            ReplyPart::Text(text, marks) => {
                let content = [json!({"type": "output_text", "text": text, "annotations": []})];
                let rest = json!({"type": "message", "role": "assistant", "content": content});
                body.push(SentItem { marks, rest });
            }
            ReplyPart::Call(at, marks) => {
                let Exchange { id, call, .. } = &calls[*at];
                let arguments = call.written_arguments();
                let rest = json!({"type": "function_call", "call_id": id, "name": call.name, "arguments": arguments.get()});
                body.push(SentItem { marks, rest });
            }
        }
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
struct Event<'a> {
    r#type: Option<String>,
    #[serde(borrow)]
    delta: Option<&'a RawValue>,
    item: Option<&'a RawValue>,
    response: Option<ResponseObject<'a>>,
}

#[derive(Deserialize)]
struct ResponseObject<'a> {
    status: Option<String>,
    #[serde(borrow)]
    output: Option<&'a RawValue>,
    usage: Option<Counts>,
    error: Option<&'a RawValue>,
    incomplete_details: Option<Incomplete>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct OutputItem<'a> {
    r#type: Option<String>,
    id: Option<String>,
    status: Option<String>,
    phase: Option<String>,
    call_id: Option<String>,
    name: Option<String>,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
    encrypted_content: Option<&'a RawValue>,
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct OutputPart {
    text: Option<String>,
    refusal: Option<String>,
}

fn decode(draft: &mut Draft, data: &str) -> Result<(), ModelError> {
    let event: Event = skim(data)?;
    let delta: String = field(event.delta).unwrap_or_default();
    draft.has_order = true;
    match (
        event.r#type.as_deref().unwrap_or(""),
        event.item,
        event.response,
    ) {
        ("response.output_text.delta", ..) => draft.text(&delta),
        ("response.reasoning_summary_text.delta" | "response.reasoning_text.delta", ..) => {
            draft.reasoning(&delta)
        }
        ("response.refusal.delta", ..) => return Err(Class::Refusal.failure("the model refused")),
        ("response.function_call_arguments.delta", ..) => draft.bytes += 1, // progress; the item follows whole
        ("response.output_item.added", Some(item), _) => {
            draft.is_thinking = parse::<OutputItem>(item)?.r#type.as_deref() == Some("reasoning")
        }
        ("response.output_item.done", Some(item), _) => take_item(draft, item)?,
        ("response.completed" | "response.incomplete" | "response.failed", _, Some(response)) => {
            end(draft, response)?
        }
        ("error", ..) => return Err(draft.error(data)),
        ("", ..) => match skim::<ResponseObject>(data)? {
            whole if whole.status.is_some() || whole.error.is_some() => end(draft, whole)?,
            _ => {}
        },
        _ => {}
    }
    Ok(())
}

fn take_item(draft: &mut Draft, whole: &RawValue) -> Result<(), ModelError> {
    let item: OutputItem = parse(whole)?;
    let marks = ItemMarks {
        id: item.id,
        status: item.status,
        phase: item.phase,
    };
    draft.is_thinking = false;
    match item.r#type.as_deref().unwrap_or("") {
        "function_call" => {
            draft.start_call(DraftCall {
                id: item.call_id.unwrap_or_default(),
                name: item.name.unwrap_or_default(),
                arguments: argument_text(item.arguments),
                ..DraftCall::default()
            });
            draft.mark(marks);
        }
        "reasoning" if item.encrypted_content.is_some() => draft.sign(whole.get().to_owned()),
        // Without its encrypted content, an item refers to state that the server did not keep.
        "reasoning" => draft.lost_reasoning = true,
        "message" => take_message(draft, item.content, marks)?,
        _ => {}
    }
    draft.check_size()
}

fn take_message(
    draft: &mut Draft,
    content: Option<&RawValue>,
    marks: ItemMarks,
) -> Result<(), ModelError> {
    let is_open = |draft: &Draft| {
        !draft.text_ended && matches!(draft.layout.last(), Some(ReplySlot::Text { .. }))
    };
    // Some servers end all items together, so the text may have streamed before another item.
    let unmarked = |slot: &ReplySlot| matches!(slot, ReplySlot::Text { item, .. } if *item == ItemMarks::default());
    let streamed = is_open(draft) || (!draft.text_ended && draft.layout.iter().any(unmarked));
    if !streamed {
        let parts: Vec<OutputPart> = content.map(parse).transpose()?.unwrap_or_default();
        for OutputPart { text, refusal } in parts {
            if let Some(refusal) = refusal.filter(|refusal| !refusal.is_empty()) {
                return Err(Class::Refusal.failure(format!("the model refused: {refusal}")));
            }
            draft.text(&text.unwrap_or_default());
        }
    }
    if is_open(draft) {
        draft.mark(marks);
    }
    (draft.text_ended, draft.paragraph_ended) = (true, true);
    Ok(())
}

fn end(draft: &mut Draft, response: ResponseObject) -> Result<(), ModelError> {
    if let Some(error) = response.error {
        return Err(draft.error(error.get()));
    }
    if let Some(output) = response.output.filter(|_| draft.layout.is_empty()) {
        for item in parse::<Vec<&RawValue>>(output)? {
            take_item(draft, item)?;
        }
    }
    draft.usage = response.usage.map(Counts::usage);
    draft.done = true;
    let reason = response
        .incomplete_details
        .and_then(|details| details.reason);
    draft.finish_with(match (response.status.as_deref(), reason.as_deref()) {
        (Some("failed" | "cancelled"), _) => "error",
        (_, Some("content_filter")) => "content_filter",
        (Some("incomplete"), _) | (_, Some(_)) => "length",
        _ => "stop",
    })
}
