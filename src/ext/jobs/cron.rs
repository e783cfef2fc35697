//! Five-field cron expressions, and the next time at which one is due.

use jiff::civil::Date;
use jiff::tz::{AmbiguousOffset, TimeZone};
use peacrab::base::{MONTHS, Millis, clock};

use super::limits::CRON_BYTES;

/// Each field as a set of bits.
pub struct Cron {
    minutes: u64,
    hours: u64,
    days: u64,
    months: u64,
    weekdays: u64,
    /// `L` among the days.
    last_day: bool,
    /// `1#2` is the month's second Monday, and `5L`, as the week -1, its last Friday.
    nth_weekdays: Vec<(i8, i8)>,
    /// As in classic cron: when both day fields are restricted, either may match.
    either_day: bool,
}

const WEEKDAYS: [&str; 7] = [
    "sunday",
    "monday",
    "tuesday",
    "wednesday",
    "thursday",
    "friday",
    "saturday",
];
const EVERY_HOUR: u64 = (1 << 24) - 1;

impl Cron {
    pub fn parse(expression: &str) -> Result<Cron, String> {
        if expression.len() > CRON_BYTES {
            return Err(format!(
                "a cron expression has at most {CRON_BYTES} characters; use ranges and steps"
            ));
        }
        let expression = expression.trim().to_ascii_lowercase();
        let expanded = match expression.as_str() {
            "@hourly" => "0 * * * *",
            "@daily" | "@midnight" => "0 0 * * *",
            "@weekly" => "0 0 * * 0",
            "@monthly" => "0 0 1 * *",
            "@yearly" | "@annually" => "0 0 1 1 *",
            "@reboot" => {
                return Err(
                    "@reboot is no time; give one, or start the work from the service manager"
                        .into(),
                );
            }
            other => other,
        };
        let [minutes, hours, days, months, weekdays] =
            expanded.split_whitespace().collect::<Vec<_>>()[..]
        else {
            return Err(
                "a cron expression has five fields (minute hour day month weekday), such as `30 7 * * 1-5`".into()
            );
        };
        let [days, weekdays] = [days, weekdays].map(|own| if own == "?" { "*" } else { own });
        let (mut day_bits, mut weekday_bits, mut nth_weekdays) = (0, 0, Vec::new());
        for part in days.split(',').filter(|part| *part != "l") {
            day_bits |= field(part, "day", 1, 31, &[])?;
        }
        for part in weekdays.split(',') {
            match nth_weekday(part) {
                Some(nth) => nth_weekdays.push(nth),
                None => weekday_bits |= field(part, "weekday", 0, 7, &WEEKDAYS)?,
            }
        }
        Ok(Cron {
            minutes: field(minutes, "minute", 0, 59, &[])?,
            hours: field(hours, "hour", 0, 23, &[])?,
            days: day_bits,
            months: field(months, "month", 1, 12, &MONTHS)?,
            weekdays: weekday_bits | weekday_bits >> 7,
            last_day: days.split(',').any(|part| part == "l"),
            nth_weekdays,
            either_day: !days.starts_with('*') && !weekdays.starts_with('*'),
        })
    }

    /// A time that daylight saving skips runs as much later. One that it repeats runs once,
    /// unless the job runs every hour anyway.
    pub fn next(&self, after: Millis, zone: &TimeZone) -> Option<Millis> {
        let today = clock::local(after, zone).date();
        // The 29th of February can be eight years away.
        let days =
            std::iter::successors(Some(today), |date| date.tomorrow().ok()).take(366 * 8 + 2);
        days.filter(|date| self.is_due_on(*date)).find_map(|date| {
            let times = set_bits(self.hours)
                .flat_map(|hour| set_bits(self.minutes).map(move |minute| (hour, minute)));
            let instants = times.flat_map(|(hour, minute)| {
                let time = zone.to_ambiguous_timestamp(date.at(hour, minute, 0, 0));
                let twice = self.hours == EVERY_HOUR
                    && matches!(time.offset(), AmbiguousOffset::Fold { .. });
                [time.compatible().ok(), time.later().ok().filter(|_| twice)]
            });
            instants
                .flatten()
                .map(|instant| instant.as_millisecond())
                .filter(|&instant| instant > after)
                .min()
        })
    }

    fn is_due_on(&self, date: Date) -> bool {
        let has = |bits: u64, value: i8| bits >> value & 1 == 1;
        let (named, days_left) = (
            date.weekday().to_sunday_zero_offset(),
            date.days_in_month() - date.day(),
        );
        let is_nth = |&(weekday, week): &(i8, i8)| {
            weekday == named && (week == (date.day() + 6) / 7 || (week == -1 && days_left < 7))
        };
        let day = has(self.days, date.day()) || (self.last_day && days_left == 0);
        let weekday = has(self.weekdays, named) || self.nth_weekdays.iter().any(is_nth);
        has(self.months, date.month())
            && if self.either_day {
                day || weekday
            } else {
                day && weekday
            }
    }
}

fn nth_weekday(part: &str) -> Option<(i8, i8)> {
    let (day, week) = match part.split_once('#') {
        Some((day, week)) => (
            day,
            week.parse().ok().filter(|week| (1..=5).contains(week))?,
        ),
        None => (part.strip_suffix('l')?, -1),
    };
    let bits = field(day, "weekday", 0, 7, &WEEKDAYS).ok()?;
    bits.is_power_of_two()
        .then_some((bits.trailing_zeros() as i8 % 7, week))
}

fn set_bits(bits: u64) -> impl Iterator<Item = i8> {
    (0..60).filter(move |bit| bits >> bit & 1 == 1)
}

fn field(text: &str, what: &str, least: usize, most: usize, names: &[&str]) -> Result<u64, String> {
    let value = |word: &str| {
        let value = word.parse().ok().or_else(|| {
            Some(
                names
                    .iter()
                    .position(|name| word.len() >= 3 && name.starts_with(word))?
                    + least,
            )
        });
        value.filter(|value| (least..=most).contains(value))
    };
    let part = |part: &str| {
        let (range, step) = part
            .split_once('/')
            .map_or((part, None), |(range, step)| (range, Some(step)));
        let (from, to) = match range.split_once('-') {
            _ if range == "*" => (least, most),
            // At the end of a range of days, Sunday is the last one, unless it is also the first.
            Some((from, to)) if most == 7 && value(to)? == 0 && value(from)? > 0 => {
                (value(from)?, 7)
            }
            Some((from, to)) => (value(from)?, value(to)?),
            None => (
                value(range)?,
                if step.is_some() { most } else { value(range)? },
            ),
        };
        // A step of the field's whole span, as in `*/60`, is its first value. A longer one is
        // refused, since `*/90` would not be every 90 minutes.
        let step = step.map_or(Some(1), |step| step.parse().ok());
        let step = step.filter(|step| (1..=most + 1 - least).contains(step) && from <= to)?;
        Some(
            (from..=to)
                .step_by(step)
                .fold(0, |bits, value| bits | 1 << value),
        )
    };
    let bits = text
        .split(',')
        .try_fold(0, |bits, text| Some(bits | part(text)?));
    bits.ok_or_else(|| {
        format!("`{text}` is no valid {what}; use {least} to {most}, with * , - and /")
    })
}
