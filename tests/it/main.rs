//! Tests that drive the real binary, and tables for its pure functions. `PEACRAB_BIN` names another build to drive.

#![allow(clippy::unwrap_used, reason = "helpers of tests may panic too")]

#[path = "../fuzz/replay.rs"]
mod fuzz;
mod harness;

mod arguments;
#[cfg(feature = "processes")]
mod background;
#[cfg(feature = "backup")]
mod backup;
// One case needs a second channel, which is a bridge.
#[cfg(feature = "bridges")]
mod channels;
#[cfg(feature = "subagents")]
mod children;
mod cli;
mod compaction;
#[cfg(feature = "web")]
mod console;
mod control;
mod damage;
mod docs;
#[cfg(feature = "documents")]
mod documents;
mod durability;
mod entry;
mod everything;
mod failover;
mod formats;
mod full_disk;
#[cfg(feature = "full")]
mod golden;
mod guided;
mod http_server;
#[cfg(feature = "import")]
mod import;
mod isolation;
mod job_terms;
mod layers;
#[cfg(feature = "mcp")]
mod mcp;
mod neighbours;
mod network;
mod notes;
mod openai;
mod owner;
mod pages;
#[cfg(feature = "telegram")]
mod pairing;
mod people;
mod power_cuts;
mod prompt;
mod properties;
mod providers;
mod recall;
mod reload;
mod replay;
mod revoked;
mod round_trips;
mod schedule;
mod security;
#[cfg(feature = "skill-store")]
mod skill_store;
mod streaming;
#[cfg(feature = "telegram")]
mod telegram;
#[cfg(feature = "telegram")]
mod telegram_content;
mod tools;
#[cfg(feature = "trace")]
mod trace;
#[cfg(feature = "tune")]
mod tune;
#[cfg(feature = "undo")]
mod undo;
mod user_files;
#[cfg(feature = "warm")]
mod warm;
#[cfg(feature = "search")]
mod web_search;
#[cfg(feature = "webhooks")]
mod webhooks;
mod written;
