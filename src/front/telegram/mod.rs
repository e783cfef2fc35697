//! Telegram by long polling: one thread receives, one sends the outbox, and one for each run shows that it works.

mod api;
mod incoming;
pub mod markup;
mod poll;
mod presence;
mod send;

use std::sync::Arc;

use api::Api;
use serde_json::json;

use crate::config::Config;
use crate::error::{Code, Result, exhausted};
use crate::session::Hub;
use crate::threads::keep_running;

pub fn start(hub: &Arc<Hub>) -> Result<()> {
    let Some(api) = Api::new(hub.config())?.map(Arc::new) else {
        return Ok(());
    };
    let (polling, sending) = ((Arc::clone(hub), Arc::clone(&api)), (Arc::clone(hub), api));
    keep_running("telegram-in", move || poll::serve(&polling.0, &polling.1)).map_err(exhausted)?;
    keep_running("telegram-out", move || send::serve(&sending.0, &sending.1))
        .map(drop)
        .map_err(exhausted)
}

/// One pass over the outbox, for a command that has no server behind it.
pub fn send_waiting(hub: &Hub) -> Result<()> {
    let Some(api) = Api::new(hub.config())? else {
        return Ok(());
    };
    send::Sender::new(hub, &api)
        .pass()
        .map_or(Ok(()), |problem| Err(Code::Internal.error(problem)))
}

/// For `peacrab doctor`: who the bot is, or what is wrong.
pub fn examine(config: &Config) -> Option<Result<String, String>> {
    let asked = Api::new(config)
        .map_err(|error| error.message)
        .transpose()?
        .and_then(|api| {
            api.call("getMe", &json!({}))
                .map_err(|refusal| format!("{refusal}. Check telegram.token and the network."))
        });
    Some(asked.and_then(|me| {
        match config
            .telegram
            .iter()
            .flat_map(|telegram| &telegram.allow_from)
            .count()
        {
            0 => Err("telegram.allowFrom is empty, so nobody is served. \
            Write to the bot, and add the id that the log shows."
                .into()),
            allowed => Ok(format!(
                "@{} serves {}",
                me["username"].as_str().unwrap_or(""),
                crate::text::count(allowed, "user")
            )),
        }
    }))
}
