//! Taking a run's changes to files back. Each run that may have changed any has a log in `undo/`, which no tool can reach.

mod cli;
mod earlier;
mod file_tools;
mod history;
mod limits;
pub mod log;
mod report;
pub mod restore;
mod roots;
mod slash;
mod sweep;
mod tracker;

use std::io;
use std::path::Path;
use std::sync::Arc;

use peacrab::agent::tool::{Context, Effect, effect_of};
use peacrab::agent::{
    Action, ActiveCall, Deletion, Hook, Hub, Run, Service, SlashCommand, Watcher,
};
use peacrab::base::{Call, Page, Result, lock};
use peacrab::cli::Command;
use peacrab::extension::Rows;
use peacrab::http::{Access, Response, Route, RouteCall};
use peacrab::sandbox::Right;
use serde_json::json;

use log::Header;
use tracker::Tracker;

pub const ROWS: Rows = &[
    &(&Undo as &dyn Hook),
    &(&Undo as &dyn Service),
    &Route::new("GET", "/v1/sessions/{key}/undo", Access::Person, undoable),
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

/// The session's runs whose changes are kept, and have not been undone.
fn undoable(call: &RouteCall) -> Result<Response> {
    let (session, logs) = (call.session()?, log::all(&call.hub.config().home));
    let open = logs.iter().filter(|(path, header)| {
        header.session == session
            && call.caller.may_manage(&header.grant.caller)
            && path.extension().is_some_and(|own| own == log::OPEN)
    });
    let items: Vec<_> = open
        .map(|(_, header)| json!({"runId": header.run_id}))
        .collect();
    Ok(Response::json(&Page { items, next: None }))
}

struct Undo;

impl Hook for Undo {
    fn before_write(
        &self,
        context: &Context,
        path: &Path,
        content: &[u8],
        appends: bool,
    ) -> io::Result<()> {
        file_tools::before_write(context, path, content, appends)
    }

    fn around_write(&self, hub: &Hub, path: &Path, is_done: bool) {
        Tracker::of(hub).around_write(&[path.to_owned()], is_done);
    }

    fn watch_tool(&self, _: &Run, context: &Context, call: &Call) -> Option<Watcher> {
        if effect_of(call) != Effect::Any || !context.grant.allows(Right::Write) {
            return None;
        }
        Tracker::of(context.hub).announce(&context.call, Header::of(context));
        Some(Box::new(|_, context| tell(&context.call, Tracker::end)))
    }

    fn before_change(&self, call: &Arc<ActiveCall>) -> io::Result<()> {
        if Tracker::of(&call.hub).is_announced(call) {
            tell(call, Tracker::begin);
        }
        Ok(())
    }

    fn on_delete(&self, hub: &Arc<Hub>, deletion: &mut Deletion) {
        with_tracker(hub, |tracker| {
            let session = deletion.session.clone();
            let is_its = |header: &Header| header.session == session;
            tracker.forget(is_its);
            for (path, _) in log::all(tracker.home())
                .iter()
                .filter(|(_, header)| is_its(header))
            {
                deletion.remove(path);
            }
            sweep::copies(tracker);
        });
    }
}

impl Service for Undo {
    fn open(&self, hub: &Arc<Hub>, _: bool) {
        with_tracker(hub, |tracker| tracker.resume(hub));
    }

    fn tick(&self, hub: &Arc<Hub>) {
        // A first copy can take long, and must not hold up the other services.
        if let Ok(_changing) = hub.services().toolbox.changing.try_lock() {
            Tracker::of(hub).settle(hub);
        }
    }

    fn tidy(&self, hub: &Arc<Hub>) {
        if let Ok(_changing) = hub.services().toolbox.changing.try_lock() {
            sweep::all(&mut Tracker::of(hub));
        }
    }

    fn finish(&self, hub: &Hub) {
        with_tracker(hub, |tracker| {
            if tracker.unswept_bytes > 0 {
                sweep::all(tracker);
            }
        });
    }
}

fn with_tracker<T>(hub: &Hub, work: impl FnOnce(&mut Tracker) -> T) -> T {
    let _changing = lock(&hub.services().toolbox.changing);
    work(&mut Tracker::of(hub))
}

/// A command runs even if it cannot be undone, since it may be what makes room. Its result says so.
fn tell(call: &Arc<ActiveCall>, step: fn(&mut Tracker, &Arc<ActiveCall>) -> io::Result<()>) {
    if let Err(cause) = with_tracker(&call.hub, |tracker| step(tracker, call)) {
        call.remark(format!("What it changes may not be undone: {cause}."));
    }
}
