//! An extension's part in the life of an open home, and in what is said of its state.

use std::any::Any;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::hub::Hub;
use super::services::Services;
use crate::base::{Result, SessionKey};
use crate::config::Config;
use crate::extension::{self, Row};
use crate::queue::ReplyTo;
use crate::sandbox::Grant;

#[expect(unused_variables, reason = "each method does nothing by default")]
pub trait Service: Sync {
    /// The home is open, to a server or to one command, and no run has been resumed yet.
    fn open(&self, hub: &Arc<Hub>, is_server: bool) {}

    /// A server starts its threads.
    fn start(&self, hub: &Arc<Hub>) -> Result<()> {
        Ok(())
    }

    /// A server calls this every `HOME_CHECK_EVERY`. It must be cheap, and write only if there is need.
    fn tick(&self, hub: &Arc<Hub>) {}

    /// A server applies the retention rules, every `TIDY_EVERY`.
    fn tidy(&self, hub: &Arc<Hub>) {}

    fn on_hangup(&self, hub: &Arc<Hub>) {}

    /// The hub has a new config. Returns what was started anew or ended for that.
    fn reload(&self, hub: &Arc<Hub>) -> Result<Option<Restarted>> {
        Ok(None)
    }

    /// Files of its own that name stored files, which must stay for as long as they do.
    fn referring_files(&self, hub: &Hub) -> Vec<std::path::PathBuf> {
        Vec::new()
    }

    /// Those of its own that are running.
    fn commands(&self, hub: &Hub) -> Vec<BackgroundCommand> {
        Vec::new()
    }

    /// What a terminal chat holds on to between two messages, while it does not hold the home.
    fn keep_alive(&self, hub: &Hub) -> Option<Arc<dyn Any>> {
        None
    }

    /// A command is about to close the home.
    fn finish(&self, hub: &Hub) {}

    /// Lines for `/status`, as someone with this grant may read them.
    fn status_lines(&self, hub: &Hub, grant: &Grant, session: &SessionKey) -> Vec<String> {
        Vec::new()
    }

    /// Adds its fields to the server's status.
    fn status(&self, hub: &Hub, status: &mut Value) {}

    /// Tries its parts for real, and reports on each by name.
    fn examine(&self, config: &Config, services: &Services, report: Report) {}
}

impl Row for &'static dyn Service {}

pub fn services() -> impl Iterator<Item = &'static dyn Service> {
    extension::rows().copied()
}

pub struct Restarted {
    /// Its field in a reload's result.
    pub key: &'static str,
    /// What such things are called.
    pub title: &'static str,
    pub names: Vec<String>,
}

pub type Report<'a> = &'a mut dyn FnMut(&str, (Health, String));

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

pub struct BackgroundCommand {
    /// Who has started it.
    pub reply_to: ReplyTo,
    pub is_confined: bool,
    pub started_at: crate::base::Millis,
}
