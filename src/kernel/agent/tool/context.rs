//! What a tool has to work with.

use std::path::Path;
use std::sync::{Arc, Mutex};

use super::outcome::{Outcome, ToolError, stopped};
use super::output;
use crate::agent::active_call::ActiveCall;
use crate::agent::hub::Hub;
use crate::agent::transcript::Item;
use crate::agent::workspace::Workspace;
use crate::base::{Budget, Cancel, Lease, Millis, SessionKey, Store, Target};
use crate::config::{Agent, Config};
use crate::limits::UNCOUNTED_BYTES;
use crate::queue::ReplyTo;
use crate::sandbox::Grant;

/// What the tools of one process share.
pub struct Toolbox {
    pub store: Arc<Store>,
    /// Held from reading a file to writing it, so that no session's change is lost under another's.
    pub changing: Mutex<()>,
    /// For tools that hold a whole document. It is apart from the runs' budget, which their callers hold.
    pub documents: Arc<Budget>,
}

impl Toolbox {
    pub fn new(config: &Config) -> Toolbox {
        Toolbox {
            store: Arc::new(Store::new(&config.home, &config.limits)),
            changing: Mutex::default(),
            documents: Budget::new(config.limits.memory_bytes / 2),
        }
    }
}

/// Where a call is made, and by whom.
#[derive(Clone)]
pub struct Context<'a> {
    pub config: &'a Config,
    pub toolbox: &'a Toolbox,
    pub agent: &'a Agent,
    pub workspace: &'a Workspace,
    pub session: &'a SessionKey,
    pub grant: &'a Grant,
    /// Where this conversation can be reached later.
    pub chat: Option<&'a Target>,
    /// `None` for a call that can leave nothing behind.
    pub reply_to: Option<&'a ReplyTo>,
    pub hub: &'a Arc<Hub>,
    /// The time of the oldest message that the model still sees.
    pub in_view_since: Millis,
    pub takes_pdf: bool,
    pub call: Arc<ActiveCall>,
    /// What the model sees of the conversation.
    pub messages: Arc<Vec<Item>>,
    pub run_id: &'a str,
    pub cancel: &'a Cancel,
    /// How long this call's result may be.
    pub result_bytes: usize,
}

impl Context<'_> {
    /// The conversation that this call serves. A child run's is its parent's.
    pub fn conversation(&self) -> &SessionKey {
        self.reply_to
            .map_or(self.session, |reply_to| &reply_to.session)
    }

    /// The workspace's real path.
    pub fn folder(&self) -> &Path {
        &self.workspace.paths.workspace
    }

    /// Waits for room for what is about to be held.
    pub fn room(&self, bytes: usize) -> Result<Lease, ToolError> {
        let mut lease = self.toolbox.documents.lease();
        if bytes > UNCOUNTED_BYTES {
            lease.wait_for(bytes, self.cancel).map_err(|_| stopped())?;
        }
        Ok(lease)
    }

    pub fn output(&self) -> output::Output<'_> {
        output::Output::new(&self.toolbox.store, self.result_bytes)
    }

    /// A result made of text that is whole already. `remark` follows the call's subject in its summary.
    pub fn say(&self, text: &str, remark: String) -> Outcome {
        let mut output = self.output();
        output.push(text.as_bytes());
        Outcome::ok(output.finish(""), remark)
    }
}
