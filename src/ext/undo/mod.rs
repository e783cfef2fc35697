//! Taking a run's changes to files back. Each run that may have changed any has a log in `undo/`, which no tool can reach.

mod cli;
mod keep;
mod limits;
pub mod log;
pub mod restore;
mod slash;

use std::io;
use std::path::Path;
use std::sync::Arc;

use peacrab::agent::tool::Context;
use peacrab::agent::{Action, Hook, Hub, Run, Service, SlashCommand, Watcher};
use peacrab::base::Call;
use peacrab::cli::Command;
use peacrab::extension::Rows;

use self::keep::Snapshot;

pub const ROWS: Rows = &[
    &(&Undo as &dyn Hook),
    &(&Undo as &dyn Service),
    &SlashCommand::new(
        "undo",
        (
            70,
            "/undo [RUN]: put back the files that the last run changed",
        ),
        Action::InTurn(slash::undo),
    ),
    &Command {
        takes_words: true,
        ..Command::new(
            "undo",
            (
                130,
                "undo [RUN] [--json]     Put back the files that the last run changed",
            ),
            cli::run,
        )
    },
];

struct Undo;

impl Hook for Undo {
    fn before_write(
        &self,
        context: &Context,
        path: &Path,
        content: &[u8],
        appends: bool,
    ) -> io::Result<()> {
        keep::before_change(context, path, content, appends)
    }

    fn watch_tool(&self, _: &Run, context: &Context, call: &Call) -> Option<Watcher> {
        let snapshot = Snapshot::before(context, call)?;
        Some(Box::new(move |_, context| snapshot.after(context)))
    }
}

impl Service for Undo {
    fn tidy(&self, hub: &Arc<Hub>) {
        log::sweep(&hub.config().home);
    }
}
