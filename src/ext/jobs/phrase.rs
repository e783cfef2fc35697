//! The words of a time, sorted into delay, day and hour. `wording` finds the instant.

use jiff::civil::Date;
use peacrab::base::{MONTHS, Millis, WEEKDAYS, clock};

#[derive(Default)]
pub struct Phrase {
    pub months: i32,
    pub days: i32,
    pub millis: Millis,
    pub day: Option<Day>,
    /// Sunday is 0.
    pub weekday: Option<i8>,
    pub clock: Option<Clock>,
    pub part: Option<DayPart>,
}

#[derive(Clone, Copy)]
pub enum Day {
    /// Today is 0.
    In(usize),
    /// As in "this Friday".
    This,
    /// As in "next Friday".
    Next,
    NextWeek,
    Date(Option<i16>, Option<i8>, i8),
}

/// An hour and a minute.
#[derive(Clone, Copy)]
pub enum Clock {
    /// `6pm`, `06:30`. Midnight is 24.
    Exact(i8, i8),
    /// `6:30`, which may be on a clock of 12 or of 24 hours.
    Written(i8, i8),
    /// `at 6`, `half past six`.
    Spoken(i8, i8),
    /// "This time".
    Present,
}

/// A part of the day.
#[derive(Clone, Copy)]
pub enum DayPart {
    Morning,
    Afternoon,
    Evening,
    Night,
}

impl DayPart {
    pub fn usual_hour(self) -> i8 {
        match self {
            DayPart::Morning => 9,
            DayPart::Afternoon => 15,
            DayPart::Evening => 18,
            DayPart::Night => 20,
        }
    }
}

const NUMBERS: [&str; 12] = [
    "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven",
    "twelve",
];
/// Each is replaced, in this order.
const SAYINGS: [(&str, &str); 20] = [
    ("half an hour", "30 min"),
    ("a half hour", "30 min"),
    ("an hour and a half", "90 min"),
    ("a quarter", "quarter"),
    ("quarter of an hour", "15 min"),
    ("quarter hour", "15 min"),
    ("quarter past", "15 past"),
    ("quarter to", "15 to"),
    ("half past", "30 past"),
    ("a fortnight", "2 weeks"),
    ("fifteen", "15"),
    ("twenty", "20"),
    ("thirty", "30"),
    ("an", "1"),
    ("a", "1"),
    ("tmrw", "tomorrow"),
    ("tonight", "today night"),
    ("midday", "noon"),
    ("12 noon", "noon"),
    ("from now", "in"),
];

impl Phrase {
    /// `None` unless each word has its place.
    pub fn read(written: &str) -> Option<Phrase> {
        let spaced = spaced(written);
        let words: Vec<&str> = spaced.split_whitespace().collect();
        let (mut phrase, mut rest) = (Phrase::default(), &words[..]);
        while !rest.is_empty() {
            rest = match rest {
                ["in" | "on" | "the" | "of" | "and", after @ ..] => after,
                ["from", after @ ..] if phrase.months + phrase.days > 0 => after,
                _ => (phrase.take_day(rest))
                    .or_else(|| phrase.take_clock(rest))
                    .or_else(|| phrase.take_delay(rest))?,
            };
        }
        let has_delay = phrase.months + phrase.days > 0 || phrase.millis > 0;
        let has_day = phrase.day.is_some() || phrase.weekday.is_some();
        // "Friday in two weeks" is counted in more than one way.
        let is_clear = !(has_delay && has_day) || words.contains(&"from");
        let says_when = has_delay || has_day || phrase.clock.is_some() || phrase.part.is_some();
        (is_clear && says_when).then_some(phrase)
    }

    fn take_day<'a>(&mut self, words: &'a [&'a str]) -> Option<&'a [&'a str]> {
        let (day, rest) = match words {
            ["today", rest @ ..] => (Day::In(0), rest),
            ["tomorrow", rest @ ..] => (Day::In(1), rest),
            ["day", "after", "tomorrow", rest @ ..] => (Day::In(2), rest),
            ["next", "week", rest @ ..] => (Day::NextWeek, rest),
            ["next", day, ..] if weekday(day).is_some() => (Day::Next, &words[1..]),
            ["this", word, ..] if part(word).is_some() => (Day::In(0), &words[1..]),
            ["this", day, ..] if weekday(day).is_some() => (Day::This, &words[1..]),
            [day, rest @ ..] if weekday(day).is_some() => {
                return fill(&mut self.weekday, weekday(day)?, rest);
            }
            _ => date(words)?,
        };
        fill(&mut self.day, day, rest)
    }

    fn take_clock<'a>(&mut self, words: &'a [&'a str]) -> Option<&'a [&'a str]> {
        let (is_announced, words) = match words {
            ["at" | "@", rest @ ..] => (true, rest),
            _ => (false, words),
        };
        let (clock, rest) = match words {
            [word, rest @ ..] if part(word).is_some() => {
                return fill(&mut self.part, part(word)?, rest);
            }
            ["noon", rest @ ..] => (Clock::Exact(12, 0), rest),
            ["midnight", rest @ ..] if self.part.is_some() => (Clock::Exact(0, 0), rest),
            ["midnight", rest @ ..] => (Clock::Exact(24, 0), rest),
            ["this" | "same", "time", rest @ ..] => (Clock::Present, rest),
            [time, half @ ("am" | "pm"), rest @ ..] => {
                let (hour, minute) =
                    hour_and_minute(time).filter(|own| (1..=12).contains(&own.0))?;
                let noon = if *half == "pm" { 12 } else { 0 };
                (Clock::Exact(hour % 12 + noon, minute), rest)
            }
            [minutes, way @ ("past" | "to"), hour, rest @ ..] => {
                let (minutes, hour) = (number(minutes, 5, 30)?, number(hour, 1, 12)?);
                match *way {
                    "past" => (Clock::Spoken(hour, minutes), rest),
                    // "From 5 to 6" is a stretch.
                    _ if minutes < 15 => return None,
                    _ => (Clock::Spoken((hour + 10) % 12 + 1, 60 - minutes), rest),
                }
            }
            [hour, "h", minute] if hour.len() == 2 && minute.len() == 2 && *hour > "12" => (
                Clock::Exact(number(hour, 0, 23)?, number(minute, 0, 59)?),
                &[][..],
            ),
            [time, rest @ ..] => {
                let (hour, minute) = hour_and_minute(time)?;
                let is_hour = match rest {
                    ["oclock", ..] | ["today", "night", ..] => true,
                    ["in", "the", word, ..] | ["this" | "at", word, ..] if part(word).is_some() => {
                        true
                    }
                    _ => is_announced,
                };
                let clock = match time.contains(':') {
                    false if !is_hour => return None,
                    _ if time.starts_with('0') => Clock::Exact(hour, minute),
                    true if hour < 10 => Clock::Written(hour, minute),
                    true if self.part.is_none() && rest.iter().all(|word| part(word).is_none()) => {
                        Clock::Exact(hour, minute)
                    }
                    _ => Clock::Spoken(hour, minute),
                };
                (clock, rest.strip_prefix(&["oclock"]).unwrap_or(rest))
            }
            [] => return None,
        };
        fill(&mut self.clock, clock, rest)
    }

    fn take_delay<'a>(&mut self, words: &'a [&'a str]) -> Option<&'a [&'a str]> {
        let [count, unit, rest @ ..] = words else {
            return None;
        };
        let whole = count
            .parse::<i32>()
            .ok()
            .filter(|count| (1..1000).contains(count));
        match (whole, unit.trim_end_matches('s')) {
            (Some(count), "d" | "day") => self.days += count,
            (Some(count), "w" | "week") => self.days += 7 * count,
            (Some(count), "month") => self.months += count,
            (Some(count @ ..=10), "year") => self.months += 12 * count,
            _ => self.millis += clock::duration(&format!("{count}{unit}"))?.as_millis() as Millis,
        }
        Some(rest)
    }
}

/// In lower case, with numbers as digits, and a space between a number and a word.
fn spaced(written: &str) -> String {
    let written = (written
        .to_lowercase()
        .replace("a.m", "am")
        .replace("p.m", "pm"))
    .replace("m.", "m ")
    .replace(", ", " ")
    .replace(['\'', '’'], "");
    let mut spaced = String::from(" ");
    for letter in written
        .trim_start_matches('+')
        .trim_end_matches(['.', '!'])
        .chars()
    {
        if spaced.ends_with(char::is_alphabetic) != letter.is_alphabetic() {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let words: Vec<&str> = spaced.split_whitespace().collect();
    let mut spaced = format!(" {} ", words.join(" "));
    for (saying, plain) in SAYINGS {
        spaced = spaced.replace(&format!(" {saying} "), &format!(" {plain} "));
    }
    for (value, name) in (1..).zip(NUMBERS) {
        spaced = spaced.replace(&format!(" {name} "), &format!(" {value} "));
    }
    spaced
}

/// Nothing may be said twice.
fn fill<T, R>(slot: &mut Option<T>, value: T, rest: R) -> Option<R> {
    slot.is_none().then(|| {
        *slot = Some(value);
        rest
    })
}

/// `2027-01-20`, `20.01.2027`, `Jan 20th`, `20 January 2027`, `the 20th`. Countries differ on `3/4`.
fn date<'a>(words: &'a [&'a str]) -> Option<(Day, &'a [&'a str])> {
    let (first, rest) = words.split_first()?;
    let mut forms = ["%Y-%m-%d", "%d.%m.%Y"].into_iter();
    if let Some(date) = forms.find_map(|form| Date::strptime(form, first).ok()) {
        let day = Day::Date(Some(date.year()), Some(date.month()), date.day());
        return (date.year() >= 1000).then_some((day, rest));
    }
    let without_ending = |words: &'a [&'a str]| match words {
        ["st" | "nd" | "rd" | "th", rest @ ..] => rest,
        _ => words,
    };
    let (month, day, rest) = match (month(first), without_ending(rest)) {
        (Some(month), [day, rest @ ..]) => (month, day, without_ending(rest)),
        (None, ["of", name, rest @ ..] | [name, rest @ ..]) if month(name).is_some() => {
            (month(name)?, first, rest)
        }
        (None, after) if after.len() < rest.len() => {
            return Some((Day::Date(None, None, number(first, 1, 31)?), after));
        }
        _ => return None,
    };
    let year = rest.first().and_then(|year| year.parse().ok());
    let year = year.filter(|year| *year >= 1000);
    let day = Day::Date(year, Some(month), number(day, 1, 31)?);
    Some((day, &rest[usize::from(year.is_some())..]))
}

fn hour_and_minute(word: &str) -> Option<(i8, i8)> {
    let (hour, minute) = word.split_once([':', '.']).unwrap_or((word, "00"));
    (minute.len() == 2).then_some((number(hour, 0, 23)?, number(minute, 0, 59)?))
}

fn number(word: &str, least: i8, most: i8) -> Option<i8> {
    let value = word
        .parse()
        .ok()
        .filter(|value| (least..=most).contains(value));
    value.filter(|_| word.bytes().all(|byte| byte.is_ascii_digit()))
}

fn position(names: &[&str], word: &str) -> Option<i8> {
    let is_short_for = |name: &&str| word.len() >= 3 && name.to_lowercase().starts_with(word);
    names.iter().position(is_short_for).map(|at| at as i8)
}

pub fn weekday(word: &str) -> Option<i8> {
    position(&WEEKDAYS, word)
}

fn month(word: &str) -> Option<i8> {
    position(&MONTHS, word).map(|at| at + 1)
}

fn part(word: &str) -> Option<DayPart> {
    Some(match word {
        "morning" => DayPart::Morning,
        "afternoon" => DayPart::Afternoon,
        "evening" => DayPart::Evening,
        "night" => DayPart::Night,
        _ => return None,
    })
}
