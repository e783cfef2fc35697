//! The three counts of tokens that earlier releases kept, as today's rows.
//!
//! - The first lines of `usage.jsonl` had each day's total. Today's rows follow them in that file.
//! - `people/<name>/usage.jsonl` had the same for one person.
//! - `spending.jsonl` had rows by model, person and job, for some or all of a day's total.
//!
//! None of these is ever written again, so an upgrade has no step that a crash could interrupt.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::base::{Tokens, disk, records};

#[derive(Default, Deserialize)]
#[serde(default)]
struct DayTotal {
    day: String,
    usage: Tokens,
    scheduled: u64,
    /// The owner has been told that each of `LIMITS` is reached.
    told: [bool; 2],
}

const LIMITS: [&str; 2] = ["dailyTokens", "dailyScheduledTokens"];

/// The rows of `first_day` and later: those of `spending.jsonl`, and what the totals have beyond them.
pub fn rows(home: &Path, first_day: &str) -> Vec<Value> {
    let mut days: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for row in lines(&File::open(home.join("spending.jsonl"))) {
        if let Some(day) = row["day"].as_str().filter(|day| *day >= first_day) {
            days.entry(day.to_owned()).or_default().push(row);
        }
    }
    let people: Vec<_> = disk::entries(&home.join("people"))
        .map(|folder| (totals(&folder, first_day), folder))
        .collect();

    for (day, total) in totals(home, first_day) {
        let rows = days.entry(day.clone()).or_default();
        let mut rest = rows.iter().map(usage_of).fold(total.usage, minus);
        for (totals, folder) in &people {
            let Some(own) = totals.get(&day) else {
                continue;
            };
            let person = disk::file_name(folder);
            let own_rows = rows.iter().filter(|row| row["person"] == person);
            let own_rest = own_rows.map(usage_of).fold(own.usage, minus);
            // A person's share comes out of the day's total, and never adds to it.
            let left = minus(rest, own_rest);
            rows.extend(rows_for(own, Some(person), minus(rest, left), 0));
            rest = left;
        }
        rows.extend(rows_for(&total, None, rest, total.scheduled));
    }
    days.into_values().flatten().collect()
}

/// One row with these counts, and one for each limit of which the owner has been told.
fn rows_for(total: &DayTotal, person: Option<&str>, usage: Tokens, scheduled: u64) -> Vec<Value> {
    let day = &total.day;
    let mut rows = vec![json!({
        "day": day, "person": person, "calls": 0, "usage": usage, "scheduled": scheduled,
    })];
    for (limit, _) in LIMITS.iter().zip(total.told).filter(|(_, told)| *told) {
        rows.push(json!({"day": day, "person": person, "calls": 0, "usage": {}, "told": limit}));
    }
    rows
}

/// The totals in a folder's `usage.jsonl`, by day. They end at the first row, which has `calls`.
fn totals(folder: &Path, first_day: &str) -> BTreeMap<String, DayTotal> {
    lines(&File::open(folder.join("usage.jsonl")))
        .take_while(|line| line.get("calls").is_none())
        .filter_map(|line| DayTotal::deserialize(line).ok())
        .filter(|total| total.day.as_str() >= first_day)
        .map(|total| (total.day.clone(), total))
        .collect()
}

/// A missing file has none, and damaged ones are left out.
fn lines(file: &io::Result<File>) -> impl Iterator<Item = Value> {
    let lines = file.iter().flat_map(|file| records::forwards(file, 0));
    lines
        .flatten()
        .map_while(Result::ok)
        .filter_map(|(_, line)| records::parse(&line))
}

fn usage_of(row: &Value) -> Tokens {
    Tokens::deserialize(&row["usage"]).unwrap_or_default()
}

fn minus(whole: Tokens, part: Tokens) -> Tokens {
    Tokens {
        input: whole.input.saturating_sub(part.input),
        output: whole.output.saturating_sub(part.output),
        cache_read: whole.cache_read.saturating_sub(part.cache_read),
    }
}
