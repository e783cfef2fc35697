//! Counting tokens, and the daily limits on them.

use super::Run;
use crate::error::{Code, Error};
use crate::message::Usage;
use crate::model::wire::Reply;
use crate::threads::lock;

/// Books an attempt. One that reported nothing is estimated, unless the model never began to answer.
pub fn count_usage(run: &mut Run, reply: Option<&Reply>, estimate: usize, heard: usize) -> Usage {
    let usage = match reply.and_then(|reply| reply.usage) {
        Some(usage) if usage != Usage::default() => usage,
        _ if reply.is_none() && heard == 0 => return Usage::default(),
        _ => Usage {
            input: estimate as u32,
            output: heard as u32,
            ..Usage::default()
        },
    };
    run.usage.add(&usage);
    lock(&run.services.ledger).add(
        &run.services.today(),
        &usage,
        run.request.options.scheduled.is_some(),
    );
    usage
}

pub fn check_budget(run: &Run) -> Result<(), Error> {
    let limits = &run.services.config.limits;
    let scheduled_limit = limits
        .daily_scheduled_tokens
        .filter(|_| run.request.options.scheduled.is_some());
    if limits.daily_tokens.or(scheduled_limit).is_none() {
        return Ok(());
    }
    let mut ledger = lock(&run.services.ledger);
    let day = ledger.day(&run.services.today());
    let budgets = [
        ("dailyTokens", limits.daily_tokens, day.usage.total()),
        ("dailyScheduledTokens", scheduled_limit, day.scheduled),
    ];
    let Some(which) = budgets
        .iter()
        .position(|(_, limit, used)| limit.is_some_and(|limit| *used >= limit))
    else {
        return Ok(());
    };
    let (key, _, used) = budgets[which];
    let message = format!(
        "Today's budget is spent: {used} tokens. It renews at midnight, or raise limits.{key}."
    );
    if !std::mem::replace(&mut day.told[which], true) {
        ledger.save();
        drop(ledger);
        run.host.tell_owner(&message, None);
    }
    Err(Code::Budget.error(message))
}
