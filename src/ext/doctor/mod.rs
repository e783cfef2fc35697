//! `peacrab doctor`: tries the models, the sandbox and the box for real. Other extensions add their own
//! checks.
//!
//! It stores nothing. It sends each model one request, runs one confined command for each agent, and
//! writes and removes a test file in the home.

mod cli;
mod jail;
pub mod trial;

use peacrab::cli::Command;
use peacrab::extension::Rows;

pub const ROWS: Rows = &[&Command::new(
    "doctor",
    (
        70,
        "doctor [--json]         Check config, models, skills, sandbox, disk and clock",
    ),
    cli::run,
)];
