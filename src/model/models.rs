//! What all model calls of one process share: the pool, what is known, and the count of tokens.

use std::sync::{Arc, Mutex};

use super::known::Known;
use super::ledger::{Day, Ledger};
use super::pool::Pool;
use super::probe;
use crate::base::budget::Budget;
use crate::base::cancel::{Cancel, Stop};
use crate::base::error::{Code, Error, Result};
use crate::base::message::Usage;
use crate::base::threads::lock;
use crate::config::{Config, Model};
use crate::confine::quarters;
use crate::storage::disk;

pub struct Models {
    pub(super) pool: Pool,
    pub known: Known,
    ledger: Mutex<Ledger>,
    #[cfg(feature = "trace")]
    pub spending: crate::trace::spending::Spending,
}

/// Where a call's tokens are booked.
#[derive(Clone, Copy, PartialEq)]
pub enum Account {
    Conversation,
    Scheduled,
    /// For a command that does not hold the home, and so may not write to it.
    Unbooked,
}

/// It is read each time, under the lock of the common one.
fn ledger_of(config: &Config, person: &str) -> Ledger {
    Ledger::open(quarters::folder_of(&config.home, person).join("usage.jsonl"))
}

impl Models {
    pub fn new(config: &Config, budget: &Arc<Budget>) -> Models {
        Models {
            pool: Pool::new(config.limits.model_calls, budget),
            known: Known::default(),
            #[cfg(feature = "trace")]
            spending: crate::trace::spending::Spending::new(&config.home),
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
            let asked = self.known.keyed(model);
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

    /// What one person has used today.
    pub fn usage_of(&self, config: &Config, person: &str) -> Day {
        let _counting = lock(&self.ledger);
        ledger_of(config, person).day(&config.today()).clone()
    }

    pub(super) fn book(
        &self,
        config: &Config,
        account: Account,
        person: Option<&str>,
        usage: &Usage,
    ) {
        if account == Account::Unbooked {
            return;
        }
        let (today, scheduled) = (config.today(), account == Account::Scheduled);
        let mut ledger = lock(&self.ledger);
        ledger.add(&today, usage, scheduled);
        if let Some(person) = person {
            let _ = disk::make_folder(&quarters::folder_of(&config.home, person));
            ledger_of(config, person).add(&today, usage, scheduled);
        }
    }

    /// Refuses once a person's own limit is reached, and returns what to tell the owner the first time.
    fn check_person(&self, config: &Config, person: &str) -> Result<(), (Error, Option<String>)> {
        let Some(limit) = config.people.get(person).and_then(|own| own.daily_tokens) else {
            return Ok(());
        };
        let _counting = lock(&self.ledger);
        let mut ledger = ledger_of(config, person);
        let day = ledger.day(&config.today());
        if day.usage.total() < limit {
            return Ok(());
        }
        let message = format!(
            "{}'s budget of {limit} tokens for today is spent. It renews at midnight, or the owner can raise people.{person}.dailyTokens.",
            config.name_of(person)
        );
        let is_news = !std::mem::replace(&mut day.told[0], true);
        if is_news {
            ledger.save();
        }
        Err((Code::Budget.error(&message), is_news.then_some(message)))
    }

    /// Refuses once a daily limit is reached. `tell_owner` hears of each limit once a day.
    pub fn check_budget(
        &self,
        config: &Config,
        account: Account,
        person: Option<&str>,
        tell_owner: impl FnOnce(&str),
    ) -> Result<()> {
        if let Some(Err((error, news))) = person.map(|person| self.check_person(config, person)) {
            news.as_deref().map(tell_owner);
            return Err(error);
        }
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
