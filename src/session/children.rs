//! Sub-agents: runs with a fresh context, whose results wake the conversation that started them.

use std::sync::Arc;

use super::hub::Hub;
use super::wake::{self, Tidings};
use crate::base::address::SessionKey;
use crate::base::cancel::{Cancel, Stop};
use crate::base::error::Result;
use crate::base::event::{RunResult, Status};
use crate::base::text;
use crate::confine::way_back::WayBack;
use crate::run::origin::Origin;
use crate::run::request::{Quote, Request, Work};
use crate::sys;

const BRIEF: &str = "[You are a sub-agent. Do this task to its end. Your last reply is its result, for the assistant that asked.]";

pub fn start(
    hub: &Arc<Hub>,
    back: &WayBack,
    task: &str,
    label: &str,
    model: Option<String>,
    parent: &Cancel,
) -> Result<String> {
    let name = format!(
        "{}child:{}",
        back.grant.caller.prefix().unwrap_or_default(),
        sys::random_hex(4)
    );
    let origin = Origin::Child {
        back: Box::new(back.clone()),
        label: label.to_owned(),
    };
    let (session, grant) = (
        SessionKey::new(&back.session.agent, &name),
        back.grant.clone().for_child(),
    );
    let request = Request {
        model: model.or(back.model.clone()),
        ..Request::new(
            session,
            Work::Message,
            format!("{BRIEF}\n{task}"),
            grant,
            origin,
        )
    };
    let ticket = hub.accept(&request, None)?;
    // A `/stop` that came meanwhile has not seen it.
    if parent.check() == Err(Stop::Aborted) {
        hub.abort(&ticket);
    }
    Ok(ticket.id.clone())
}

/// Whoever stops a child has been told so, and its parent is left alone.
pub fn report(hub: &Arc<Hub>, back: &WayBack, label: &str, result: &RunResult) -> Result<()> {
    if result.status == Status::Aborted {
        return Ok(());
    }
    let (ending, said) = match &result.error {
        Some(error) => ("has failed", format!("{}\n{error}", result.reply)),
        None => ("has finished", result.reply.clone()),
    };
    let report = Tidings {
        key: format!("child:{}", result.run_id),
        news: format!("The sub-agent {} ({label}) {ending}.", result.run_id),
        quote: Quote {
            source: "Its result".into(),
            text: text::excerpt(said.trim(), hub.config().limits.tool_result_bytes),
        },
        process: None,
    };
    wake::send(hub, back, report)
}
