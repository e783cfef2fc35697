//! Counting each call's tokens, and refusing once a daily limit is reached.

use peacrab::agent::model::{Account, CallOptions, Meter};
use peacrab::agent::{Hub, Service};
use peacrab::base::{Code, Result, SessionKey, Usage};
use peacrab::config::Model;
use peacrab::sandbox::Grant;
use serde_json::{Value, json};

use super::settings::UsageSettings;
use super::store::{RowKey, UsageStore};

pub struct Budgets;

impl Meter for Budgets {
    fn check(&self, call: &CallOptions, tell_owner: &mut dyn FnMut(&str)) -> Result<()> {
        let limits = call.config.section::<UsageSettings>();
        let scheduled_limit = limits
            .daily_scheduled_tokens
            .filter(|_| call.account == Account::Scheduled);
        if limits.daily_tokens.or(scheduled_limit).is_none() {
            return Ok(());
        }
        let (store, today) = (call.services.state.get::<UsageStore>(), call.config.today());
        let day = store.sum(&today, None);
        let budgets = [
            ("dailyTokens", limits.daily_tokens, day.usage.total()),
            ("dailyScheduledTokens", scheduled_limit, day.scheduled),
        ];
        let Some((key, _, used)) = budgets
            .into_iter()
            .find(|(_, limit, used)| limit.is_some_and(|limit| *used >= limit))
        else {
            return Ok(());
        };
        let message = format!(
            "Today's budget is spent: {used} tokens. It renews at midnight, or raise limits.{key}."
        );
        if store.is_first_refusal(&today, None, key) {
            tell_owner(&message);
        }
        Err(Code::Budget.error(message))
    }

    fn record(&self, call: &CallOptions, model: &Model, usage: &Usage) {
        let key = RowKey {
            model: Some(model.name.clone()),
            person: call.person.map(str::to_owned),
            job: call.work.map(str::to_owned),
            told: None,
        };
        let store = call.services.state.get::<UsageStore>();
        store.add(
            &call.config.today(),
            key,
            usage,
            call.account == Account::Scheduled,
        );
    }
}

impl Service for Budgets {
    fn status_lines(&self, hub: &Hub, grant: &Grant, _: &SessionKey) -> Vec<String> {
        let person = grant.caller.non_owner();
        let whose = match person {
            Some(_) => "your",
            None if grant.caller.is_owner() => "all",
            None => return Vec::new(),
        };
        let day = hub.state::<UsageStore>().sum(&hub.config().today(), person);
        vec![format!(
            "Today: {} tokens in {whose} sessions",
            day.usage.total()
        )]
    }

    fn status(&self, hub: &Hub, status: &mut Value) {
        let config = hub.config();
        let day = hub.state::<UsageStore>().sum(&config.today(), None);
        status["tokensToday"] = json!({
            "day": day.day, "total": day.usage.total(), "input": day.usage.input, "output": day.usage.output,
            "cacheRead": day.usage.cache_read, "scheduled": day.scheduled,
            "limit": config.section::<UsageSettings>().daily_tokens,
        });
    }
}
