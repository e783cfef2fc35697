//! What to do after a failed attempt. The decision is a value, so a table can test it.

use std::time::Duration;

use super::failure::{Class, ModelError};
use crate::config::Quirks;

/// What has been tried with the current model, for the current reply.
#[derive(Clone, Copy, Default)]
pub struct Tried {
    pub retries: u32,
    pub repairs: u32,
    pub compactions: u32,
    pub keys: usize,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Retry(Duration),
    Reconnect,
    Repair(Quirks),
    Compact {
        window: Option<usize>,
        prompt: Option<usize>,
    },
    Switch,
    GiveUp,
}

/// With another model in reserve this one gets fewer retries.
pub(crate) fn after_failure(
    failure: &ModelError,
    tried: Tried,
    has_fallback: bool,
    first_wait: Duration,
) -> Next {
    let leave = if has_fallback && others_may_help(failure) {
        Next::Switch
    } else {
        Next::GiveUp
    };
    let retries = match (failure.class, has_fallback) {
        (Class::Stale, _) if tried.repairs < 8 => return Next::Reconnect,
        (Class::Repairable(quirks), _) if tried.repairs < 3 => return Next::Repair(quirks),
        (Class::Overflow { window, prompt }, _) if tried.compactions < 2 => {
            return Next::Compact { window, prompt };
        }
        (Class::Local, _) => 2,
        (Class::Transient | Class::RateLimit, false) => 3,
        (Class::Transient | Class::RateLimit, true) | (Class::Unreachable, false) => 2,
        (Class::Empty, _) | (Class::Timeout, false) => 1,
        _ => 0,
    };
    let wait = failure
        .wait
        .unwrap_or(first_wait * (1 << tried.retries.min(4)));
    let max_wait = Duration::from_secs(if has_fallback { 10 } else { 60 });
    let too_long = failure.wait.is_some_and(|hint| hint > max_wait);
    if tried.retries < retries && !too_long {
        Next::Retry(wait)
    } else {
        leave
    }
}

/// Whether another key of the same provider may do better.
pub(crate) fn is_of_key(failure: &ModelError) -> bool {
    matches!(
        failure.class,
        Class::RateLimit | Class::Auth | Class::Billing
    )
}

/// A refusal is not shopped around, and a fault of this machine would meet every model.
pub(crate) fn others_may_help(failure: &ModelError) -> bool {
    !matches!(failure.class, Class::Refusal | Class::Local)
}

/// How long a model that was given up on goes to the back of the line. Faults of one request give no cooldown.
pub fn cooldown(failure: &ModelError) -> Option<Duration> {
    match failure.class {
        Class::Transient | Class::Unreachable | Class::Timeout | Class::RateLimit => Some(
            failure
                .wait
                .unwrap_or(Duration::from_secs(30))
                .min(Duration::from_secs(3600)),
        ),
        Class::Billing | Class::Auth | Class::NotFound => Some(Duration::from_secs(300)),
        _ => None,
    }
}
