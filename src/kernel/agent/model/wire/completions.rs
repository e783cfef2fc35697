//! OpenAI Chat Completions, as OpenAI and its many imitators speak it.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::body::{Fields, Items};
use super::calls::{DraftCall, argument_text};
use super::draft::Draft;
use super::format::{Prompt, WireFormat, bearer, check_weight, skim};
use crate::agent::model::failure::{Class, ModelError};
use crate::agent::model::json::weight;
use crate::base::{Block, Exchange, ToolSpec, Turn, Usage, is_pdf};
use crate::config::Model;
use crate::limits::JSON_VALUES;

/// Gemini's documented stand-in for calls that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(crate) const WIRE: WireFormat = WireFormat {
    name: "openai-completions",
    url: |base| format!("{base}/chat/completions"),
    headers: bearer,
    encode,
    decode,
    done_mark: Some("[DONE]"),
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct CompletionsTool<'a> {
    function: &'a ToolSpec,
}

fn encode(body: &mut Fields, model: &Model, prompt: &Prompt) {
    let quirks = body.quirks;
    if !quirks.no_stream_options {
        body.field("stream_options", json!({"include_usage": true}));
    }
    if quirks.no_reasoning_effort || quirks.skips_thinking {
        body.field("reasoning_effort", "none");
    }
    // Older builds of llama-server know only this.
    if quirks.skips_thinking {
        body.field("chat_template_kwargs", json!({"enable_thinking": false}));
    }
    let cap_name = if quirks.max_completion_tokens {
        "max_completion_tokens"
    } else {
        "max_tokens"
    };
    body.output_cap(cap_name, model, prompt.reserve);
    body.tools(prompt.tools, |function| CompletionsTool { function });
    // One mark shares tools and system among sessions, and one follows the newest message.
    let marks = quirks.needs_cache_marks && !quirks.no_cache_control;
    body.list("messages", |body| {
        body.push(json!({"role": "system", "content": text_content(prompt.system, marks)}));
        for (at, turn) in prompt.turns.iter().enumerate() {
            let marked = marks && at + 1 == prompt.turns.len();
            match turn {
                Turn::User { text, images } => user(body, text, images, marked),
                Turn::Assistant {
                    text,
                    thinking,
                    calls,
                    own,
                    ..
                } => {
                    assistant(body, text, thinking, calls, *own);
                    results(body, calls, marked);
                }
            }
        }
    });
    if prompt.forbid_tools && !prompt.tools.is_empty() && !quirks.no_tool_choice {
        body.field("tool_choice", "none");
    }
}

fn text_part(text: &str, marked: bool) -> Value {
    let mut part = json!({"type": "text", "text": text});
    if marked {
        part["cache_control"] = json!({"type": "ephemeral"});
    }
    part
}

/// A plain string suits every server, but cannot bear a cache mark.
fn text_content(text: &str, marked: bool) -> Value {
    if marked {
        json!([text_part(text, true)])
    } else {
        text.into()
    }
}

fn user(body: &mut Items, text: &str, images: &[&str], marked: bool) {
    if images.is_empty() {
        return body.push(json!({"role": "user", "content": text_content(text, marked)}));
    }
    let mut parts = vec![text_part(text, marked)];
    for name in images {
        parts.push(if is_pdf(name) {
            json!({"type": "file", "file": {"filename": name, "file_data": body.image_url(name)}})
        } else {
            json!({"type": "image_url", "image_url": {"url": body.image_url(name)}})
        });
    }
    body.push(json!({"role": "user", "content": parts}));
}

fn assistant(body: &mut Items, text: &str, thinking: &[&Block], calls: &[Exchange], own: bool) {
    let quirks = body.quirks;
    let mut message = json!({"role": "assistant", "content": text});
    let mut reasoning = String::new();
    for block in thinking {
        if let Block::Thinking {
            thinking,
            thinking_signature,
            ..
        } = block
        {
            reasoning += thinking;
            if let Some(details) = thinking_signature
                .as_ref()
                .and_then(|json| serde_json::from_str(json).ok())
            {
                message["reasoning_details"] = details;
            }
        }
    }
    if quirks.needs_reasoning_content {
        message["reasoning_content"] = reasoning.into();
    } else if quirks.takes_reasoning && !calls.is_empty() && !reasoning.is_empty() {
        message["reasoning"] = reasoning.into();
    }
    let written = calls
        .iter()
        .enumerate()
        .map(|(at, Exchange { id, call, .. })| {
            let function = json!({"name": call.name, "arguments": call.written_arguments().get()});
            let mut written = json!({"id": id, "type": "function", "function": function});
            let stand_in = (quirks.needs_thought_signature && at == 0).then_some(NO_SIGNATURE);
            if let Some(signature) = call
                .thought_signature
                .as_deref()
                .filter(|_| own && !quirks.no_signed_thinking)
                .or(stand_in)
            {
                written["extra_content"] = json!({"google": {"thought_signature": signature}});
            }
            written
        });
    if !calls.is_empty() {
        message["tool_calls"] = written.collect();
    }
    body.push(message);
}

/// Tool messages hold only text, so their images follow in a user message.
fn results(body: &mut Items, calls: &[Exchange], marked: bool) {
    for (at, Exchange { id, result, .. }) in calls.iter().enumerate() {
        let content = text_content(result, marked && at + 1 == calls.len());
        body.push(json!({"role": "tool", "tool_call_id": id, "content": content}));
    }
    let images: Vec<&str> = calls
        .iter()
        .flat_map(|call| call.images.iter().copied())
        .collect();
    if !images.is_empty() {
        if body.quirks.needs_alternation {
            body.push(json!({"role": "assistant", "content": "[Noted.]"}));
        }
        user(
            body,
            "[The images from the tool results above.]",
            &images,
            false,
        );
    }
}

// Any field may be absent or null.
#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Counts>,
    error: Option<IgnoredAny>,
    x_groq: Option<Groq>,
}

/// The only part of a chunk that can take far more memory than its bytes.
#[derive(Deserialize)]
struct UnreadChoices<'a> {
    #[serde(borrow)]
    choices: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Groq {
    usage: Option<Counts>,
    error: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<Delta>,
    message: Option<Delta>,
    finish_reason: Option<String>,
    usage: Option<Counts>,
}

#[derive(Deserialize)]
struct Delta {
    content: Option<Value>,
    reasoning_content: Option<String>,
    reasoning: Option<String>,
    reasoning_details: Option<Vec<Value>>,
    refusal: Option<String>,
    tool_calls: Option<Vec<CallDelta>>,
    function_call: Option<Function>,
}

#[derive(Default, Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    arguments: Option<Box<RawValue>>,
}

/// Also the Responses API's usage, which has the same meaning under other names.
#[derive(Deserialize)]
pub struct Counts {
    prompt_tokens: Option<u32>,
    input_tokens: Option<u32>,
    completion_tokens: Option<u32>,
    output_tokens: Option<u32>,
    total_tokens: Option<u32>,
    prompt_tokens_details: Option<Cached>,
    input_tokens_details: Option<Cached>,
    prompt_cache_hit_tokens: Option<u32>,
}

#[derive(Default, Deserialize)]
struct Cached {
    cached_tokens: Option<u32>,
    cache_write_tokens: Option<u32>,
}

impl Counts {
    pub fn usage(self) -> Usage {
        let cached = self
            .prompt_tokens_details
            .or(self.input_tokens_details)
            .unwrap_or_default();
        let cache_read = cached
            .cached_tokens
            .or(self.prompt_cache_hit_tokens)
            .unwrap_or(0);
        let cache_write = cached.cache_write_tokens.unwrap_or(0);
        let prompt = self.prompt_tokens.or(self.input_tokens).unwrap_or(0);
        // A server that counts cached tokens apart reports fewer prompt tokens than cached ones.
        let input = prompt
            .checked_sub(cache_read.saturating_add(cache_write))
            .unwrap_or(prompt);
        // Gemini and xAI bill reasoning as output, but count it only in the total.
        let total = self.total_tokens.filter(|_| prompt > 0).unwrap_or(0);
        let beyond_prompt = [input, cache_read, cache_write]
            .into_iter()
            .fold(total, u32::saturating_sub);
        let output = self.completion_tokens.or(self.output_tokens).unwrap_or(0);
        Usage {
            input,
            output: output.max(beyond_prompt),
            cache_read,
            cache_write,
        }
    }
}

fn decode(draft: &mut Draft, data: &str) -> Result<(), ModelError> {
    // Nearly every chunk is too short to hold too many values, and is read only once.
    if data.len() > JSON_VALUES {
        skim::<UnreadChoices>(data)?
            .choices
            .map(check_weight)
            .transpose()?;
    }
    let chunk: Chunk = skim(data)?;
    let (mut counts, groq_error) = chunk
        .x_groq
        .map_or((None, None), |groq| (groq.usage, groq.error));
    if chunk.error.or(groq_error).is_some() {
        return Err(draft.error(data));
    }
    if let Some(choice) = chunk.choices.unwrap_or_default().into_iter().next() {
        let whole = choice.delta.is_none() && choice.message.is_some();
        if let Some(delta) = choice.delta.or(choice.message) {
            take_delta(draft, delta, whole)?;
        }
        draft.finish_with(choice.finish_reason.as_deref().unwrap_or(if whole {
            "stop"
        } else {
            ""
        }))?;
        counts = counts.or(choice.usage);
    }
    draft.usage = chunk.usage.or(counts).map(Counts::usage).or(draft.usage);
    Ok(())
}

fn take_delta(draft: &mut Draft, delta: Delta, whole: bool) -> Result<(), ModelError> {
    if let Some(refusal) = delta.refusal.filter(|refusal| !refusal.is_empty()) {
        return Err(Class::Refusal.failure(format!("the model refused: {refusal}")));
    }
    let reasoning = delta
        .reasoning_content
        .filter(|text| !text.is_empty())
        .or(delta.reasoning);
    draft.reasoning(&reasoning.unwrap_or_default());
    delta
        .reasoning_details
        .into_iter()
        .flatten()
        .for_each(|detail| take_detail(draft, detail));
    match delta.content {
        Some(Value::String(text)) => draft.text(&text),
        Some(Value::Array(parts)) => {
            for part in parts {
                let thoughts = part["thinking"].as_array().into_iter().flatten();
                thoughts
                    .for_each(|thought| draft.reasoning(thought["text"].as_str().unwrap_or("")));
                draft.text(part["text"].as_str().unwrap_or(""));
            }
        }
        _ => {}
    }
    let legacy = delta.function_call.map(|function| CallDelta {
        function: Some(function),
        ..CallDelta::default()
    });
    for (at, mut call) in delta
        .tool_calls
        .into_iter()
        .flatten()
        .chain(legacy)
        .enumerate()
    {
        call.index = if whole { Some(at as u64) } else { call.index };
        take_call(draft, call);
        draft.check_size()?;
    }
    Ok(())
}

/// Streamed pieces of one detail are joined; all else is kept as it came.
fn take_detail(draft: &mut Draft, detail: Value) {
    draft.bytes += detail
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| !matches!(name.as_str(), "type" | "format" | "index"))
        .map(|(_, value)| value.to_string().len())
        .sum::<usize>();
    let same =
        |last: &&mut Value| last["type"] == detail["type"] && last["index"] == detail["index"];
    let (Some(Value::Object(last)), Some(fields), None) = (
        draft.details.last_mut().filter(same),
        detail.as_object(),
        detail.get("data"),
    ) else {
        let written = detail.to_string();
        draft.bytes += written.len();
        draft.weight += 1 + weight(&written);
        return draft.details.push(detail);
    };
    for (name, value) in fields
        .iter()
        .filter(|(_, value)| !value.is_null() && *value != "")
    {
        match (name.as_str(), last.get_mut(name), value.as_str()) {
            ("text" | "summary", Some(Value::String(text)), Some(more)) => text.push_str(more),
            (_, Some(held), _) if held == value => {}
            _ => {
                let written = value.to_string();
                draft.bytes += name.len() + written.len();
                draft.weight += 1 + weight(&written);
                last.insert(name.clone(), value.clone());
            }
        }
    }
}

/// Servers leave out, repeat or share indexes and ids, so a new call is told by several signs.
fn take_call(draft: &mut Draft, delta: CallDelta) {
    let Function { name, arguments } = delta.function.unwrap_or_default();
    let (id, name, arguments) = (
        delta.id.unwrap_or_default(),
        name.unwrap_or_default(),
        argument_text(arguments.as_deref()),
    );
    let signature = delta
        .extra_content
        .and_then(|extra| Some(extra["google"]["thought_signature"].as_str()?.to_owned()));
    draft.bytes += signature.as_ref().map_or(0, String::len);
    let current = match delta.index {
        Some(_) => draft
            .calls
            .iter()
            .rposition(|call| call.index == delta.index),
        None => draft
            .calls
            .iter()
            .rposition(|call| !id.is_empty() && call.id == id)
            .or(draft.calls.len().checked_sub(1)),
    };
    let continues = |at: &usize| {
        let call = &draft.calls[*at];
        let other_id = !id.is_empty() && !call.id.is_empty() && id != call.id;
        let brings_more =
            name != call.name || !arguments.is_empty() || (id.is_empty() && delta.index.is_none());
        let finished = || {
            call.arguments.trim_end().ends_with('}')
                && serde_json::from_str::<IgnoredAny>(&call.arguments).is_ok()
        };
        name.is_empty() || call.name.is_empty() || !(other_id || (brings_more && finished()))
    };
    let Some(at) = current.filter(continues) else {
        return draft.start_call(DraftCall {
            index: delta.index,
            id,
            name,
            arguments,
            signature,
        });
    };
    draft.bytes += arguments.len();
    let call = &mut draft.calls[at];
    call.arguments.push_str(&arguments);
    call.signature = call.signature.take().or(signature);
    for (held, new) in [(&mut call.id, id), (&mut call.name, name)] {
        if held.is_empty() {
            draft.bytes += new.len();
            *held = new;
        }
    }
}
