//! The server's state, as JSON and for Prometheus.

use std::fmt::Write;

use peacrab::agent::{Hub, service};
use peacrab::base::logging;
use peacrab::http::{Body, Response};
use peacrab::queue::QueueStats;
use peacrab::sandbox::Principal;
use peacrab::sys;
use serde_json::{Value, json};

pub fn status(hub: &Hub) -> Value {
    let config = hub.config();
    let (services, limits) = (hub.services(), &config.limits);
    let QueueStats {
        live,
        running,
        queues: depths,
    } = hub.queue.stats();
    let queues: Vec<Value> = depths
        .iter()
        .map(|(key, queued)| json!({"sessionKey": key, "queued": queued}))
        .collect();
    let queued: usize = depths.iter().map(|(_, queued)| queued).sum();
    let cooldown = |(model, left): (String, std::time::Duration)| json!({"model": model, "seconds": left.as_secs() + 1});
    let (busy, waiting) = services.models.load();
    let [ok, error, aborted] = hub.queue.endings();
    let mut status = json!({
    "version": env!("CARGO_PKG_VERSION"),
    "uptimeSeconds": hub.started.elapsed().as_secs(),
    "sessions": {"live": live, "limit": limits.live_sessions},
    "runs": {"running": running, "queued": queued, "ok": ok, "error": error, "aborted": aborted},
    "queues": queues,
    "pool": {"size": limits.model_calls, "busy": busy, "waiting": waiting},
    "cooldowns": services.models.cache.cooldowns().into_iter().map(cooldown).collect::<Vec<_>>(),

    "memory": {
        "residentBytes": sys::resident_bytes(), "heldBytes": services.memory.used(),
        "limitBytes": limits.memory_bytes,
    },
    "logLinesDropped": logging::dropped(),
    "approvals": services.approvals.pending(&Principal::Owner).len(),
    });
    service::services().for_each(|service| service.status(hub, &mut status));
    status
}

/// Name, place in the status, and meaning.
const GAUGES: [(&str, &str, &str); 13] = [
    ("uptime_seconds", "/uptimeSeconds", "Time since the start."),
    ("sessions_live", "/sessions/live", "Sessions with a worker."),
    ("runs_running", "/runs/running", "Runs in progress."),
    (
        "runs_queued",
        "/runs/queued",
        "Accepted runs that wait their turn.",
    ),
    ("pool_size", "/pool/size", "Model calls allowed at once."),
    ("pool_busy", "/pool/busy", "Model calls in flight."),
    (
        "pool_waiting",
        "/pool/waiting",
        "Model calls that wait for a slot.",
    ),
    ("tokens_today", "/tokensToday/total", "Tokens used today."),
    (
        "scheduled_tokens_today",
        "/tokensToday/scheduled",
        "Tokens used today by scheduled runs.",
    ),
    (
        "resident_memory_bytes",
        "/memory/residentBytes",
        "Resident memory.",
    ),
    (
        "held_memory_bytes",
        "/memory/heldBytes",
        "Bodies and histories held.",
    ),
    (
        "approvals_pending",
        "/approvals",
        "Questions that wait for an approval.",
    ),
    (
        "outbox_messages",
        "/outbox",
        "Messages that wait for a chat service.",
    ),
];

pub fn metrics(hub: &Hub) -> Response {
    let status = status(hub);
    let mut text = String::new();
    let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, &Value)>| {
        let _ = writeln!(
            text,
            "# HELP peacrab_{name} {help}\n# TYPE peacrab_{name} {kind}"
        );
        for (labels, value) in samples.iter().filter(|(_, value)| value.is_number()) {
            let _ = writeln!(text, "peacrab_{name}{labels} {value}");
        }
    };
    for (name, place, help) in GAUGES {
        family(
            name,
            "gauge",
            help,
            Vec::from_iter(status.pointer(place).map(|value| (String::new(), value))),
        );
    }
    let ended = ["ok", "error", "aborted"].map(|outcome| {
        (
            format!("{{status=\"{outcome}\"}}"),
            &status["runs"][outcome],
        )
    });
    family(
        "runs_total",
        "counter",
        "Runs that have ended.",
        ended.into(),
    );
    // A model's name has no control characters, so its JSON is a valid label too.
    let resting = status["cooldowns"].as_array().into_iter().flatten();
    let resting = resting.map(|cooldown| {
        (
            format!("{{model={}}}", cooldown["model"]),
            &cooldown["seconds"],
        )
    });
    family(
        "cooldown_seconds",
        "gauge",
        "Time until a model is preferred again.",
        resting.collect(),
    );
    Response::new(
        "text/plain; version=0.0.4; charset=utf-8",
        Body::Bytes(text.into()),
    )
}
