//! The hour at which a job fires. The hundred wordings need a fixed clock, and are a unit test.

use crate::harness::*;

fn next_time(job: &Value) -> &str {
    job["nextTime"].as_str().unwrap_or_else(|| panic!("{job}"))
}

#[test]
fn everyday_wording_is_taken() {
    let home = Home::new();
    let server = home.serve();
    for (mut terms, schedule, next) in [
        (json!({"at": "Friday 8am"}), "once", "08:00"),
        (json!({"at": "tomorrow at noon"}), "once", "12:00"),
        (json!({"at": "2099-01-20"}), "once", "2099-01-20 09:00"),
        (json!({"every": "hour"}), "every 1h", "UTC"),
        (
            json!({"every": "weekday at 7:30"}),
            "cron 30 7 * * 1-5",
            "07:30",
        ),
        (json!({"every": "Monday evening"}), "cron 0 18 * * 1", "Mon"),
        (json!({"every": "morning"}), "cron 0 9 * * *", "09:00"),
        (json!({"cron": "0 9 * * 1#2"}), "cron 0 9 * * 1#2", "Mon"),
    ] {
        terms["text"] = "Tea".into();
        let (_, job) = server.post("/v1/jobs", terms);
        has(next_time(&job), next);
        assert_eq!(job["schedule"], schedule);
    }
    for (every, remedy) in [("month", "use cron"), ("day at 6", "add am or pm")] {
        let (_, refusal) = server.post("/v1/jobs", json!({"every": every, "text": "Tea"}));
        has(refusal.to_string(), remedy);
    }
}

#[test]
fn an_interval_waits_for_its_first_time() {
    let home = Home::new();
    let add = [
        "jobs",
        "add",
        "--every",
        "fortnight",
        "--at",
        "2099-01-20",
        "--text",
        "Bins",
        "--json",
    ];
    let job = home.cli(&add).json();
    let server = home.serve();
    for verb in ["pause", "resume"] {
        assert_eq!(
            home.cli(&["jobs", verb, job["id"].as_str().unwrap()]).code,
            0
        );
    }
    // Once this has fired, the scheduler has looked at the first.
    server.post(
        "/v1/jobs",
        json!({"at": "1ms", "text": "Bread", "to": "session:me"}),
    );
    server.hears("me", "Bread");
    has(
        next_time(&server.get("/v1/jobs")["items"][0]),
        "2099-01-20 09:00",
    );
}

#[cfg(feature = "reload")]
#[test]
fn a_job_keeps_its_hour_when_the_zone_changes() {
    let home = Home::new();
    let server = home.serve();
    server.post("/v1/jobs", json!({"cron": "30 7 * * *", "text": "Up"}));
    home.configure(json!({"timeZone": "EST5"}));
    assert_eq!(server.post("/v1/reload", Value::Null).0, 200);
    has(next_time(&server.get("/v1/jobs")["items"][0]), "07:30 EST");
}

#[test]
fn times_are_the_speakers() {
    let ada = "the-token-of-ada";
    let home = Home::with(json!({"timeZone": "Asia/Tokyo", "people": {
        "ada": {"role": "owner", "token": ada, "timeZone": "<-03>3"},
    }}));
    let server = home.serve();
    has(tool(&home, &server, exec("date +%z")), "+0900");
    let as_ada = |step| {
        home.model.reply([step]);
        let request = json!({"message": "go", "respond": "final", "sessionKey": "w", "channel": {"name": "web"}});
        server.call_as(ada, "POST", "/v1/runs", request);
        home.model.last().newest().to_owned()
    };
    has(as_ada(exec("date +%z")), "-0300");
    has(home.model.last().raw, " -03");
    let added = as_ada(call("cron", json!({"at": "tomorrow 8am", "text": "Tea"})));
    has(&added, "08:00 -03");
    has(&added, "It is next due tomorrow, in ");
    let (_, job) = server.post("/v1/jobs", json!({"at": "tomorrow 8am", "text": "Tea"}));
    has(next_time(&job), "08:00 JST");
    let moved = json!({"action": "update", "id": job["id"], "at": "tomorrow 9am"});
    has(as_ada(call("cron", moved)), "09:00 -03");
}
