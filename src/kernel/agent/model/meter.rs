//! Counting tokens, and refusing once too many are spent. The kernel only reports and asks.

use super::complete::CallOptions;
use crate::base::{Result, Usage};
use crate::config::Model;
use crate::extension::{self, Row};

/// Where a call's tokens are booked.
#[derive(Clone, Copy, PartialEq)]
pub enum Account {
    Conversation,
    Scheduled,
    /// For a command that does not hold the home, and so may not write to it.
    Unbooked,
}

pub trait Meter: Sync {
    /// Before a message is stored, and before each attempt.
    fn check(&self, order: &CallOptions, tell_owner: &mut dyn FnMut(&str)) -> Result<()>;

    fn record(&self, _order: &CallOptions, _model: &Model, _usage: &Usage) {}
}

impl Row for &'static dyn Meter {}

pub(super) fn meters(order: &CallOptions) -> impl Iterator<Item = &'static dyn Meter> {
    extension::rows()
        .copied()
        .filter(|_| order.account != Account::Unbooked)
}

pub(crate) fn check_budget(order: &CallOptions, tell_owner: &mut dyn FnMut(&str)) -> Result<()> {
    meters(order).try_for_each(|meter| meter.check(order, tell_owner))
}
