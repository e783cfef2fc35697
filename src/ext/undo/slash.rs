//! `/undo`.

use peacrab::agent::Run;
use peacrab::base::{Halt, Message, Target, invalid};

use super::restore;
use crate::ext::delivery::send;

/// The model would otherwise go on believing what its calls have told it.
pub fn undo(run: &mut Run, id: &str) -> Result<String, Halt> {
    let (grant, undone) = (run.grant(), restore::undo(run, id)?);
    if undone.has_restored {
        run.transcript.push(Message::note(&format!(
            "The user has undone a change. {}",
            undone.report
        )))?;
    }
    if let Some(other) = undone
        .session
        .filter(|own| undone.has_restored && *own != run.request.session)
    {
        let (to, from) = (
            Target::Session(other),
            run.config.title(&grant.caller, &run.request.session),
        );
        if let Err(error) = send::relay(
            run.hub,
            &to,
            &from,
            &format!("I have undone a change. {}", undone.report),
        ) {
            log::warn!("{to} is not told of an undo: {error}");
        }
    }
    if undone.has_failed {
        Err(invalid(undone.report).into())
    } else {
        Ok(undone.report)
    }
}
