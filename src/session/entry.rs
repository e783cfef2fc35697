//! Stage 1. Every front end's messages come through `submit`: validate, resolve, preprocess, queue.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::hub::Hub;
use super::ticket::Ticket;
use super::{at_once, speaker};
use crate::base::address::{SessionKey, Target, check_label};
use crate::base::error::{Code, Error, Result, invalid};
use crate::base::event::{QueueMode, RunResult, Status};
use crate::base::masks::mask;
use crate::base::message::Block;
use crate::base::{clock, text};
use crate::config::{Config, NO_MODEL, Rule, RuleAction};
use crate::confine::grant::{Caller, Grant, Right, Scope, Warrant};
use crate::confine::quarters::Room;
use crate::run::commands::Command;
use crate::run::origin::Origin;
use crate::run::request::{Quote, RemoteFile, Request, Work};
use crate::tool::hooks;
use crate::transcript::paths::path_of;

pub struct Incoming {
    pub origin: Origin,
    pub message: String,
    pub agent_id: Option<String>,
    pub session_key: Option<String>,
    pub channel: Option<Label>,
    pub idempotency_key: Option<String>,
    pub queue: Option<QueueMode>,
    pub model: Option<String>,
    /// References to stored images and files.
    pub files: Vec<Block>,
    pub remote_files: Vec<RemoteFile>,
    pub quotes: Vec<Quote>,
}

impl Incoming {
    pub fn new(origin: Origin, message: String) -> Incoming {
        Incoming {
            origin,
            message,
            agent_id: None,
            session_key: None,
            channel: None,
            idempotency_key: None,
            queue: None,
            model: None,
            files: Vec::new(),
            remote_files: Vec::new(),
            quotes: Vec::new(),
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "an object with name, peer, sender and group"
)]
pub struct Label {
    pub name: String,
    pub peer: Option<String>,
    pub sender: Option<String>,
    pub group: Option<bool>,
}

pub fn submit(hub: &Arc<Hub>, caller: &Caller, incoming: Incoming) -> Result<Arc<Ticket>> {
    let config = hub.config();
    let text = validate(&config, &incoming)?;
    let session = resolve(&config, caller, &incoming)?;
    let Incoming {
        mut origin,
        channel,
        idempotency_key,
        queue,
        model,
        files,
        remote_files,
        quotes,
        ..
    } = incoming;
    if let Origin::Client {
        page: Some(page), ..
    } = &mut origin
    {
        page.clone_from(&session);
    }
    let label = channel.unwrap_or_default();
    let scope = Scope::of(label.group.unwrap_or(false));
    let sender = speaker::signature(&config, caller, &origin, scope, label.sender.as_deref());
    let quotes = speaker::tidy(quotes, &config);
    let mut grant = Grant::new(caller.clone(), scope, config.agent(&session.agent)?);
    if let (
        Caller::Allowed | Caller::Owner,
        Origin::Chat {
            chat,
            speaker: Some(user),
        },
    ) = (caller, &origin)
    {
        grant = grant.under(Warrant::AllowFrom {
            channel: chat.channel.clone(),
            user: user.clone(),
            owner: config.owner.clone().filter(|_| *caller == Caller::Owner),
        });
    }
    let grant = grant.renewed(&config)?;
    let from = signature_for(&config, &grant, &session, &mut origin)?;
    let request = Request {
        from,
        model,
        queue,
        sender,
        quotes,
        files,
        remote_files,
        ..Request::new(
            session.clone(),
            Work::Answered,
            String::new(),
            grant,
            origin,
        )
    };
    // A message that is sent again passes no hook and runs no command a second time.
    let key = idempotency_key.as_deref();
    hub.once(&session, key, || {
        dispatch(hub, &config, request, key, &label, text)
    })
}

/// Sends the message of a run that has ended again, with its files and on its own grant. Asked twice, it does so once.
pub fn retry(hub: &Arc<Hub>, caller: &Caller, ended: &Ticket) -> Result<Arc<Ticket>> {
    if ended
        .feed
        .result(Duration::ZERO)
        .is_none_or(|result| result.status == Status::Ok)
    {
        return Err(invalid(
            "Only a run that has failed or was stopped can be tried again.",
        ));
    }
    let request = hub.journal().accepted(&ended.id).filter(|request| {
        request.work.can_be_stopped()
            && matches!(request.origin, Origin::Client { .. } | Origin::Chat { .. })
    });
    let is_kept = |request: &Request| path_of(&hub.config().home, &request.session).exists();
    let request = request
        .filter(is_kept)
        .ok_or_else(|| invalid("That run cannot be tried again. Send its message anew."))?;
    if !caller.is_owner() && request.grant.caller != *caller {
        return Err(Code::Forbidden.error("Only who sent a message can send it again."));
    }
    request.clone().renewed(&hub.config())?;
    hub.accept(
        &Request {
            accepted_at: clock::now(),
            ..request
        },
        Some(&format!("retry:{}", ended.id)),
    )
}

/// An owner's reply may go anywhere. Another's goes only to known people, and says whose it is.
fn signature_for(
    config: &Config,
    grant: &Grant,
    session: &SessionKey,
    origin: &mut Origin,
) -> Result<Option<String>> {
    let Origin::Client { to: Some(to), .. } = origin else {
        return Ok(None);
    };
    let caller = &grant.caller;
    let is_their_own = caller
        .person()
        .is_some_and(|name| *to == Target::Person(name.to_owned()));
    if caller.is_owner() || is_their_own {
        return config.check_target(to).map(|()| None);
    }
    if !grant.allows(Right::Message) {
        return Err(Code::Forbidden.error("This token cannot send to others. Leave out `to`."));
    }
    *to = config.known_target(&to.to_string())?;
    config
        .check_target(to)
        .map(|()| Some(caller.title(config, session)))
}

/// Answers the message at once, or queues it.
fn dispatch(
    hub: &Arc<Hub>,
    config: &Config,
    mut request: Request,
    key: Option<&str>,
    label: &Label,
    text: String,
) -> Result<Arc<Ticket>> {
    let (session, caller) = (request.session.clone(), &request.grant.caller.clone());
    let said = |reply: &str| RunResult::new("", &session, Status::Ok, reply);
    match preprocess(config, &session, caller, label, text.clone()) {
        Verdict::Drop => {
            return Ok(at_once::give(
                hub,
                &request,
                key,
                RunResult {
                    silent: true,
                    dropped: true,
                    ..said("")
                },
            ));
        }
        Verdict::Reply(reply) => {
            request.text = mask(&text);
            return Ok(at_once::give(hub, &request, key, said(reply)));
        }
        Verdict::Pass(text) => request.text = mask(&text),
    }
    check_size(config, &request.text)?;

    let command = Command::parse(&request.text);
    if let Some((command, rest)) = command.filter(|(command, _)| command.is_answered_at_once()) {
        let result = match at_once::answer(hub, &request.grant, &request.session, command, rest) {
            Ok(reply) => said(&reply),
            Err(error) if error.code == Code::Forbidden => {
                return refuse(hub, &request, key, error);
            }
            Err(error) => RunResult::failed("", &request.session, error),
        };
        return Ok(at_once::give(hub, &request, key, result));
    }
    let chooses_model = request.model.is_some()
        || command.is_some_and(|(command, rest)| command == Command::Model && !rest.is_empty());
    if chooses_model && matches!(caller, Caller::ChatToken(_)) {
        return Err(Code::Forbidden.error("A chat token cannot choose the model. Leave it out."));
    }
    if chooses_model && caller.lodger().is_some() {
        let error = Code::Forbidden.error("Only an owner can choose the model.");
        return refuse(hub, &request, key, error);
    }
    let is_guest_in_group = request.grant.quarters().room == Room::Lobby;
    if is_guest_in_group && command.is_some_and(|(command, rest)| command.disturbs_others(rest)) {
        return refuse(
            hub,
            &request,
            key,
            Code::Forbidden.error("A guest cannot do that in a group."),
        );
    }
    // What a run reads stays in its conversation, so in a member's own an owner has the member's rights.
    if let Some((name, person)) = config.lodger_in(&session).filter(|_| caller.is_owner()) {
        let theirs = Grant::new(
            Caller::of(name, &person),
            request.grant.scope(),
            config.agent(&session.agent)?,
        );
        (request.grant, request.sender) = (
            theirs.renewed(config)?,
            Some(caller.title(config, &session)),
        );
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
    hub.queue(&request, key)
}

/// A chat hears of it as the message's result, which is then not given twice.
fn refuse(
    hub: &Arc<Hub>,
    request: &Request,
    key: Option<&str>,
    error: Error,
) -> Result<Arc<Ticket>> {
    if !matches!(request.origin, Origin::Chat { .. }) {
        return Err(error);
    }
    let result = RunResult::failed("", &request.session, error);
    Ok(at_once::give(hub, request, key, result))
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

/// The session that a client means by `key`. One that has a prefix is kept under it.
pub fn session_for(
    config: &Config,
    caller: &Caller,
    key: &str,
    agent_id: Option<&str>,
) -> Result<SessionKey> {
    let own_agent = caller
        .person()
        .and_then(|name| config.people.get(name)?.agent.as_deref());
    let mut session = SessionKey::parse(key, agent_id.or(own_agent).unwrap_or("main"))?;
    if let Some(own) = own_agent.filter(|own| *own != session.agent && !caller.is_owner()) {
        return Err(Code::Forbidden.error(format!("This token can use only the agent {own}.")));
    }
    if let Some(prefix) = caller.prefix().filter(|_| !caller.may_see(&session)) {
        if key.starts_with("agent:") {
            return Err(Code::Forbidden
                .error("This token can use only its own sessions. Give a short session key."));
        }
        session.name.insert_str(0, &prefix);
    }
    Ok(session)
}

fn resolve(config: &Config, caller: &Caller, incoming: &Incoming) -> Result<SessionKey> {
    let named = |key: &str| session_for(config, caller, key, incoming.agent_id.as_deref());
    let session = match (&incoming.origin, &incoming.session_key, &incoming.channel) {
        (Origin::Chat { chat, .. }, ..) => {
            let person = caller.person().and_then(|name| config.people.get(name));
            config.session_in(chat, person)
        }
        (_, Some(key), _) => named(key)?,
        (
            _,
            None,
            Some(Label {
                name,
                peer: Some(peer),
                ..
            }),
        ) => SessionKey {
            name: format!("{}{name}:{peer}", caller.prefix().unwrap_or_default()),
            ..named("main")?
        },
        _ => named("main")?,
    };
    check_label(
        "The session's name, with its channel and peer,",
        &session.name,
    )?;
    config.enabled_agent(&session.agent)?;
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
    session: &SessionKey,
    caller: &Caller,
    channel: &Label,
    mut text: String,
) -> Verdict<'a> {
    if matches!(Command::parse(&text), Some((Command::Stop, _))) {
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
            (_, RuleAction::Drop) => return Verdict::Drop,
            (_, RuleAction::Reply) => return Verdict::Reply(new),
            (Some(replaced), RuleAction::Replace) => text = replaced,
        }
        break;
    }
    let text = hooks::message(
        config,
        text,
        || json!({"sessionKey": session, "channel": channel, "person": caller.person()}),
    );
    text.map(|text| text::normalise(&text))
        .filter(|text| !text.is_empty())
        .map_or(Verdict::Drop, Verdict::Pass)
}
