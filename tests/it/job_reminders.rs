//! Jobs that must be heard whatever the model does, and jobs that run a command.

use crate::harness::*;

fn add(server: &Server, terms: Value) -> Value {
    let (status, job) = server.post("/v1/jobs", terms);
    assert_eq!(status, 200, "{job}");
    job
}

fn hears_times(server: &Server, key: &str, part: &str, times: usize) {
    until(&format!("{key} hears {part:?} {times} times"), || {
        let items: Vec<Value> = serde_json::from_str(&server.conversation(key)).unwrap_or_default();
        items
            .iter()
            .filter(|item| item.to_string().contains(part))
            .count()
            == times
    });
}

fn owned() -> Home {
    Home::with(json!({"owner": "session:me"}))
}

#[test]
fn each_firing_is_heard_while_the_model_is_down() {
    let home = owned();
    home.model.otherwise(|_| vec![http(401, "no")]);
    let server = home.serve();
    let job = add(
        &server,
        json!({"every": "day", "message": "Take the pills"}),
    );
    for day in 1..=3 {
        server.run_job(&job);
        hears_times(&server, "me", "Take the pills", day);
    }
}

#[test]
fn a_job_is_heard_with_no_model_set() {
    let home = Home::with(json!({"agents": {"main": {"model": null}}}));
    let server = home.serve();
    add(
        &server,
        json!({"at": "1ms", "message": "Take the pills", "to": "session:me"}),
    );
    server.hears("me", "Take the pills");
}

#[test]
fn only_a_one_time_job_without_a_check_cannot_be_silent() {
    let home = owned();
    home.model.otherwise(|_| vec![text("NO_REPLY")]);
    let server = home.serve();
    server.run_job(&add(&server, json!({"every": "day", "message": "Quiet"})));
    server.run_job(&add(
        &server,
        json!({"at": "1h", "message": "Quiet", "check": "echo x"}),
    ));
    add(&server, json!({"at": "1ms", "message": "Call the dentist"}));
    server.hears("me", "This was due: Call the dentist");
    lacks(server.conversation("me"), "Quiet");
}

#[test]
fn a_late_job_says_when_it_was_due() {
    let home = owned();
    for kind in ["--text", "-m"] {
        assert_eq!(
            home.cli(&["jobs", "add", "--at", "1h", kind, "Tea"]).code,
            0
        );
    }
    let mut book: Value = serde_json::from_str(&home.read("jobs.json")).unwrap();
    for job in book["jobs"].as_array_mut().unwrap() {
        job["nextAt"] = 1_767_258_000_000_i64.into();
    }
    home.write("jobs.json", book.to_string());
    let (server, due) = (home.serve(), "it was due Thu 2026-01-01 09:00 UTC");
    server.hears("me", due);
    until("the model is asked", || !home.model.requests().is_empty());
    has(home.model.last().newest(), due);
}

#[cfg(feature = "telegram")]
#[test]
fn a_text_arrives_while_its_chat_is_busy() {
    use crate::telegram::{bot, message, reply};
    let ((home, api), gate) = (bot(json!({})), Gate::default());
    home.model.reply([gate.step(), text("Done")]);
    let server = home.serve();
    api.push(message(1, 1, json!({"text": "Think hard"})));
    gate.reached();
    add(&server, json!({"at": "1ms", "text": "Bread"}));
    assert_eq!(reply(&api, 1), "Bread");
    gate.open();
    assert_eq!(reply(&api, 2), "Done");
}

#[test]
fn only_its_maker_reads_of_a_job_that_went_wrong() {
    let kari = "the-token-of-kari";
    let home = Home::with(json!({"owner": "session:me", "people": {
        "kari": {"role": "member", "token": kari},
    }}));
    let server = home.serve();
    let for_kari = |mut terms: Value| {
        (terms["at"], terms["to"]) = ("1h".into(), "person:kari".into());
        server.run_job(&add(&server, terms));
    };
    home.model.reply([text("NO_REPLY")]);
    for_kari(json!({"message": "private silence"}));
    home.model.otherwise(|_| vec![http(401, "private account")]);
    for_kari(json!({"message": "private wording"}));
    for_kari(json!({"message": "m", "check": "echo private finding"}));
    for_kari(json!({"run": "echo private output; false"}));
    for_kari(json!({"text": "Dinner"}));
    for part in ["silence", "wording", "account", "finding", "output"] {
        server.hears("me", &format!("private {part}"));
    }
    server.hears("person:kari:main", "Dinner");
    lacks(server.conversation("person:kari:main"), "private");

    let to_owner = json!({"at": "1h", "message": "her wording", "to": "owner"});
    home.model
        .reply([call("cron", to_owner)])
        .reply([text("Set")]);
    let request = json!({"message": "go", "respond": "final", "sessionKey": "main", "channel": {"name": "web"}});
    server.call_as(kari, "POST", "/v1/runs", request);
    server.run_job(&server.get("/v1/jobs")["items"][5]);
    server.hears("person:kari:main", "could not be done: her wording");
    lacks(server.conversation("me"), "her wording");
}

#[test]
fn a_command_holds_up_no_job_and_its_failure_is_reported() {
    let home = Home::with(
        json!({"owner": "session:me", "providers": {"mock": {"apiKey": "a-known-secret"}}}),
    );
    let server = home.serve();
    let run = "touch began; until [ -e go ]; do sleep 0.02; done; seq 9999; echo a-known-secret disk' 'full >&2; exit 3";
    let job = add(&server, json!({"at": "1ms", "run": run}));
    assert!(job["message"].is_null());
    until("it has begun", || home.path.join("began").exists());
    add(&server, json!({"at": "1ms", "text": "Bread"}));
    server.hears("me", "Bread");
    home.write("go", "");
    server.hears("me", "exited with 3");
    has(server.conversation("me"), "disk full");
    lacks(
        format!("{job}{}{}", server.conversation("me"), server.log()),
        "a-known-secret",
    );
    assert!(home.model.requests().is_empty());
}

#[test]
fn the_model_can_neither_write_nor_steer_a_command() {
    let home = owned();
    let server = home.serve();
    let own = add(&server, json!({"every": "day", "run": "true"}));
    let cron = |arguments| {
        home.model.reply([call("cron", arguments)]);
        server.run(json!({"message": "go", "sessionKey": "w", "channel": {"name": "web"}}));
        home.model.last().newest().to_owned()
    };
    cron(json!({"at": "1h", "run": "touch ran"}));
    cron(json!({"action": "update", "id": own["id"], "run": "touch ran"}));
    has(
        cron(json!({"action": "update", "id": own["id"], "every": "1s"})),
        "Only the owner",
    );
    assert_eq!(server.get("/v1/jobs")["items"], json!([own]));
    cron(json!({"at": "1h", "text": "Tea"}));
    let id = server.get("/v1/jobs")["items"][1]["id"].clone();
    let changed = home.cli(&["jobs", "update", id.as_str().unwrap(), "--run", "true"]);
    has(changed.err, "Only the owner's own job");
}

#[cfg(feature = "backup")]
#[test]
fn the_manuals_nightly_backup_keeps_the_last_seven() {
    let (home, folder) = (owned(), tempfile::tempdir().unwrap());
    let (_, rest) = include_str!("../../docs/recipes.md")
        .split_once("--run '")
        .unwrap();
    let run = (rest.split('\'').next().unwrap())
        .replace("/srv/backups", folder.path().to_str().unwrap())
        .replace("peacrab backup", &format!("{:?} backup", home.program));
    let old = |day| {
        folder
            .path()
            .join(format!("peacrab-2025-01-0{day}T030000.tar"))
    };
    (1..=8).for_each(|day| std::fs::write(old(day), "").unwrap());
    let server = home.serve();
    let fired = server.run_job(&add(&server, json!({"cron": "0 3 * * *", "run": run})));
    assert_eq!(fired.result["status"], "ok", "{}", fired.result);
    let mut kept: Vec<_> = folder
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    kept.sort();
    assert_eq!((kept.len(), &kept[0]), (7, &old(3)));
    has(
        String::from_utf8_lossy(&std::fs::read(&kept[6]).unwrap()),
        "jobs.json",
    );
    assert_eq!(
        server.get("/v1/jobs")["items"][0]["last"]["delivery"],
        "nothing sent"
    );
}
