//! Wall-clock time, for labels and schedules only. Durations and timeouts use `Instant`.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::fmt::friendly::SpanParser;
use jiff::tz::TimeZone;
use jiff::{SpanRelativeTo, Timestamp};

use crate::limits::LONGEST_DURATION;

/// Unix milliseconds.
pub type Millis = i64;

pub const DAY: Millis = 86_400_000;
/// 2026-01-01. A board without a battery starts before this, until it has asked the network.
pub const EARLIEST_PLAUSIBLE: Millis = 1_767_225_600_000;

pub fn now() -> Millis {
    Timestamp::now().as_millisecond()
}

fn instant(at: Millis) -> Timestamp {
    Timestamp::from_millisecond(at).unwrap_or(Timestamp::UNIX_EPOCH)
}

pub fn local(at: Millis, zone: &TimeZone) -> DateTime {
    zone.to_datetime(instant(at))
}

pub fn iso(at: Millis) -> String {
    format!("{:.3}", instant(at))
}

/// `Fri 2026-12-25 10:14 CET`
pub fn readable(at: Millis, zone: &TimeZone) -> String {
    instant(at)
        .to_zoned_datetime(zone.clone())
        .strftime("%a %F %R %Z")
        .to_string()
}

/// `90s`, `20m`, `1h30m`, `2 days`, `1.5d`, `250ms`.
pub fn duration(written: &str) -> Option<Duration> {
    let written = written.trim().to_ascii_lowercase();
    let is_digit = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (written.as_str(), Duration::ZERO);
    // jiff knows the units. It is given one at a time, since it takes no fraction of a day.
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !is_digit(c))?);
        let (unit, after) = after.split_at(after.find(is_digit).unwrap_or(after.len()));
        let one = SpanParser::new()
            .parse_span(format!("1{}", unit.trim()))
            .ok()?;
        let one = one.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?;
        let term = Duration::try_from_secs_f64(one.as_secs_f64() * number.parse::<f64>().ok()?);
        total = total.checked_add(term.ok()?)?;
        if after.is_empty() {
            return (total <= LONGEST_DURATION).then_some(total);
        }
        rest = after;
    }
}

pub fn modified(file: &std::fs::Metadata) -> Millis {
    use std::os::unix::fs::MetadataExt;
    file.mtime() * 1000 + file.mtime_nsec() / 1_000_000
}

pub const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// In cron's order.
pub const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];
