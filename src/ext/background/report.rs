//! Telling a conversation that work which it started has ended.

use std::sync::Arc;

use peacrab::agent::{Ended, Hub, Run, Source, SourceKind, execute};
use peacrab::base::{Halt, QueueMode, Result, Status, Stop, Target};
use peacrab::extension::{self, Row};
use peacrab::queue::{Quote, ReplyTo, Request, RunOptions, Work};
use peacrab::sandbox::Scope;
use serde::{Deserialize, Serialize};

use super::list;
use crate::ext::delivery::{Delivery, Posted, results};
use crate::ext::people::{HasDirectory, readdressed_to_maker};

const INSTRUCTIONS: &str = "[Background work has ended. This is not from the user. Go on with what was asked, or tell the user the outcome.]";

pub struct CompletionReport {
    /// A second report with this key starts no run.
    pub key: String,
    pub news: String,
    pub has_failed: bool,
    pub quote: Quote,
    pub process: Option<String>,
}

pub fn send(hub: &Arc<Hub>, reply_to: &ReplyTo, report: CompletionReport) -> Result<()> {
    let CompletionReport {
        key,
        news,
        has_failed,
        mut quote,
        process,
    } = report;
    let to = match &reply_to.to {
        Some(to) if reply_to.grant.scope() == Scope::Private => hub
            .config()
            .directory()
            .in_private(to, reply_to.grant.caller.person()),
        to => to.clone(),
    };
    // If its chat has become a group, that conversation must not hear of it.
    let is_ephemeral = reply_to.is_ephemeral || to != reply_to.to;
    if quote.text.is_empty() {
        quote.text = "(nothing)".into();
    }
    let origin = KIND.origin(&ReportRun {
        to,
        is_ephemeral,
        has_failed,
        process,
        task: reply_to.task.clone(),
    });
    let asked = reply_to.task.as_ref().map_or(String::new(), |task| {
        format!(" You started it for this, and must not start it again: {task}")
    });
    let request = Request {
        // A stored conversation has its own setting.
        model: reply_to.model.clone().filter(|_| is_ephemeral),
        queue: Some(QueueMode::Followup),
        from: reply_to.from.clone(),
        quotes: vec![quote],
        ..Request::new(
            reply_to.session.clone(),
            Work::Message,
            format!("{INSTRUCTIONS}{asked}\n{news}"),
            reply_to.grant.clone(),
            origin,
        )
    };
    hub.accept(&request, Some(&key)).map(drop)
}

pub const KIND: SourceKind = SourceKind::new::<ReportRun>("wake");

/// The report of a process or a child run that has ended.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportRun {
    to: Option<Target>,
    #[serde(rename = "isScratch")]
    is_ephemeral: bool,
    #[serde(default)]
    has_failed: bool,
    process: Option<String>,
    /// As its `ReplyTo` had it.
    task: Option<String>,
}

/// Whether `request` reports work that has failed.
pub fn is_of_failure(request: &Request) -> bool {
    let report = KIND.data::<ReportRun>(&request.origin);
    report.is_some_and(|report| report.has_failed)
}

/// Is told how the run that a report started has ended, and what became of its reply.
pub struct AfterReport(pub fn(&Hub, &Request, &Ended, &Posted));

impl Row for AfterReport {}

impl Source for ReportRun {
    fn options(&self) -> RunOptions {
        RunOptions {
            ephemeral: self.is_ephemeral,
            // A stored conversation has its own chat, or none.
            chat: self.to.clone().filter(|_| self.is_ephemeral),
            is_report: true,
            task: self.task.clone(),
            ..RunOptions::background("report", self.to.clone())
        }
    }

    fn answer(&self, run: &mut Run) -> Result<(), Halt> {
        let is_seen = |id: &String| list::kinds().any(|tasks| tasks.is_seen(run.hub, id));
        if !run.progress.begun && self.process.as_ref().is_some_and(is_seen) {
            run.skip();
            return Ok(());
        }
        execute::answer(run, &run.request.text)
    }

    fn deliver(&self, hub: &Arc<Hub>, request: &Request, ended: &Ended) -> Result<(), Stop> {
        // Whoever has been removed gets no more of what their work has found.
        if request.grant.clone().renewed(&*hub.config()).is_err() {
            return Ok(());
        }
        let result = &ended.result;
        let delivery = if result.status == Status::Ok {
            Delivery::of(ended)
        } else {
            let (task, raw_input) = (
                results::task_of(request),
                results::raw_input(request, result),
            );
            Delivery::quoting(
                "The user was sent this report",
                format!("{task}\n{raw_input}"),
            )
        };
        let to_maker = readdressed_to_maker(request, &hub.config())
            .filter(|_| self.is_ephemeral && result.status != Status::Ok);
        let posted = results::deliver(hub, to_maker.as_ref().unwrap_or(request), result, delivery)?;
        extension::rows().for_each(|AfterReport(note)| note(hub, request, ended, &posted));
        Ok(())
    }
}
