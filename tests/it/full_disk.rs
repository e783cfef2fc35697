//! A full disk can be cleared through peacrab, and what fell due meanwhile is delivered.

use std::process::Command;

use crate::durability::limit_file_size;
use crate::harness::*;

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn sessions_and_jobs_can_be_deleted_when_nothing_can_be_written() {
    let home = Home::new();
    let server = home.serve();
    server.say("hello");
    let ids = ["gone", "kept"].map(|message| {
        server
            .post("/v1/jobs", json!({"message": message, "every": "1d"}))
            .1["id"]
            .as_str()
            .unwrap()
            .to_owned()
    });
    limit_file_size(&server, "0");
    assert_eq!(server.post("/v1/runs", json!({"message": "more"})).0, 507);
    for path in [
        "/v1/sessions/main".to_owned(),
        format!("/v1/jobs/{}", ids[0]),
    ] {
        let (status, answer) = server.call_as(TOKEN, "DELETE", &path, Value::Null);
        assert_eq!((status, &answer["deleted"]), (200, &json!(true)));
        assert_eq!(
            answer["stays"].to_string().contains("still in the journal"),
            path.contains("sessions")
        );
    }
    drop(server);
    let jobs = home.serve().get("/v1/jobs");
    assert_eq!(
        (
            home.files("agents/main/sessions").len(),
            &jobs["items"][0]["id"],
            &jobs["items"][1]
        ),
        (0, &json!(ids[1]), &Value::Null)
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_reminder_is_delivered_once_however_far_it_had_come() {
    for is_under_way in [false, true] {
        let (home, gate) = (Home::new(), Gate::default());
        home.model
            .reply([gate.step(), text("Take the bread out.")])
            .otherwise(|_| vec![text("Take the bread out.")]);
        let server = home.serve();
        server.post(
            "/v1/jobs",
            json!({"message": "bread", "at": "1s", "to": "session:me"}),
        );
        if is_under_way {
            gate.reached();
        }
        limit_file_size(&server, "0");
        gate.open();
        server.logs("File too large");
        limit_file_size(&server, "unlimited");
        let messages = || {
            server
                .call_as(TOKEN, "GET", "/v1/sessions/me/messages", Value::Null)
                .1["items"]
                .clone()
        };
        until("it is delivered", || {
            messages()[0].is_object() && server.get("/v1/status")["queues"] == json!([])
        });
        assert_eq!(
            (&messages()[0]["text"], &messages()[1]),
            (&json!("Take the bread out."), &Value::Null)
        );
    }
}

/// A server whose home is a real file system of 8 MiB, which only it and `inside` can see.
fn on_a_small_disk(home: &Home, before_start: &str) -> Option<Server> {
    if !Command::new("unshare")
        .args(["-Urm", "true"])
        .status()
        .is_ok_and(|status| status.success())
    {
        skip("this system allows no mount namespace, so no real disk is filled");
        return None;
    }
    let served = home.command(&[]);
    let script = format!(
        r#"set -e; c=$(cat "$PEACRAB_HOME/config.json"); mount -t tmpfs -o size=8m none "$PEACRAB_HOME"; cd "$PEACRAB_HOME"
        echo "$c" > config.json; {before_start}; exec "$0" serve --listen 127.0.0.1:0"#
    );
    let mut command = Command::new("unshare");
    command
        .args(["-Urm", "sh", "-c", &script])
        .arg(served.get_program())
        .env_clear();
    command.envs(
        served
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    command
        .stdout(std::process::Stdio::piped())
        .stderr(std::process::Stdio::piped());
    Some(Server::start(command))
}

fn inside(server: &Server, program: &[&str]) -> std::process::Output {
    let pid = server.child.id().to_string();
    Command::new("nsenter")
        .args(["-t", &pid, "-U", "-m", "--preserve-credentials"])
        .args(program)
        .output()
        .unwrap()
}

#[test]
fn a_command_cannot_take_the_last_room_and_another_can_give_it_back() {
    let home = Home::new();
    let Some(server) = on_a_small_disk(&home, ":").filter(|_| has_jail()) else {
        return;
    };
    has(
        tool(&home, &server, exec("cat /dev/zero > big")),
        "No space left",
    );
    has(
        tool(&home, &server, exec("cat /dev/zero > more")),
        "Make room first",
    );
    assert_eq!(server.say(&"a long message ".repeat(2000)).reply(), "ok");
    tool(&home, &server, exec("rm big more"));
    assert_eq!(tool(&home, &server, exec("echo room > f; cat f")), "room\n");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_server_that_began_on_a_read_only_disk_is_found_once_that_recovers() {
    let home = Home::new();
    let Some(server) = on_a_small_disk(
        &home,
        r#""$0" skills >/dev/null; : > lock; mount -o remount,bind,ro "$PWD""#,
    ) else {
        return;
    };
    assert_eq!(server.post("/v1/runs", json!({"message": "hi"})).0, 507);
    let (path, program) = (
        home.path.to_str().unwrap(),
        home.command(&[]).get_program().to_str().unwrap().to_owned(),
    );
    assert!(
        inside(&server, &["mount", "-o", "remount,bind,rw", path])
            .status
            .success()
    );
    let token = format!("PEACRAB_TOKEN={TOKEN}");
    until("commands find it", || {
        inside(
            &server,
            &["env", &token, &program, "--home", path, "status"],
        )
        .status
        .success()
    });
    assert_eq!(server.say("hi").reply(), "ok");
}

#[cfg(feature = "undo")]
#[test]
fn an_undo_that_finds_no_room_can_be_repeated() {
    let home = Home::new();
    let Some(server) = on_a_small_disk(&home, "true") else {
        return;
    };
    let shell = |script: &str| {
        String::from_utf8(
            inside(
                &server,
                &["sh", "-c", &format!("cd {}; {script}", home.path.display())],
            )
            .stdout,
        )
        .unwrap()
    };
    for command in [
        "echo good > earlier; head -c 300000 /dev/zero > data",
        "rm data",
    ] {
        home.model.reply([exec(command)]);
        server.say("go");
    }
    shell("head -c $(($(stat -f -c '%a * %S' .) - 100000)) /dev/zero > filler");
    has(server.say("/undo").error().1, "not finished");
    shell("rm filler");
    has(server.say("/undo").reply(), "Restored data");
    assert_eq!(
        shell("cat workspace/earlier; wc -c < workspace/data"),
        "good\n300000\n"
    );
}
