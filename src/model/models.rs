//! What all model calls of one process share: the pool, what is known, and the count of tokens.

use std::sync::{Arc, Mutex};

use super::known::Known;
use super::ledger::{Day, Ledger};
use super::pool::Pool;
use super::probe;
use crate::base::budget::Budget;
use crate::base::cancel::{Cancel, Stop};
use crate::base::error::{Code, Result};
use crate::base::message::Usage;
use crate::base::threads::lock;
use crate::config::{Config, Model};

pub struct Models {
    pub(super) pool: Pool,
    pub known: Known,
    ledger: Mutex<Ledger>,
}

/// Where a call's tokens are booked.
#[derive(Clone, Copy, PartialEq)]
pub enum Account {
    Conversation,
    Scheduled,
    /// For a command that does not hold the home, and so may not write to it.
    Unbooked,
}

impl Models {
    pub fn new(config: &Config, budget: &Arc<Budget>) -> Models {
        Models {
            pool: Pool::new(config.limits.model_calls, budget),
            known: Known::default(),
            ledger: Ledger::open(config.home.join("usage.jsonl")).into(),
        }
    }

    /// Attempts in flight, and attempts waiting.
    pub fn load(&self) -> (usize, usize) {
        self.pool.load()
    }

    /// The model's window, after asking its server if that is due.
    pub fn window(&self, model: &Arc<Model>, cancel: &Cancel) -> Result<usize, Stop> {
        if self.known.wants_probe(model) {
            let asked = Arc::clone(model);
            if let Ok(Ok(told)) = cancel.detach(move || probe::ask(&asked)) {
                self.known.probed(model, told);
            }
            cancel.check()?;
        }
        Ok(self.known.window(model))
    }

    /// Whether the model is sent images, after asking its server if that is due.
    pub fn sees(&self, model: &Arc<Model>, cancel: &Cancel) -> Result<bool, Stop> {
        self.window(model, cancel)?;
        Ok(!self.known.quirks(model).no_images)
    }

    pub fn usage_today(&self, config: &Config) -> Day {
        lock(&self.ledger).day(&config.today()).clone()
    }

    pub(super) fn book(&self, config: &Config, account: Account, usage: &Usage) {
        if account != Account::Unbooked {
            lock(&self.ledger).add(&config.today(), usage, account == Account::Scheduled);
        }
    }

    /// Refuses once a daily limit is reached. `tell_owner` hears of each limit once a day.
    pub fn check_budget(
        &self,
        config: &Config,
        account: Account,
        tell_owner: impl FnOnce(&str),
    ) -> Result<()> {
        let limits = &config.limits;
        let scheduled_limit = limits
            .daily_scheduled_tokens
            .filter(|_| account == Account::Scheduled);
        if account == Account::Unbooked || limits.daily_tokens.or(scheduled_limit).is_none() {
            return Ok(());
        }
        let mut ledger = lock(&self.ledger);
        let day = ledger.day(&config.today());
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
            tell_owner(&message);
        }
        Err(Code::Budget.error(message))
    }
}
