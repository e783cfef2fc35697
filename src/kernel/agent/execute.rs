//! Stage 3. Ask the model, run its tools, and round again.

use super::hook::hooks;
use super::plan::Plan;
use super::run::Run;
use super::{ask, calls, prepare, silence, style};
use crate::base::{Halt, Message, Notice, Nudge, StopReason};

/// Prepares the run, stores `text` as its message, and answers it.
pub fn answer(run: &mut Run, text: &str) -> Result<(), Halt> {
    if run.progress.answered {
        return Ok(());
    }
    hooks().for_each(|hook| hook.before_run(run));
    let mut plan = prepare::plan(run)?;
    if !run.progress.begun {
        super::compact::after_pause(run, &mut plan)?;
        // A summary has the prompt take in what the conversation had added to its files.
        if run
            .transcript
            .history
            .compaction
            .as_ref()
            .is_some_and(|last| last.details.run_id == run.id)
        {
            plan = prepare::plan(run)?;
        }
    }
    if prepare::open(run, &plan, text)? {
        execute(run, &mut plan)
    } else {
        Ok(())
    }
}

fn execute(run: &mut Run, plan: &mut Plan) -> Result<(), Halt> {
    let options = run.request.options();
    if options.is_report && !options.ephemeral {
        let (models, model) = (&run.services.models, &plan.models[0]);
        // That asks its server, which may tell what the style depends on.
        models.window(model, run.cancel)?;
        run.progress.closing |=
            style::of(&models.cache, model).is_some_and(|style| !style.acts_on_reports());
    }
    // A call whose question a restart has cut off is still open.
    calls::run_pending(run, plan)?;
    while !run.progress.answered {
        run.cancel.check()?;
        prepare::admit_joining(run, plan, false)?;
        if let Some(reason) = run.progress.reason_to_close(run.config.limits.rounds)
            && !run.progress.closing
        {
            run.events.notice(
                Notice::Warning,
                format!("{reason}, so it was asked to finish."),
            );
            run.record(Nudge::Closing.message())?;
        }

        let answer = ask::ask(run, plan)?;
        let cut_short = answer.message.stop_reason == StopReason::Length;
        run.record(Message::Assistant(answer.message))?;
        run.stream.settle();

        if answer.lost_call {
            run.events.notice(
                Notice::Warning,
                "The model was cut off inside a tool call, which did not run.",
            );
            run.record(Nudge::CutOff.message())?;
        } else if cut_short {
            run.events.notice(
                Notice::Warning,
                "The reply was cut off at the model's output limit.",
            );
        } else if silence::is_owed_words(run) {
            run.record(Nudge::Answer.message())?;
        }
        calls::run_pending(run, plan)?;
    }
    Ok(())
}
