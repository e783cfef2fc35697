//! Tests that drive the real binary. `PEACRAB_BIN` names another build to drive.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

mod harness;
#[path = "../support/mod.rs"]
mod support;

#[cfg(feature = "backup")]
mod backup;
#[cfg(feature = "processes")]
mod processes;
mod tool_arguments;
// One case needs a second channel, which is a bridge.
#[cfg(feature = "bridges")]
mod channels;
mod cli;
mod compaction;
mod corruption;
mod docs;
#[cfg(feature = "documents")]
mod documents;
mod durability;
mod encodings;
mod entry;
mod events;
mod failover;
mod fetch;
mod file_editing;
mod full_disk;
#[cfg(feature = "full")]
mod golden;
mod guided;
mod http_server;
#[cfg(feature = "import")]
mod import;
mod isolation;
mod job_updates;
mod jobs;
mod layers;
#[cfg(feature = "mcp")]
mod mcp;
mod network;
mod notes;
mod openai_api;
mod owner_notices;
#[cfg(feature = "telegram")]
mod pairing;
mod people;
mod power_cuts;
mod privilege_separation;
mod prompt;
mod provider_replay;
mod providers;
mod recall;
mod reload;
mod revocation;
mod run_control;
#[cfg(feature = "search")]
mod search;
mod security;
#[cfg(feature = "skill-store")]
mod skill_store;
mod stored_formats;
mod streaming;
#[cfg(feature = "subagents")]
mod subagents;
#[cfg(feature = "telegram")]
mod telegram;
#[cfg(feature = "telegram")]
mod telegram_content;
mod text_calls;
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
