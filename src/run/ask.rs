//! Getting one reply, through as many attempts and models as it takes. The attempt is retried, never the run.

use std::sync::Arc;

use super::attempt::{Answer, attempt};
use super::briefing::{self, Briefing};
use super::{Halt, Plan, Run, compact};
use crate::config::Model;
use crate::error::{Code, Error};
use crate::event::Notice;
use crate::model::failover::{self, Next, Tried};
use crate::model::failure::{Class, Failure};
use crate::text::Hash;
use crate::transcript::cut::{CannotFit, least_tokens};

pub fn ask(run: &mut Run, plan: &mut Plan) -> Result<Answer, Halt> {
    let mut failures = Vec::new();
    for left in (0..plan.models.len()).rev() {
        let model = Arc::clone(&plan.models[0]);
        let quirks = run.services.known.quirks(&model);
        let failure = match ask_one(run, plan, &model, left > 0)? {
            Ok(answer) => {
                run.services.known.rest(&model, None);
                return Ok(answer);
            }
            Err(failure) => failure,
        };
        if matches!(failure.class, Class::BadRequest | Class::Repairable(_)) {
            run.services.known.learn_quirks(&model, quirks); // the repairs did not help
        }
        let switches = left > 0 && failover::others_may_help(&failure);
        if let Some(time) = failover::cooldown(&failure) {
            run.services.known.rest(&model, Some(time));
        }
        if failure.class == Class::Billing
            && run
                .services
                .is_news(&format!("billing {} {}", model.name, run.services.today()))
        {
            run.host.tell_owner(
                &format!(
                    "{} is out of credit or quota: {}",
                    model.name, failure.message
                ),
                None,
            );
        }
        plan.models.rotate_left(1);
        if switches {
            let message = format!(
                "{} failed ({}). Trying {}.",
                model.name, failure.message, plan.models[0].name
            );
            run.feed.notice(Notice::Failover, message);
        }
        failures.push((model, failure));
        if !switches {
            break;
        }
    }
    Err(final_error(&failures).into())
}

fn final_error(failures: &[(Arc<Model>, Failure)]) -> Error {
    let overflowed = |(_, failure): &(_, Failure)| matches!(failure.class, Class::Overflow { .. });
    let (code, lead) = match failures.last().map(|(_, failure)| failure.class) {
        Some(Class::Refusal) => (Code::Refused, "The model refused."),
        Some(Class::Local) => (Code::Busy, "This machine could not make the request."),
        _ if failures.iter().all(overflowed) => (
            Code::ContextOverflow,
            "This does not fit in the model's window.",
        ),
        _ => (Code::AllModelsFailed, "No model could answer."),
    };
    let line = |(model, failure): &(Arc<Model>, Failure)| {
        format!(
            "\n- {}: {}. {}",
            model.name,
            failure.message.trim_end_matches('.'),
            failure.remedy(model)
        )
    };
    code.error(lead.to_owned() + &failures.iter().map(line).collect::<String>())
}

fn ask_one(
    run: &mut Run,
    plan: &mut Plan,
    model: &Arc<Model>,
    has_fallback: bool,
) -> Result<Result<Answer, Failure>, Halt> {
    let (known, mut tried) = (&run.services.known, Tried::default());
    // After an overflow: the most history that the next request may hold.
    let mut ceiling = usize::MAX;
    // Some servers ignore `tool_choice`, so a closing round that brings no words is repeated without tools.
    let mut bare = false;
    loop {
        let briefing = brief(run, plan, model, bare)?;
        plan.room = briefing
            .room(model, briefing::scale(&run.transcript.history, model))
            .min(ceiling);
        if let Err(CannotFit(least)) = compact::make_room(run, plan, model, &briefing)? {
            let message = format!(
                "the message and pins need about {least} tokens, \
                 but its window of {} leaves {} after the prompt and the reply",
                briefing.window, plan.room
            );
            return Ok(Err(Class::Overflow {
                window: None,
                prompt: None,
            }
            .failure(message)));
        }
        let failure = match attempt(run, model, &briefing)? {
            Ok(answer) => return Ok(Ok(answer)),
            Err(failure) => failure,
        };
        run.stream.retract();
        log::debug!("run {}: {}: {}", run.id, model.name, failure.message);
        match failover::after_failure(
            &failure,
            tried,
            has_fallback,
            run.services.config.limits.retry_seconds.0,
        ) {
            Next::Retry(wait) => {
                tried.retries += 1;
                bare |= run.progress.closing && failure.class == Class::Empty;
                let message = format!(
                    "{} failed ({}). Retrying in {:.1} s.",
                    model.name,
                    failure.message,
                    wait.as_secs_f32()
                );
                run.feed.notice(Notice::Retry, message);
                // Up to an eighth more, so that sessions that failed together do not return together.
                run.cancel
                    .sleep(wait + wait * (Hash::of(run.id).0 % 64) as u32 / 512)?;
            }
            Next::Reconnect => tried.repairs += 1,
            Next::Repair(quirks) => {
                tried.repairs += 1;
                if quirks.no_tools && !known.quirks(model).no_tools {
                    run.feed.notice(
                        Notice::Warning,
                        format!("{} cannot use tools, so it will only chat.", model.name),
                    );
                }
                known.learn_quirks(model, quirks);
            }
            Next::DropImages => {
                tried.repairs += 1;
                let message = format!(
                    "{} rejected an image ({}). Going on without it.",
                    model.name, failure.message
                );
                run.feed.notice(Notice::Warning, message);
                let newest = run.transcript.history.newest_time();
                run.change_settings(|settings| settings.images_rejected_at = newest)?;
            }
            Next::Compact => {
                tried.compactions += 1;
                ceiling = after_overflow(run, model, &briefing, failure.class);
                if ceiling >= run.transcript.history.tokens()
                    && known.window(model) == briefing.window
                {
                    return Ok(Err(failure));
                }
            }
            Next::Switch | Next::GiveUp => return Ok(Err(failure)),
        }
    }
}

/// Learns the window if the error names it. Returns how much history the next request may hold.
fn after_overflow(run: &Run, model: &Model, briefing: &Briefing, class: Class) -> usize {
    let history = &run.transcript.history;
    let mut ceiling = history.tokens() * 2 / 3;
    if let Class::Overflow {
        window: Some(window),
        prompt,
    } = class
    {
        run.services.known.learn_window(model, window);
        if let Some(real) = prompt.filter(|&real| real > window) {
            let scale = real as f64 / (briefing.tokens + history.tokens()) as f64;
            ceiling = ceiling
                .min(((window as f64 * 0.75 / scale) as usize).saturating_sub(briefing.tokens));
        }
    }
    ceiling.max(least_tokens(history, run.id))
}

pub fn brief(
    run: &Run,
    plan: &mut Plan,
    model: &Arc<Model>,
    bare: bool,
) -> Result<Arc<Briefing>, Halt> {
    run.feed.awaiting(&model.name);
    let window = run.services.window(model, run.cancel)?;
    let tools = if bare || run.services.known.quirks(model).no_tools {
        &[][..]
    } else {
        &plan.tools
    };
    let reusable = plan
        .briefing
        .take()
        .filter(|old| old.window == window && old.tools.len() == tools.len());
    let briefing = reusable.unwrap_or_else(|| {
        let briefing = Briefing::new(
            &plan.workspace,
            tools,
            &run.request.options.instructions,
            window,
        );
        briefing
            .prompt
            .warnings
            .iter()
            .for_each(|warning| run.warn_of_setup(warning));
        Arc::new(briefing)
    });
    Ok(Arc::clone(plan.briefing.insert(briefing)))
}
