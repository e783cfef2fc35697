//! Automatic notes: lasting facts are saved when a conversation leaves the model's view. That is a run of
//! its own, with one model call. Its prompt starts as the conversation's did, which a local model has
//! cached.
//!
//! It stores them in `memory/<date>.md` of the speaker's workspace. The run has the speaker's grant, and
//! runs no tool.

mod limits;
mod schedule;
mod source;

use std::sync::Arc;
use std::time::Duration;

use peacrab::agent::transcript::Item;
use peacrab::agent::{Hook, Hub, Run, Service};
use peacrab::config::{Checked, Config, Document, Section};
use peacrab::extension::Rows;

pub const ROWS: Rows = &[
    &Section {
        keys: &["agents.*.autoNotes"],
        read,
        check: |_| Ok(()),
    },
    &source::KIND,
    &(&Notes as &dyn Hook),
    &(&Notes as &dyn Service),
];

/// The agents that take no notes.
struct Disabled(Vec<String>);

fn read(document: &Document, config: &mut Config) -> Checked {
    let switches = document.each::<bool>("agents.*.autoNotes")?.into_iter();
    let off = switches
        .filter(|(_, is_on)| !is_on)
        .map(|(path, _)| path[1].clone());
    config.set_section(Disabled(off.collect()));
    Ok(())
}

struct Notes;

impl Hook for Notes {
    fn before_forgetting(&self, run: &Run, leaving: &[Item]) {
        if !run
            .config
            .section::<Disabled>()
            .0
            .contains(&run.request.session.agent)
        {
            schedule::schedule(run, leaving);
        }
    }

    fn on_delete(&self, hub: &Arc<Hub>, deletion: &mut peacrab::agent::Deletion) {
        deletion
            .dependents
            .push(schedule::session_for(&deletion.session));
        deletion
            .remarks
            .extend(source::taken_from(&hub.config(), &deletion.session));
    }
}

impl Service for Notes {
    /// A CLI command waits for the notes that its own run has scheduled.
    fn finish(&self, hub: &Hub) {
        for run in hub.queue.all_open() {
            if run.recovered.is_none() && run.session.name.starts_with(schedule::PREFIX) {
                run.events.result(Duration::from_secs(60));
            }
        }
    }
}
