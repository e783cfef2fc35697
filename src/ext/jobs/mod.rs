//! Scheduled jobs and the heartbeat: the tool `cron`, `peacrab jobs` and `/v1/jobs`.
//!
//! It stores `jobs.json`, `firings.jsonl` and `heartbeat.json`. It starts runs with at most their
//! maker's grant. A check or a command that the owner wrote runs outside the sandbox, and a model's
//! check passes the gate.

mod book;
mod check;
mod check_output;
mod cli;
mod command;
mod consent;
pub mod cron;
mod firings;
mod heartbeat;
mod job;
mod limits;
mod phrase;
pub mod reading;
mod results;
mod routes;
pub mod schedule;
mod scheduler;
mod source;
mod summary;
mod terms;
#[cfg(test)]
mod tests;
pub mod timing;
mod tool;
mod wording;

use peacrab::agent::{Echo, Service};
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Route};

use self::book::missing;
use self::job::{CheckResult, Firing, LastReply, Task};
use crate::ext::background::AfterReport;
use crate::ext::people::OnRevoke;

pub use book::Jobs;
pub use heartbeat::Heartbeat;
pub use job::Job;
pub use schedule::Schedule;
pub use summary::{JobSummary, Repeat};
pub use terms::JobChanges;

pub const ROWS: Rows = &[
    &heartbeat::SECTION,
    &heartbeat::KIND,
    &source::KIND,
    &tool::TOOL,
    &tool::OWN_JOB,
    &(&scheduler::Scheduler as &dyn Service),
    &AfterReport(results::note_report),
    &OnRevoke(scheduler::remove_jobs_of),
    &Echo("[A scheduled job is due."),
    &Echo("[Heartbeat. Go through"),
    &Route::new("GET", "/v1/jobs", Access::Person, |call| {
        routes::list(call.hub, call.caller)
    }),
    &Route::new("GET", "/v1/jobs/{id}", Access::Person, |call| {
        routes::show(call.hub, call.caller, call.id())
    }),
    &Route::new("DELETE", "/v1/jobs/{id}", Access::Person, |call| {
        routes::remove(call.hub, call.caller, call.id())
    }),
    &Route::new("POST", "/v1/jobs", Access::Owner, |call| {
        routes::add(call.hub, call.request)
    }),
    &Route::new("PATCH", "/v1/jobs/{id}", Access::Owner, |call| {
        routes::change(call.hub, call.id(), &call.request.json()?)
    }),
    &Route::new("POST", "/v1/jobs/{id}/run", Access::Owner, |call| {
        routes::run(call.hub, call.id())
    }),
    &Route::new("POST", "/v1/jobs/{id}/pause", Access::Owner, |call| {
        routes::set_paused(call.hub, call.id(), true)
    }),
    &Route::new("POST", "/v1/jobs/{id}/resume", Access::Owner, |call| {
        routes::set_paused(call.hub, call.id(), false)
    }),
    &Command {
        options: &[
            "--at",
            "--every",
            "--cron",
            "--message",
            "--text",
            "--run",
            "--agent",
            "--to",
            "--check",
            "--tz",
            "--model",
        ],
        switches: &["--on-change", "--once"],
        takes_words: true,
        ..Command::new(
            "jobs",
            (
                180,
                "jobs add (--at T | --every D | --cron EXPR) (-m TASK | --text REMINDER | --run CMD)
         [--agent ID] [--to TARGET] [--tz ZONE] [--model P/M] [--check CMD [--on-change]] [--once]
jobs update ID [the options of add]
jobs list | log ID | pause ID | resume ID | remove ID | run ID [--json]
                        Scheduled runs",
            ),
            cli::run,
        )
    },
];
