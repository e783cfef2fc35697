//! Tools. A call passes `gate::check`, runs, and its output passes the sanitiser. A failure is a result too.

mod arguments;
pub mod catalogue;
mod cron;
mod exec;
mod fetch;
mod files;
pub mod gate;
pub mod hooks;
pub mod html;
#[cfg(feature = "mcp")]
pub mod mcp;
mod memory;
mod output;
mod payloads;
pub mod sandbox;

use std::sync::Arc;

pub use arguments::subject;
use gate::{Action, Cleared};

use crate::address::SessionKey;
use crate::cancel::Cancel;
use crate::config::{Agent, Config, Rights};
use crate::jobs::Jobs;
use crate::limits::DOCUMENT_BYTES;
use crate::memory::{Lease, Memory};
use crate::message::{Block, Details};
use crate::store::Store;
use crate::transcript::entry::Settings;
use crate::workspace::Workspace;
use crate::{secrets, text};

/// What the tools of one process share.
pub struct Toolbox {
    pub store: Store,
    pub jobs: Jobs,
    /// For tools that hold a whole document. It is apart from the runs' budget, which their callers hold.
    documents: Arc<Memory>,
    #[cfg(feature = "mcp")]
    pub mcp: mcp::Servers,
}

impl Toolbox {
    pub fn new(config: &Config) -> Toolbox {
        Toolbox {
            store: Store::new(config),
            jobs: Jobs::new(config),
            documents: Memory::new(config.limits.memory_bytes / 2),
            #[cfg(feature = "mcp")]
            mcp: mcp::Servers::new(config),
        }
    }
}

/// Where a call is made, and by whom.
pub struct Context<'a> {
    pub config: &'a Config,
    pub toolbox: &'a Toolbox,
    pub agent: &'a Agent,
    pub workspace: &'a Workspace,
    pub session: &'a SessionKey,
    pub settings: &'a Settings,
    pub run_id: &'a str,
    pub cancel: &'a Cancel,
    /// How long this call's result may be.
    pub result_bytes: usize,
}

impl Context<'_> {
    fn rights(&self) -> Rights {
        self.agent.rights(self.settings.group)
    }

    /// Waits for room for a document and two copies of it.
    fn room_for_document(&self) -> Result<Lease, Fault> {
        let mut lease = self.toolbox.documents.lease();
        lease
            .wait_for(3 * DOCUMENT_BYTES, self.cancel)
            .map_err(|_| stopped())?;
        Ok(lease)
    }

    fn output(&self) -> output::Output<'_> {
        output::Output::new(&self.toolbox.store, self.result_bytes)
    }

    /// A result made of text that is whole already. `remark` follows the call's subject in its summary.
    fn say(&self, text: &str, remark: String) -> Outcome {
        let mut output = self.output();
        output.push(text.as_bytes());
        Outcome::ok(output.finish(""), remark)
    }
}

pub struct Outcome {
    pub content: Vec<Block>,
    /// A failure has a hint.
    pub details: Details,
}

impl Outcome {
    fn ok(content: Vec<Block>, summary: String) -> Outcome {
        Outcome {
            content,
            details: Details {
                summary,
                ..Details::default()
            },
        }
    }
}

/// What went wrong, and what to try next.
#[derive(Debug)]
pub struct Fault {
    pub problem: String,
    pub hint: &'static str,
}

pub fn fault(problem: impl AsRef<str>, hint: &'static str) -> Fault {
    Fault {
        problem: text::preview(&secrets::mask(problem.as_ref()), 600),
        hint,
    }
}

fn stopped() -> Fault {
    fault("the run was stopped", "Ask again if it is still needed.")
}

impl From<Fault> for Outcome {
    fn from(Fault { problem, hint }: Fault) -> Outcome {
        let content = vec![Block::text(format!("Error: {problem}\n{hint}"))];
        Outcome {
            content,
            details: Details {
                summary: problem,
                hint: Some(hint.into()),
                attachment: None,
            },
        }
    }
}

pub fn run(cleared: Cleared, context: &Context) -> Outcome {
    let outcome = match cleared.into_action() {
        Action::Read {
            path,
            offset,
            limit,
        } => files::read(context, &path, offset, limit),
        Action::Write { path, content } => files::write(context, &path, &content),
        Action::Edit { path, edits } => files::edit(context, &path, &edits),
        Action::SendFile { path } => files::send(context, &path),
        Action::Exec {
            command,
            timeout,
            place,
        } => exec::run(context, &command, timeout, place),
        Action::Fetch { url } => fetch::run(context, &url),
        Action::Search { query } => memory::search(context, &query),
        Action::Cron(order) => cron::run(context, order),
        #[cfg(feature = "mcp")]
        Action::Mcp { name, arguments } => context.toolbox.mcp.call(context, &name, arguments),
    };
    outcome.unwrap_or_else(Outcome::from)
}
