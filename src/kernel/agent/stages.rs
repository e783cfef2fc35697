//! Takes an admitted request through stages 2 to 5.

use super::complete::{self, Ended};
use super::progress::Progress;
use super::run::{Host, Run, RunInput};
use super::stream::Stream;
use super::transcript::Transcript;
use super::{prepare, slash, source};
use crate::base::{Halt, Tokens};
use crate::queue::Work;

/// `None` if the process is leaving, and the run is to go on at the next start.
pub fn run(host: &mut dyn Host, transcript: &mut Transcript, input: RunInput) -> Option<Ended> {
    let RunInput {
        hub,
        config,
        agent,
        id,
        request,
        events,
        cancel,
        steps,
        set_aside,
    } = input;
    let (stream, progress, usage, context) = (
        Stream::new(events),
        Progress::default(),
        Tokens::default(),
        None,
    );
    let mut run = Run {
        services: hub.services(),
        config,
        hub,
        host,
        transcript,
        agent,
        id,
        request,
        events,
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
        if let Some(timeline_item) = ending
            .timeline_item
            .filter(|_| request.work == Work::Command)
        {
            run.stream.say(&timeline_item.reply);
        }
        return Some(complete::shape(run, ending.status, ending.error));
    }
    let outcome = match set_aside {
        Some(_) if run.progress.answered => Ok(()),
        Some(error) => Err(error.into()),
        None => work(&mut run),
    };
    complete::complete(run, outcome)
}

fn work(run: &mut Run) -> Result<(), Halt> {
    let source = source::of(&run.request.origin)?;
    let speaker = run.transcript.history.settings.person.as_deref();
    run.config
        .check_people_known(&run.request.session, speaker)?;
    match run.request.work {
        Work::Message if run.progress.answered => source.answer(run),
        _ if run.progress.answered => Ok(()),
        Work::Delivery => prepare::store_delivery(run),
        Work::OwnerNote => prepare::store_owner_note(run),
        Work::Command => source.prepare(run).and_then(|()| slash::run(run)),
        _ => source.prepare(run).and_then(|()| source.answer(run)),
    }
}
