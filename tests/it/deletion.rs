//! Deleting a session leaves no copy of it in the home.

use std::process::Command;

use crate::harness::*;

const MARK: &str = "zebra-crossing";

/// The files that hold `text`.
fn holding(home: &Home, text: &str) -> String {
    let found = Command::new("grep")
        .args(["-rlF", "-D", "skip", text])
        .arg(&home.path)
        .output();
    String::from_utf8(found.unwrap().stdout).unwrap()
}

fn message(session: &str, file: &str) -> Value {
    let files =
        [file, "common"].map(|text| json!({"name": "a.bin", "data": base64(text.as_bytes())}));
    json!({"message": file, "sessionKey": session, "idempotencyKey": "once", "respond": "final", "files": files})
}

fn delete(server: &Server) -> (u16, Value) {
    server.call_as(TOKEN, "DELETE", "/v1/sessions/main", Value::Null)
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn no_copy_stays_nothing_runs_again_and_others_keep_what_is_theirs() {
    let home = Home::new();
    home.write(
        "workspace/memory/2026-01-01.md",
        "## Noted at 10:00, from main\n- A fact\n",
    );
    let server = home.serve();
    let kept = server.post("/v1/runs", message("other", "its-own")).1;
    home.write("workspace/SOUL.md", MARK);
    home.model.reply([
        exec(&format!(
            "yes {MARK} | head -c 200000; echo {MARK} > made; rm SOUL.md"
        )),
        exec("rm made"),
        call(
            "exec",
            json!({"command": format!("echo {MARK}; sleep 60"), "background": true}),
        ),
    ]);
    home.model.reply([text(MARK)]);
    server.say("work");
    home.model
        .reply([call("sessions_spawn", json!({"task": MARK}))]);
    server.say("delegate");
    until("the child has ended", || !home.files("traces").is_empty());
    server.settles();
    let gone = server.post("/v1/runs", message("main", MARK)).1;
    server.say("/new");
    server.say(MARK);
    for folder in [
        "journal",
        "files",
        "undo",
        "prompts",
        "traces",
        "processes",
        "agents",
    ] {
        has(holding(&home, MARK), &format!("/{folder}/"));
    }

    let (status, answer) = delete(&server);
    assert_eq!((status, holding(&home, MARK)), (200, String::new()));
    has(&answer["stays"], "memory/2026-01-01.md");
    let run = |server: &Server, result: &Value| {
        server.get(&format!("/v1/runs/{}", result["runId"].as_str().unwrap()))
    };
    lacks(run(&server, &gone), MARK);
    drop(server);

    let (server, asked) = (home.serve(), home.model.requests().len());
    let again = server.post("/v1/runs", message("main", "anew")).1;
    assert_eq!(
        (&again["runId"], home.model.requests().len()),
        (&gone["runId"], asked)
    );
    assert_eq!(run(&server, &kept)["reply"], "ok");
    for text in ["common", "its-own"] {
        has(holding(&home, text), "/files/");
    }
    lacks(server.log(), "damaged");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_deletion_that_a_crash_has_cut_short_is_finished() {
    let home = Home::new();
    let server = home.serve();
    server.post("/v1/runs", message("main", MARK));
    server.settles();
    let first = home.files("journal").remove(0);
    let before = std::fs::read_to_string(&first).unwrap();
    assert_eq!(delete(&server).0, 200);
    drop(server);

    // As it was just after the transcript had gone.
    let after = std::fs::read_to_string(&first).unwrap();
    std::fs::write(&first, before.clone() + after.split_at(before.len()).1).unwrap();
    home.files("journal")[1..]
        .iter()
        .for_each(|later| std::fs::remove_file(later).unwrap());
    has(holding(&home, MARK), "journal");
    let _server = home.serve();
    until("it is gone", || holding(&home, MARK).is_empty());
    assert_eq!(home.model.requests().len(), 1);
}
