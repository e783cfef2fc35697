//! Takes an admitted request through stages 2 to 5.

use super::complete::{self, Ended};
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
        return Some(complete::shape(run, ending.status, ending.error));
    }
    let outcome = match (set_aside, request.work) {
        _ if run.progress.answered => Ok(()),
        (Some(error), _) => Err(error.into()),
        (None, Work::Command) => converse(&mut run, commands::run),
        (None, Work::Delivery) => prepare::store_delivery(&mut run),
        (None, Work::Aside) => prepare::store_aside(&mut run),
        (None, _) => converse(&mut run, |run| execute::answer(run, &request.text)),
    };
    complete::complete(run, outcome)
}

fn converse(run: &mut Run, work: impl FnOnce(&mut Run) -> Result<(), Halt>) -> Result<(), Halt> {
    prepare::check_audience(run)?;
    work(run)
}
