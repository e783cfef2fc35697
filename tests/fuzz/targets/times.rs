//! Times as people and models write them, and `jobs.json`.

use jiff::tz::TimeZone;
use peacrab::base::clock::{DAY, Millis};

use super::pick;

/// Some time in 2027, in a zone whose clocks change.
fn present(data: &[u8]) -> (Millis, TimeZone) {
    let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").expect("a POSIX zone");
    (
        1_798_761_600_000 + pick(data, 365 * 24) as Millis * DAY / 24,
        zone,
    )
}

/// A schedule that is accepted lies ahead. Plain words, put into our fields and back, mean the same.
#[cfg(feature = "jobs")]
pub fn wording(data: &[u8]) {
    pub use crate::ext::jobs::schedule::{Schedule, When};
    let (words, (now, zone)) = (String::from_utf8_lossy(data).into_owned(), present(data));
    let parse = |[at, every, cron]: [Option<String>; 3]| {
        let schedule = Schedule::parse(&When { at, every, cron }, now, &zone).ok()?;
        assert!(schedule.next(now, now, &zone) > Some(now) && !schedule.describe().is_empty());
        Some(schedule)
    };
    parse([Some(words.clone()), None, None]);
    parse([None, Some(words.clone()), None]);
    #[cfg(feature = "guided")]
    {
        use crate::ext::guided::when;
        let mut fields = serde_json::Map::from_iter([(when::FIELD.into(), words.into())]);
        let mut there_and_back = || {
            when::to_schedule(&mut fields);
            let field = |name| Some(fields.get(name)?.as_str()?.to_owned());
            let schedule = parse(["at", "every", "cron"].map(field));
            when::to_words(&mut fields);
            schedule
        };
        if let Some(first) = there_and_back() {
            assert_eq!(Some(first), there_and_back());
        }
    }
}

/// What is read survives being saved, and no job, whatever its numbers, fires again and again.
#[cfg(feature = "jobs")]
pub fn jobs(data: &[u8]) {
    use crate::ext::jobs::reading;
    use crate::ext::jobs::timing::{self, Step};
    let text = String::from_utf8_lossy(data);
    // A zone's name is read as a path, and a fuzzer must not open files at random.
    if text.contains("tz") || text.contains('\\') {
        return;
    }
    let Ok(book) = reading::parse(&text) else {
        return;
    };
    let saved = serde_json::to_string(&book).expect("JSON");
    let again = reading::parse(&saved).expect("our own file");
    assert_eq!(serde_json::to_string(&again).expect("JSON"), saved);
    let (now, zone) = present(data);
    timing::is_plausible(now, book.written_at, false);
    for mut job in book.jobs {
        reading::reschedule(&mut job, now, &zone);
        if let Step::Fire {
            next: Some(next), ..
        }
        | Step::Move(Some(next)) = timing::step(&job, now, &zone)
        {
            assert!(next > now, "{next} is not after {now}");
        }
    }
}

/// The days are a stretch of at most a year, and the words that named them are taken out.
#[cfg(feature = "recall")]
pub fn days(data: &[u8]) {
    let (query, (now, zone)) = (String::from_utf8_lossy(data).to_lowercase(), present(data));
    let today = peacrab::base::clock::local(now, &zone).date();
    let named = |query: &str| crate::ext::recall::days::named_days(query, today);
    if let (Some((first, after)), rest) = named(&query) {
        assert!(
            (1..=366).contains(&(after - first).get_days()),
            "{first} to {after}"
        );
        assert_ne!(rest, query);
    }
    let yesterday = today.yesterday().expect("a day in 2027");
    assert_eq!(
        named(&format!("yesterday {query}")).0,
        Some((yesterday, today))
    );
}
