//! `/v1/chat/completions` and `/v1/models`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use peacrab::agent::{Hub, Incoming, Label, entry};
use peacrab::base::{
    Assistant, Block, Code, Error, Event, Message, Result, RunResult, TextOr, User, Written, clock,
    invalid, mask, text,
};
use peacrab::http::{Body, Emit, HttpRequest, Image, Response, events, uploads};
use peacrab::limits::RECENT_IMAGES;
use peacrab::queue::{Quote, RunHandle, RunMode, shutting_down};
use peacrab::sandbox::Principal;
use peacrab::sys;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::limits::CLIENT_HISTORY_BYTES;
use super::shape::{ReplyShape, ResponseFormat};
use super::source::{self, OpenAiClient};

/// This protocol cannot take text back, so a retry after partial text is marked.
const STARTING_OVER: &str = "\n\n[The reply was interrupted, and starts over.]\n\n";

const DONE: &str = "data: [DONE]\n\n";

/// The fields that are honoured or refused. Clients send others unasked, such as sampling options
/// and their own tools, so those cannot be refused. The response names them as `ignored`.
const HONOURED: [&str; 12] = [
    "model",
    "messages",
    "stream",
    "stream_options",
    "user",
    "tool_choice",
    "function_call",
    "n",
    "response_format",
    "stop",
    "logprobs",
    "modalities",
];

#[derive(Deserialize)]
struct Completion<'a> {
    model: Option<String>,
    #[serde(borrow)]
    messages: Vec<ClientMessage<'a>>,
    stream: Option<bool>,
    stream_options: Option<StreamOptions>,
    user: Option<String>,
    #[serde(borrow)]
    tool_choice: Option<TextOr<'a, IgnoredAny>>,
    #[serde(borrow)]
    function_call: Option<TextOr<'a, IgnoredAny>>,
    n: Option<u32>,
    response_format: Option<ResponseFormat>,
    #[serde(borrow)]
    stop: Option<TextOr<'a, Vec<String>>>,
    logprobs: Option<bool>,
    modalities: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

#[derive(Deserialize)]
struct ClientMessage<'a> {
    role: String,
    #[serde(borrow)]
    content: Option<TextOr<'a, Vec<ContentPart<'a>>>>,
}

#[derive(Deserialize)]
struct ContentPart<'a> {
    text: Option<String>,
    #[serde(borrow)]
    image_url: Option<TextOr<'a, ImageUrl<'a>>>,
}

#[derive(Deserialize)]
struct ImageUrl<'a> {
    #[serde(borrow)]
    url: Cow<'a, str>,
}

fn model_names(hub: &Hub) -> Vec<String> {
    let config = hub.config();
    let agents = config.agents.iter().filter(|(_, agent)| agent.enabled.0);
    let named = agents.map(|(id, _)| format!("peacrab/{id}"));
    ["peacrab".to_owned()].into_iter().chain(named).collect()
}

fn described(name: &str) -> Value {
    json!({"id": name, "object": "model", "created": 0, "owned_by": "peacrab"})
}

pub fn models(hub: &Hub) -> Response {
    let models: Vec<Value> = model_names(hub)
        .iter()
        .map(|name| described(name))
        .collect();
    Response::json(&json!({"object": "list", "data": models}))
}

pub fn model(hub: &Hub, name: &str) -> Result<Response> {
    if !model_names(hub).iter().any(|known| known == name) {
        return Err(Code::UnknownAgent.error("There is no such model. GET /v1/models lists them."));
    }
    Ok(Response::json(&described(name)))
}

pub fn complete(hub: &Arc<Hub>, caller: &Principal, request: &HttpRequest) -> Result<Response> {
    let mut completion: Completion = request.json()?;
    let ignored = ignored_fields(request)?;
    let stop = match completion.stop.take() {
        None => Vec::new(),
        Some(TextOr::Text(sequence)) => vec![sequence.into_owned()],
        Some(TextOr::Other(sequences)) => sequences,
    };
    let shape = ReplyShape::new(completion.response_format.as_ref(), stop)?;
    let handle = entry::submit(hub, caller, incoming(hub, &completion, &shape)?)?;
    let model = completion.model.unwrap_or("peacrab".into());
    let mut frame = json!({"id": format!("chatcmpl-{}", handle.id), "created": clock::now() / 1000, "model": model});
    if !ignored.is_empty() {
        frame["ignored"] = ignored.into();
    }
    if completion.stream != Some(true) {
        return Ok(Response::after_run(handle, None, move |result| {
            buffered(frame.clone(), &shape, result)
        }));
    }
    let with_usage = completion
        .stream_options
        .is_some_and(|options| options.include_usage == Some(true));
    let silence = hub.config().limits.waiting_seconds.0;
    Ok(Response::new(
        events::SSE,
        Body::Stream(Box::new(move |send| {
            stream(&handle, frame, &shape, with_usage, silence, send)
        })),
    ))
}

fn ignored_fields(request: &HttpRequest) -> Result<Vec<String>> {
    let fields: BTreeMap<String, Option<IgnoredAny>> = request.json()?;
    let given = fields
        .into_iter()
        .filter_map(|(name, value)| value.map(|_| name));
    let ignored = given.filter(|name| !HONOURED.contains(&name.as_str()));
    Ok(ignored.map(|name| text::preview(&name, 64)).collect())
}

/// Open WebUI asks the chat's model for titles, tags, follow-ups and search terms. Only the words
/// of its templates tell these from a user's message. Its template for documents, which does
/// carry a user's question, begins alike and ends otherwise.
fn is_housekeeping(message: &str) -> bool {
    let message = message.trim();
    let about_a_chat = message.starts_with("### Task:") && message.ends_with("</chat_history>");
    about_a_chat
        || message.starts_with("### Task:\nYou are an autocompletion system")
        || message.starts_with("Your task is to reflect the speaker's likely facial expression")
}

fn incoming(hub: &Hub, completion: &Completion, shape: &ReplyShape) -> Result<Incoming> {
    let agent_id = match completion.model.as_deref().unwrap_or("peacrab") {
        "peacrab" => None,
        other => Some(other.strip_prefix("peacrab/").ok_or_else(|| {
            Code::UnknownAgent.error("`model` must be peacrab or peacrab/<agentId>.")
        })?),
    };
    let choices = [&completion.tool_choice, &completion.function_call];
    let mut choices = choices.into_iter().flatten();
    let is = |choice: &TextOr<_>, wanted| matches!(choice, TextOr::Text(word) if word == wanted);
    let forbids_tools = choices.clone().any(|choice| is(choice, "none"));
    if !choices.all(|choice| is(choice, "auto") || is(choice, "none")) {
        return Err(invalid(
            "peacrab runs its own tools and never calls a client's. Remove tool_choice, or set it to auto.",
        ));
    }
    if completion.n.is_some_and(|choices| choices != 1) {
        return Err(invalid("`n` must be 1: the agent gives one reply."));
    }
    if completion.logprobs == Some(true) {
        return Err(invalid("The agent has no `logprobs`. Leave it out."));
    }
    if completion
        .modalities
        .iter()
        .flatten()
        .any(|kind| kind != "text")
    {
        return Err(invalid("`modalities` may only be text."));
    }
    let (system, spoken): (Vec<_>, Vec<_>) = completion
        .messages
        .iter()
        .partition(|said| matches!(said.role.as_str(), "system" | "developer"));
    let Some((newest, earlier)) = spoken
        .split_last()
        .filter(|(newest, _)| newest.role == "user")
    else {
        return Err(invalid("The last message must have the role `user`."));
    };
    let instructions = system
        .iter()
        .map(|said| match parts(said)? {
            (words, images) if images.is_empty() => Ok(words),
            _ => Err(invalid(
                "A system message holds only text. Put images in a user message.",
            )),
        })
        .chain(shape.instruction.clone().map(Ok))
        .collect::<Result<Vec<_>>>()?
        .join("\n\n");
    entry::check_size(&hub.config(), &instructions)?;
    let (message, images) = parts(newest)?;
    let mode = if earlier.is_empty() && is_housekeeping(&message) {
        RunMode::Housekeeping
    } else if forbids_tools {
        RunMode::WithoutTools
    } else {
        RunMode::Agent
    };
    // A request for a title or the like is no part of the user's conversation.
    let user = completion
        .user
        .clone()
        .filter(|user| !user.is_empty() && mode != RunMode::Housekeeping);
    let files = uploads::store_images(hub, &images)?;
    let history = user.is_none().then(|| history(hub, earlier)).transpose()?;
    let origin = source::KIND.origin(&OpenAiClient {
        instructions: mask(instructions.trim()),
        history: history.and_then(|history| to_raw_value(&history).ok()),
        mode,
    });
    let channel = Label {
        name: "openai".into(),
        peer: Some(user.unwrap_or_else(|| sys::random_hex(8))),
        ..Label::default()
    };
    let message = if message.trim().is_empty() && !images.is_empty() {
        "[An image.]".into()
    } else {
        message
    };
    Ok(Incoming {
        agent_id: agent_id.map(str::to_owned),
        channel: Some(channel),
        files,
        ..Incoming::new(origin, message)
    })
}

fn parts<'a>(said: &'a ClientMessage) -> Result<(String, Vec<Image<'a>>)> {
    let parts = match &said.content {
        Some(TextOr::Other(parts)) => parts,
        Some(TextOr::Text(text)) => return Ok((text.to_string(), Vec::new())),
        None => return Ok(Default::default()),
    };
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for part in parts {
        let url = part
            .image_url
            .as_ref()
            .map(|(TextOr::Text(url) | TextOr::Other(ImageUrl { url }))| url);
        match (
            part.text.as_deref(),
            url.and_then(|url| url.strip_prefix("data:")?.split_once(";base64,")),
        ) {
            (Some(text), _) => texts.push(text),
            (_, Some((mime_type, data))) => images.push(Image {
                mime_type: mime_type.to_owned(),
                data: Cow::Borrowed(data),
            }),
            _ => {
                return Err(invalid(
                    "A content part must be text, or an image as a base64 data URL. Links are not fetched.",
                ));
            }
        }
    }
    Ok((texts.join("\n"), images))
}

fn history(hub: &Hub, earlier: &[&ClientMessage]) -> Result<Vec<Message>> {
    let (mut history, mut bytes, mut images_seen) = (Vec::new(), 0, 0);
    for said in earlier.iter().rev() {
        let (words, images) = parts(said)?;
        bytes += words.len() + 100;
        if bytes > CLIENT_HISTORY_BYTES {
            break;
        }
        let words = mask(&text::normalise(&words));
        let mut content = vec![match said.role.as_str() {
            "tool" | "function" => Quote {
                source: "A tool of the client's gave".into(),
                text: words.clone(),
            }
            .as_data(),
            _ => Block::text(words.as_str()),
        }];
        if images_seen < RECENT_IMAGES {
            content.extend(uploads::store_images(hub, &images)?);
        }
        images_seen += images.len();
        history.push(match said.role.as_str() {
            "assistant" => Message::Assistant(Assistant::said(&words)),
            _ => Message::User(User {
                content,
                timestamp: clock::now(),
                ..User::default()
            }),
        });
    }
    history.reverse();
    Ok(history)
}

fn usage(result: &RunResult) -> Value {
    let usage = result.usage;
    json!({
        "prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": usage.total(),
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    })
}

fn buffered(mut frame: Value, shape: &ReplyShape, result: RunResult) -> Result<Response> {
    if let Some(error) = result.error {
        return Err(error);
    }
    let message = json!({"role": "assistant", "content": shape.apply(&result.reply)?});
    frame["object"] = "chat.completion".into();
    frame["usage"] = usage(&result);
    frame["choices"] = json!([{"index": 0, "message": message, "finish_reason": "stop"}]);
    Ok(Response::json(&frame))
}

fn stream(
    handle: &RunHandle,
    mut frame: Value,
    shape: &ReplyShape,
    with_usage: bool,
    silence: std::time::Duration,
    send: Emit,
) -> std::io::Result<()> {
    frame["object"] = "chat.completion.chunk".into();
    let data = |value: &Value| format!("data: {value}\n\n");
    let chunk = |delta: Value, finish_reason: Option<&str>| {
        let mut chunk = frame.clone();
        chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        data(&chunk)
    };
    send(chunk(json!({"role": "assistant", "content": ""}), None).as_bytes())?;
    let (mut written, mut starting_over) = (Written::default(), false);
    events::follow(handle, 0, silence, send, &mut |numbered, out| {
        let new = match &numbered.event {
            // Text that has to be checked or cut is sent whole, at the end.
            Event::Text { .. } | Event::Reset { .. } if !shape.is_unconstrained() => {
                return out.extend(b": keep-alive\n\n");
            }
            Event::Text { delta } => {
                written.0.push_str(delta);
                delta.as_str()
            }
            Event::Reset { text } => {
                let (withdrawn, new) = written.reset(text);
                starting_over |= withdrawn;
                new
            }
            Event::Reasoning { delta } => {
                return out.extend(chunk(json!({"reasoning_content": delta}), None).bytes());
            }
            Event::Notice { .. } | Event::Tool(_) => return out.extend(b": keep-alive\n\n"),
            _ => "",
        };
        if !new.is_empty() {
            let mark = if std::mem::take(&mut starting_over) {
                STARTING_OVER
            } else {
                ""
            };
            out.extend(chunk(json!({"content": format!("{mark}{new}")}), None).bytes());
        }
    })?;
    let last = match handle.events.result(std::time::Duration::ZERO) {
        None => data(&openai_error(&shutting_down())),
        Some(RunResult {
            error: Some(error), ..
        }) => data(&openai_error(&error)),
        Some(result) => {
            let mut finish = match shape.apply(&result.reply) {
                Ok(_) if shape.is_unconstrained() => String::new(),
                Ok(content) => chunk(json!({"content": content}), None),
                Err(error) => return send((data(&openai_error(&error)) + DONE).as_bytes()),
            };
            finish += &chunk(json!({}), Some("stop"));
            let mut counted = frame.clone();
            (counted["choices"], counted["usage"]) = (json!([]), usage(&result));
            if with_usage {
                finish + &data(&counted)
            } else {
                finish
            }
        }
    };
    send((last + DONE).as_bytes())
}

/// An error in the shape that OpenAI's clients read.
pub fn openai_error(error: &Error) -> Value {
    let kind = match error.code.http_status() {
        401 => "authentication_error",
        403 => "permission_error",
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    json!({"error": {"message": error.message, "type": kind, "param": null, "code": error.code}})
}
