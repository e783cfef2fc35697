//! `peacrab import openclaw`.
//!
//! `source` only reads OpenClaw's home. `settings` makes a config of it, and touches no file.
//! `home` writes here, and never over anything. What each leaves behind goes into the `report`.

pub mod advice;
pub mod command;
pub mod home;
pub mod limits;
pub mod report;
pub mod settings;
pub mod source;
#[cfg(test)]
mod tests;

use peacrab::agent::{Health, Report, Service, Services};
use peacrab::cli::Command;
use peacrab::config::Config;
use peacrab::extension::Rows;

use crate::ext::init::Advice;

pub const ROWS: Rows = &[
    &Command {
        options: &["--from"],
        switches: &["--dry-run"],
        takes_words: true,
        ..Command::new(
            "import",
            (
                60,
                "import openclaw [--from DIR] [--dry-run] [--json]
                        Bring over an OpenClaw home: config, files, jobs and conversations",
            ),
            command::run,
        )
    },
    &Advice(source::place::mention),
    &(&Mention as &dyn Service),
];

struct Mention;

impl Service for Mention {
    fn examine(&self, config: &Config, _: &Services, report: Report) {
        if let Some(mention) = source::place::mention(&config.home) {
            report("OpenClaw", (Health::Ok, mention));
        }
    }
}
