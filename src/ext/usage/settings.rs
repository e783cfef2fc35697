//! The daily limits, and the prices of models.

use peacrab::config::{Checked, Config, Document, PerModel, Section, require};
use serde::Deserialize;

pub const SECTION: Section = Section {
    keys: &[
        "limits.dailyTokens",
        "limits.dailyScheduledTokens",
        "providers.*.price",
        "providers.*.models.*.price",
    ],
    read,
    check: |_| Ok(()),
};

pub struct UsageSettings {
    /// Tokens a day. Then runs end with `budget`.
    pub daily_tokens: Option<u64>,
    pub daily_scheduled_tokens: Option<u64>,
    pub prices: PerModel<Price>,
}

fn read(document: &Document, config: &mut Config) -> Checked {
    let settings = UsageSettings {
        daily_tokens: document.get("limits.dailyTokens")?,
        daily_scheduled_tokens: document.get_or("limits.dailyScheduledTokens", Some(1_000_000))?,
        prices: document.per_model("price")?,
    };
    for (key, price) in &settings.prices.values {
        let all = [price.input, price.output, price.cache_read.unwrap_or(0.0)];
        require(
            all.iter().all(|price| *price >= 0.0),
            key,
            "cannot be negative",
        )?;
    }
    config.set_section(settings);
    Ok(())
}

/// For a million tokens, in any one currency.
#[derive(Clone, Copy, Deserialize)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with input and output"
)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// As `input`, unless it is given.
    pub cache_read: Option<f64>,
}
