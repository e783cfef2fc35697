//! What a tool has to work with.

use std::sync::{Arc, Mutex};

use super::outcome::{Fault, Outcome, stopped};
use super::output;
use crate::base::address::{SessionKey, Target};
use crate::base::budget::{Budget, Lease};
use crate::base::cancel::Cancel;
use crate::base::clock::Millis;
use crate::base::error::Error;
use crate::config::{Agent, Config};
use crate::confine::grant::Grant;
use crate::confine::way_back::WayBack;
use crate::jobs::Jobs;
use crate::limits::UNCOUNTED_BYTES;
use crate::storage::store::Store;
use crate::workspace::Workspace;

/// What the tools of one process share.
pub struct Toolbox {
    pub store: Arc<Store>,
    pub jobs: Jobs,
    #[cfg(feature = "processes")]
    pub processes: crate::processes::Processes,
    /// Held from reading a file to writing it, so that no session's change is lost under another's.
    pub changing: Mutex<()>,
    /// For each file that steers an agent, how often a file tool has changed it.
    #[cfg(feature = "undo")]
    pub(super) edits: Mutex<std::collections::HashMap<std::path::PathBuf, u64>>,
    /// For tools that hold a whole document. It is apart from the runs' budget, which their callers hold.
    pub(super) documents: Arc<Budget>,
    #[cfg(feature = "mcp")]
    mcp: Mutex<Arc<super::mcp::servers::Servers>>,
}

/// Keeps a toolbox's programs running, for the next toolbox of this process to take over.
pub struct Programs {
    #[cfg(feature = "mcp")]
    _mcp: Arc<super::mcp::servers::Servers>,
}

impl Toolbox {
    pub fn new(config: &Config) -> Toolbox {
        let documents = Budget::new(config.limits.memory_bytes / 2);
        Toolbox {
            store: Arc::new(Store::new(&config.home, &config.limits)),
            changing: Mutex::default(),
            #[cfg(feature = "undo")]
            edits: Mutex::default(),
            jobs: Jobs::new(&config.home),
            #[cfg(feature = "processes")]
            processes: crate::processes::Processes::new(&config.home),
            #[cfg(feature = "mcp")]
            mcp: super::mcp::servers::Servers::shared(config, &documents).into(),
            documents,
        }
    }

    pub fn programs(&self) -> Programs {
        Programs {
            #[cfg(feature = "mcp")]
            _mcp: self.mcp(),
        }
    }

    /// A run holds these to its end, whatever a reload does meanwhile.
    #[cfg(feature = "mcp")]
    pub fn mcp(&self) -> Arc<super::mcp::servers::Servers> {
        Arc::clone(&crate::base::threads::lock(&self.mcp))
    }

    /// Returns the names of the MCP servers that are new, changed or gone.
    #[cfg(feature = "mcp")]
    pub fn follow_config(&self, config: &Config) -> Vec<String> {
        let (next, changed) = self.mcp().successor(config, &self.documents);
        let before = std::mem::replace(&mut *crate::base::threads::lock(&self.mcp), next.into());
        // The old processes go first, unless a run still uses them.
        drop(before);
        self.mcp().start();
        changed
    }
}

/// What tools need of the sessions around their own.
pub trait Courier {
    /// This is a server, which will outlive the run.
    fn is_serving(&self) -> bool;
    /// Delivers what someone says to someone else.
    fn relay(&self, to: &Target, from: &str, text: &str) -> Result<(), Error>;
    /// Starts a child run, and returns its id.
    #[cfg(feature = "subagents")]
    fn spawn(
        &self,
        back: &WayBack,
        task: &str,
        label: &str,
        model: Option<String>,
        parent: &Cancel,
    ) -> Result<String, Error>;
}

/// Where a call is made, and by whom.
pub struct Context<'a> {
    pub config: &'a Config,
    pub toolbox: &'a Toolbox,
    pub agent: &'a Agent,
    pub workspace: &'a Workspace,
    pub session: &'a SessionKey,
    pub grant: &'a Grant,
    /// Where this conversation can be reached later.
    pub chat: Option<&'a Target>,
    /// `None` for a job's check, which can leave nothing behind.
    pub back: Option<&'a WayBack>,
    pub courier: &'a dyn Courier,
    /// The time of the oldest message that the model still sees.
    pub in_view_since: Millis,
    pub takes_pdf: bool,
    pub run_id: &'a str,
    pub cancel: &'a Cancel,
    /// How long this call's result may be.
    pub result_bytes: usize,
}

impl Context<'_> {
    /// The conversation that this call serves. A child run's is its parent's.
    pub fn conversation(&self) -> &SessionKey {
        self.back.map_or(self.session, |back| &back.session)
    }
    /// A digest of what a confined command of this run can reach.
    #[cfg(feature = "processes")]
    pub(super) fn reach(&self) -> String {
        let (fence, may_write) = (
            &self.workspace.fence,
            self.grant.allows(crate::confine::grant::Right::Write),
        );
        let is_open = self.agent.network == crate::config::Network::Open;
        let parts = (
            may_write,
            is_open,
            &fence.workspace,
            &fence.shared,
            &fence.write_dirs,
            &fence.hidden,
            &self.agent.read_dirs,
        );
        crate::base::hash::Digest::of(serde_json::to_vec(&parts).unwrap_or_default()).hex(8)
    }

    /// Waits for room for what is about to be held.
    pub(super) fn room(&self, bytes: usize) -> Result<Lease, Fault> {
        let mut lease = self.toolbox.documents.lease();
        if bytes > UNCOUNTED_BYTES {
            lease.wait_for(bytes, self.cancel).map_err(|_| stopped())?;
        }
        Ok(lease)
    }

    /// The result of a call that has met a document. `show` makes that of its text.
    #[cfg(feature = "documents")]
    pub(super) fn document(
        &self,
        kind: String,
        content: impl std::io::Read,
        show: impl FnOnce(&str) -> Result<Outcome, Fault>,
    ) -> Result<Outcome, Fault> {
        use super::documents::{Document, Rendering, render};
        let Context {
            config,
            cancel,
            takes_pdf,
            ..
        } = *self;
        match render(
            &Document {
                config,
                store: &self.toolbox.store,
                cancel,
                takes_pdf,
                kind,
            },
            content,
        ) {
            Ok(Rendering::Text(text)) => show(&text),
            Ok(Rendering::Whole(reference)) => Ok(Outcome::ok(vec![reference], "PDF".into())),
            Err(problem) => Err(super::outcome::barred(problem)),
        }
    }

    pub(super) fn output(&self) -> output::Output<'_> {
        output::Output::new(&self.toolbox.store, self.result_bytes)
    }

    /// A result made of text that is whole already. `remark` follows the call's subject in its summary.
    pub(super) fn say(&self, text: &str, remark: String) -> Outcome {
        let mut output = self.output();
        output.push(text.as_bytes());
        Outcome::ok(output.finish(""), remark)
    }
}
