//! The list of extensions, and the one place that chooses by cargo feature.

#[cfg(test)]
#[path = "../tests/support/mod.rs"]
mod support;
#[cfg(test)]
#[path = "../tests/unit/mod.rs"]
mod tests;

use std::process::ExitCode;

use peacrab::extension::Extension;
use peacrab::extension::Name::*;

/// Each entry is a folder of `src/ext`, its feature, and the names that users know it by.
macro_rules! extensions {
    ($($folder:ident $feature:literal [$($name:expr),*];)*) => {
        // An extension keeps what it offers to others, also in a build without them.
        #[cfg_attr(not(feature = "full"), allow(dead_code, unused_imports, unused_macros))]
        pub(crate) mod ext {
            $(#[cfg(feature = $feature)] pub mod $folder;)*
        }

        pub(crate) const EXTENSIONS: &[Extension] = &[$(Extension {
            name: $feature,
            #[cfg(feature = $feature)]
            rows: Some(ext::$folder::ROWS),
            #[cfg(not(feature = $feature))]
            rows: None,
            names: &[$($name),*],
        }),*];
    };
}

// Tools are offered, hooks are called, services are reloaded and config sections are checked in this order.
extensions! {
    people "people" [Key("owner"), Key("people"), Key("chatTokens"), Command("pair"), Command("people"),
        Path("/v1/people/*"), Path("/v1/pairings")];
    hooks "hooks" [Key("hooks"), Key("preprocess")];
    processes "processes" [Tuning("limits.processes"), Tuning("limits.backgroundSeconds"), Tool("process"),
        Folder("processes")];
    fetch "fetch" [Tool("web_fetch")];
    search "search" [Key("search"), Tool("web_search")];
    recall "recall" [Tool("memory_search"), Tool("memory_add"), Command("sessions search")];
    jobs "jobs" [Switch("heartbeat"), Tool("cron"), Command("jobs"), Path("/v1/jobs/*")];
    delivery "delivery" [Tool("send_file"), Tool("message"), Command("send"), Path("/v1/send"), Folder("outbox")];
    subagents "subagents" [Tuning("limits.children"), Tool("sessions_spawn")];
    background "background" [Command("processes"), Slash("kill"), Path("/v1/processes/*")];
    usage "usage" [Key("limits.dailyTokens"), Key("limits.dailyScheduledTokens"), Tuning("providers.*.price"),
        Tuning("providers.*.models.*.price"), Command("usage"), Path("/v1/usage")];
    mcp "mcp" [Key("mcpServers"), Folder("mcp")];
    channels "channels" [Key("transcription")];
    websocket "websocket" [];
    telegram "telegram" [Key("telegram"), Channel("telegram")];
    matrix "matrix" [Key("matrix"), Channel("matrix")];
    discord "discord" [Key("discord"), Channel("discord")];
    feishu "feishu" [Key("feishu"), Channel("feishu")];
    bridges "bridges" [Key("bridges"), Channel("bridges")];
    webhooks "webhooks" [Key("webhooks"), Path("/v1/webhooks/*")];
    anthropic "anthropic" [Value("anthropic-messages")];
    responses "responses" [Value("openai-responses")];
    probe "probe" [];
    text_calls "text-calls" [];
    guided "guided" [Value("guided")];
    tune "tune" [Command("tune")];
    warm "warm" [Tuning("providers.*.warmUp"), Tuning("providers.*.models.*.warmUp")];
    notes "notes" [Tuning("agents.*.autoNotes")];
    documents "documents" [Key("converters")];
    snapshots "snapshots" [];
    review "review" [Folder("review")];
    undo "undo" [Command("undo"), Slash("undo"), Path("/v1/sessions/{key}/undo"), Folder("undo")];
    allowed "allowed" [Command("allowed"), Path("/v1/allowed/*")];
    proxy "proxy" [Command("connect")];
    services "services" [Key("services")];
    calendar "calendar" [];
    mail "mail" [Key("mail")];
    feeds "feeds" [Key("feeds")];
    manual "manual" [];
    openai_api "openai-api" [Path("/v1/chat/completions"), Path("/v1/models/*")];
    sessions "sessions" [Command("sessions"), Path("/v1/sessions"), Path("/v1/sessions/{key}"),
        Path("/v1/sessions/{key}/messages")];
    events "events" [Path("/v1/events"), Path("/v1/sessions/{key}/record")];
    trace "trace" [Command("trace"), Path("/v1/runs"), Path("/v1/runs/{id}/trace")];
    status "status" [Command("status"), Path("/v1/status"), Path("/metrics")];
    reload "reload" [Command("reload"), Path("/v1/reload")];
    web "web" [Command("link"), Path("/v1/me"), Path("/v1/chats/*"), Path("/v1/agents/*"),
        Path("/v1/health"), Path("/v1/doctor")];
    chat "chat" [Command("chat")];
    init "init" [Command("init")];
    settings "settings" [Command("config"), Command("secret")];
    openapi "openapi" [Path("/v1/openapi.json")];
    doctor "doctor" [Command("doctor")];
    prompt "prompt" [Command("prompt")];
    skill_store "skill-store" [Command("skills add"), Command("skills remove")];
    service "service" [Command("service")];
    backup "backup" [Command("backup"), Command("restore")];
    import "import" [Command("import")];
}

fn main() -> ExitCode {
    peacrab::cli::main(EXTENSIONS)
}
