//! `/v1/sessions/{key}`.

use serde::Deserialize;
use serde_json::json;

use super::request::HttpRequest;
use super::response::Response;
use crate::base::address::SessionKey;
use crate::base::error::{Result, invalid};
use crate::base::masks::mask;
use crate::base::text;
use crate::limits::KEY_CHARS;
use crate::session::Hub;
use crate::transcript::{browse, paths};

pub fn describe(hub: &Hub, key: &SessionKey) -> Result<Response> {
    let (home, open) = (&hub.config().home, hub.open_runs(key));
    if open.is_empty() && !paths::path_of(home, key).exists() {
        return Err(browse::missing(key));
    }
    let runs = open.iter().filter(|run| run.work.can_be_stopped()).map(|run| {
        json!({"runId": run.id, "status": if run.is_claimed() { "running" } else { "queued" }, "message": run.preview})
    });
    let ((settings, context), runs) = (hub.describe(key), runs.collect::<Vec<_>>());
    let title = browse::title(home, key);
    Ok(Response::json(
        &json!({"key": key, "title": title, "model": settings.model, "context": context, "runs": runs}),
    ))
}

pub fn rename(hub: &Hub, key: &SessionKey, request: &HttpRequest) -> Result<Response> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Naming {
        title: String,
    }
    let Naming { title } = request.json()?;
    if title.chars().count() > KEY_CHARS {
        return Err(invalid(format!(
            "A title may have {KEY_CHARS} characters. Shorten it."
        )));
    }
    browse::rename(
        &hub.config().home,
        key,
        &mask(&text::preview(&title, usize::MAX)),
    )?;
    hub.services().board.signal(Some(key), "renamed");
    describe(hub, key)
}
