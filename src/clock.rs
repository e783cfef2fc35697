//! Wall-clock time, for labels and schedules only. Durations and timeouts use `Instant`.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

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
    const DAYS: [&str; 7] = ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"];
    let time = local(at, zone);
    let day = DAYS[time.weekday().to_sunday_zero_offset() as usize];
    let offset = zone.to_offset_info(instant(at));
    format!(
        "{day} {} {:02}:{:02} {}",
        time.date(),
        time.hour(),
        time.minute(),
        offset.abbreviation()
    )
}

pub fn modified(file: &std::fs::Metadata) -> Millis {
    use std::os::unix::fs::MetadataExt;
    file.mtime() * 1000 + file.mtime_nsec() / 1_000_000
}
