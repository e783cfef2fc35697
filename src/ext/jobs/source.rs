//! The run of a job that has fired.

use std::sync::Arc;

use peacrab::agent::{Ended, Hub, Plan, Run, Source, SourceKind};
use peacrab::base::{Halt, Stop, Target};
use peacrab::queue::{Request, RunOptions};
use serde::{Deserialize, Serialize};

use super::{check, results};
use crate::ext::delivery::deliver;

pub const KIND: SourceKind = SourceKind::new::<JobRun>("job");

#[derive(Serialize, Deserialize)]
pub struct JobRun {
    pub id: String,
    pub to: Option<Target>,
    pub check: Option<Check>,
}

impl Source for JobRun {
    fn options(&self) -> RunOptions {
        RunOptions {
            account: Some(self.id.clone()),
            ..RunOptions::background("job", self.to.clone())
        }
    }

    fn open(&self, run: &mut Run, plan: &Plan, text: &mut String) -> Result<bool, Halt> {
        let Some(check) = &self.check else {
            return Ok(true);
        };
        let found = check::run(run, plan, &self.id, check)?;
        text.extend(found.as_deref());
        Ok(found.is_some())
    }

    fn deliver(&self, hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop> {
        let job = results::find(hub, &self.id);
        let delivery = results::reply(hub, job, request, ended);
        let posted = deliver(hub, request, &ended.result, delivery)?;
        results::note(hub, &self.id, request, ended, &posted);
        Ok(())
    }
}

/// A command whose output decides whether a job asks the model, by who wrote it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Check {
    /// The owner's. It may hold a key, so it stays in `jobs.json` and is looked up when it runs.
    Filed,
    /// An older stored shape, which only `migrate` makes: the owner's command itself, as format 1 journalled it.
    Owners(String),
    /// It passes the gate each time, like any call.
    Models(String),
}
