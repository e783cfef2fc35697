//! The past days that a query names, such as "last Tuesday" or "8 May 2026". Pure: today is passed in.

use jiff::civil::Date;
use jiff::{Span, ToSpan};
use peacrab::base::{MONTHS, WEEKDAYS};

const NUMBERS: [&str; 10] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten",
];
const CHINESE_DAYS: [&str; 7] = ["日", "一", "二", "三", "四", "五", "六"];
/// Other ways to say what `named` knows.
const SYNONYMS: [(&str, &str); 10] = [
    ("day before yesterday", "2 days ago"),
    ("a few days ago", "recently"),
    ("上周", "last week"),
    ("这周", "this week"),
    ("上个月", "last month"),
    ("这个月", "this month"),
    ("去年", "last year"),
    ("前天", "2 days ago"),
    ("昨天", "yesterday"),
    ("今天", "today"),
];

/// The first day, and the day after the last.
pub type Days = (Date, Date);

/// The days that `query`, in lower case, names; and the rest of its words.
pub fn named_days(query: &str, today: Date) -> (Option<Days>, String) {
    let mut query = query
        .replace("上个星期", "上周")
        .replace("上星期", "上周")
        .replace("上周天", "上周日");
    for (chinese, english) in CHINESE_DAYS.iter().zip(WEEKDAYS) {
        query = query.replace(&format!("上周{chinese}"), &format!(" last week {english} "));
    }
    let query = SYNONYMS.iter().fold(query, |query, (from, to)| {
        query.replace(from, &format!(" {to} "))
    });
    let words: Vec<&str> = query
        .split(|c: char| !c.is_alphanumeric() && !matches!(c, '-' | '\u{300}'..='\u{36f}'))
        .filter(|word| !word.is_empty())
        .collect();
    for at in 0..words.len() {
        if let Some((days, length)) = named(&words[at..], today) {
            return (
                Some(days),
                [&words[..at], &words[at + length..]].concat().join(" "),
            );
        }
    }
    (None, query)
}

fn place(names: &[&str], word: &str) -> Option<i8> {
    (0..)
        .zip(names)
        .find(|(_, name)| name.eq_ignore_ascii_case(word))
        .map(|(place, _)| place)
}

fn from(first: Date, length: Span) -> Option<Days> {
    Some((first, first.checked_add(length).ok()?))
}

/// The day, week, month or year that lies `back` of them before today's.
fn period(unit: &str, back: i16, today: Date) -> Option<Days> {
    let monday = today
        .checked_sub(today.weekday().to_monday_zero_offset().days())
        .ok()?;
    let (start, length) = match unit.trim_end_matches('s') {
        "day" | "night" | "morning" => (today, 1.day()),
        "week" => (monday, 1.week()),
        "month" => (today.first_of_month(), 1.month()),
        "year" => (today.first_of_year(), 1.year()),
        _ => return None,
    };
    from(
        start
            .checked_sub(length.checked_mul(back.into()).ok()?)
            .ok()?,
        length,
    )
}

/// The latest such day or month that has begun, unless its year follows. Also how many words that took.
fn in_calendar(
    day: Option<i8>,
    month: &str,
    year: Option<&&str>,
    today: Date,
) -> Option<(Days, usize)> {
    let (month, year) = (
        place(&MONTHS, month)? + 1,
        year.filter(|year| year.len() == 4)
            .and_then(|year| year.parse().ok()),
    );
    let has_begun = (month, day.unwrap_or(1)) <= (today.month(), today.day());
    let first = Date::new(
        year.unwrap_or(today.year() - i16::from(!has_begun)),
        month,
        day.unwrap_or(1),
    )
    .ok()?;
    Some((
        from(first, if day.is_some() { 1.day() } else { 1.month() })?,
        usize::from(year.is_some()),
    ))
}

/// What the first words name, and how many they are.
fn named(words: &[&str], today: Date) -> Option<(Days, usize)> {
    let word = |at: usize| words.get(at).copied().unwrap_or("");
    let day_in = |at: usize| {
        word(at)
            .trim_end_matches(['s', 't', 'n', 'd', 'r', 'h'])
            .parse()
            .ok()
    };
    let dated = |day, month: usize, length: usize| {
        in_calendar(day, word(month), words.get(length), today)
            .map(|(days, more)| (days, length + more))
    };
    let plain = match (word(0), word(1), word(2)) {
        ("today", ..) => period("day", 0, today).zip(Some(1)),
        ("yesterday", ..) => period("day", 1, today).zip(Some(1)),
        ("recently", ..) => from(today.checked_sub(7.days()).ok()?, 8.days()).zip(Some(1)),
        ("last", "weekend", _) => from(
            period("week", 1, today)?.0.checked_add(5.days()).ok()?,
            2.days(),
        )
        .zip(Some(2)),
        ("last", "week", day) if place(&WEEKDAYS, day).is_some() => {
            let after_monday = (place(&WEEKDAYS, day)? + 6) % 7;
            from(
                period("week", 1, today)?
                    .0
                    .checked_add(after_monday.days())
                    .ok()?,
                1.day(),
            )
            .zip(Some(3))
        }
        (_, "of", _) => day_in(0).and_then(|day| dated(Some(day), 2, 3)),
        ("last", day, _) if place(&WEEKDAYS, day).is_some() => {
            let back =
                (today.weekday().to_sunday_zero_offset() - place(&WEEKDAYS, day)? + 6) % 7 + 1;
            period("day", back.into(), today).zip(Some(2))
        }
        ("last", unit, _) => period(unit, 1, today).zip(Some(2)),
        ("this", unit, _) => period(unit, 0, today).zip(Some(2)),
        (count, unit, "ago") => {
            let count = count
                .parse()
                .ok()
                .or(place(&NUMBERS, count).map(|place| i16::from(place) + 1));
            period(unit, count.or((word(0) == "a").then_some(1))?, today).zip(Some(3))
        }
        (iso, ..) if iso.len() == 10 && iso.contains('-') => {
            from(iso.parse().ok()?, 1.day()).zip(Some(1))
        }
        _ => None,
    };
    plain
        .or_else(|| dated(Some(day_in(0)?), 1, 2))
        .or_else(|| dated(Some(day_in(1)?), 0, 2))
        // A month alone could be a name or a verb.
        .or_else(|| dated(None, 0, 1).filter(|(_, length)| *length == 2))
        .or_else(|| {
            dated(None, 1, 2).filter(|_| matches!(word(0), "in" | "last") && day_in(2).is_none())
        })
}
