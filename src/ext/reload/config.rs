//! Reading the config again in a server that is running. A run that has begun keeps its snapshot.

use std::sync::{Arc, Mutex};

use peacrab::agent::{Change, Hub, Restarted, hook, service};
use peacrab::base::{Code, Result, invalid, lock};
use peacrab::cli::prepare_agents;
use peacrab::config::Config;
use serde_json::{Value, json};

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

pub fn reload(hub: &Arc<Hub>) -> Result<Value> {
    if !hub.queue.is_serving() {
        return Err(Code::NotFound.error("No server is running on this home."));
    }
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _reloading = lock(&ONE_AT_A_TIME);
    let mut needs_restart = Vec::new();
    let replaced = hub.replace_config(|old| {
        let mut new = Config::load(&old.home)?;
        // An editor may be half way through saving, and the defaults grant more than most configs.
        let bytes = |config: &Config| config.stamp.map_or(0, |(_, bytes, ..)| bytes);
        if bytes(old) > 0 && bytes(&new) == 0 {
            return Err(invalid(
                "config.json is missing or empty. For the defaults, write {} into it.",
            ));
        }
        needs_restart = keep_fixed(old, &mut new);
        Ok(Some(new))
    });
    replaced.map_err(|error| {
        let refusal = error.code.error(format!(
            "{error}\nNothing was changed: the server keeps its config."
        ));
        log::error!("{refusal}");
        refusal
    })?;

    hub.services().models.cache.forget_all();
    hook::publish(&Change::Reloaded);
    hook::publish(&Change::Disconnect);
    let mut reply = json!({"channels": [], "mcpServers": [], "needsRestart": needs_restart});
    let mut lines = vec!["The config is reloaded.".to_owned()];
    let mut list = |title: &str, names: String| {
        lines.extend((!names.is_empty()).then(|| format!("{title}: {names}.")))
    };
    for service in service::services() {
        if let Some(Restarted { key, title, names }) = service.reload(hub)? {
            list(
                &format!("{title} that were started anew or ended"),
                names.join(", "),
            );
            reply[key] = names.into();
        }
    }
    list(
        "These keep their old values until a restart",
        needs_restart.join(", "),
    );
    lines.extend(hub.config().warning.clone());
    log::info!("{}", lines.join(" "));
    prepare_agents(hub);
    reply["message"] = lines.join("\n").into();
    Ok(reply)
}
