//! Times as people say them. Every word must be understood, and what could mean two times is refused.

use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp};
use peacrab::base::{Millis, clock, text};
use peacrab::config::listed_zone;

use super::limits::WORDING_BYTES;
use super::phrase::{Clock, Day, DayPart, Phrase};

const FORMS: &str = "write a delay (20m), a time (18:30, 6pm), a day (tomorrow at noon, Friday 8am) or a date (2027-01-31 18:30)";
const WHICH_HALF: &str = "add am or pm, or write the hour with two digits, as in 06:30 or 18:30";
/// For a day that is given without a time.
const DAYTIME: Time = Time::constant(9, 0, 0, 0);

/// The result may be past.
pub fn instant(written: &str, now: Millis, zone: &TimeZone) -> Result<Millis, String> {
    read(written.trim(), now, zone).map_err(|remedy| {
        let written = text::preview(written, 40);
        format!("`{written}` is no clear time; {remedy}")
    })
}

fn read(written: &str, now: Millis, zone: &TimeZone) -> Result<Millis, &'static str> {
    if written.len() > WORDING_BYTES {
        return Err(FORMS);
    }
    if let Ok(instant) = written.parse::<Timestamp>() {
        return Ok(instant.as_millisecond());
    }
    // jiff would take a date alone for midnight, and pass over a zone in brackets.
    if let Ok(time) = written.parse::<DateTime>()
        && written.contains(':')
        && !written.contains('[')
    {
        return in_zone(time, zone).ok_or(FORMS);
    }
    let (written, zone) = split_zone(written).unwrap_or((written, zone.clone()));
    match Phrase::read(written) {
        Some(phrase) => resolve(&phrase, now, &zone),
        None => clock::duration(written.trim_start_matches("in "))
            .map(|delay| now + (delay.as_millis() as Millis).max(1))
            .ok_or(FORMS),
    }
}

/// `9am UTC`, `9am Europe/Oslo`. An abbreviation such as IST names several zones.
fn split_zone(written: &str) -> Option<(&str, TimeZone)> {
    let (rest, name) = written.rsplit_once(' ')?;
    let is_place = name.contains('/') && name.starts_with(char::is_alphabetic);
    let is_name = is_place || name.eq_ignore_ascii_case("utc");
    Some((rest, listed_zone(is_name.then_some(name)?)?))
}

fn in_zone(time: DateTime, zone: &TimeZone) -> Option<Millis> {
    Some(zone.to_timestamp(time).ok()?.as_millisecond())
}

fn resolve(phrase: &Phrase, now: Millis, zone: &TimeZone) -> Result<Millis, &'static str> {
    let present = clock::local(now, zone);
    let has_time = phrase.clock.is_some() || phrase.part.is_some();
    let has_day = phrase.day.is_some() || phrase.weekday.is_some();
    let delay = Span::new().months(phrase.months).days(phrase.days);
    if !has_time && !has_day {
        // A delay of days keeps the hour, even across daylight saving.
        let start = match delay.is_zero() {
            true => Some(now),
            false => (present.checked_add(delay).ok()).and_then(|time| in_zone(time, zone)),
        };
        return Ok((start.ok_or(FORMS)? + phrase.millis).max(now + 1));
    }
    if phrase.millis > 0 {
        return Err(FORMS);
    }
    let is_open_day = phrase.weekday.is_none() && delay.is_zero();
    let may_be_today = is_open_day && matches!(phrase.day, None | Some(Day::In(0)));
    let times = match phrase.clock {
        Some(Clock::Present) => vec![(0, present.time())],
        _ => times_of(phrase, may_be_today)?,
    };
    let mut instants = Vec::new();
    for date in dates_of(phrase, present.date())? {
        for &(days, time) in &times {
            let date = date.checked_add(delay.days(phrase.days + days)).ok();
            let at = date.and_then(|date| in_zone(date.to_datetime(time), zone));
            instants.extend(at.map(|at| (at, time)));
        }
    }
    let coming = instants.iter().find(|(at, _)| *at > now);
    let &(at, time) = coming.or(instants.last()).ok_or(FORMS)?;
    // On a clock of 24 hours, 7:30 is the morning. In speech it is whichever comes first.
    if matches!(phrase.clock, Some(Clock::Written(..))) && time != times[0].1 {
        return Err(WHICH_HALF);
    }
    Ok(at)
}

/// The one time of a phrase that holds for many days.
pub fn time_of_day(phrase: &Phrase) -> Result<Time, &'static str> {
    match times_of(phrase, false)?[..] {
        [(0, time)] => Ok(time),
        _ => Err("from midnight on, name the day that has begun, as in `day at 00:00`"),
    }
}

/// The times that may be meant, earliest first, each with 1 if it is after that day's midnight.
fn times_of(phrase: &Phrase, may_be_today: bool) -> Result<Vec<(i32, Time)>, &'static str> {
    let (hour, minute, is_exact) = match phrase.clock {
        None => (
            phrase.part.map_or(DAYTIME.hour(), DayPart::usual_hour),
            0,
            true,
        ),
        Some(Clock::Exact(hour, minute)) => (hour, minute, true),
        Some(Clock::Spoken(hour, minute) | Clock::Written(hour, minute)) => (hour, minute, false),
        Some(Clock::Present) => return Err(FORMS),
    };
    let hours = match (phrase.part, hour) {
        (Some(DayPart::Night), 0..=4) if may_be_today => vec![hour, hour + 24],
        (Some(DayPart::Night), 0..=4) => vec![hour + 24],
        (Some(DayPart::Night | DayPart::Evening), 12) if !is_exact => vec![24],
        (Some(DayPart::Morning), 1..=11) => vec![hour],
        (Some(DayPart::Afternoon), 1..=6) | (Some(DayPart::Evening | DayPart::Night), 5..=11)
            if !is_exact =>
        {
            vec![hour + 12]
        }
        (Some(DayPart::Afternoon), 12..=18) | (Some(DayPart::Evening | DayPart::Night), 16..) => {
            vec![hour]
        }
        (Some(_), _) => return Err(WHICH_HALF),
        (None, 12) if may_be_today && !is_exact => vec![12, 24],
        (None, _) if is_exact || !(1..=11).contains(&hour) => vec![hour],
        (None, _) if may_be_today => vec![hour, hour + 12],
        // An alarm at six, or a dinner.
        (None, 1..=6) => return Err(WHICH_HALF),
        (None, _) => vec![hour],
    };
    let time = |hour: i8| {
        Some((
            i32::from(hour / 24),
            Time::new(hour % 24, minute, 0, 0).ok()?,
        ))
    };
    hours
        .into_iter()
        .map(|hour| time(hour).ok_or(FORMS))
        .collect()
}

/// The days that may be meant, earliest first.
fn dates_of(phrase: &Phrase, today: Date) -> Result<Vec<Date>, &'static str> {
    let coming = || today.series(Span::new().days(1));
    let weekday_of = |date: &Date| date.weekday().to_sunday_zero_offset();
    let is_named = |date: &Date| phrase.weekday.is_none_or(|day| day == weekday_of(date));
    let to_monday = 7 - today.weekday().to_monday_zero_offset() as usize;
    let mut dates: Vec<Date> = match phrase.day {
        None if phrase.weekday.is_some() => coming().take(8).filter(is_named).collect(),
        None => coming().take(2).collect(),
        Some(Day::In(days)) => coming().skip(days).take(1).collect(),
        Some(Day::This) => coming().take(7).filter(is_named).collect(),
        Some(Day::NextWeek) if phrase.weekday.is_none() => return Err("name the day too"),
        Some(Day::NextWeek) => coming().skip(to_monday).take(7).filter(is_named).collect(),
        Some(Day::Next) => match coming().skip(1).take(7).position(|date| is_named(&date)) {
            Some(at) if at + 1 >= to_monday => coming().skip(at + 1).take(1).collect(),
            _ => return Err("for this week leave out `next`, and else add `next week` to the day"),
        },
        Some(Day::Date(Some(year), Some(month), day)) => {
            Date::new(year, month, day).into_iter().collect()
        }
        // The 29th of February can be eight years away.
        Some(Day::Date(_, month, day)) => coming()
            .take(366 * 8)
            .filter(|date| date.day() == day && month.is_none_or(|month| month == date.month()))
            .take(2)
            .collect(),
    };
    // A delay counts from the first such day, and a date that is today does not mean next year's.
    if phrase.months + phrase.days > 0 || matches!(phrase.day, Some(Day::Date(_, Some(_), _))) {
        dates.truncate(1);
    }
    match dates.first() {
        None => Err("there is no such date"),
        Some(date) if !is_named(date) => Err("that date is on another day of the week"),
        Some(_) => Ok(dates.into_iter().filter(is_named).collect()),
    }
}

/// `tomorrow, in 19 hours`, for a person to check at a glance.
pub fn in_words(at: Millis, now: Millis, zone: &TimeZone) -> String {
    let (date, today) = (
        clock::local(at, zone).date(),
        clock::local(now, zone).date(),
    );
    let days = (date - today).get_days();
    let day = match days {
        0 => "today".into(),
        1 => "tomorrow".into(),
        _ => date.strftime("%A %-d %B").to_string(),
    };
    let minutes = (at - now + 30_000) / 60_000;
    let (count, unit) = match minutes {
        ..=0 => return format!("{day}, within a minute"),
        1..120 => (minutes, "minute"),
        _ if days < 2 => ((minutes + 30) / 60, "hour"),
        _ => (days.into(), "day"),
    };
    format!(
        "{day}, in {count} {unit}{}",
        if count == 1 { "" } else { "s" }
    )
}
