//! Crashes, damage and full disks. Dropping a `Server` kills it.

use std::fs;

use crate::harness::*;
use crate::run_control::tool_pid;

#[test]
fn accepted_messages_are_answered_in_order_after_a_kill() {
    let home = Home::new();
    home.model.reply([
        text("Working."),
        exec("echo x >> ran; timeout 600 sleep 600 & echo $! > pid; wait"),
        exec("echo y >> ran"),
    ]);
    let server = home.serve();
    let keyed = |message| json!({"message": message, "idempotencyKey": message});
    let ids = ["one", "two", "three"].map(|message| server.accept(keyed(message)));
    let pid = tool_pid(&home);
    let seen = server
        .events("GET", &format!("/v1/runs/{}/events", ids[0]), Value::Null)
        .find(|event| event["stream"] == "tool")
        .unwrap();
    drop(server);
    until("the crash has killed the tool", || !home.is_running(&pid));

    let server = home.serve();
    let resumed = Run::collect(server.events(
        "GET",
        &format!("/v1/runs/{}/events?after={}", ids[0], seen["seq"]),
        Value::Null,
    ));
    assert_eq!(
        (resumed.reply(), &resumed.events[0]["stream"]),
        ("Working.\n\nok", &json!("reset"))
    );
    assert_eq!(server.attach(&ids[2]).reply(), "ok");
    assert_eq!(home.read("workspace/ran"), "x\n");
    let request = home.model.last();
    let told: Vec<_> = request.messages()[1..]
        .iter()
        .map(|m| {
            m["content"]
                .as_str()
                .unwrap()
                .split(['\n', ':'])
                .next()
                .unwrap()
        })
        .collect();
    assert_eq!(
        told,
        [
            "one", "Working.", "Error", "Error", "ok", "two", "ok", "three"
        ]
    );
    has(&request.messages()[3], "outcome unknown");
    has(&request.messages()[4], "did not run");

    drop(server);
    let server = home.serve();
    assert_eq!(
        (server.accept(keyed("two")), server.attach(&ids[0]).reply()),
        (ids[1].clone(), "Working.\n\nok")
    );
    assert_eq!(home.model.requests().len(), 4);
}

#[test]
fn a_run_is_set_aside_after_five_fruitless_starts_and_not_before() {
    for (kills, status) in [(4, "ok"), (5, "error")] {
        let home = Home::new();
        let gate = Gate::default();
        (0..kills).for_each(|_| _ = home.model.reply([gate.step()]));
        let mut server = home.serve();
        let ids = ["poison", "next"].map(|message| server.accept(message));
        for kill in 1..=kills {
            until("the run is under way", || gate.arrivals() == kill);
            drop(server);
            server = home.serve();
        }
        let result = server.attach(&ids[0]).result;
        assert_eq!(
            (&result["status"], result["error"]["code"] == "interrupted"),
            (&json!(status), kills == 5)
        );
        assert_eq!(server.attach(&ids[1]).reply(), "ok");
    }
}

#[test]
fn a_joined_message_is_not_repeated_after_a_kill() {
    let home = Home::new();
    let (first, second) = (Gate::default(), Gate::default());
    home.model
        .reply([first.step(), exec("true")])
        .reply([second.step()]);
    let server = home.serve();
    let host = server.accept("go");
    first.reached();
    let joined = server.accept(json!({"message": "STEER", "queue": "steer"}));
    first.open();
    second.reached();
    drop(server);
    assert_eq!(home.serve().attach(&joined).result["mergedInto"], host);
    assert_eq!(home.model.last().raw.matches("STEER").count(), 1);
}

#[test]
fn a_one_shot_does_not_come_back_but_a_backlog_is_finished_first() {
    let home = Home::new();
    let gate = Gate::default();
    home.model.reply([gate.step()]).reply([gate.step()]);
    let mut one_shot = home.command(&["agent", "-m", "abandoned"]).spawn().unwrap();
    gate.reached();
    one_shot.kill().and_then(|()| one_shot.wait()).unwrap();
    let server = home.serve();
    server.accept("backlog");
    until("the backlog is under way", || gate.arrivals() == 2);
    has(home.model.last().raw, "Do not go on with it");
    drop(server);
    assert_eq!(home.cli(&["agent", "-m", "new"]).out, "ok\n");
    let asked: Vec<_> = home
        .model
        .requests()
        .iter()
        .map(|seen| seen.newest().lines().next().unwrap().to_owned())
        .collect();
    assert_eq!(asked, ["abandoned", "backlog", "backlog", "new"]);
}

#[test]
fn damage_is_reported_and_costs_only_that_record() {
    let home = Home::new();
    home.model.reply([text("DAMAGED")]);
    let ids = ["one", "two"].map(|message| {
        home.serve().say(message).result["runId"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    let break_line = |path: &std::path::Path, from: &str| {
        fs::write(
            path,
            fs::read_to_string(path)
                .unwrap()
                .replacen(from, "\"\"\"", 1)
                + "{\"torn",
        )
        .unwrap()
    };
    break_line(&home.transcript_path(), "DAMAGED");
    break_line(&home.files("journal")[0], "DAMAGED");
    let server = home.serve();
    server.logs("Skipped a damaged record");
    let lost = server.attach(&ids[0]);
    assert_eq!(
        (lost.error().0, server.attach(&ids[1]).reply()),
        ("interrupted", "ok")
    );
    has(server.say("three").notices("warning"), "damaged record");
    assert_eq!(
        (
            home.model.requests().len(),
            home.model.last().messages().len()
        ),
        (3, 5)
    );
}

/// A limit on file sizes fails writes as a full disk does, and needs no privilege.
pub fn limit_file_size(server: &Server, bytes: &str) {
    let status = std::process::Command::new("prlimit")
        .args([
            "--pid",
            &server.child.id().to_string(),
            &format!("--fsize={bytes}:"),
        ])
        .status();
    assert!(status.expect("prlimit (util-linux) is needed").success());
}

#[test]
fn a_full_disk_refuses_runs_no_tool_unrecorded_and_recovers() {
    let home = Home::new();
    let gate = Gate::default();
    home.model.reply([gate.step(), exec("touch ran")]);
    let server = home.serve();
    let id = server.accept("go");
    gate.reached();
    limit_file_size(
        &server,
        &(home.transcript_path().metadata().unwrap().len() + 20).to_string(),
    );
    gate.open();
    assert_eq!(server.attach(&id).error().0, "storage_full");
    assert!(!home.path.join("workspace/ran").exists());
    let (status, refusal) = server.post("/v1/runs", json!({"message": "more"}));
    assert_eq!(
        (status, &refusal["error"]["code"]),
        (507, &json!("storage_full"))
    );
    assert_eq!(server.say("/stop").reply(), "Nothing is running.");

    limit_file_size(&server, "unlimited");
    assert_eq!(server.say("again").reply(), "ok");
    assert_eq!(
        home.transcript()
            .iter()
            .filter(|entry| entry["type"] == "message")
            .count(),
        3
    );
    drop(server);
    assert_eq!(home.serve().attach(&id).error().0, "storage_full");
}

#[test]
fn only_what_follows_the_last_compaction_is_read() {
    let home = Home::new();
    let server = home.serve();
    ["one", "two", "/compact"]
        .into_iter()
        .for_each(|message| drop(server.say(message)));
    drop(server);
    let (path, mut lines) = (home.transcript_path(), home.transcript());
    let filler = format!("{}\n", lines[2]).repeat(40_000);
    let rest: String = lines
        .split_off(2)
        .iter()
        .map(|entry| format!("{entry}\n"))
        .collect();
    fs::write(&path, format!("{}\n{}\n{filler}{rest}", lines[0], lines[1])).unwrap();
    let server = home.serve();
    assert_eq!(server.say("three").notices("warning"), "");
    let io = fs::read_to_string(format!("/proc/{}/io", server.child.id())).unwrap();
    assert!(
        io.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<usize>()
            .unwrap()
            < filler.len() / 10,
        "{io}"
    );
}

#[test]
fn old_results_and_files_expire_but_conversations_do_not() {
    let home = Home::with(json!({"limits": {"journalBytes": 200_000, "fileBytes": 50_000}}));
    let old = home.write("files/old.txt", "x");
    fs::File::open(&old)
        .unwrap()
        .set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(31 * 86_400))
        .unwrap();
    let server = home.serve();
    let start = |number: u8| {
        let image =
            json!({"mimeType": "image/png", "data": base64(&[PNG, &[number; 20_000]].concat())});
        let request = json!({"message": "x".repeat(30_000), "sessionKey": number.to_string(), "images": [image]});
        format!(
            "/v1/runs/{}",
            server.run(request).result["runId"].as_str().unwrap()
        )
    };
    let runs: Vec<_> = (0..40).map(start).collect();
    assert_eq!(
        [0, 36].map(|run| server.call_as(TOKEN, "GET", &runs[run], Value::Null).0),
        [404, 200]
    );
    assert!(home.files("journal").len() <= 4 && home.files("files").len() <= 3 && !old.exists());
    assert_eq!(home.files("agents/main/sessions").len(), 40);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_slow_sync_holds_no_lock_and_is_shared_by_all_who_wait() {
    const SENDERS: usize = 12;
    let home = Home::new();
    // Each sync of the journal stops in this library until the test lets it go.
    let source = r#"
        #define _GNU_SOURCE
        #include <fcntl.h>
        #include <stdio.h>
        #include <stdlib.h>
        #include <string.h>
        #include <sys/syscall.h>
        #include <unistd.h>
        int fdatasync(int fd) {
            char link[40], path[4096] = "";
            sprintf(link, "/proc/self/fd/%d", fd);
            if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/journal/")) {
                int log = open(getenv("SYNCS"), O_WRONLY | O_APPEND | O_CREAT, 0600);
                if (write(log, ".", 1) < 0 || close(log) < 0) abort();
                while (access(getenv("HOLD"), F_OK) == 0) usleep(1000);
                if (unlink(getenv("FAIL")) == 0) return syscall(SYS_fdatasync, -1);
            }
            return syscall(SYS_fdatasync, fd);
        }"#;
    let (source, library) = (
        home.write("../gate.c", source),
        home.path.with_file_name("gate.so"),
    );
    let built = std::process::Command::new("cc")
        .args(["-shared", "-fPIC", "-o"])
        .args([&library, &source])
        .status();
    assert!(built.unwrap().success());
    let mut command = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    command
        .env("LD_PRELOAD", library)
        .envs(["SYNCS", "HOLD", "FAIL"].map(|name| (name, home.path.join(name))));
    let (server, gate) = (Server::start(command), Gate::default());
    server.say("so that the journal is open");
    if home.read("SYNCS").is_empty() {
        return skip("a static binary cannot have its syncs held");
    }

    home.write("FAIL", "");
    assert_eq!(
        server.post("/v1/runs", json!({"message": "REFUSED"})).0,
        500
    );
    server.say("after a failed sync");
    lacks(
        home.model.last().raw + &home.read("journal/00000001.jsonl"),
        "REFUSED",
    );

    let waiting = gate.clone();
    home.model
        .otherwise(move |_| vec![waiting.step(), text("ok")]);
    let (hold, before, asked) = (
        home.write("HOLD", ""),
        home.read("SYNCS").len(),
        home.model.requests().len(),
    );
    std::thread::scope(|scope| {
        for number in 0..SENDERS {
            let server = &server;
            scope.spawn(move || {
                server.accept(json!({"message": "hi", "sessionKey": number.to_string()}))
            });
        }
        // The status takes the registry's lock, so it answers only if no sync holds that.
        until("all are written", || {
            server.get("/v1/status")["runs"]["queued"] == SENDERS
        });
        assert_eq!(home.model.requests().len(), asked);
        fs::remove_file(hold).unwrap();
    });
    assert!(
        home.read("SYNCS").len() - before <= 2,
        "{}",
        home.read("SYNCS")
    );
    gate.open();
}

#[test]
fn a_cancelled_message_keeps_its_line_on_the_timeline_across_a_crash() {
    let (home, gate) = (Home::new(), Gate::default());
    home.model.reply([gate.step(), text("ok")]);
    let server = home.serve();
    server.accept("first");
    gate.reached();
    let second = server.accept("never mind");
    server.post(&format!("/v1/runs/{second}/abort"), json!({}));
    assert_eq!(server.attach(&second).result["status"], "aborted");
    drop(server);

    home.serve().say("third").reply();
    let lines = home.transcript();
    let is_it = |line: &&Value| line["data"]["unheard"]["text"] == "never mind";
    assert_eq!(lines.iter().filter(is_it).count(), 1);
}
