//! `GET /v1/usage`. Tokens are stored, and priced when they are asked for.

use std::collections::BTreeMap;

use peacrab::agent::Hub;
use peacrab::base::{Result, Tokens, clock, invalid};
use peacrab::config::Config;
use peacrab::http::{HttpRequest, Response};
use serde::Serialize;
use serde_json::{Value, json};

use super::limits::USAGE_DAYS;
use super::settings::UsageSettings;
use super::store::{UsageRow, UsageStore, add_tokens};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Sum {
    calls: u64,
    #[serde(flatten)]
    tokens: Tokens,
    /// Of the tokens that have a price. `None` if none has.
    cost: Option<f64>,
    unpriced_tokens: u64,
}

impl Sum {
    fn add(&mut self, row: &UsageRow, cost: Option<f64>) {
        self.calls += row.calls;
        add_tokens(&mut self.tokens, row.usage);
        match cost {
            Some(cost) => *self.cost.get_or_insert(0.0) += cost,
            None => self.unpriced_tokens += row.usage.total(),
        }
    }
}

fn cost(config: &Config, row: &UsageRow) -> Option<f64> {
    let price = config
        .section::<UsageSettings>()
        .prices
        .get(&config.model(row.key.model.as_ref()?).ok()?)?;
    let Tokens {
        input,
        output,
        cache_read,
    } = row.usage;
    let fresh = input.saturating_sub(cache_read) as f64 * price.input;
    Some(
        (fresh
            + cache_read as f64 * price.cache_read.unwrap_or(price.input)
            + output as f64 * price.output)
            / 1e6,
    )
}

pub fn usage(hub: &Hub, request: &HttpRequest) -> Result<Response> {
    let (config, days) = (hub.config(), request.number("days")?.unwrap_or(30));
    if !(1..=USAGE_DAYS).contains(&days) {
        return Err(invalid(format!("`days` must be from 1 to {USAGE_DAYS}.")));
    }
    let today = clock::local(clock::now(), config.zone()).date();
    let first_day = today
        .saturating_sub(jiff::SignedDuration::from_hours(24 * (days as i64 - 1)))
        .to_string();
    let rows = hub.state::<UsageStore>().read(&first_day);

    let (mut total, mut items) = (Sum::default(), Vec::new());
    let mut groups: [BTreeMap<Option<&str>, Sum>; 4] = Default::default();
    for row in rows.iter().rev() {
        let cost = cost(&config, row);
        let names = [
            Some(row.day.as_str()),
            row.key.model.as_deref(),
            row.key.person.as_deref(),
            row.key.job.as_deref(),
        ];
        for (group, name) in groups.iter_mut().zip(names) {
            group.entry(name).or_default().add(row, cost);
        }
        total.add(row, cost);
        let mut item = json!(row.usage);
        for (key, name) in ["day", "model", "person", "job"].into_iter().zip(names) {
            item[key] = name.into();
        }
        (item["calls"], item["cost"]) = (row.calls.into(), cost.into());
        items.push(item);
    }
    let named = |(name, sum): (Option<&str>, Sum)| {
        let mut sum = json!(sum);
        sum["name"] = name.into();
        sum
    };
    let [by_day, by_model, by_person, by_job] =
        groups.map(|group| group.into_iter().map(named).collect::<Value>());
    Ok(Response::json(&json!({
        "from": first_day, "to": today.to_string(), "total": total, "items": items, "next": null,
        "byDay": by_day, "byModel": by_model, "byPerson": by_person, "byJob": by_job,
    })))
}
