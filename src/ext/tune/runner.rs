//! Runs one task in a home of its own, which has only the providers of the real one.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;
use peacrab::agent::Hub;
use peacrab::base::{Code, Event, Result, RunResult, disk};
use peacrab::cli::Link;
use peacrab::config::{Config, Holder, Model, home};
use peacrab::sandbox::{ExecMode, Network, WorkspaceScope, child, confinement};
use peacrab::sys;
use peacrab::sys::signals::Signals;
use serde_json::{Value, json};

use super::limits::{TUNE_REPLY_TOKENS, TUNE_ROUNDS};
use super::task::{Outcome, Task};

pub struct Runner<'a> {
    real_home: &'a Path,
    model: &'a Model,
    signals: &'a Signals,
    /// Private, and the same for every task, so that the model's server can reuse the prompt that it has read.
    folder: PathBuf,
}

impl<'a> Runner<'a> {
    pub fn new(real_home: &'a Path, model: &'a Model, signals: &'a Signals) -> Result<Self> {
        let folder = std::env::temp_dir().join(format!("peacrab-tune-{}", sys::random_hex(8)));
        disk::make_folder(&folder).map_err(unusable)?;
        Ok(Runner {
            real_home,
            model,
            signals,
            folder,
        })
    }

    pub fn attempt(&self, task: &Task, style: &str) -> Result<Outcome> {
        if task.needs_shell && confinement::effective(ExecMode::Sandbox) != ExecMode::Sandbox {
            return Ok(Outcome::Skipped);
        }
        let home = self.folder.join("home");
        child::remove_tree(&home);
        disk::make_folder(&home).map_err(unusable)?;
        let home = home.canonicalize().map_err(unusable)?;
        let workspace = home.join("workspace");
        let Holder::Us(lock) = home::claim(&home, |_| false)? else {
            return Err(Code::Busy.error("A server is using the trial's folder. Run this again."));
        };
        let hub = Hub::open(self.config(&home, style)?, &lock, false)?;
        // The usual first files are made only in an empty workspace.
        hub.services()
            .workspaces
            .current(&hub.config(), "main", &WorkspaceScope::agents(true))?;
        task.write_files(&workspace).map_err(unusable)?;
        let link = Link::Own { hub, _lock: lock };
        if let Some(before) = &task.before {
            self.ask(&link, before)?;
        }
        let reply = self.ask(&link, &task.message)?.reply;
        let jobs = link.call("GET", "/v1/jobs", &Value::Null)?;
        Ok(task.judge(&workspace, &reply, &jobs["items"].to_string()))
    }

    fn config(&self, home: &Path, style: &str) -> Result<Config> {
        let mut config = Config::load(home)?;
        config.providers = Config::load(self.real_home)?.providers;
        config.limits.rounds = TUNE_ROUNDS;
        let provider = config
            .providers
            .entry(self.model.provider.clone())
            .or_default();
        let entry = provider.models.entry(self.model.id.clone()).or_default();
        entry.tool_style = Some(style.into());
        entry.max_output_tokens = self.model.max_output.or(Some(TUNE_REPLY_TOKENS));
        let agent = config.agents.entry("main".into()).or_default();
        agent.model = Some(self.model.name.clone());
        agent.network = Network::Off;
        // Nothing may outlast the temporary home.
        agent.deny_tools.push("process".into());
        Ok(config)
    }

    /// As from the web page, where reminders can be set, but with nobody there to approve a command.
    fn ask(&self, link: &Link, message: &str) -> Result<RunResult> {
        let request = json!({
            "message": message, "channel": {"name": "web"}, "sessionKey": "tune",
            "respond": "accepted", "unattended": true,
        });
        let accepted = link.call("POST", "/v1/runs", &request)?;
        let id = accepted["runId"].as_str().unwrap_or("");
        let events = link.events(id)?;
        loop {
            if self.signals.wait(Duration::ZERO) {
                link.call("POST", &format!("/v1/runs/{id}/abort"), &Value::Null)?;
                return Err(Code::Interrupted.error("Interrupted."));
            }
            match events.recv_timeout(Duration::from_millis(100)) {
                Ok(Event::End { result }) => return Ok(*result),
                Ok(_) | Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(Code::Internal.error("A trial ended without a result."));
                }
            }
        }
    }
}

impl Drop for Runner<'_> {
    fn drop(&mut self) {
        child::remove_tree(&self.folder);
    }
}

fn unusable(cause: std::io::Error) -> peacrab::base::error::Error {
    Code::Internal.error(format!(
        "Cannot make the trial's workspace: {cause}. Set TMPDIR to a folder that can be written."
    ))
}
