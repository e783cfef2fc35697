//! The moments of a run at which an extension can watch or object. No hook can widen a grant.

use std::path::Path;
use std::sync::Arc;

use super::active_call::ActiveCall;
use super::approvals::Pending;
use super::entry::Label;
use super::hub::Hub;
use super::plan::Plan;
use super::prefix::PromptPrefix;
use super::run::Run;
use super::tool::{Context, Outcome};
use super::transcript::{Entry, Item};
use super::workspace::Skill;
use crate::base::{Block, Call, Halt, RunResult, SessionKey, ToolResult};
use crate::config::{Agent, Config, Model};
use crate::extension::{self, Row};
use crate::queue::Request;
use crate::sandbox::WorkspaceScope;

use std::fs::File;
use std::io;

/// What a hook does once the call or the run that it has watched is over.
pub type Watcher = Box<dyn FnOnce(&Run, &Context)>;
pub type FollowUp = Box<dyn FnOnce()>;

#[expect(unused_variables, reason = "each method does nothing by default")]
pub trait Hook: Sync {
    /// At entry. `/stop` passes no hook.
    fn on_message(
        &self,
        config: &Config,
        request: &Request,
        label: &Label,
        text: String,
    ) -> Verdict {
        Verdict::Pass(text)
    }

    /// What the model is shown of a message's files, given the references to them.
    fn on_files(&self, run: &Run, plan: &Plan, files: Vec<Block>) -> Result<Vec<Block>, Halt> {
        Ok(files)
    }

    /// Before each request to a model. A summary's has no plan or prefix.
    fn before_request(&self, run: &Run, model: &Arc<Model>, round: Option<(&Plan, &PromptPrefix)>) {
    }

    /// Part of the gate: an error denies the call, and gives the reason.
    fn before_tool(&self, context: &Context, call: &Call) -> Result<(), String> {
        Ok(())
    }

    /// Before a model's call reaches the gate. The watcher is called before its result is stored.
    fn watch_tool(&self, run: &Run, context: &Context, call: &Call) -> Option<Watcher> {
        None
    }

    /// Before a call can change files, and again before its command gets outside text. An error stops that.
    fn before_change(&self, call: &Arc<ActiveCall>) -> io::Result<()> {
        Ok(())
    }

    /// After a call has run, and before its watchers. It may ask a person, and may add to the outcome.
    fn after_call(&self, context: &Context, call: &Call, outcome: &mut Outcome) {}

    /// Before a message's run reads its workspace.
    fn before_run(&self, run: &Run) {}

    /// The file to read in place of one that steers the agent, while that may hold changes to which nobody has agreed.
    fn agreed_version(
        &self,
        config: &Config,
        workspace: &Path,
        path: &Path,
    ) -> Option<io::Result<File>> {
        None
    }

    /// A paragraph for the system prompt. It must follow from the arguments alone.
    fn prompt_part(
        &self,
        config: &Config,
        agent: &Agent,
        scope: &WorkspaceScope,
        skills: &[Skill],
    ) -> Option<String> {
        None
    }

    /// Before a file tool changes a file. An error keeps it from doing so.
    fn before_write(
        &self,
        context: &Context,
        path: &Path,
        content: &[u8],
        appends: bool,
    ) -> io::Result<()> {
        Ok(())
    }

    /// Called twice, under `Toolbox::changing`: before and after peacrab itself writes this real path.
    fn around_write(&self, hub: &Hub, path: &Path, is_done: bool) {}

    fn after_tool(&self, context: &Context, call: &Call, result: &ToolResult) {}

    /// These messages are about to leave the model's view.
    fn before_forgetting(&self, run: &Run, leaving: &[Item]) {}

    /// Before a run's ending is journalled. What it returns is called once that is on disk.
    fn after_run(&self, end: &RunEnd) -> Option<FollowUp> {
        None
    }

    /// On the session's worker, before its transcripts are deleted.
    fn on_delete(&self, hub: &Arc<Hub>, deletion: &mut super::Deletion) {}

    /// It may be called under a lock, and must not wait.
    fn on_change(&self, change: &Change) {}
}

impl Row for &'static dyn Hook {}

pub fn hooks() -> impl Iterator<Item = &'static dyn Hook> {
    extension::rows().copied()
}

/// Lets the hooks tell what `write` does to `path` from what a running command does. Hold `Toolbox::changing`.
pub fn writing<T>(
    hub: &Hub,
    paths: &crate::sandbox::PathPolicy,
    path: &Path,
    write: impl FnOnce() -> T,
) -> T {
    let Ok(real) = paths.resolve_writable(path) else {
        return write();
    };
    hooks().for_each(|hook| hook.around_write(hub, &real, false));
    let written = write();
    hooks().for_each(|hook| hook.around_write(hub, &real, true));
    written
}

pub enum Verdict {
    Pass(String),
    /// This is the answer, and no model is asked.
    Reply(String),
    Drop,
}

pub struct RunEnd<'a> {
    pub config: &'a Arc<Config>,
    /// `None` if the journal has lost it.
    pub request: Option<&'a Request>,
    pub result: &'a RunResult,
    /// An ephemeral one is deleted after this.
    pub transcript: &'a Path,
}

/// What happens outside a run's own events.
pub enum Change<'a> {
    /// An entry was added to the transcript with this inode, which now has `end` bytes.
    Stored {
        session: &'a SessionKey,
        entry: &'a Entry,
        inode: u64,
        end: u64,
    },
    /// A session was `changed`, `renamed` or `deleted`.
    Session(&'a SessionKey, &'static str),
    /// These are all that wait now.
    Approvals(&'a [Pending]),
    Reloaded,
    /// Whoever holds a connection must show a token that still counts, or the server is leaving.
    Disconnect,
}

pub fn publish(change: &Change) {
    hooks().for_each(|hook| hook.on_change(change));
}
