//! A reminder's time in plain words, which a small model can copy where it could not write cron.

use peacrab::base::{MONTHS, WEEKDAYS};
use serde_json::{Map, Value};

use super::language::Language;
use super::words;

pub const FIELD: &str = "when";

/// The forms that `to_schedule` understands.
/// Once a time has been refused, an hour that could be either half of the day must say which.
pub fn pattern(is_move: bool, may_repeat: bool, was_refused: bool) -> String {
    // For a new reminder, a model that may write `2:00` does so for "in 2 hours".
    let at = if is_move { "(at )?" } else { "at " };
    let (days, months) = (WEEKDAYS.join("|"), MONTHS.join("|"));
    let unit = "(second|minute|hour|day|week)s?";
    let hour = if was_refused {
        "(1[3-9]|2[0-3])"
    } else {
        "([01]?[0-9]|2[0-3])"
    };
    let minute = ":[0-5][0-9]";
    let time = format!(
        "(at ({hour}({minute})?|noon|midnight)|{at}{hour}{minute}|(at )?(1[0-2]|[1-9])({minute})? ?(am|pm))"
    );
    let date = format!("20[2-9][0-9]-[01][0-9]-[0-3][0-9]|({months}) [1-3]?[0-9]");
    let part = "morning|afternoon|evening|night";
    let day = format!(
        "(today|tonight|this ({part})|(tomorrow|(on )?({days}))( ({part}))?|the day after tomorrow|(on )?({date}))"
    );
    let repeat = format!("every (day|weekday|{days}|{part})");
    let delay = format!("[0-9]{{1,3}}(\\.5)? {unit}( [0-9]{{1,2}} minutes)?");
    let once = format!("in {delay}|({day} )?{time}|{time} {day}|{day}");
    match may_repeat {
        true => format!("^({once}|{repeat} {time}|every ([0-9]{{1,3}} )?{unit})$"),
        false => format!("^({once})$"),
    }
}

/// In any language, the words that come before a delay or after it, and how those for its units start.
const BEFORE_A_DELAY: [&str; 9] = [
    "in",
    "en",
    "dans",
    "tra",
    "fra",
    "em",
    "daqui",
    "через",
    "过",
];
const AFTER_A_DELAY: [&str; 3] = ["from", "后", "後"];
const MINUTES: [&str; 3] = ["min", "мин", "分"];
const HOURS: [&str; 9] = [
    "hr", "hour", "hora", "heure", "ore", "stund", "час", "小", "時",
];

/// The amounts that are no digits, a space apart.
const AMOUNTS: &str = "a an one two three four five six ten twenty thirty few un una une einer media 半 一 两 三 十 个";
/// Likewise the words before an hour, and after it.
const BEFORE_AN_HOUR: &str = "at um las à alle às в";
const AFTER_AN_HOUR: &str = "am pm h uhr 点 時";

fn is_among(word: &str, all: &str) -> bool {
    all.split(' ').any(|own| own == word)
}

/// The amount and the unit of words like "in 40 min" or "two hours from now".
fn delay(text: &str) -> Option<(String, &'static str)> {
    let all = words::split(text);
    (1..all.len()).find_map(|at| {
        let is_one_of = |starts: &[&str]| starts.iter().any(|start| all[at].starts_with(start));
        let unit = match is_one_of(&MINUTES) {
            true => "minutes",
            false => is_one_of(&HOURS).then_some("hours")?,
        };
        let (amount, before) = (&all[at - 1], &all[at.saturating_sub(3)..at - 1]);
        let mut after = all[at + 1..].iter().take(2);
        let is_marked = before
            .iter()
            .any(|word| BEFORE_A_DELAY.contains(&word.as_str()))
            || after.any(|word| AFTER_A_DELAY.contains(&word.as_str()));
        let is_amount = words::is_number(amount) || is_among(amount, AMOUNTS);
        let is_duration = before.last().is_some_and(|word| word == "for");
        (is_marked && is_amount && !is_duration).then(|| (amount.clone(), unit))
    })
}

/// Whether `text` has a delay or an hour, as no item of a list has.
pub fn has_clock_time(text: &str) -> bool {
    let is_hour = |pair: &[String]| {
        (is_among(&pair[0], BEFORE_AN_HOUR) && words::is_number(&pair[1]))
            || (words::is_number(&pair[0]) && is_among(&pair[1], AFTER_AN_HOUR))
    };
    has_delay(text) || words::split(text).windows(2).any(is_hour)
}

/// Whether `text` has the amount of the delay in `wish`.
pub fn keeps_delay(text: &str, wish: &str) -> bool {
    delay(wish).is_some_and(|(amount, _)| words::contains(text, &amount))
}

pub fn has_delay(text: &str) -> bool {
    delay(text).is_some()
}

/// `time`, with the delay or the day of `wish` in the place of another. A model takes "in 30 minutes" for
/// three o'clock, and guesses at the days of other languages.
pub fn as_given(time: &str, wish: &str, language: &Language) -> Option<String> {
    // In English, a model does not mistake a delay for an interval.
    let stands =
        time.starts_with("in ") || (time.starts_with("every ") && language.name.is_empty());
    if let Some(delay) = sole_delay(wish).filter(|_| !stands) {
        return Some(delay);
    }
    let written = WEEKDAYS
        .iter()
        .find(|day| time.contains(*day) && !language.name.is_empty())?;
    let (named, wish) = (days_named(wish, language), wish.to_lowercase());
    // It may be abbreviated.
    let own = &language.weekdays[WEEKDAYS.iter().position(|day| day == written)?];
    let start: String = own.to_lowercase().chars().take(3).collect();
    if words::split(&wish)
        .iter()
        .any(|word| word.starts_with(&start))
    {
        return None;
    }
    let is_later = ["pasado", "übermorgen", "après", "dopo", "depois", "после"]
        .iter()
        .any(|word| wish.contains(word));
    match named[..] {
        [day] => Some(time.replace(written, day)),
        [] if wish.contains(&language.tomorrow) && !time.starts_with("every ") => {
            let day = if is_later {
                "the day after tomorrow"
            } else {
                "tomorrow"
            };
            Some(
                time.replace(&format!("on {written}"), written)
                    .replace(written, day),
            )
        }
        _ => None,
    }
}

/// In English, the days of the week that `wish` names.
pub fn days_named(wish: &str, language: &Language) -> Vec<&'static str> {
    let wish = wish
        .to_lowercase()
        .replace("星期", "周")
        .replace("礼拜", "周");
    let days = WEEKDAYS.into_iter().zip(&language.weekdays);
    days.filter(|(_, own)| wish.contains(&own.to_lowercase()))
        .map(|(day, _)| day)
        .collect()
}

/// The "in 30 minutes" of `text`, if that has no other number.
fn sole_delay(text: &str) -> Option<String> {
    let (amount, unit) = delay(text)?;
    let mut numbers = words::split(text)
        .into_iter()
        .filter(|word| words::is_number(word));
    let is_sole = numbers.next()? == amount && numbers.next().is_none() && amount.is_ascii();
    is_sole.then(|| format!("in {amount} {unit}"))
}

/// Each word for days that repeat, with its field in cron.
fn repeating_days() -> impl Iterator<Item = (&'static str, String)> {
    let single = (0..)
        .zip(WEEKDAYS)
        .map(|(n, day): (u8, _)| (day, n.to_string()));
    single.chain([("day", "*".into()), ("weekday", "1-5".into())])
}

/// Puts `at` or `every` in the place of the words.
pub fn to_schedule(arguments: &mut Map<String, Value>) {
    let Some(words) = arguments.get(FIELD).and_then(Value::as_str).map(str::trim) else {
        return;
    };
    let (name, value) = match words.strip_prefix("every ") {
        Some(rest) => ("every", rest.into()),
        None => ("at", words.into()),
    };
    arguments.remove(FIELD);
    arguments.insert(name.into(), value);
}

/// The reverse of `to_schedule`. A schedule that has no such words is left as it is.
pub fn to_words(arguments: &mut Map<String, Value>) {
    for name in ["at", "every", "cron"] {
        let Some(value) = arguments.get(name).and_then(Value::as_str) else {
            continue;
        };
        let words = match name {
            "at" => Some(value.to_owned()),
            "every" => Some(format!("every {value}")),
            _ => cron_in_words(value),
        };
        if let Some(words) = words {
            arguments.remove(name);
            arguments.insert(FIELD.into(), words.into());
            return;
        }
    }
}

fn cron_in_words(expression: &str) -> Option<String> {
    let [minute, hour, "*", "*", days] = expression.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let (day, _) = repeating_days().find(|(_, field)| field == days)?;
    let (hour, minute): (u8, u8) = (hour.parse().ok()?, minute.parse().ok()?);
    Some(format!("every {day} at {hour:02}:{minute:02}"))
}
