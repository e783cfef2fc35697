//! The machine's health: what the server knows without trying anything, and `doctor` on request.

use std::sync::Mutex;

use peacrab::agent::Hub;
use peacrab::base::{Cancel, Code, Result, lock, mask, text};
use peacrab::config::{Agent, Config};
use peacrab::http::Response;
use peacrab::limits::TEXT_FILE_BYTES;
use peacrab::sandbox::{CommandSpec, ExecMode, Stderr, child, confinement};
use peacrab::sys;
use serde_json::{Value, json};

use super::limits::{DOCTOR_WAIT, LOW_DISK_BYTES};
use crate::ext::channels::Connections;
use crate::ext::delivery::Outbox;
use crate::ext::people::HasDirectory;

/// A status as `doctor` has them or `unknown`, what was found, and what to do about it.
type Diagnosis = (&'static str, String, Option<String>);

fn healthy(message: impl Into<String>) -> Diagnosis {
    ("ok", message.into(), None)
}

fn unhealthy(
    status: &'static str,
    message: impl Into<String>,
    remedy: impl Into<String>,
) -> Diagnosis {
    (status, message.into(), Some(remedy.into()))
}

pub fn health(hub: &Hub) -> Response {
    let (config, mut items) = (hub.config(), Vec::<Value>::new());
    let mut add = |area: &str, name: &str, (status, message, remedy): Diagnosis| {
        let item = json!({"area": area, "check": name, "status": status, "message": mask(&message), "remedy": remedy});
        if !items.contains(&item) {
            items.push(item);
        }
    };
    for (id, agent) in config.agents.iter().filter(|(_, agent)| agent.enabled.0) {
        if agent.model.is_none() {
            let remedy = format!(
                "Set agents.{id}.model in config.json, or run `peacrab init` if there is none. Then reload."
            );
            add(
                "models",
                &format!("Agent {id}"),
                unhealthy("failed", "No model is set.", remedy),
            );
        }
        for name in agent.model.iter().chain(&agent.fallbacks) {
            add("models", name, model(hub, &config, name));
        }
        add("sandbox", &format!("Agent {id}"), confinement(id, agent));
    }
    for name in config.directory().channels.keys() {
        add("channels", name, channel(hub, &config, name));
    }
    add("machine", "Disk", disk(&config));
    add("machine", "Memory", memory(hub, &config));
    Response::json(&json!({"items": items, "next": null}))
}

fn model(hub: &Hub, config: &Config, name: &str) -> Diagnosis {
    let known = &hub.services().models.cache;
    let model = match config.model(name) {
        Ok(model) => model,
        Err(error) => return unhealthy("failed", error.message, "Correct the config, and reload."),
    };
    if model.needs_key && model.api_key.is_none() {
        return unhealthy(
            "failed",
            "It has no key.",
            format!(
                "Set {}. A variable counts after a restart, and the config after a reload.",
                model.key_source
            ),
        );
    }
    match known.last_outcome(&model) {
        None => unhealthy(
            "unknown",
            "It has not been asked since the config was read.",
            "Send it a message, or run the checks.",
        ),
        Some(Err((cause, remedy))) => unhealthy(
            "failed",
            format!("Its last request failed: {}.", cause.trim_end_matches('.')),
            remedy,
        ),
        Some(Ok(())) if known.knows_window(&model) => healthy(format!(
            "It answered its last request. Its window is {} tokens.",
            known.window(&model)
        )),
        Some(Ok(())) => healthy("It answered its last request."),
    }
}

fn confinement(id: &str, agent: &Agent) -> Diagnosis {
    match (agent.exec, confinement::effective(agent.exec)) {
        (ExecMode::Sandbox, ExecMode::Sandbox) => {
            healthy("The kernel confines commands to the workspace.")
        }
        (ExecMode::Sandbox, ..) => unhealthy(
            "warning",
            "Commands cannot be confined here.",
            confinement::NO_JAIL,
        ),
        (ExecMode::Full, ..) => unhealthy(
            "warning",
            "Commands can read the config and the token.",
            format!("Set agents.{id}.exec to \"sandbox\", and reload."),
        ),
        (ExecMode::Ask, ..) => healthy("Each command needs your approval."),
        (ExecMode::Off, ..) => healthy("It runs no commands."),
    }
}

fn channel(hub: &Hub, config: &Config, name: &str) -> Diagnosis {
    let key = &config.directory().channels[name].key;
    let connection = lock(&hub.state::<Connections>().states).get(name).cloned();
    if let Some(Err(problem)) = connection {
        return unhealthy(
            "failed",
            problem,
            format!("Check the network, and `{key}` in the config. Then reload."),
        );
    }
    let waiting = hub
        .state::<Outbox>()
        .chats()
        .iter()
        .filter(|chat| chat.channel == name)
        .count();
    match config.directory().served_on(name).len() {
        0 => unhealthy(
            "warning",
            "It serves nobody.",
            "Run `peacrab pair NAME --role owner`, and send it the code.",
        ),
        _ if waiting == 0 && connection.is_none() => unhealthy(
            "unknown",
            "Its service has not answered yet.",
            "Wait a minute, or run the checks.",
        ),
        served if waiting == 0 => healthy(format!("It serves {}.", text::count(served, "user"))),
        _ => unhealthy(
            "warning",
            format!("Replies wait for {}.", text::count(waiting, "chat")),
            "They are sent again by themselves. If this lasts, run the checks.",
        ),
    }
}

fn disk(config: &Config) -> Diagnosis {
    match sys::free_disk_bytes(&config.home) {
        Ok(free) if free >= LOW_DISK_BYTES => healthy(format!("{} is free.", text::size(free))),
        Ok(free) => unhealthy(
            "warning",
            format!("Only {} is free.", text::size(free)),
            "Delete old chats, or lower limits.fileBytes.",
        ),
        Err(cause) => unhealthy(
            "failed",
            format!("The home cannot be read: {cause}."),
            "Check that its disk is mounted.",
        ),
    }
}

fn memory(hub: &Hub, config: &Config) -> Diagnosis {
    let (held, most) = (hub.services().memory.used(), config.limits.memory_bytes);
    let [held_size, most_size] = [held, most].map(|bytes| text::size(bytes as u64));
    let resident = text::size(sys::resident_bytes().unwrap_or(0));
    let message = format!(
        "peacrab uses {resident}. Conversations hold {held_size} of the {most_size} that they may."
    );
    if held > most / 10 * 9 {
        unhealthy(
            "warning",
            message,
            "Runs wait for memory. Raise limits.memoryBytes, or start long chats afresh with /new.",
        )
    } else {
        healthy(message)
    }
}

/// The command itself, so that the page and the terminal cannot differ.
pub fn doctor(hub: &Hub) -> Result<Response> {
    let config = hub.config();
    static RUNNING: Mutex<()> = Mutex::new(());
    let _alone = RUNNING
        .try_lock()
        .map_err(|_| Code::Busy.error("The checks are running already. Wait for them."))?;
    let mut command = CommandSpec::new("/proc/self/exe");
    command
        .args(["doctor", "--json", "--home"])
        .arg(&config.home)
        .envs(std::env::vars_os());
    let (mut output, mut errors) = (Vec::new(), String::new());
    let mut keep = |bytes: &[u8]| {
        output.extend_from_slice(bytes);
        output.len() <= TEXT_FILE_BYTES
    };
    let exit = child::run(
        command,
        Stderr::Tail(&mut errors),
        DOCTOR_WAIT,
        &Cancel::default(),
        &mut keep,
    );
    let items: Vec<Value> = serde_json::from_slice(&output).map_err(|_| {
        Code::Internal.error(format!(
            "The checks did not finish ({exit:?}). Run `peacrab doctor` on the box. {errors}"
        ))
    })?;
    items.iter().for_each(|item| note_trial(hub, &config, item));
    Ok(Response::json(&json!({"items": items, "next": null})))
}

/// What `doctor` has found of a model is that model's latest outcome.
fn note_trial(hub: &Hub, config: &Config, item: &Value) {
    let name = item["check"]
        .as_str()
        .and_then(|check| check.strip_prefix("model "));
    let Some(model) = name.and_then(|name| config.model(name).ok()) else {
        return;
    };
    let outcome = match item["message"].as_str() {
        Some(cause) if item["status"] == "failed" => {
            Err((cause.into(), "Mend that, and run the checks again.".into()))
        }
        _ => Ok(()),
    };
    hub.services().models.cache.note_outcome(&model, outcome);
}
