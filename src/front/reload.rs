//! Reading the config again in a server that is running. A run that has begun keeps its snapshot.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::channel::seam::Purpose;
use super::channel::{self, Switchboard};
use super::http::Bearers;
use crate::base::error::{Result, invalid};
use crate::base::threads::lock;
use crate::config::{Config, Parts};
use crate::session::{Hub, background};

pub struct Reloader {
    pub parts: Parts,
    pub bearers: Arc<Bearers>,
    /// Its lock also lets one reload follow another.
    pub switchboard: Mutex<Switchboard>,
}

/// Puts back the keys that were built into the server at its start, and returns those that differed.
fn keep_fixed(old: &Config, new: &mut Config) -> Vec<&'static str> {
    fn keep<T: Clone + PartialEq>(old: &T, new: &mut T) -> bool {
        std::mem::replace(new, old.clone()) != *old
    }
    let (was, limits) = (&old.limits, &mut new.limits);
    let keys = [
        ("listen", keep(&old.listen, &mut new.listen)),
        (
            "limits.modelCalls",
            keep(&was.model_calls, &mut limits.model_calls),
        ),
        (
            "limits.connections",
            keep(&was.connections, &mut limits.connections),
        ),
        (
            "limits.memoryBytes",
            keep(&was.memory_bytes, &mut limits.memory_bytes),
        ),
        (
            "limits.resultDays",
            keep(&was.result_days, &mut limits.result_days),
        ),
        (
            "limits.journalBytes",
            keep(&was.journal_bytes, &mut limits.journal_bytes),
        ),
        (
            "limits.fileDays",
            keep(&was.file_days, &mut limits.file_days),
        ),
        (
            "limits.fileBytes",
            keep(&was.file_bytes, &mut limits.file_bytes),
        ),
    ];
    keys.into_iter()
        .filter(|(_, differs)| *differs)
        .map(|(key, _)| key)
        .collect()
}

/// Takes from people what a config that has just been read no longer gives them.
pub fn settle_rights(hub: &Arc<Hub>) {
    // Or a higher role from pairing would come back when their entry is deleted.
    let lowered = hub.change_roster(|config, roster| {
        for (name, role) in &mut roster.roles {
            *role = config
                .people
                .get(name)
                .map_or(*role, |person| person.role.min(*role));
        }
        Ok(())
    });
    if let Err(error) = lowered {
        log::warn!("a paired role could not be lowered: {error}");
    }
    background::end_unserved(hub);
}

impl Reloader {
    pub fn reload(&self, hub: &Arc<Hub>) -> Result<Value> {
        let mut switchboard = lock(&self.switchboard);
        let mut needs_restart = Vec::new();
        let replaced = hub.replace_config(|old| {
            let mut new = Config::load(&old.home, &self.parts)?;
            // An editor may be half way through saving, and the defaults grant more than most configs.
            let bytes = |config: &Config| config.stamp.map_or(0, |(_, bytes, ..)| bytes);
            if bytes(old) > 0 && bytes(&new) == 0 {
                return Err(invalid(
                    "config.json is missing or empty. For the defaults, write {} into it.",
                ));
            }
            needs_restart = keep_fixed(old, &mut new);
            Ok(new)
        });
        let config = replaced.map_err(|error| {
            let refusal = error.code.error(format!(
                "{error}\nNothing was changed: the server keeps its config."
            ));
            log::error!("{refusal}");
            refusal
        })?;

        let services = hub.services();
        self.bearers.follow(&config);
        settle_rights(hub);
        services.models.known.forget_all();
        #[cfg(feature = "mcp")]
        let mcp_servers = services.toolbox.follow_config(&config);
        #[cfg(not(feature = "mcp"))]
        let mcp_servers: Vec<String> = Vec::new();
        services.toolbox.jobs.wake();
        // Whoever follows the events must show a token that still counts.
        services.board.signal(None, "reloaded");
        services.board.dismiss();
        let channels = switchboard.follow_config(hub, |names| {
            channel::attach_these(hub, names, Purpose::Serving)
        })?;

        let mut message = "The config is reloaded.".to_owned();
        let lists = [
            (
                "Channels that were started anew or ended",
                channels.join(", "),
            ),
            (
                "MCP servers that were started anew or ended",
                mcp_servers.join(", "),
            ),
            (
                "These keep their old values until a restart",
                needs_restart.join(", "),
            ),
        ];
        for (title, list) in lists.iter().filter(|(_, list)| !list.is_empty()) {
            message += &format!("\n{title}: {list}.");
        }
        config
            .warning
            .iter()
            .for_each(|warning| message += &format!("\n{warning}"));
        log::info!("{}", message.replace('\n', " "));
        Ok(
            json!({"message": message, "channels": channels, "mcpServers": mcp_servers, "needsRestart": needs_restart}),
        )
    }
}
