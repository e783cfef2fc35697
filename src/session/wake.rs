//! Telling a conversation that work which it started has ended.

use std::sync::Arc;

use super::hub::Hub;
use crate::base::error::Result;
use crate::base::event::QueueMode;
use crate::confine::grant::Scope;
use crate::confine::way_back::WayBack;
use crate::run::origin::Origin;
use crate::run::request::{Quote, Request, Work};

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
        Some(to) if back.grant.scope() == Scope::Private => {
            hub.config().in_private(to, back.grant.caller.person())
        }
        to => to.clone(),
    };
    // If its chat has become a group, that conversation must not hear of it.
    let is_scratch = back.is_scratch || to != back.to;
    if quote.text.is_empty() {
        quote.text = "(nothing)".into();
    }
    let origin = Origin::Wake {
        to,
        is_scratch,
        process,
        task: back.task.clone(),
    };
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
