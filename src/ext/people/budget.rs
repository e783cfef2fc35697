//! A person's `dailyTokens`.

use peacrab::agent::model::{CallOptions, Meter};
use peacrab::base::{Code, Result};

use super::directory::HasDirectory;
use crate::ext::usage::store::UsageStore;

pub struct PersonBudgets;

impl Meter for PersonBudgets {
    fn check(&self, call: &CallOptions, tell_owner: &mut dyn FnMut(&str)) -> Result<()> {
        let directory = call.config.directory();
        let limit_of = |person| Some((person, directory.people.get(person)?.daily_tokens?));
        let Some((person, limit)) = call.person.and_then(limit_of) else {
            return Ok(());
        };
        let (store, today) = (call.services.state.get::<UsageStore>(), call.config.today());
        if store.sum(&today, Some(person)).usage.total() < limit {
            return Ok(());
        }
        let message = format!(
            "{}'s budget of {limit} tokens for today is spent. It renews at midnight, or the owner can raise people.{person}.dailyTokens.",
            directory.name_of(person)
        );
        if store.is_first_refusal(&today, Some(person), "dailyTokens") {
            tell_owner(&message);
        }
        Err(Code::Budget.error(message))
    }
}
