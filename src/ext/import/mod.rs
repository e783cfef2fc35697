//! `peacrab import openclaw`.
//!
//! It stores its record in `imported.json`. It reads OpenClaw's home, runs sqlite3, zstd or Python on
//! copies of its databases, and adds a config, files, jobs and transcripts to our home.
//!
//! `source` only reads OpenClaw's home. `settings` makes a config of it, and touches no file. `home`
//! writes here, and never over anything. What each leaves behind goes into the `report`.

mod advice;
mod command;
pub mod home;
mod limits;
mod report;
mod settings;
pub mod source;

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
    &Advice(source::location::hint),
    &(&DoctorHint as &dyn Service),
];

struct DoctorHint;

impl Service for DoctorHint {
    fn examine(&self, config: &Config, _: &Services, report: Report) {
        if let Some(hint) = source::location::hint(&config.home) {
            report("OpenClaw", (Health::Ok, hint));
        }
    }
}
