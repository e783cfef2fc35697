//! Turning a webhook's call into a request. The body is only ever data.

use std::sync::Arc;

use peacrab::agent::Hub;
use peacrab::base::{Code, Digest, QueueMode, Result, SessionKey, mask, storage, text};
use peacrab::http::{HttpRequest, Response, runs};
use peacrab::queue::{Quote, Request, Work};
use peacrab::sandbox::{AuthSource, Grant, GroupRights, Principal, Scope};

use super::limits::{WEBHOOK_CALLS_AN_HOUR, WEBHOOK_TEXT_BYTES};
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
    let key = ["idempotency-key", "x-github-delivery"]
        .into_iter()
        .find_map(|header| call.header(header));
    let key = key
        .filter(|key| !key.is_empty())
        .map(|key| Digest::of(key).hex(16));
    let accept = || {
        hub.push(
            &request(hub, session.clone(), name, webhook, call)?,
            key.as_deref(),
        )
    };
    let per_hour = webhook.per_hour.unwrap_or(WEBHOOK_CALLS_AN_HOUR);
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
    let body = add_body(hub, &mut request, &call.body, asks_model)?;
    let event = call
        .header("x-github-event")
        .map(|event| format!("GitHub event: {}\n", text::preview(event, 60)));
    request.quotes.push(Quote {
        source: "The call's body".into(),
        text: event.unwrap_or_default() + &body,
    });
    Ok(request)
}

/// Returns the body as text. One that is too long for that, or is no text, also becomes a file.
fn add_body(hub: &Hub, request: &mut Request, body: &[u8], asks_model: bool) -> Result<String> {
    let decoded = text::decode(body).text;
    let decoded = match serde_json::from_str(&decoded) {
        Ok(Notification { title, message }) if !asks_model => format!("{title}\n{message}"),
        _ => decoded,
    };
    let readable = (!decoded.contains('\0')).then(|| mask(&text::normalise(&decoded)));
    let (content, name, shown) = match &readable {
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
    let stored = if asks_model {
        store
            .put(content, peacrab::base::store::extension_of(name))
            .map(|file| request.files.push(file.reference()))
    } else {
        store
            .attach(content, name)
            .map(|file| request.attachments.push(file))
    };
    stored
        .map(|()| shown)
        .map_err(|cause| storage(&store.folder, cause))
}
