//! Outside text changes nothing lasting unseen. While a call that it may steer is running, prompts are
//! built from a snapshot of the instructions, the memory and the skills. What the call has changed
//! there is then taken back, and is made again only if a person agrees.
//!
//! It stores `review/`. It reads and writes those files of a workspace, and lists the others.

mod describe;
mod hold;
mod limits;
mod marks;
mod settle;

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use peacrab::agent::outside_text::is_own_words;
use peacrab::agent::tool::{Context, Effect, Outcome, effect_of};
use peacrab::agent::{ActiveCall, Hook, Hub, Run, Service, Watcher};
use peacrab::base::{Call, text_of};
use peacrab::config::Config;
use peacrab::extension::Rows;

use hold::Holds;
use marks::Marks;

pub const ROWS: Rows = &[&(&Review as &dyn Hook), &(&Review as &dyn Service)];

struct Review;

impl Hook for Review {
    fn before_run(&self, run: &Run) {
        // A server does this by itself.
        if !run.hub.queue.is_serving() {
            settle::left_by_earlier(run);
        }
    }

    fn watch_tool(&self, _: &Run, context: &Context, call: &Call) -> Option<Watcher> {
        if context.hub.state::<Marks>().is_named_by(context, call) {
            context.call.note_outside_text();
        }
        None
    }

    fn before_change(&self, call: &Arc<ActiveCall>) -> io::Result<()> {
        if !call.has_outside_text() {
            return Ok(());
        }
        call.hub.state::<Holds>().take(call)
    }

    fn before_write(
        &self,
        context: &Context,
        path: &Path,
        content: &[u8],
        appends: bool,
    ) -> io::Result<()> {
        let path = context.workspace.paths.resolve_writable(path)?;
        let folders = hold::folders_of(context.hub, &context.session.agent, context.grant)?;
        if folders.iter().any(|paths| hold::steers(paths, &path)) {
            // While another call's changes wait there, this one could build on them.
            return context.hub.state::<Holds>().join(&context.call);
        }
        context.call.note_effect();
        let is_own = || {
            String::from_utf8_lossy(content)
                .lines()
                .all(|line| is_own_words(&context.messages, line))
        };
        if context.call.has_outside_text() && !(appends && is_own()) {
            context.hub.state::<Marks>().add([path]);
        }
        Ok(())
    }

    fn after_call(&self, context: &Context, call: &Call, outcome: &mut Outcome) {
        if context
            .hub
            .state::<Marks>()
            .is_quoted_in(context, &text_of(&outcome.content))
        {
            context.call.note_outside_text();
        }
        let is_whole = call
            .arguments
            .as_object()
            .is_some_and(|all| all.len() == 2 && all.contains_key("content"));
        if let Some(path) = call.arguments["path"].as_str().filter(|_| {
            is_whole && !context.call.has_outside_text() && outcome.details.hint.is_none()
        }) && effect_of(call) == Effect::WritesPath
        {
            context
                .hub
                .state::<Marks>()
                .remove(&context.folder().join(path));
        }
        let names_its_files = matches!(effect_of(call), Effect::WritesPath | Effect::WritesMemory);
        settle::after_call(context, outcome, names_its_files);
    }

    fn agreed_version(
        &self,
        config: &Config,
        workspace: &Path,
        path: &Path,
    ) -> Option<io::Result<File>> {
        hold::agreed_version(&config.home, workspace, path)
    }
}

impl Service for Review {
    fn tick(&self, hub: &Arc<Hub>) {
        settle::in_background(hub);
    }

    fn tidy(&self, hub: &Arc<Hub>) {
        hub.state::<Holds>().sweep();
    }
}
