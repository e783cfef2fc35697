//! Stage 1. Every front end's messages come through `submit`: validate, resolve, preprocess, queue.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::hook::{Verdict, hooks};
use super::hub::Hub;
use super::slash::{self, Action, SlashCommand};
use super::source::{CLIENT, Client, messenger};
use super::transcript::path_of;
use super::{immediate, speaker};
use crate::base::{
    Block, Code, Error, QueueMode, Result, RunResult, SessionKey, Status, check_label, clock,
    invalid, mask, text,
};
use crate::config::{Config, NO_MODEL};
use crate::queue::{Origin, Quote, RemoteFile, Request, RunHandle, Work};
use crate::sandbox::{AuthSource, Grant, Principal, Right, Scope};

pub struct Incoming {
    pub origin: Origin,
    pub message: String,
    /// Set if its source chooses the session, and not the sender.
    pub session: Option<SessionKey>,
    /// The ground on which its sender is served, where that is not who they are.
    pub auth_source: Option<AuthSource>,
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
            session: None,
            auth_source: None,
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

pub fn submit(hub: &Arc<Hub>, caller: &Principal, incoming: Incoming) -> Result<Arc<RunHandle>> {
    let files = incoming.files.clone();
    admit(hub, caller, incoming).inspect_err(|_| super::stored_files::discard(hub, &files))
}

fn admit(hub: &Arc<Hub>, caller: &Principal, incoming: Incoming) -> Result<Arc<RunHandle>> {
    let config = hub.config();
    let text = validate(&config, &incoming)?;
    let session = resolve(&config, caller, &incoming)?;
    let Incoming {
        origin,
        auth_source,
        channel,
        idempotency_key,
        queue,
        model,
        files,
        remote_files,
        quotes,
        ..
    } = incoming;

    let label = channel.unwrap_or_default();
    let scope = Scope::of(label.group.unwrap_or(false));
    let sender = speaker::signature(
        &config,
        caller,
        origin.options.in_chat,
        scope,
        label.sender.as_deref(),
    );
    let quotes = speaker::tidy(quotes, &config);
    let groups = config.agent(&session.agent)?.groups;
    let grant =
        Grant::issue(&*config, caller.clone(), auth_source, scope, groups)?.renewed(&*config)?;
    let mut request = Request {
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
    address_client(&config, &mut request)?;
    // A message that is sent again passes no hook and runs no command a second time.
    let key = idempotency_key.as_deref();
    hub.queue.once(&session, key, || {
        dispatch(hub, &config, request, key, &label, text)
    })
}

/// Sends the message of a run that has ended again, with its files and on its own grant. Asked twice, it does so once.
pub fn retry(hub: &Arc<Hub>, caller: &Principal, ended: &RunHandle) -> Result<Arc<RunHandle>> {
    if ended
        .events
        .result(Duration::ZERO)
        .is_none_or(|result| result.status == Status::Ok)
    {
        return Err(invalid(
            "Only a run that has failed or was stopped can be tried again.",
        ));
    }
    let request = hub
        .queue
        .journal
        .accepted(&ended.id)
        .filter(|request| request.work.can_be_stopped() && request.options().typed);
    let is_kept = |request: &Request| path_of(&hub.config().home, &request.session).exists();
    let request = request
        .filter(is_kept)
        .ok_or_else(|| invalid("That run cannot be tried again. Send its message anew."))?;
    if !caller.is_owner() && request.grant.caller != *caller {
        return Err(Code::Forbidden.error("Only who sent a message can send it again."));
    }
    renewed(request.clone(), &hub.config())?;
    hub.accept(
        &Request {
            accepted_at: clock::now(),
            retry_of: request.retry_of.clone().or(Some(ended.id.clone())),
            ..request
        },
        Some(&format!("retry:{}", ended.id)),
    )
}

/// A client's origin names its session and its reply's target as they turn out to be.
fn address_client(config: &Config, request: &mut Request) -> Result<()> {
    let Some(mut client) = CLIENT.data::<Client>(&request.origin) else {
        return Ok(());
    };
    client.page = client.page.and(Some(request.session.clone()));
    if let Some(to) = &mut client.to {
        let messenger =
            messenger().ok_or_else(|| invalid("This build delivers to nobody. Leave out `to`."))?;
        *to = messenger.address(config, request, to)?;
    }
    request.origin = CLIENT.origin(&client);
    Ok(())
}

/// A journalled request as today's config has it. What would be refused at entry now is refused here too.
pub(super) fn renewed(mut request: Request, config: &Config) -> Result<Request> {
    request.grant = request.grant.renewed(config)?;
    let (grant, agent) = (&request.grant, &request.session.agent);
    if !request.work.can_be_stopped() {
        return Ok(request);
    }
    config.enabled_agent(agent)?;
    let non_owner = grant
        .caller
        .non_owner()
        .filter(|_| grant.scope() == Scope::Private);
    if let Some(own) = non_owner
        .and_then(|name| config.profile(name).agent)
        .filter(|own| own != agent)
    {
        return Err(Code::Forbidden.error(format!(
            "Whoever sent this can now use only the agent {own}."
        )));
    }
    if request.options().typed && request.from.is_some() && !grant.allows(Right::Message) {
        return Err(Code::Forbidden.error("Whoever sent this may no longer write to others."));
    }
    Ok(request)
}

/// Answers the message at once, or queues it.
fn dispatch(
    hub: &Arc<Hub>,
    config: &Config,
    mut request: Request,
    key: Option<&str>,
    label: &Label,
    text: String,
) -> Result<Arc<RunHandle>> {
    let (session, caller) = (request.session.clone(), &request.grant.caller.clone());
    let said = |reply: &str| RunResult::new("", &session, Status::Ok, reply);
    match preprocess(config, &request, label, text.clone()) {
        Verdict::Drop => {
            return Ok(immediate::give(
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
            return Ok(immediate::give(hub, &request, key, said(&reply)));
        }
        Verdict::Pass(text) => request.text = mask(&text),
    }
    check_size(config, &request.text)?;

    let command = slash::parse(&request.text);
    if let Some((
        SlashCommand {
            action: Action::AtOnce(answer),
            ..
        },
        rest,
    )) = command
    {
        let result = match answer(hub, &request.grant, &session, rest) {
            Ok(reply) => said(&reply),
            Err(error) if error.code == Code::Forbidden => {
                return refuse(hub, &request, key, error);
            }
            Err(error) => RunResult::failed("", &request.session, error),
        };
        return Ok(immediate::give(hub, &request, key, result));
    }
    let chooses_model = request.model.is_some()
        || command.is_some_and(|(command, rest)| command.name == "model" && !rest.is_empty());
    if chooses_model && matches!(caller, Principal::ChatToken(_)) {
        return Err(Code::Forbidden.error("A chat token cannot choose the model. Leave it out."));
    }
    if chooses_model && caller.non_owner().is_some() {
        let error = Code::Forbidden.error("Only an owner can choose the model.");
        return refuse(hub, &request, key, error);
    }
    let is_guest_in_group = caller.is_guest() && request.grant.scope() == Scope::Group;
    if is_guest_in_group && command.is_some_and(|(command, rest)| (command.disturbs_others)(rest)) {
        return refuse(
            hub,
            &request,
            key,
            Code::Forbidden.error("A guest cannot do that in a group."),
        );
    }
    if let Some(theirs) = config.grant_in(&session, &request.grant)? {
        (request.grant, request.sender) = (theirs, Some(config.title(caller, &session)));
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
    hub.push(&request, key)
}

/// A chat hears of it as the message's result, which is then not given twice.
fn refuse(
    hub: &Arc<Hub>,
    request: &Request,
    key: Option<&str>,
    error: Error,
) -> Result<Arc<RunHandle>> {
    if !request.options().in_chat {
        return Err(error);
    }
    let result = RunResult::failed("", &request.session, error);
    Ok(immediate::give(hub, request, key, result))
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
    caller: &Principal,
    key: &str,
    agent_id: Option<&str>,
) -> Result<SessionKey> {
    let own_agent = caller.person().and_then(|name| config.profile(name).agent);
    let own_agent = own_agent.as_deref();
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

fn resolve(config: &Config, caller: &Principal, incoming: &Incoming) -> Result<SessionKey> {
    let named = |key: &str| session_for(config, caller, key, incoming.agent_id.as_deref());
    let session = match (&incoming.session, &incoming.session_key, &incoming.channel) {
        (Some(chosen), ..) => chosen.clone(),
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

/// Each hook has its say in turn. None can keep a `/stop` from working.
fn preprocess(config: &Config, request: &Request, label: &Label, mut text: String) -> Verdict {
    if slash::parse(&text).is_some_and(|(command, _)| command.name == "stop") {
        return Verdict::Pass(text);
    }
    for hook in hooks() {
        match hook.on_message(config, request, label, text) {
            Verdict::Pass(passed) => text = passed,
            decided => return decided,
        }
    }
    Verdict::Pass(text)
}
