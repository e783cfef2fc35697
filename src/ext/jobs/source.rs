//! The run of a job that has fired.

use std::sync::Arc;

use peacrab::agent::{Ended, Hub, Plan, Run, Source, SourceKind, execute};
use peacrab::base::{Halt, Stop, Target, is_default};
use peacrab::queue::{Request, RunOptions};
use serde::{Deserialize, Serialize};

use super::{check, command, results};
use crate::ext::delivery::{Delivery, deliver};
use crate::ext::people::readdressed_to_maker;

pub const KIND: SourceKind = SourceKind::new::<JobRun>("job");

#[derive(Serialize, Deserialize)]
pub struct JobRun {
    pub id: String,
    pub to: Option<Target>,
    pub check: Option<Check>,
    /// Of a job that asks no model: what it sends.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// It runs the owner's command, and asks no model.
    #[serde(default, skip_serializing_if = "is_default", rename = "isCommand")]
    pub is_command: bool,
    /// The owner has written its message.
    #[serde(default, skip_serializing_if = "is_default", rename = "isOwners")]
    pub is_owners: bool,
    /// As `RunOptions` has it.
    #[serde(default, skip_serializing_if = "is_default", rename = "hasCleanQuotes")]
    pub has_clean_quotes: bool,
}

impl Source for JobRun {
    fn options(&self) -> RunOptions {
        RunOptions {
            account: Some(self.id.clone()),
            one_shot: self.is_command,
            has_persons_text: self.is_owners,
            has_clean_quotes: self.has_clean_quotes,
            ..RunOptions::background("job", self.to.clone())
        }
    }

    fn answer(&self, run: &mut Run) -> Result<(), Halt> {
        match &self.text {
            Some(text) => run.stream.say(text),
            None if self.is_command => command::run(run, &self.id)?,
            None => execute::answer(run, &run.request.text)?,
        }
        Ok(())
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
        let notice = match &self.text {
            Some(_) => None,
            None => results::notice(hub, self, job, request, ended),
        };
        let to_maker = notice
            .as_ref()
            .and_then(|_| readdressed_to_maker(request, &hub.config()));
        let delivery = match (notice, &self.text) {
            (Some(notice), _) => notice,
            (None, Some(text)) => Delivery {
                is_outside_text: request.is_outside_text,
                ..Delivery::text(text)
            },
            (None, None) => Delivery::of(ended),
        };
        let posted = deliver(
            hub,
            to_maker.as_ref().unwrap_or(request),
            &ended.result,
            delivery,
        )?;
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
