//! Booking each call's tokens, and refusing once a daily limit is reached.

use std::path::Path;
use std::sync::Mutex;

use peacrab::agent::model::{Account, CallOptions, Meter};
use peacrab::agent::{Hub, Service};
use peacrab::base::{Code, Result, SessionKey, Usage, disk, lock};
use peacrab::config::{Config, Model};
use peacrab::extension::State;
use peacrab::sandbox::{Grant, workspace_scope};
use serde_json::{Value, json};

use super::ledger::{Day, Ledger};
use super::settings::UsageSettings;
use super::spending::Spending;

pub struct Ledgers {
    common: Mutex<Ledger>,
    pub spending: Spending,
}

impl State for Ledgers {
    fn new(home: &Path) -> Ledgers {
        Ledgers {
            common: Ledger::open(home.join("usage.jsonl")).into(),
            spending: Spending::new(home),
        }
    }
}

/// It is read each time, under the lock of the common one.
fn ledger_of(config: &Config, person: &str) -> Ledger {
    Ledger::open(workspace_scope::folder_of(&config.home, person).join("usage.jsonl"))
}

impl Ledgers {
    fn today(&self, config: &Config) -> Day {
        lock(&self.common).day(&config.today()).clone()
    }

    /// What one person has used today.
    pub fn used_by(&self, config: &Config, person: &str) -> Day {
        let _counting = lock(&self.common);
        ledger_of(config, person).day(&config.today()).clone()
    }

    /// True once a day for each person.
    pub fn is_first_refusal(&self, config: &Config, person: &str) -> bool {
        let _counting = lock(&self.common);
        let mut ledger = ledger_of(config, person);
        let is_first = !std::mem::replace(&mut ledger.day(&config.today()).told[0], true);
        if is_first {
            ledger.save();
        }
        is_first
    }
}

pub struct Budgets;

impl Meter for Budgets {
    fn check(&self, order: &CallOptions, tell_owner: &mut dyn FnMut(&str)) -> Result<()> {
        let limits = order.config.section::<UsageSettings>();
        let scheduled_limit = limits
            .daily_scheduled_tokens
            .filter(|_| order.account == Account::Scheduled);
        if limits.daily_tokens.or(scheduled_limit).is_none() {
            return Ok(());
        }
        let mut ledger = lock(&order.services.state.get::<Ledgers>().common);
        let day = ledger.day(&order.config.today());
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

    fn record(&self, order: &CallOptions, model: &Model, usage: &Usage) {
        let (ledgers, config) = (order.services.state.get::<Ledgers>(), order.config);
        let (today, scheduled) = (config.today(), order.account == Account::Scheduled);
        ledgers
            .spending
            .add(&today, &model.name, order.person, order.job, usage);
        let mut ledger = lock(&ledgers.common);
        ledger.add(&today, usage, scheduled);
        if let Some(person) = order.person {
            let _ = disk::make_folder(&workspace_scope::folder_of(&config.home, person));
            ledger_of(config, person).add(&today, usage, scheduled);
        }
    }
}

impl Service for Budgets {
    fn status_lines(&self, hub: &Hub, grant: &Grant, _: &SessionKey) -> Vec<String> {
        let (ledgers, config) = (hub.state::<Ledgers>(), hub.config());
        let (day, whose) = match grant.caller.non_owner() {
            Some(person) => (ledgers.used_by(&config, person), "your"),
            None if grant.caller.is_owner() => (ledgers.today(&config), "all"),
            None => return Vec::new(),
        };
        vec![format!(
            "Today: {} tokens in {whose} sessions",
            day.usage.total()
        )]
    }

    fn status(&self, hub: &Hub, status: &mut Value) {
        let config = hub.config();
        let day = hub.state::<Ledgers>().today(&config);
        status["tokensToday"] = json!({
            "day": day.day, "total": day.usage.total(), "input": day.usage.input, "output": day.usage.output,
            "cacheRead": day.usage.cache_read, "scheduled": day.scheduled,
            "limit": config.section::<UsageSettings>().daily_tokens,
        });
    }
}
