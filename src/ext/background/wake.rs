//! Telling a conversation that work which it started has ended.

use std::sync::Arc;

use peacrab::agent::hub::Hub;
use peacrab::agent::source::{Source, SourceKind};
use peacrab::agent::state::Run;
use peacrab::agent::{Ended, execute};
use peacrab::base::address::Target;
use peacrab::base::cancel::{Halt, Stop};
use peacrab::base::error::Result;
use peacrab::base::event::{QueueMode, Status};
use peacrab::extension::{self, Row};
use peacrab::queue::origin::RunOptions;
use peacrab::queue::request::{Quote, Request, Work};
use peacrab::queue::way_back::WayBack;
use peacrab::sandbox::grant::Scope;
use serde::{Deserialize, Serialize};

use super::list;
use crate::ext::delivery::Parcel;
use crate::ext::delivery::results::{self, Posted};
use crate::ext::people::HasDirectory;

const BRIEF: &str = "[Background work has ended. This is not from the user. Go on with what was asked, or tell the user the outcome.]";

pub struct Tidings {
    /// A second report with this key wakes nobody.
    pub key: String,
    pub news: String,
    pub quote: Quote,
    pub process: Option<String>,
}

pub fn send(hub: &Arc<Hub>, back: &WayBack, report: Tidings) -> Result<()> {
    let Tidings {
        key,
        news,
        mut quote,
        process,
    } = report;
    let to = match &back.to {
        Some(to) if back.grant.scope() == Scope::Private => hub
            .config()
            .directory()
            .in_private(to, back.grant.caller.person()),
        to => to.clone(),
    };
    // If its chat has become a group, that conversation must not hear of it.
    let is_scratch = back.is_scratch || to != back.to;
    if quote.text.is_empty() {
        quote.text = "(nothing)".into();
    }
    let origin = KIND.origin(&Wake {
        to,
        is_scratch,
        process,
        task: back.task.clone(),
    });
    let asked = back.task.as_ref().map_or(String::new(), |task| {
        format!(" You started it for this, and must not start it again: {task}")
    });
    let request = Request {
        // A lasting conversation has its own setting.
        model: back.model.clone().filter(|_| is_scratch),
        queue: Some(QueueMode::Followup),
        from: back.from.clone(),
        quotes: vec![quote],
        ..Request::new(
            back.session.clone(),
            Work::Message,
            format!("{BRIEF}{asked}\n{news}"),
            back.grant.clone(),
            origin,
        )
    };
    hub.accept(&request, Some(&key)).map(drop)
}

pub const KIND: SourceKind = SourceKind::new::<Wake>("wake");

/// The report of a process or a child run that has ended.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wake {
    to: Option<Target>,
    is_scratch: bool,
    process: Option<String>,
    /// As its `WayBack` had it.
    task: Option<String>,
}

/// Is told how the run that a report started has ended, and what became of its reply.
pub struct AfterReport(pub fn(&Hub, &Request, &Ended, &Posted));

impl Row for AfterReport {}

impl Source for Wake {
    fn options(&self) -> RunOptions {
        RunOptions {
            ephemeral: self.is_scratch,
            // A lasting conversation has its own chat, or none.
            chat: self.to.clone().filter(|_| self.is_scratch),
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
        let parcel = if result.status == Status::Ok {
            Parcel::of(ended)
        } else {
            let (task, unread) = (results::task_of(request), results::unread(request, result));
            Parcel::quoting("The user was sent this report", format!("{task}\n{unread}"))
        };
        let posted = results::deliver(hub, request, result, parcel)?;
        extension::rows().for_each(|AfterReport(note)| note(hub, request, ended, &posted));
        Ok(())
    }
}
