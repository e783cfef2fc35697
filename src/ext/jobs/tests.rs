//! The arithmetic of schedules, with an injected clock, and what counts as a task.

use jiff::tz::TimeZone;
use peacrab::base::clock::{self, DAY, Millis};

use super::cron::Cron;
use super::heartbeat::has_tasks;
use super::schedule::{Schedule, When};
use super::timing::{Step as Timing, is_plausible, step};
use super::{Job, wording};
use crate::support::*;

fn oslo() -> TimeZone {
    TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap()
}

fn at(utc: &str) -> Millis {
    format!("{utc}:00Z")
        .parse::<jiff::Timestamp>()
        .unwrap()
        .as_millisecond()
}

#[test]
fn cron_is_right_across_daylight_saving() {
    let cases = [
        (
            "0 7 * * *",
            "2027-03-27T06:00",
            ["2027-03-28T05:00", "2027-03-29T05:00"],
        ),
        (
            "30 2 * * *",
            "2027-03-27T12:00",
            ["2027-03-28T01:30", "2027-03-29T00:30"],
        ),
        (
            "30 2 * * *",
            "2027-10-30T12:00",
            ["2027-10-31T00:30", "2027-11-01T01:30"],
        ),
        (
            "30 * * * *",
            "2027-10-31T00:00",
            ["2027-10-31T00:30", "2027-10-31T01:30"],
        ),
        (
            "0 9 * * MON-fri",
            "2027-01-01T09:00",
            ["2027-01-04T08:00", "2027-01-05T08:00"],
        ),
        (
            "0 0 13 * 7",
            "2027-01-09T00:00",
            ["2027-01-09T23:00", "2027-01-12T23:00"],
        ),
        (
            "*/20 12 29 feb *",
            "2027-01-01T00:00",
            ["2028-02-29T11:00", "2028-02-29T11:20"],
        ),
    ];
    for (expression, from, expected) in cases {
        let mut now = at(from);
        for time in expected {
            now = Schedule::Cron(expression.into())
                .next(now, now, &oslo())
                .unwrap();
            assert_eq!(now, at(time), "{expression}");
        }
    }
}

#[test]
fn times_are_read_in_the_zone_and_bad_ones_refused() {
    let parse = |when: When| Schedule::parse(&when, at("2027-01-01T12:00"), &oslo());
    let times = [
        ("20m", "01T12:20"),
        ("18:30", "01T17:30"),
        ("8am", "02T07:00"),
        ("tomorrow 6:30 pm", "02T17:30"),
        ("2027-01-05 09:00", "05T08:00"),
        ("2027-01-05T09:00:00Z", "05T09:00"),
    ];
    for (written, utc) in times {
        assert_eq!(
            parse(When {
                at: Some(written.into()),
                ..When::default()
            }),
            Ok(Schedule::At(at(&format!("2027-01-{utc}"))))
        );
    }
    has(
        parse(When {
            at: Some("2020-01-01 10:00".into()),
            ..When::default()
        })
        .unwrap_err(),
        "past",
    );
    for (cron, problem) in [
        ("* * * *", "five fields"),
        ("61 * * * *", "minute"),
        ("*/0 * * * *", "minute"),
        ("0 0 31 2 *", "never"),
    ] {
        has(
            parse(When {
                cron: Some(cron.into()),
                ..When::default()
            })
            .unwrap_err(),
            problem,
        );
    }
}

/// It is Wednesday 2027-01-13 14:20 in Oslo.
fn read_time(written: &str) -> Result<String, String> {
    let when = When {
        at: Some(written.into()),
        ..When::default()
    };
    let now = at("2027-01-13T13:20");
    let next = Schedule::parse(&when, now, &oslo())?.next(now, now, &oslo());
    let time = clock::local(next.unwrap(), &oslo())
        .strftime("%F %R")
        .to_string();
    Ok(time.trim_start_matches("2027-").into())
}

#[test]
fn a_wording_gives_the_right_instant_or_a_refusal() {
    let lines = include_str!("../../../tests/fixtures/wordings.txt").lines();
    let (mut wrong, mut refused) = (Vec::new(), Vec::new());
    for (written, meant) in lines.filter_map(|line| line.split_once(" | ")) {
        match read_time(written) {
            Ok(time) if time != meant => wrong.push((written, time)),
            Err(_) if meant != "?" => refused.push(written),
            Err(refusal) => has(refusal, "; "),
            Ok(_) => {}
        }
    }
    assert_eq!((wrong, refused), (vec![], vec!["tomorrow at 3"]));
}

#[test]
fn after_midnight_tonight_is_the_night_that_has_begun() {
    let read = wording::instant("tonight at 2", at("2027-01-13T23:30"), &oslo());
    assert_eq!(read, Ok(at("2027-01-14T01:00")));
}

#[test]
fn the_next_time_is_told_in_words() {
    for (utc, words) in [
        ("2027-01-13T13:21", "today, in 1 minute"),
        ("2027-01-13T23:20", "tomorrow, in 10 hours"),
        ("2027-01-15T07:00", "Friday 15 January, in 2 days"),
    ] {
        assert_eq!(
            wording::in_words(at(utc), at("2027-01-13T13:20"), &oslo()),
            words
        );
    }
}

#[test]
fn an_interval_of_days_keeps_its_hour() {
    let (start, fortnightly) = (at("2027-03-19T08:00"), Schedule::EveryMs(14 * DAY));
    let summer = at("2027-04-02T07:00");
    assert_eq!(fortnightly.next(start, start, &oslo()), Some(summer));
    assert_eq!(
        fortnightly.next(start, summer, &oslo()),
        Some(summer + 14 * DAY)
    );
    let autumn = at("2027-10-29T07:00");
    assert_eq!(
        fortnightly.next(autumn, autumn, &oslo()),
        Some(at("2027-11-12T08:00"))
    );
}

#[test]
fn cron_counts_weekdays_and_last_days() {
    for (expression, days) in [
        ("0 9 L * *", ["01-31", "02-28"]),
        ("0 9 15,L * ?", ["01-15", "01-31"]),
        ("0 9 * * 1#2", ["01-11", "02-08"]),
        ("0 9 ? * 7#1", ["01-03", "02-07"]),
        ("0 9 * * friL", ["01-29", "02-26"]),
    ] {
        let (cron, mut now) = (Cron::parse(expression).unwrap(), at("2027-01-01T00:00"));
        for day in days {
            now = cron.next(now, &oslo()).unwrap();
            assert_eq!(now, at(&format!("2027-{day}T08:00")), "{expression}");
        }
    }
    for days in ["* * L", "* * 1#6", "* * 1-5#2", "L-1 * *"] {
        assert!(Cron::parse(&format!("0 9 {days}")).is_err(), "{days}");
    }
}

#[test]
fn a_wrong_clock_fires_at_most_once_and_discards_nothing() {
    let (due, hour) = (at("2027-01-10T06:00"), 3_600_000);
    let decide = |schedule: &Schedule, now| {
        let grant = peacrab::sandbox::Grant::nothing();
        step(
            &Job {
                schedule: schedule.clone(),
                next_at: Some(due),
                ..Job::blank("main", None, None, grant)
            },
            now,
            &oslo(),
        )
    };
    let (once, hourly, daily) = (
        Schedule::At(due),
        Schedule::EveryMs(hour),
        Schedule::Cron("0 7 * * *".into()),
    );
    assert_eq!(decide(&once, due + DAY), Timing::Fire { due, next: None });
    assert_eq!(
        decide(&hourly, due + DAY + 5),
        Timing::Fire {
            due,
            next: Some(due + DAY + hour)
        }
    );
    assert_eq!(
        decide(&daily, due + 3 * DAY),
        Timing::Fire {
            due,
            next: Some(due + 4 * DAY)
        }
    );
    assert_eq!(decide(&once, due - DAY), Timing::Wait(DAY as u64));
    assert_eq!(
        decide(&hourly, due - DAY),
        Timing::Move(Some(due - DAY + hour))
    );
    assert_eq!(
        decide(&daily, due - 2 * DAY + 1),
        Timing::Wait(2 * DAY as u64 - 1),
        "a day back repeats nothing"
    );
    let clocks = [
        (0, true),
        (due + 9000 * DAY, false),
        (due + 9000 * DAY, true),
        (due + 30 * DAY, false),
    ];
    assert_eq!(
        clocks.map(|(now, vouched)| is_plausible(now, due, vouched)),
        [false, false, true, true]
    );
}

#[test]
fn cron_takes_what_crontab_does() {
    let times = |expression: &str| {
        let cron = Cron::parse(expression).unwrap();
        std::iter::successors(Some(clock::EARLIEST_PLAUSIBLE), |&at| {
            cron.next(at, &jiff::tz::TimeZone::UTC)
        })
        .take(9)
        .collect::<Vec<_>>()
    };
    for (written, plain) in [
        ("@midnight", "0 0 * * *"),
        ("@annually", "0 0 1 1 *"),
        ("*/60 * * * *", "0 * * * *"),
        ("0 */24 * * *", "0 0 * * *"),
        ("0 0 * * sun-sun", "0 0 * * 0"),
        ("0 0 * * fri-0", "0 0 * * 0,5,6"),
        ("0 0 * March Tuesday", "0 0 * 3 2"),
    ] {
        assert_eq!(times(written), times(plain), "{written}");
    }
    assert!(
        ["*/90 * * * *", "@reboot"]
            .iter()
            .all(|expression| Cron::parse(expression).is_err())
    );
}

#[test]
fn markup_without_a_task_is_no_work_for_the_heartbeat() {
    let markup = "---\ntitle: Beat\n---\nTasks\n=====\n```markdown\n# none\n```\n1.\n- [ ]\n- [x] done\n<br>\n<!-- a\nb -->\n> ";
    assert!(!has_tasks(markup));
    for task in [
        "- [ ] Water the plants",
        "1. 浇花",
        "Check the disk",
        "<https://example.org>",
        "```\ndf\n```",
        "- Call\n---",
    ] {
        assert!(has_tasks(&format!("{markup}\n\n{task}")), "{task}");
    }
}
