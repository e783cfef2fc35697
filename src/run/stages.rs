//! Takes an admitted request through stages 2 to 5.

use super::complete::{self, Ended};
use super::origin::Origin;
use super::progress::Progress;
use super::request::Work;
use super::state::{Admitted, Host, Run};
use super::stream::Stream;
use super::{commands, execute, prepare};
use crate::base::cancel::Halt;
use crate::base::event::Tokens;
use crate::transcript::Transcript;

/// `None` if the process is leaving, and the run is to go on at the next start.
pub fn run(host: &mut dyn Host, transcript: &mut Transcript, admitted: Admitted) -> Option<Ended> {
    let Admitted {
        services,
        courier,
        config,
        agent,
        id,
        request,
        feed,
        cancel,
        steps,
        set_aside,
    } = admitted;
    let (stream, progress, usage, context) = (
        Stream::new(feed),
        Progress::default(),
        Tokens::default(),
        None,
    );
    let mut run = Run {
        services,
        config,
        courier,
        host,
        transcript,
        agent,
        id,
        request,
        feed,
        cancel,
        stream,
        progress,
        usage,
        context,
    };
    prepare::replay(&mut run, &steps);
    if let Some(ending) = steps.ending {
        let _ = run.transcript.sync();
        if let Some((usage, context)) = ending.counts {
            (run.usage, run.context) = (usage, Some(context));
        }
        // A command's reply is stored in its ending alone.
        if let Some(unheard) = ending.unheard.filter(|_| request.work == Work::Command) {
            run.stream.say(&unheard.reply);
        }
        return Some(complete::shape(run, ending.status, ending.error));
    }
    #[cfg(feature = "notes")]
    let is_notes = matches!(request.origin, Origin::Notes { .. });
    let outcome = match (set_aside, request.work) {
        _ if run.progress.answered => Ok(()),
        (Some(error), _) => Err(error.into()),
        (None, Work::Command) => converse(&mut run, commands::run),
        (None, Work::Delivery) => prepare::store_delivery(&mut run),
        (None, Work::Aside) if request.unheard.is_some() => Ok(()), // its ending holds it
        (None, Work::Aside) => prepare::store_aside(&mut run),
        #[cfg(feature = "notes")]
        (None, _) if is_notes => super::notes::ask(&mut run),
        (None, _) if needs_no_model(&run) => {
            run.progress.last_was_silent = true;
            Ok(())
        }
        (None, _) => converse(&mut run, |run| execute::answer(run, &request.text)),
    };
    #[cfg(feature = "notes")]
    let outcome = outcome.and_then(|()| {
        if is_notes {
            super::notes::keep(&run)
        } else {
            Ok(())
        }
    });
    complete::complete(run, outcome)
}

/// A webhook that only passes its body on, or the end of a process that the model has seen already.
fn needs_no_model(run: &Run) -> bool {
    match &run.request.origin {
        Origin::Webhook { asks_model, .. } => !asks_model,
        #[cfg(feature = "processes")]
        Origin::Wake {
            process: Some(id), ..
        } if !run.progress.begun => {
            let process = run.services.toolbox.processes.find(id);
            process.is_some_and(|process| process.is_seen())
        }
        _ => false,
    }
}

fn converse(run: &mut Run, work: impl FnOnce(&mut Run) -> Result<(), Halt>) -> Result<(), Halt> {
    prepare::check_audience(run)?;
    work(run)
}
