//! Stage 1. Every front end's messages come through `submit`: validate, resolve, preprocess, queue.

use std::borrow::Cow;
use std::sync::Arc;

use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::read::DecoderReader;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::ticket::Ticket;
use super::{Hub, at_once};
use crate::address::{SessionKey, check_label};
use crate::config::{Action, Config, NO_MODEL, Rule};
use crate::error::{Code, Result, invalid, storage};
use crate::event::{QueueMode, RunResult, Status};
use crate::limits::IMAGES_PER_MESSAGE;
use crate::message::Block;
use crate::run::commands::Command;
use crate::run::request::{Options, Request, Work};
use crate::threads::lock;
use crate::tool::hooks;
use crate::{secrets, text};

#[derive(Default)]
pub struct Incoming {
    pub message: String,
    pub agent_id: Option<String>,
    pub session_key: Option<String>,
    pub channel: Option<Channel>,
    pub idempotency_key: Option<String>,
    pub queue: Option<QueueMode>,
    pub model: Option<String>,
    pub options: Options,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with name, peer, sender and group"
)]
pub struct Channel {
    pub name: String,
    pub peer: Option<String>,
    pub sender: Option<String>,
    pub group: Option<bool>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with mimeType and data"
)]
pub struct Image<'a> {
    pub mime_type: String,
    #[serde(borrow)]
    pub data: Cow<'a, str>,
}

#[derive(Clone, PartialEq)]
pub enum Caller {
    Owner,
    /// Someone whom the owner lets chat: a Telegram user, or a schedule.
    Member,
    /// One of the `chatTokens`. The names of its sessions begin with this prefix.
    Guest(String),
}

impl Caller {
    pub fn may_see(&self, session: &SessionKey) -> bool {
        !matches!(self, Caller::Guest(prefix) if !session.name.starts_with(prefix))
    }
}

pub fn submit(hub: &Arc<Hub>, caller: &Caller, incoming: Incoming) -> Result<Arc<Ticket>> {
    let config = hub.config();
    let text = validate(config, &incoming)?;
    let session = resolve(config, caller, &incoming)?;
    let Incoming {
        channel,
        idempotency_key,
        queue,
        model,
        options,
        ..
    } = incoming;
    let key = idempotency_key.as_deref();
    if let Some(known) = key.and_then(|_| hub.repeated(&lock(&hub.registry), &session, key)) {
        return Ok(known);
    }

    let channel = channel.unwrap_or_default();
    let group = channel.group.unwrap_or(false);
    let sender = channel
        .sender
        .as_ref()
        .filter(|_| group)
        .map(|sender| text::preview(sender, 64));
    let mut request = Request {
        model,
        queue,
        group,
        sender,
        ..Request::new(session, Work::Answered, String::new(), options)
    };
    let plain = RunResult::new("", &request.session, Status::Ok, "");
    match preprocess(config, &request, &channel, text) {
        Verdict::Drop => {
            return Ok(hub.answer(
                &request,
                key,
                RunResult {
                    silent: true,
                    dropped: true,
                    ..plain
                },
            ));
        }
        Verdict::Reply(reply) => {
            return Ok(hub.answer(
                &request,
                key,
                RunResult::new("", &request.session, Status::Ok, reply),
            ));
        }
        Verdict::Pass(text) => request.text = secrets::mask(&text),
    }
    check_size(config, &request.text)?;

    let command = Command::parse(&request.text).filter(|_| request.options.scheduled.is_none());
    if let Some((command, rest)) = command.filter(|(command, _)| command.is_answered_at_once()) {
        let result = match at_once::answer(hub, caller, &request.session, command, rest) {
            Ok(reply) => RunResult::new("", &request.session, Status::Ok, &reply),
            Err(error) if error.code == Code::Forbidden && !request.options.deliver => {
                return Err(error);
            }
            Err(error) => RunResult::failed("", &request.session, error),
        };
        return Ok(hub.answer(&request, key, result));
    }
    let chooses_model = request.model.is_some()
        || command.is_some_and(|(command, rest)| command == Command::Model && !rest.is_empty());
    if chooses_model && matches!(caller, Caller::Guest(_)) {
        return Err(Code::Forbidden.error("A chat token cannot choose the model. Leave it out."));
    }
    let has_model =
        request.model.is_some() || config.agent(&request.session.agent)?.model.is_some();
    if command.is_none() && !has_model && hub.describe(&request.session).0.model.is_none() {
        return Err(Code::AgentUnavailable.error(NO_MODEL));
    }
    request.work = if command.is_some() {
        Work::Command
    } else {
        Work::Message
    };
    hub.accept(&request, key)
}

/// Returns the message in its normal form.
fn validate(config: &Config, incoming: &Incoming) -> Result<String> {
    check_size(config, &incoming.message)?;
    let text = text::normalise(&incoming.message);
    if text.is_empty() {
        return Err(invalid("The message is empty. Send some text."));
    }
    if let Some(channel) = &incoming.channel {
        check_label("channel.name", &channel.name)?;
        channel
            .peer
            .iter()
            .try_for_each(|peer| check_label("channel.peer", peer))?;
        channel
            .sender
            .iter()
            .try_for_each(|sender| check_label("channel.sender", sender))?;
    }
    incoming
        .idempotency_key
        .iter()
        .try_for_each(|key| check_label("idempotencyKey", key))?;
    incoming
        .model
        .iter()
        .try_for_each(|model| config.model(model).map(drop))?;
    Ok(text)
}

pub fn check_size(config: &Config, message: &str) -> Result<()> {
    let (size, most) = (message.len(), config.limits.message_bytes);
    if size > most {
        return Err(Code::TooLarge.error(format!(
            "The message has {size} bytes, and the limit is {most}. \
             Put it in a workspace file, or raise limits.messageBytes."
        )));
    }
    Ok(())
}

fn resolve(config: &Config, caller: &Caller, incoming: &Incoming) -> Result<SessionKey> {
    let agent_id = incoming.agent_id.as_deref().unwrap_or("main");
    let mut session = match (&incoming.session_key, &incoming.channel) {
        (Some(key), _) => SessionKey::parse(key, agent_id)?,
        (
            None,
            Some(Channel {
                name,
                peer: Some(peer),
                ..
            }),
        ) => SessionKey::new(agent_id, &format!("{name}:{peer}")),
        (None, _) => SessionKey::new(agent_id, "main"),
    };
    if let (Caller::Guest(prefix), false) = (caller, caller.may_see(&session)) {
        if incoming
            .session_key
            .as_ref()
            .is_some_and(|key| key.starts_with("agent:"))
        {
            return Err(Code::Forbidden
                .error("A chat token can use only its own sessions. Give a short session key."));
        }
        session.name.insert_str(0, prefix);
    }
    check_label(
        "The session's name, with its channel and peer,",
        &session.name,
    )?;
    if !config.agent(&session.agent)?.enabled.0 {
        let id = &session.agent;
        return Err(Code::AgentUnavailable.error(format!(
            "The agent {id} is disabled. Set agents.{id}.enabled to true to use it."
        )));
    }
    Ok(session)
}

enum Verdict<'a> {
    Pass(String),
    Reply(&'a str),
    Drop,
}

/// The first rule that matches decides; then the hooks have their say. Neither can keep a `/stop` from working.
fn preprocess<'a>(
    config: &'a Config,
    request: &Request,
    channel: &Channel,
    mut text: String,
) -> Verdict<'a> {
    if request.options.scheduled.is_some()
        || matches!(Command::parse(&text), Some((Command::Stop, _)))
    {
        return Verdict::Pass(text);
    }
    let for_channel = |rule: &&Rule| {
        rule.channel
            .as_ref()
            .is_none_or(|name| name.eq_ignore_ascii_case(&channel.name))
    };
    for rule in config.preprocess.iter().filter(for_channel) {
        let new = rule.text.as_deref().unwrap_or("");
        let replaced = match (&rule.prefix, &rule.contains, &rule.equals) {
            (Some(prefix), ..) => text.strip_prefix(prefix).map(|rest| format!("{new}{rest}")),
            (_, Some(part), _) => text.contains(part).then(|| text.replacen(part, new, 1000)),
            (.., whole) => (whole.as_ref() == Some(&text)).then(|| new.to_owned()),
        };
        match (replaced, rule.action) {
            (None, _) => continue,
            (_, Action::Drop) => return Verdict::Drop,
            (_, Action::Reply) => return Verdict::Reply(new),
            (Some(replaced), Action::Replace) => text = replaced,
        }
        break;
    }
    let text = hooks::message(
        config,
        text,
        || json!({"sessionKey": request.session, "channel": channel}),
    );
    text.map(|text| text::normalise(&text))
        .filter(|text| !text.is_empty())
        .map_or(Verdict::Drop, Verdict::Pass)
}

/// Stores a message's images, and returns the references that stand for them.
pub fn store_images(hub: &Hub, images: &[Image]) -> Result<Vec<Block>> {
    if images.len() > IMAGES_PER_MESSAGE {
        return Err(invalid(format!(
            "A message may have {IMAGES_PER_MESSAGE} images. Send the others in the next one."
        )));
    }
    let store = &hub.services.toolbox.store;
    let store_one = |(number, image): (usize, &Image)| {
        let unusable = || {
            invalid(format!(
                "Image {number} is not a PNG, JPEG, GIF or WebP in base64. Convert it, and send it again."
            ))
        };
        let data = match image.data.contains(['\n', '\r']) {
            true => Cow::Owned(image.data.replace(['\n', '\r'], "")),
            false => Cow::Borrowed(&*image.data),
        };
        let decoder = || DecoderReader::new(data.as_bytes(), &STANDARD_PAD_INDIFFERENT);
        let (start, _) = crate::disk::read_up_to(decoder(), 12).map_err(|_| unusable())?;
        crate::store::image_extension(&start)
            .filter(|_| image.mime_type.starts_with("image/"))
            .ok_or_else(unusable)?;
        let stored = store
            .put(decoder(), "bin")
            .map_err(|cause| match cause.raw_os_error() {
                Some(_) => storage(&store.folder, cause),
                None => unusable(),
            });
        Ok(stored?.reference())
    };
    (1..).zip(images).map(store_one).collect()
}
