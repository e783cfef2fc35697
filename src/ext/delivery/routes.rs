//! `POST /v1/send`.

use std::sync::Arc;

use peacrab::agent::{Hub, entry};
use peacrab::base::{Result, Target, invalid, mask, text};
use peacrab::http::{HttpRequest, Response, Upload};
use peacrab::sys;
use serde::Deserialize;
use serde_json::json;

use super::send::{self, Delivery};
use super::staged::StagedFile;
use crate::ext::people::HasDirectory;

pub fn send(hub: &Arc<Hub>, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Sending<'a> {
        to: Target,
        text: Option<String>,
        #[serde(borrow)]
        file: Option<Upload<'a>>,
        staged: Option<StagedFile>,
    }
    let Sending {
        to,
        text,
        file,
        staged,
    } = request.json()?;
    let said = mask(&text::normalise(&text.unwrap_or_default()));
    entry::check_size(&hub.config(), &said)?;
    if said.is_empty() && file.is_none() && staged.is_none() {
        return Err(invalid("There is nothing to send. Give a text or a file."));
    }
    let store = &hub.services().toolbox.store;
    let attach = |file: Upload| {
        store
            .attach(file.content(), &file.name)
            .map_err(|cause| file.refusal(store, cause))
    };
    hub.config().check_target(&to)?;
    let staged = staged.map(|file| file.attach(&hub.config().home, store));
    let attachments = file.map(attach).into_iter().chain(staged);
    let (id, attachments) = (sys::random_hex(8), attachments.collect::<Result<_>>()?);
    let handle = send::deliver(
        hub,
        &id,
        &to,
        &Delivery::text(&said).with_files(attachments),
    )?;
    Ok(Response {
        status: 202,
        ..Response::json(&json!({"id": id, "runId": handle.id, "sessionKey": handle.session}))
    })
}
