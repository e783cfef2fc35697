//! Unit tests.

use std::fs;

use peacrab::base::Usage;
use peacrab::extension::State;

use super::limits::USAGE_ROWS;
use super::store::{RowKey, UsageStore};

const DAY: &str = "2026-12-29";

fn add(store: &UsageStore, day: &str, person: Option<&str>, job: &str) {
    let key = RowKey {
        model: Some("a/m".into()),
        person: person.map(Into::into),
        job: Some(job.into()),
        told: None,
    };
    store.add(
        day,
        key,
        &Usage {
            input: 10,
            ..Usage::default()
        },
        true,
    );
}

fn total(store: &UsageStore, day: &str, person: Option<&str>) -> u64 {
    store.sum(day, person).usage.total()
}

#[test]
fn an_upgrade_keeps_counts_and_marks() {
    let home = tempfile::tempdir().unwrap();
    let day = |input: u32, scheduled: u32, told: &str| {
        format!(
            "{:<255}\n",
            format!(
                r#"{{"day":"{DAY}","usage":{{"input":{input}}},"scheduled":{scheduled},"told":{told}}}"#
            )
        )
    };
    fs::create_dir_all(home.path().join("people/kari")).unwrap();
    fs::write(
        home.path().join("usage.jsonl"),
        day(1000, 70, "[false,true]"),
    )
    .unwrap();
    fs::write(
        home.path().join("people/kari/usage.jsonl"),
        day(300, 0, "[true,false]"),
    )
    .unwrap();
    fs::write(home.path().join("spending.jsonl"), format!(r#"{{"day":"{DAY}","model":"a/m","person":"kari","job":null,"calls":2,"usage":{{"input":200}}}}"#)).unwrap();
    let store = UsageStore::new(home.path());
    assert!(!store.is_first_refusal(DAY, None, "dailyScheduledTokens"));
    assert!(!store.is_first_refusal(DAY, Some("kari"), "dailyTokens"));
    assert!(store.is_first_refusal(DAY, None, "dailyTokens"));
    add(&store, DAY, Some("kari"), "j");
    for store in [store, UsageStore::new(home.path())] {
        assert_eq!(
            (total(&store, DAY, None), total(&store, DAY, Some("kari"))),
            (1010, 310)
        );
        assert_eq!(store.sum(DAY, None).scheduled, 80);
        assert!(!store.is_first_refusal(DAY, None, "dailyTokens"));
        assert_eq!(
            store
                .read(DAY)
                .iter()
                .map(|row| row.usage.total())
                .sum::<u64>(),
            1010
        );
    }
    assert_eq!(
        total(&UsageStore::new(home.path()), "1970-01-01", Some("kari")),
        310
    );
}

#[test]
fn no_limit_starts_anew_past_the_bound_or_in_1970() {
    let home = tempfile::tempdir().unwrap();
    let store = UsageStore::new(home.path());
    (0..USAGE_ROWS + 50).for_each(|job| add(&store, DAY, Some("kari"), &job.to_string()));
    let store = UsageStore::new(home.path());
    add(&store, "1970-01-01", Some("kari"), "late");
    let store = UsageStore::new(home.path());
    assert_eq!(
        total(&store, DAY, Some("kari")),
        10 * (USAGE_ROWS as u64 + 51)
    );
    assert_eq!(store.read(DAY).len(), USAGE_ROWS + 1);
    assert_eq!(total(&store, "2026-12-30", None), 0);
}

#[test]
fn counts_outlast_a_removed_edited_or_unwritable_file() {
    let home = tempfile::tempdir().unwrap();
    let (store, path) = (
        UsageStore::new(home.path()),
        home.path().join("usage.jsonl"),
    );
    add(&store, DAY, None, "a");
    fs::remove_file(&path).unwrap();
    fs::create_dir(&path).unwrap();
    add(&store, DAY, None, "b");
    assert_eq!(total(&store, DAY, None), 20);
    fs::remove_dir(&path).unwrap();
    add(&store, DAY, None, "b");
    fs::write(
        &path,
        fs::read_to_string(&path).unwrap().replace(' ', "") + "{\"torn",
    )
    .unwrap();
    (0..20).for_each(|_| add(&store, DAY, None, "a"));
    let store = UsageStore::new(home.path());
    assert_eq!((total(&store, DAY, None), store.read(DAY).len()), (230, 2));
}

/// These lines are a stored format: later releases must read them as they stand.
#[test]
fn stored_rows_are_read() {
    let home = tempfile::tempdir().unwrap();
    let rows = r#"{"day":"2026-12-29","model":"a/m","person":"kari","job":"j","calls":2,"usage":{"input":120,"output":3,"cacheRead":100},"scheduled":123}
{"day":"2026-12-29","model":null,"person":"kari","job":null,"told":"dailyTokens","calls":0,"usage":{"input":0,"output":0,"cacheRead":0},"scheduled":0}
"#;
    fs::write(home.path().join("usage.jsonl"), rows).unwrap();
    let store = UsageStore::new(home.path());
    assert_eq!(total(&store, DAY, Some("kari")), 123);
    assert_eq!(store.sum(DAY, None).scheduled, 123);
    assert!(!store.is_first_refusal(DAY, Some("kari"), "dailyTokens"));
}

#[test]
fn a_day_stays_spent_when_the_date_steps_back_and_forward() {
    let home = tempfile::tempdir().unwrap();
    let store = UsageStore::new(home.path());
    for day in [DAY, "2026-12-28", DAY, "2026-12-27"] {
        add(&store, day, None, "a");
    }
    assert_eq!(total(&store, DAY, None), 20);
    assert_eq!(total(&UsageStore::new(home.path()), DAY, None), 20);
}
