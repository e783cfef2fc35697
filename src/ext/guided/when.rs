//! A reminder's time in plain words, which a small model can copy where it could not write cron.

use peacrab::base::{MONTHS, WEEKDAYS};
use serde_json::{Map, Value};

use super::words;

pub const FIELD: &str = "when";

/// The forms that `to_schedule` understands.
pub fn pattern(is_move: bool, may_repeat: bool) -> String {
    // For a new reminder, a model that may write `2:00` does so for "in 2 hours".
    let at = if is_move { "(at )?" } else { "at " };
    let (days, months) = (WEEKDAYS.join("|"), MONTHS.join("|"));
    let unit = "(second|minute|hour|day|week)s?";
    let (hour, minute) = ("([01]?[0-9]|2[0-3])", ":[0-5][0-9]");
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

/// Whether `text` has words like "in 40 min" or "two hours from now".
pub fn has_delay(text: &str) -> bool {
    let is_unit = |word: &str| {
        [
            "min", "mins", "minute", "minutes", "hr", "hrs", "hour", "hours",
        ]
        .contains(&word)
    };
    let all = words::split(text);
    all.windows(3).any(|three| {
        (three[0] == "in" && is_unit(&three[2]))
            || (is_unit(&three[0]) && three[1..] == ["from", "now"])
    })
}

/// The "in 30 minutes" of `text`, if that has no other number.
pub fn sole_delay(text: &str) -> Option<String> {
    let all = words::split(text);
    let is_delay = |three: &&[String]| words::is_number(&three[1]) && has_delay(&three.join(" "));
    let has_one_number = all.iter().filter(|word| words::is_number(word)).count() == 1;
    let three = all.windows(3).find(is_delay).filter(|_| has_one_number)?;
    let unit = if three[2].starts_with('h') {
        "hours"
    } else {
        "minutes"
    };
    Some(format!("in {} {unit}", three[1]))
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
