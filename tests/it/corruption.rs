//! One record, whether huge, damaged or missing; and files of the home that change under the server.

use std::fs;
use std::process::Command;

use crate::harness::*;

fn keyed(key: &str, message: &str) -> Value {
    json!({"message": message, "idempotencyKey": key, "sessionKey": key.split('-').next()})
}

/// Finished work of every kind, and then one run in flight and one queued.
fn busy_home() -> Home {
    let (home, gate) = (Home::new(), Gate::default());
    let server = home.serve();
    server.run(keyed("a-old", "the old conversation"));
    server.call_as(TOKEN, "DELETE", "/v1/sessions/a", Value::Null);
    server.run(keyed("a-new", "the new conversation"));
    server.run(keyed("b-first", "before /new"));
    server.run(keyed("b-reset", "/new"));
    home.model.reply([gate.step(), exec("echo b >> ran")]);
    let host = server.accept(keyed("b-host", "after /new"));
    gate.reached();
    let cancelled = server.accept(keyed("b-cancelled", "cancelled"));
    server.post(&format!("/v1/runs/{cancelled}/abort"), Value::Null);
    server.accept(json!({"message": "joined", "sessionKey": "b", "idempotencyKey": "b-joined", "queue": "steer"}));
    gate.open();
    server.attach(&host);
    home.model.reply([exec("echo job >> ran")]);
    let (_, job) = server.post(
        "/v1/jobs",
        json!({"message": "job", "every": "100d", "to": "session:c"}),
    );
    let (_, fired) = server.post(
        &format!("/v1/jobs/{}/run", job["id"].as_str().unwrap()),
        Value::Null,
    );
    server.attach(fired["runId"].as_str().unwrap());
    until("the job's reply is delivered", || {
        server.get("/v1/status")["queues"] == json!([])
    });
    let stuck = Gate::default();
    home.model.reply([stuck.step()]);
    server.accept(keyed("d-running", "UNFINISHED one"));
    server.accept(keyed("e-done", "/status"));
    server.accept(keyed("d-queued", "UNFINISHED two"));
    stuck.reached();
    home
}

#[test]
fn no_one_record_makes_finished_work_run_again_or_stops_other_work() {
    let sample = busy_home();
    // A deletion has begun a second file.
    let journal = [1, 2].map(|number| sample.read(&format!("journal/0000000{number}.jsonl")));
    let lines: Vec<&str> = journal
        .iter()
        .flat_map(|file| file.split_inclusive('\n'))
        .collect();
    let in_first = journal[0].lines().count();
    assert!(lines.len() > 45);
    let damages: [fn(&str) -> String; 4] = [
        |_| String::new(),
        |line| "\0".repeat(line.len()),
        |line| line.replace('\n', "#"),
        |line| {
            line.replacen("\"id\":\"1-", "\"id\":\"1-f", 1)
                .replacen("\"id\":\"2-", "\"id\":\"2-f", 1)
                .replace("\"data\":3", "\"data\":4")
        },
    ];
    let finished = |home: &Home| {
        let sessions = home
            .files("agents/main/sessions")
            .into_iter()
            .filter(|path| !path.to_str().unwrap().contains("s-d-"));
        sessions
            .map(|path| fs::read_to_string(path).unwrap())
            .collect::<Vec<_>>()
    };
    for (at, (kind, damage)) in
        (0..lines.len()).flat_map(|at| damages.iter().enumerate().map(move |damage| (at, damage)))
    {
        let home = Home::new();
        assert!(
            Command::new("cp")
                .arg("-Rn")
                .arg(sample.path.join("."))
                .arg(&home.path)
                .status()
                .is_ok()
        );
        let (number, own) = if at < in_first {
            (1, 0..in_first)
        } else {
            (2, in_first..lines.len())
        };
        home.write(
            &format!("journal/0000000{number}.jsonl"),
            lines[own.start..at].concat() + &damage(lines[at]) + &lines[at + 1..own.end].concat(),
        );
        let server = home.serve();
        until("the backlog is done", || {
            server.get("/v1/status")["queues"] == json!([])
        });
        for key in [
            "a-old",
            "a-new",
            "b-reset",
            "b-host",
            "b-cancelled",
            "b-joined",
        ] {
            server.run(keyed(key, "sent again"));
        }
        let case = format!("damage {kind} to {}", lines[at]);
        let asked: Vec<_> = home
            .model
            .requests()
            .iter()
            .map(|seen| seen.newest().to_owned())
            .collect();
        assert!(
            asked.iter().all(|text| text.starts_with("UNFINISHED")),
            "{case}: {asked:?}"
        );
        // Only a message's own acceptance holds its text.
        assert!(
            asked.len() == 2 || (asked.len() == 1 && lines[at].contains("UNFINISHED")),
            "{case}: {asked:?}"
        );
        assert_eq!(
            (finished(&home), home.read("workspace/ran").as_str()),
            (finished(&sample), "b\njob\n"),
            "{case}"
        );
    }
}

#[test]
fn a_huge_reply_concerns_only_its_own_run() {
    let home = Home::with(json!({"providers": {"mock": {"contextWindow": 50_000_000}}}));
    for round in 0..20 {
        home.model.reply([
            text("\"".repeat(215_000)),
            call("read", json!({"path": ".", "limit": round + 1})),
        ]);
    }
    let server = home.serve();
    let id = server.accept("go");
    until("it has ended", || {
        server.get("/v1/status")["runs"]["ok"] == 1
    });
    assert_eq!(
        server
            .run(json!({"message": "hi", "sessionKey": "other"}))
            .reply(),
        "ok"
    );
    drop(server);
    let (asked, result) = (
        home.model.requests().len(),
        home.serve().get(&format!("/v1/runs/{id}")),
    );
    assert_eq!(
        (&result["status"], home.model.requests().len()),
        (&json!("ok"), asked)
    );
    has(&result["reply"], "stored cut");
}

#[test]
fn a_groups_rights_and_pins_outlast_more_deliveries_than_can_be_loaded() {
    let home = Home::with(json!({"providers": {"mock": {"contextWindow": 8000}}}));
    let server = home.serve();
    server.run(json!({"message": "hi", "channel": {"name": "c", "group": true}}));
    server.say("/pin The door code is 4711.");
    for _ in 0..40 {
        let (_, sent) = server.post(
            "/v1/send",
            json!({"to": "session:main", "text": "news ".repeat(46_000)}),
        );
        server.attach(sent["runId"].as_str().unwrap());
    }
    drop(server);
    assert_eq!(home.serve().say("the code?").reply(), "ok");
    has(home.model.last().raw, "The door code is 4711.");
    assert_eq!(
        home.model.last().tool_names(),
        ["read", "write", "edit", "web_fetch"]
    );
}

#[test]
fn any_file_or_folder_of_the_home_can_be_removed() {
    let home = Home::new();
    let server = home.serve();
    for name in [
        "journal",
        "agents",
        "usage.jsonl",
        "workspace",
        "tmp",
        "files",
        "address",
        "lock",
        "reserve",
    ] {
        tool(&home, &server, exec("seq 9000"));
        assert!(
            Command::new("rm")
                .arg("-r")
                .arg(home.path.join(name))
                .status()
                .unwrap()
                .success(),
            "{name}"
        );
        home.model.reply([exec("seq 9000")]);
        assert_eq!(
            server.say(name).all("tool", "status"),
            ["start", "ok"],
            "{name}"
        );
        until(&format!("{name} is back"), || home.path.join(name).exists());
    }
    home.write("address", "garbage");
    until("commands find the server", || {
        home.cli(&["status"]).code == 0
    });
    has(home.cli(&["serve"]).err, "already running");
}

#[test]
fn a_new_token_and_an_edited_transcript_are_taken_up() {
    let home = Home::new();
    home.write("token", TOKEN);
    let mut command = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.env_remove("PEACRAB_TOKEN");
    let server = Server::start(command);
    server.say("I like rice");
    until("the worker rests", || {
        server.get("/v1/status")["runs"]["running"] == 0
    });
    let path = home.transcript_path();
    fs::rename(
        home.write(
            "next",
            fs::read_to_string(&path).unwrap().replace("rice", "peas"),
        ),
        path,
    )
    .unwrap();
    server.say("and?");
    has(home.model.last().raw, "I like peas");
    home.write("token", "another-token\r\n");
    until("the new token counts", || {
        server
            .call_as("another-token", "GET", "/v1/status", Value::Null)
            .0
            == 200
    });
    assert_eq!(
        server.call_as(TOKEN, "GET", "/v1/status", Value::Null).0,
        401
    );
}

#[test]
fn jobs_edited_by_hand_are_taken_up_and_never_overwritten() {
    let home = Home::new();
    let server = home.serve();
    let add = || {
        server.post(
            "/v1/jobs",
            json!({"message": "first", "cron": "0 7 29 2 *"}),
        )
    };
    add();
    let added =
        "\"jobs\": [ // mine\r\n{id: 'mine', schedule: {everyMs: 1000}, message: 'BY HAND'},";
    let edited = home
        .read("jobs.json")
        .replace("first", "edited")
        .replace("0 7 29", "0 9 29")
        .replace("\"jobs\": [", added);
    home.write("jobs.json", format!("\u{feff}{edited}"));
    until("the new job fires", || {
        home.model
            .requests()
            .iter()
            .any(|seen| seen.raw.contains("BY HAND"))
    });
    add();
    let jobs = server.get("/v1/jobs");
    assert_eq!(
        [0, 1, 2].map(|at| jobs["items"][at]["message"].as_str().unwrap()),
        ["BY HAND", "edited", "first"]
    );
    has(&jobs["items"][1]["nextTime"], "09:00");
    let mistyped = home.read("jobs.json").replacen("\"check\"", "\"chek\"", 1);
    home.write("jobs.json", &mistyped);
    has(add().1, "unknown key `chek`; did you mean `check`?");
    assert_eq!(home.read("jobs.json"), mistyped);
}

#[test]
fn a_quiet_check_among_many_jobs_writes_about_nothing() {
    let home = Home::new();
    let job = |number| json!({"id": format!("j{number}"), "schedule": {"cron": "0 7 29 2 *"}, "message": "m".repeat(600), "check": "true"});
    home.write(
        "jobs.json",
        json!({"jobs": (0..200).map(job).collect::<Vec<_>>()}).to_string(),
    );
    let server = home.serve();
    let written = || {
        let io = fs::read_to_string(format!("/proc/{}/io", server.child.id())).unwrap();
        io.split_whitespace()
            .nth(3)
            .unwrap()
            .parse::<usize>()
            .unwrap()
    };
    let before = written();
    server.attach(
        server.post("/v1/jobs/j7/run", Value::Null).1["runId"]
            .as_str()
            .unwrap(),
    );
    assert!(written() - before < 10_000, "{}", written() - before);
    drop(server);
    assert_eq!(
        home.serve().get("/v1/jobs")["items"][7]["last"]["outcome"],
        "check found nothing"
    );
}
