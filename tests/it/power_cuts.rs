//! What `scripts/powercut` has found. Each test lays out by hand the disk that a cut had left.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::harness::*;

fn rewrite(path: &Path, edit: impl Fn(&str) -> String) {
    let text = fs::read_to_string(path).unwrap();
    let edited: String = text.split_inclusive('\n').map(edit).collect();
    assert_ne!(edited, text, "{}", path.display());
    fs::write(path, edited).unwrap();
}

fn without(path: &Path, signs: &[&str], run: &str) {
    let is_lost = |line: &str| line.contains(run) && signs.iter().any(|sign| line.contains(sign));
    rewrite(path, |line| if is_lost(line) { "" } else { line }.into());
}

/// The lines that hold `sign` read as a block that was never written.
fn punch_hole(path: &Path, sign: &str) {
    rewrite(path, |line| match line.contains(sign) {
        true => "\0".repeat(line.len() - 3) + "}}\n",
        false => line.into(),
    });
}

/// The power fails before the journal has this run's ending. Returns its id.
fn cut_before_ending(home: &Home, server: Server, run: &Run) -> String {
    drop(server);
    let id = run.result["runId"].as_str().unwrap();
    without(
        &home.files("journal")[0],
        &[r#""t":"ended""#, r#""t":"closed""#],
        id,
    );
    id.to_owned()
}

#[test]
fn a_run_whose_unsynced_end_has_a_hole_goes_on_from_before_it() {
    for lost in ["the question", "the lost answer"] {
        let home = Home::new();
        let server = home.serve();
        server.say("earlier");
        home.model.reply([text("the lost answer")]);
        let run = server.say("the question");
        let id = cut_before_ending(&home, server, &run);
        punch_hole(&home.transcript_path(), lost);

        home.model.reply([text("the answer")]);
        assert_eq!(home.serve().attach(&id).reply(), "the answer");
        let stored = json!(home.transcript()).to_string();
        let counts =
            ["earlier", "the question", "the lost answer"].map(|part| stored.matches(part).count());
        assert_eq!(counts, [1, 1, 0], "{lost}");
    }
}

#[test]
fn a_hole_before_a_call_that_has_run_costs_only_its_own_record() {
    let home = Home::new();
    let server = home.serve();
    home.model.reply([exec("echo x >> ran")]);
    let run = server.say("the question");
    let id = cut_before_ending(&home, server, &run);
    punch_hole(&home.transcript_path(), "the question");

    home.serve().attach(&id);
    has(
        fs::read_to_string(home.transcript_path()).unwrap(),
        "echo x >> ran",
    );
    assert_eq!(home.model.requests().len(), 2);
}

#[test]
fn a_command_whose_ending_is_stored_keeps_its_reply() {
    let home = Home::new();
    let server = home.serve();
    server.say("hello");
    let run = server.say("/queue steer");
    let id = cut_before_ending(&home, server, &run);
    assert_eq!(home.serve().attach(&id).reply(), "Queue mode: steer");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_group_stays_listed_and_a_group_if_the_power_fails_within_new() {
    let home = Home::new();
    let server = home.serve();
    let channel = json!({"name": "app", "peer": "room", "group": true});
    server.run(json!({"message": "hello", "channel": channel}));
    let live = home.transcript_path();
    let run = server.run(json!({"message": "/new", "channel": channel}));
    let id = cut_before_ending(&home, server, &run);
    fs::remove_file(&live).unwrap();

    let server = home.serve();
    has(server.attach(&id).reply(), "Started a new conversation");
    assert_eq!(
        server.get("/v1/sessions")["items"][0]["key"],
        "agent:main:app:room"
    );
    has(fs::read_to_string(live).unwrap(), r#""group":true"#);
}

#[cfg(feature = "undo")]
fn write(path: &str) -> Step {
    call("write", json!({"path": path, "content": "new"}))
}

#[cfg(feature = "undo")]
#[test]
fn an_undo_that_is_repeated_goes_no_further_back() {
    let home = Home::new();
    let server = home.serve();
    for path in ["first.txt", "second.txt"] {
        home.model.reply([write(path)]);
        server.say("go");
    }
    let run = server.say("/undo");
    let id = cut_before_ending(&home, server, &run);
    without(&home.transcript_path(), &["peacrab.runEnd"], &id);

    let server = home.serve();
    has(
        server.attach(&id).reply(),
        "second.txt is as it was already",
    );
    assert_eq!(home.read("workspace/first.txt"), "new");
    has(server.say("/undo").reply(), "Removed first.txt");
}

#[cfg(feature = "undo")]
#[test]
fn a_change_after_a_spoilt_start_of_its_log_can_be_undone() {
    let home = Home::new();
    let (server, gate) = (home.serve(), Gate::default());
    home.model.reply([gate.step()]);
    let id = server.accept("go");
    gate.reached();
    drop(server);
    gate.open();
    home.write(&format!("undo/{id}.jsonl"), "\0\0\0\0\"}}\n");

    home.model.reply([write("made.txt")]);
    let server = home.serve();
    server.attach(&id);
    has(server.say("/undo").reply(), "Removed made.txt");
}

#[cfg(feature = "telegram")]
#[test]
fn an_outbound_message_waits_until_its_run_has_ended() {
    use crate::telegram::{bot, message, reply};
    let ((home, api), gate) = (bot(json!({})), Gate::default());
    home.model.reply([gate.step()]);
    let server = home.serve();
    api.push(message(1, 1, json!({"text": "hello"})));
    gate.reached();
    api.all_confirmed();
    let id = server.get("/v1/sessions/telegram:1")["runs"][0]["runId"].clone();
    drop(server);
    for (order, (id, to)) in [(id, "telegram:1"), (json!("b"), "telegram:2")]
        .into_iter()
        .enumerate()
    {
        let letter = json!({"id": id, "to": to, "text": to, "attachments": [], "partsSent": 0});
        home.write(
            &format!("outbox/{order:010}_{}.json", id.as_str().unwrap()),
            letter.to_string(),
        );
    }

    home.model.reply([gate.step()]);
    let server = home.serve();
    // The other chat's letter shows that the sender has been through the outbox.
    assert_eq!(reply(&api, 1), "telegram:2");
    until("it has left the outbox", || home.files("outbox").len() < 2);
    assert_eq!(api.calls("sendMessage").len(), 1);
    gate.open();
    assert_eq!(reply(&api, 2), "telegram:1");
    server.settles();
    until("the outbox is empty", || home.files("outbox").is_empty());
    assert_eq!(api.calls("sendMessage").len(), 2);
}

/// Serves under strace while `work` is done, and returns the syncs, renames and removals.
fn traced(home: &Home, work: impl FnOnce(&Server)) -> Option<String> {
    if !Path::new("/usr/bin/strace").exists() {
        skip("strace is missing, so the order of syncs is not checked");
        return None;
    }
    let (log, serve) = (
        home.path.with_file_name("calls"),
        home.command(&["serve", "--listen", "127.0.0.1:0"]),
    );
    let mut strace = Command::new("/usr/bin/strace");
    // With -D the server stays our own child, and ends as any other does.
    strace
        .args(["-D", "-f", "-y", "-e", "trace=/sync$|^rename|^unlink", "-o"])
        .arg(&log);
    strace
        .arg(serve.get_program())
        .args(serve.get_args())
        .env_clear();
    strace.envs(
        serve
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    strace.stdout(Stdio::piped()).stderr(Stdio::piped());
    work(&Server::start(strace));
    Some(fs::read_to_string(log).unwrap())
}

#[track_caller]
fn in_order(calls: &str, parts: &[&str]) {
    parts.iter().fold(calls, |rest, part| {
        has(rest, part);
        rest.split_once(part).unwrap().1
    });
}

#[test]
fn a_server_first_syncs_the_folders_that_the_last_one_may_have_left_unsynced() {
    let home = Home::new();
    home.serve().say("hello");
    let Some(calls) = traced(&home, |_| {}) else {
        return;
    };
    for folder in ["/home>", "/agents>", "/agents/main>", "/sessions>"] {
        has(&calls, folder);
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn taking_a_name_back_is_synced() {
    let calls = traced(&Home::new(), |server| {
        server.say("hello");
        for title in ["A name", ""] {
            let (status, _) =
                server.call_as(TOKEN, "PATCH", "/v1/sessions/main", json!({"title": title}));
            assert_eq!(status, 200);
        }
    });
    calls.inspect(|calls| in_order(calls, &[".title\"", "unlink", ".title\"", "/sessions>"]));
}

#[cfg(feature = "processes")]
#[test]
fn a_commands_output_is_synced_before_its_end() {
    let home = Home::with(json!({"agents": {"main": {"exec": "full"}}}));
    home.model.reply([call(
        "exec",
        json!({"command": "echo done", "background": true}),
    )]);
    let calls = traced(&home, |server| {
        server.say("go");
        server.hears("main", "Background work has ended");
    });
    calls.inspect(|calls| in_order(calls, &["/output-0>", "fsync", "/ended\""]));
}

#[test]
fn a_plain_result_that_the_journal_has_lost_comes_back_the_same() {
    for is_torn in [false, true] {
        let home = Home::new();
        let server = home.serve();
        home.model.reply([text(" ")]).reply([text("the answer")]);
        let run = server.say("the question");
        let id = run.result["runId"].as_str().unwrap();
        if is_torn {
            drop(server);
            punch_hole(&home.files("journal")[0], r#""t":"ended""#);
        } else {
            cut_before_ending(&home, server, &run);
        }
        assert_eq!(home.serve().attach(id).result, run.result);
        assert_eq!(home.model.requests().len(), 2);
    }
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_lost_ending_brings_no_deleted_session_back() {
    let home = Home::new();
    let server = home.serve();
    let run = server.run(json!({"message": "private words", "channel": {"name": "web"}}));
    server.call_as(TOKEN, "DELETE", "/v1/sessions/main", Value::Null);
    drop(server);
    let id = run.result["runId"].as_str().unwrap();
    without(&home.files("journal")[0], &[r#""t":"ended""#], id);
    let server = home.serve();
    has(server.attach(id).error().1, "damaged or gone");
    server.settles();
    assert_eq!(server.get("/v1/sessions")["items"], json!([]));
    assert_eq!(home.model.requests().len(), 1);
}

#[test]
fn only_a_short_replys_ending_is_left_unsynced() {
    for (bytes, is_plain) in [(8192, true), (8193, false)] {
        let home = Home::new();
        home.model.reply([text("a".repeat(bytes))]);
        home.serve().say("go");
        let journal = fs::read_to_string(&home.files("journal")[0]).unwrap();
        let closed = journal
            .lines()
            .find(|line| line.contains(r#""t":"closed""#));
        assert_eq!(closed.unwrap().contains(r#""bytes":1"#), is_plain);
    }
}
