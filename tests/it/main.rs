//! Tests that drive the real binary. `PEACRAB_BIN` names another build to drive.
//! They hold for the kernel alone, and for the default features or more: an extension's tests may use any of those.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]
#![cfg_attr(
    not(feature = "default"),
    allow(dead_code, reason = "some helpers serve only extensions")
)]

mod checkout;
mod harness;
#[path = "../support/mod.rs"]
mod support;

mod approvals;
#[cfg(feature = "backup")]
mod backup;
mod jail;
#[cfg(feature = "default")]
mod outside_text;
#[cfg(feature = "default")]
mod proxy;
#[cfg(feature = "default")]
mod services;
// One case needs a second channel, which is a bridge.
#[cfg(feature = "default")]
mod audit_log;
#[cfg(feature = "bridges")]
mod channels;
mod cli;
mod compaction;
#[cfg(feature = "default")]
mod corruption;
#[cfg(feature = "default")]
#[cfg(feature = "default")]
mod daily_life;
mod deletion;
mod docs;
#[cfg(feature = "documents")]
mod documents;
mod durability;
#[cfg(feature = "default")]
mod encodings;
mod entry;
#[cfg(feature = "events")]
mod events;
mod example;
mod failover;
#[cfg(feature = "fetch")]
mod fetch;
mod file_editing;
mod full_disk;
#[cfg(feature = "full")]
mod golden;
mod guided;
#[cfg(feature = "default")]
mod household;
mod http_server;
#[cfg(feature = "import")]
mod import;
mod isolation;
#[cfg(feature = "jobs")]
mod job_reminders;
#[cfg(feature = "jobs")]
mod job_times;
#[cfg(feature = "jobs")]
mod job_updates;
#[cfg(feature = "jobs")]
mod jobs;
#[cfg(not(feature = "default"))]
mod kernel;
mod layers;
#[cfg(feature = "mcp")]
mod mcp;
mod network;
#[cfg(feature = "recall")]
mod notes;
#[cfg(feature = "openai-api")]
mod openai_api;
#[cfg(feature = "default")]
mod owner_notices;
#[cfg(feature = "telegram")]
mod pairing;
#[cfg(feature = "people")]
mod people;
#[cfg(feature = "delivery")]
mod piped;
mod power_cuts;
#[cfg(feature = "default")]
mod privacy;
mod privilege_separation;
#[cfg(feature = "processes")]
mod processes;
mod prompt;
#[cfg(feature = "default")]
mod provider_replay;
mod providers;
#[cfg(feature = "recall")]
mod recall;
mod refusals;
#[cfg(feature = "reload")]
mod reload;
#[cfg(feature = "default")]
mod revocation;
mod run_control;
#[cfg(feature = "search")]
mod search;
mod security;
#[cfg(feature = "default")]
mod settings;
#[cfg(feature = "default")]
mod setup;
#[cfg(feature = "default")]
mod sign_in;
#[cfg(feature = "skill-store")]
mod skill_store;
mod stale_writes;
mod stored_files;
mod stored_formats;
mod streaming;
#[cfg(feature = "subagents")]
mod subagents;
#[cfg(feature = "telegram")]
mod telegram;
#[cfg(feature = "telegram")]
mod telegram_content;
#[cfg(feature = "telegram")]
mod telegram_delivery;
#[cfg(feature = "text-calls")]
mod text_calls;
mod tool_arguments;
mod tools;
#[cfg(feature = "trace")]
mod trace;
#[cfg(feature = "tune")]
mod tune;
#[cfg(feature = "undo")]
mod undo;
#[cfg(feature = "warm")]
mod warm;
#[cfg(feature = "web")]
mod web;
#[cfg(feature = "webhooks")]
mod webhooks;
