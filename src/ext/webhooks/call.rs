//! Turning a webhook's call into a request. The body is only ever data.

use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use peacrab::agent::Hub;
use peacrab::base::{Code, Digest, QueueMode, Result, SessionKey, mask, net, storage, text};
use peacrab::http::{HttpRequest, Response, runs};
use peacrab::queue::{Quote, Request, Work};
use peacrab::sandbox::{AuthSource, Grant, GroupRights, Principal, Scope};

use super::limits::{WEBHOOK_CALLS_AN_HOUR, WEBHOOK_TEXT_BYTES, WEBHOOK_WAITING_CALLS};
use super::policy::AUTH_KIND;
use super::settings::{Webhook, WebhookModel};
use super::source::{self, WebhookCall};
use super::{proof, rate_limit};
use crate::ext::people::{HasDirectory, for_readers};

const USUAL_TASK: &str = "Tell the user briefly what it says.";

/// What Home Assistant and many other notifiers send. With nothing else in it, it reads better as plain text.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Notification {
    #[serde(default)]
    title: String,
    message: String,
}

pub fn receive(hub: &Arc<Hub>, name: &str, call: &HttpRequest) -> Result<Response> {
    let config = hub.config();
    let webhook = proof::check(&config, name, call)?;
    let session = SessionKey::new(&webhook.agent.0, &format!("webhook:{name}"));
    if !config.agent(&session.agent)?.enabled.0 {
        return Err(Code::AgentUnavailable.error("This webhook's agent is disabled."));
    }
    let key = [
        "webhook-id",
        "svix-id",
        "idempotency-key",
        "x-github-delivery",
    ]
    .into_iter()
    .find_map(|header| call.header(header));
    let key = key
        .filter(|key| !key.is_empty())
        .map(|key| Digest::of(key).hex(16));
    let per_hour = webhook.per_hour.unwrap_or(WEBHOOK_CALLS_AN_HOUR);
    let accept = || {
        let mut request = request(hub, session.clone(), name, webhook, call)?;
        request.origin.options.extra_room = per_hour.min(WEBHOOK_WAITING_CALLS) as usize;
        hub.push(&request, key.as_deref())
    };
    let accepted = hub.queue.once(&session, key.as_deref(), || {
        rate_limit::spend(name, per_hour, accept)
    });
    // Its sender may never try again, and an alert would be missed in silence.
    if let Err(error) = &accepted
        && hub
            .services()
            .is_first_report(&format!("webhook {name} {}", config.today()))
    {
        hub.tell_owner(&format!("The webhook {name} has refused a call. {error}"));
    }
    Ok(runs::accepted(&*accepted?))
}

fn request(
    hub: &Hub,
    session: SessionKey,
    name: &str,
    webhook: &Webhook,
    call: &HttpRequest,
) -> Result<Request> {
    let (config, asks_model) = (
        hub.config(),
        !matches!(webhook.model, Some(WebhookModel::Asked(false))),
    );
    let task = webhook
        .message
        .as_deref()
        .or(asks_model.then_some(USUAL_TASK))
        .unwrap_or("");
    let text = mask(&format!(
        "[The webhook {name} was called. Your reply goes to the user.]\n{task}"
    ));
    let to = webhook.to.clone().or(config.directory().owners_chat());
    to.iter().try_for_each(|to| config.check_target(to))?;
    let auth_source = Some(AuthSource::new(AUTH_KIND, name));
    let grant = Grant::issue(
        &*config,
        Principal::Allowed,
        auth_source,
        Scope::Private,
        GroupRights::default(),
    )?;
    let grant = for_readers(grant, to.as_ref(), &config);
    let origin = source::KIND.origin(&WebhookCall {
        name: name.to_owned(),
        to,
        asks_model,
    });
    let mut request = Request::new(session, Work::Message, text, grant, origin);
    request.queue = Some(QueueMode::Followup);
    if let Some(WebhookModel::Named(model)) = &webhook.model {
        request.model = Some(model.clone());
    }
    let body = add_body(hub, &mut request, call, asks_model)?;
    request.quotes.push(Quote {
        source: "The call's body".into(),
        text: heading(call) + &body,
    });
    Ok(request)
}

/// What a call says outside its body, a line for each.
fn heading(call: &HttpRequest) -> String {
    let query = call.target.split_once('?').map_or("", |(_, query)| query);
    let pairs = query.split('&').filter(|pair| !pair.starts_with("token="));
    let query = Vec::from_iter(pairs).join("&");
    let query = net::percent_decode(&query).unwrap_or(query);
    let lines = [
        ("GitHub event", call.header("x-github-event")),
        ("GitLab event", call.header("x-gitlab-event")),
        ("Query", Some(query.as_str())),
    ];
    let line = |(label, said): (&str, Option<&str>)| {
        let said = mask(&text::normalise(said?));
        (!said.is_empty()).then(|| format!("{label}: {said}\n"))
    };
    lines.into_iter().filter_map(line).collect()
}

fn declared_charset(call: &HttpRequest) -> Option<&'static Encoding> {
    let kind = call.header("content-type")?.to_ascii_lowercase();
    let label = kind.split_once("charset=")?.1.split(';').next()?;
    Encoding::for_label_no_replacement(label.replace('"', "").as_bytes())
}

/// Returns the body as text. One that is too long for that, or is not all text, also becomes a file.
fn add_body(
    hub: &Hub,
    request: &mut Request,
    call: &HttpRequest,
    asks_model: bool,
) -> Result<String> {
    let body = &call.body[..];
    let (decoded, charset, is_malformed) = declared_charset(call).unwrap_or(UTF_8).decode(body);
    let decoded = match serde_json::from_str(&decoded) {
        Ok(Notification { title, message }) if !asks_model => format!("{title}\n{message}"),
        _ => decoded.into_owned(),
    };
    let readable = (!decoded.contains('\0')).then(|| mask(&text::normalise(&decoded)));
    let (content, name, shown) = match &readable {
        Some(all) if is_malformed => {
            let (shown, charset) = (text::excerpt(all, WEBHOOK_TEXT_BYTES), charset.name());
            let note =
                format!("(Some of that is not {charset}. The file has the body as it came.)");
            (body, "body.bin", format!("{shown}\n{note}"))
        }
        Some(all) if all.is_empty() => return Ok("(no body)".into()),
        Some(all) if all.len() <= WEBHOOK_TEXT_BYTES => return Ok(all.clone()),
        Some(all) => (
            all.as_bytes(),
            "body.txt",
            text::excerpt(all, WEBHOOK_TEXT_BYTES),
        ),
        None => (
            body,
            "body.bin",
            format!("({} that are not text)", text::size(body.len() as u64)),
        ),
    };
    let store = &hub.services().toolbox.store;
    let failed = |cause| storage(&store.folder, cause);
    // The chat gets it if no model answers.
    request
        .attachments
        .push(store.attach(content, name).map_err(failed)?);
    if asks_model {
        let stored = store.put(content, peacrab::base::store::extension_of(name));
        request.files.push(stored.map_err(failed)?.reference());
    }
    Ok(shown)
}
