//! The OpenAI-compatible endpoint: the whole agent, behind the shape of one model.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::events;
use super::request::HttpRequest;
use super::response::{Body, Response, Send, openai_error};
use crate::base::error::{Code, Result, invalid};
use crate::base::event::{Event, RunResult};
use crate::base::json::TextOr;
use crate::base::masks::mask;
use crate::base::message::{Assistant, Block, Message, User};
use crate::base::{clock, text};
use crate::confine::grant::Caller;
use crate::front::written::Written;
use crate::limits::{CLIENT_HISTORY_BYTES, RECENT_IMAGES};
use crate::run::origin::Origin;
use crate::session::entry::{self, Image, Incoming, Label};
use crate::session::ticket::Ticket;
use crate::session::{Hub, shutting_down};
use crate::sys;

/// This protocol cannot take text back, so a retry after partial text is marked.
const STARTING_OVER: &str = "\n\n[The reply was interrupted, and starts over.]\n\n";

/// Sampling options and the client's tools are ignored: the agent has its own.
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

pub fn models(hub: &Hub) -> Response {
    let config = hub.config();
    let agents = config
        .agents
        .iter()
        .filter(|(_, agent)| agent.enabled.0)
        .map(|(id, _)| format!("peacrab/{id}"));
    let model =
        |id: String| json!({"id": id, "object": "model", "created": 0, "owned_by": "peacrab"});
    let models: Vec<Value> = ["peacrab".to_owned()]
        .into_iter()
        .chain(agents)
        .map(model)
        .collect();
    Response::json(&json!({"object": "list", "data": models}))
}

pub fn complete(hub: &Arc<Hub>, caller: &Caller, request: &HttpRequest) -> Result<Response> {
    let completion: Completion = request.json()?;
    let ticket = entry::submit(hub, caller, incoming(hub, &completion)?)?;
    let model = completion.model.unwrap_or("peacrab".into());
    let frame = json!({"id": format!("chatcmpl-{}", ticket.id), "created": clock::now() / 1000, "model": model});
    if completion.stream != Some(true) {
        return Ok(Response::after_run(ticket, None, move |result| {
            buffered(frame.clone(), result)
        }));
    }
    let with_usage = completion
        .stream_options
        .is_some_and(|options| options.include_usage == Some(true));
    let silence = hub.config().limits.waiting_seconds.0;
    Ok(Response::new(
        events::SSE,
        Body::Stream(Box::new(move |send| {
            stream(&ticket, frame, with_usage, silence, send)
        })),
    ))
}

fn incoming(hub: &Hub, completion: &Completion) -> Result<Incoming> {
    let agent_id = match completion.model.as_deref().unwrap_or("peacrab") {
        "peacrab" => "main",
        other => other.strip_prefix("peacrab/").ok_or_else(|| {
            Code::UnknownAgent.error("`model` must be peacrab or peacrab/<agentId>.")
        })?,
    };
    if [&completion.tool_choice, &completion.function_call]
        .into_iter()
        .flatten()
        .any(|choice| !matches!(choice, TextOr::Text(word) if word == "auto" || word == "none"))
    {
        return Err(invalid(
            "peacrab runs its own tools and never calls a client's. Remove tool_choice, or set it to auto.",
        ));
    }
    if completion.n.is_some_and(|choices| choices != 1) {
        return Err(invalid("`n` must be 1: the agent gives one reply."));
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
        .map(|said| Ok(parts(said)?.0))
        .collect::<Result<Vec<_>>>()?
        .join("\n\n");
    entry::check_size(&hub.config(), &instructions)?;
    let (message, images) = parts(newest)?;
    let user = completion.user.clone().filter(|user| !user.is_empty());
    let files = entry::store_images(hub, &images)?;
    let history = user.is_none().then(|| history(hub, earlier)).transpose()?;
    let origin = Origin::OpenAi {
        instructions: mask(instructions.trim()),
        history,
    };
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
        agent_id: Some(agent_id.to_owned()),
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
        let mut content = vec![Block::text(words.as_str())];
        if images_seen < RECENT_IMAGES {
            content.extend(entry::store_images(hub, &images)?);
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

fn buffered(mut frame: Value, result: RunResult) -> Result<Response> {
    frame["object"] = "chat.completion".into();
    frame["usage"] = usage(&result);
    frame["choices"] = json!([{"index": 0, "message": {"role": "assistant", "content": result.reply}, "finish_reason": "stop"}]);
    result.error.map_or_else(|| Ok(Response::json(&frame)), Err)
}

fn stream(
    ticket: &Ticket,
    mut frame: Value,
    with_usage: bool,
    silence: std::time::Duration,
    send: Send,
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
    events::follow(ticket, 0, silence, send, &mut |numbered, out| {
        let new = match &numbered.event {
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
    let last = match ticket.feed.result(std::time::Duration::ZERO) {
        None => data(&openai_error(&shutting_down())),
        Some(RunResult {
            error: Some(error), ..
        }) => data(&openai_error(&error)),
        Some(result) => {
            let finish = chunk(json!({}), Some("stop"));
            let mut counted = frame.clone();
            (counted["choices"], counted["usage"]) = (json!([]), usage(&result));
            if with_usage {
                finish + &data(&counted)
            } else {
                finish
            }
        }
    };
    send((last + "data: [DONE]\n\n").as_bytes())
}
