//! Commands that outlast their call. Each waits on a file that the test makes.

use crate::harness::*;

const WAIT: &str = "until [ -e go ]; do sleep 0.02; done";

fn start(command: &str) -> Step {
    call("exec", json!({"command": command, "background": true}))
}

/// On the page, where what is delivered later can be read.
fn ask(home: &Home, server: &Server, step: Step) -> String {
    home.model.reply([step]);
    server
        .run(json!({"message": "go", "sessionKey": "main", "channel": {"name": "web"}}))
        .reply();
    let seen = home.model.last();
    let result = seen
        .messages()
        .iter()
        .rfind(|message| message["role"] == "tool");
    result.unwrap()["content"].as_str().unwrap().to_owned()
}

fn newest(server: &Server) -> Value {
    server.get("/v1/processes")["items"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()
        .clone()
}

fn newest_id(server: &Server) -> String {
    newest(server)["id"].as_str().unwrap().to_owned()
}

fn pid(home: &Home, name: &str) -> String {
    until("the command has started", || {
        home.read(&format!("workspace/{name}")).ends_with('\n')
    });
    home.read(&format!("workspace/{name}"))
}

fn reports(home: &Home) -> usize {
    home.model
        .requests()
        .iter()
        .filter(|seen| seen.newest().contains("Background work has ended"))
        .count()
}

/// The server looks at all processes in one pass, so a later one's report shows that no earlier one is still to come.
fn all_is_reported(home: &Home, server: &Server) {
    let mark = format!("mark{}", home.model.requests().len());
    ask(home, server, start(&format!("echo {mark}")));
    server.hears("main", &format!("> {mark}"));
    server.settles();
}

#[test]
fn its_end_wakes_the_session_once_with_status_and_masked_tail() {
    let home = Home::with(json!({"chatTokens": ["a-long-secret-value"]}));
    home.write("workspace/key", "a-long-secret-value");
    let server = home.serve();
    has(
        ask(
            &home,
            &server,
            start(&format!("{WAIT}; cat key; echo; echo copied; exit 3")),
        ),
        "has not finished",
    );
    let id = newest_id(&server);
    has(server.say("/status").reply(), &id);
    has(home.cli(&["status"]).out, &id);
    server.say("/stop");
    home.model.reply([text("The backup failed.")]);
    home.write("workspace/go", "");
    server.hears("main", "The backup failed.");
    let woken = home.model.last().newest().to_owned();
    has(&woken, "exit code 3");
    has(&woken, "> copied");
    lacks(
        woken + &home.read(&format!("processes/{id}/output-0")),
        "a-long-secret-value",
    );
    has(
        home.cli(&["processes", "log", &id]).out,
        "exited with code 3",
    );
    all_is_reported(&home, &server);
    assert_eq!(reports(&home), 2);
}

#[cfg(feature = "telegram")]
#[test]
fn the_reply_goes_to_the_chat_that_asked_even_with_the_model_down() {
    use crate::telegram::{bot, message, reply};
    let (home, api) = bot(json!({}));
    let config = home
        .read("config.json")
        .replace(r#""exec":"ask""#, r#""exec":"full""#)
        .replace("[1,2]", "[1]")
        .replace("telegram:1", "session:elsewhere");
    home.write("config.json", config);
    let _server = home.serve();
    home.model
        .reply([start(&format!("{WAIT}; echo '**3** files'"))])
        .reply([text("Started.")]);
    api.push(message(1, 1, json!({"text": "back up"})));
    has(reply(&api, 1), "Started.");
    home.model.otherwise(|_| vec![http(401, "no")]);
    home.write("workspace/go", "");
    let sent = api.nth("sendMessage", 2).json;
    assert_eq!(sent["chat_id"], 1);
    has(&sent, r"exit code 0.\n**3** files");
}

#[test]
fn after_a_crash_each_is_followed_to_its_end_or_reported_lost() {
    let home = Home::new();
    let server = home.serve();
    ask(&home, &server, start(&format!("{WAIT}; echo survived")));
    ask(&home, &server, start(&format!("echo $$ > shell; {WAIT}")));
    pid(&home, "shell");
    drop(server);
    let record =
        |folder: &std::path::PathBuf| std::fs::read_to_string(folder.join("process.json")).unwrap();
    let second = home
        .files("processes")
        .iter()
        .map(record)
        .find(|own| own.contains("> shell"))
        .unwrap();
    let supervisor = serde_json::from_str::<Value>(&second).unwrap()["keeper"]["id"]
        .as_u64()
        .unwrap();
    signal(supervisor as u32, "KILL");
    let server = home.serve();
    server.hears("main", "was lost");
    home.write("workspace/go", "");
    server.hears("main", "> survived");
    server.settles();
    drop(server);
    // As if the crash had come between the report and its marker.
    home.files("processes")
        .iter()
        .for_each(|folder| std::fs::remove_file(folder.join("reported")).unwrap());
    all_is_reported(&home, &home.serve());
    assert_eq!(reports(&home), 3);
}

#[test]
fn what_a_command_leaves_is_adopted_however_it_detaches_and_can_be_killed() {
    let home = Home::new();
    let server = home.serve();
    for (name, detach) in [("a", "nohup"), ("b", "setsid")] {
        let said = ask(
            &home,
            &server,
            exec(&format!(
                "{detach} sh -c 'echo $$ > {name}; {WAIT}' >/dev/null 2>&1 &"
            )),
        );
        let (id, left) = (newest_id(&server), pid(&home, name));
        has(said, &format!("now process {id}"));
        assert!(home.is_running(&left));
        has(server.say(&format!("/kill {id}")).reply(), "Killed");
        assert!(!home.is_running(&left));
        server.hears("main", &format!("Process {id}"));
        server.settles();
    }
}

#[test]
fn a_time_out_or_a_stop_in_the_foreground_kills_even_what_has_detached() {
    let home = Home::new();
    let server = home.serve();
    let command = |name: &str| format!("setsid sh -c 'echo $$ > {name}; {WAIT}' & {WAIT}");
    has(
        ask(
            &home,
            &server,
            call(
                "exec",
                json!({"command": command("a"), "timeoutSeconds": 1}),
            ),
        ),
        "timed out",
    );
    assert!(!home.is_running(&pid(&home, "a")));
    home.model.reply([exec(&command("b"))]);
    let run = server.accept("go");
    let left = pid(&home, "b");
    server.say("/stop");
    server.attach(&run);
    assert!(!home.is_running(&left));
    assert_eq!(server.get("/v1/processes")["items"], json!([]));
}

#[test]
fn a_daemon_of_an_allowed_command_is_left_alone() {
    let restart = format!(
        "setsid sh -c 'echo $$ > daemon; {WAIT}; echo still here; echo bye > said' & echo started"
    );
    let home = Home::with(
        json!({"agents": {"main": {"allowCommands": [restart]}}, "limits": {"backgroundSeconds": 0.1}}),
    );
    let server = home.serve();
    has(
        ask(
            &home,
            &server,
            call("exec", json!({"command": restart, "elevated": true})),
        ),
        "goes on, and is not followed",
    );
    let daemon = pid(&home, "daemon");
    drop(server);
    assert!(home.is_running(&daemon));
    home.write("workspace/go", "");
    assert_eq!(pid(&home, "said"), "bye\n");
}

#[test]
fn the_tool_writes_polls_and_kills_and_what_it_has_shown_wakes_nobody() {
    let home = Home::new();
    let server = home.serve();
    ask(
        &home,
        &server,
        call(
            "exec",
            json!({"command": "test -t 0 && read name && echo hello $name; cat", "background": true, "pty": true}),
        ),
    );
    let id = newest_id(&server);
    let process = |mut arguments: Value| {
        arguments["sessionId"] = id.clone().into();
        ask(&home, &server, call("process", arguments))
    };
    has(
        process(json!({"action": "write", "data": "Ann\n"})),
        "Written",
    );
    until("it answers", || {
        process(json!({"action": "poll", "timeout": 5000})).contains("hello Ann")
    });
    has(process(json!({"action": "poll"})), "No new output");
    has(process(json!({"action": "log"})), "hello Ann");
    has(
        process(json!({"action": "poll", "data": "x"})),
        "does not go with",
    );
    has(process(json!({"action": "kill"})), "was killed");
    all_is_reported(&home, &server);
    assert_eq!(reports(&home), 1);
}

#[test]
fn number_time_and_output_are_bounded() {
    let home = Home::with(json!({"limits": {"processes": 1}}));
    let server = home.serve();
    let flood = format!("seq 1000000; echo done > flooded; {WAIT}");
    ask(&home, &server, start(&flood));
    let id = newest_id(&server);
    has(
        ask(&home, &server, start("touch second")),
        "limits.processes",
    );
    assert!(!home.path.join("workspace/second").exists());
    if has_jail() {
        has(
            ask(&home, &server, exec(&format!("({WAIT}) &"))),
            "was killed: the limit",
        );
    }
    pid(&home, "flooded");
    assert_eq!(home.cli(&["processes", "kill", &id]).code, 0);
    let kept: u64 = home
        .files(&format!("processes/{id}"))
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum();
    assert!(kept < (2 << 20) + 4096, "{kept}");
    server.hears("main", "> 1000000");
    server.settles();
    ask(
        &home,
        &server,
        call(
            "exec",
            json!({"command": WAIT, "background": true, "timeoutSeconds": 0.2}),
        ),
    );
    server.hears("main", "killed at its time limit");
    assert_eq!(newest(&server)["status"], "timedOut");
}

#[test]
fn a_member_sees_only_their_own_and_input_for_an_approved_command_is_approved_too() {
    let home = Home::with(
        json!({"people": {"kari": {"role": "member", "token": "the-token-of-kari"}}, "agents": {"main": {"allowCommands": ["sh"]}}}),
    );
    let server = home.serve();
    ask(
        &home,
        &server,
        call(
            "exec",
            json!({"command": "sh", "background": true, "elevated": true}),
        ),
    );
    let id = newest_id(&server);
    let as_kari =
        |method, path: &str, body| server.call_as("the-token-of-kari", method, path, body);
    assert_eq!(
        as_kari("GET", "/v1/processes", Value::Null).1["items"],
        json!([])
    );
    assert_eq!(
        as_kari("DELETE", &format!("/v1/processes/{id}"), Value::Null).0,
        404
    );
    home.model
        .reply([call("process", json!({"action": "log", "sessionId": id}))]);
    as_kari(
        "POST",
        "/v1/runs",
        json!({"message": "go", "respond": "final"}),
    );
    has(home.model.last().newest(), "there is no process");
    if has_jail() {
        home.model.reply([call(
            "process",
            json!({"action": "write", "sessionId": id, "data": "exit\n"}),
        )]);
        server.accept("go");
        has(&server.pending_approval()["command"], r"sh\nexit");
    }
    home.cli(&["processes", "kill", &id]);
}

#[test]
fn terminals_shared_memory_and_a_temporary_folder_work_in_the_sandbox() {
    let has_program = |name: &str| std::path::Path::new("/usr/bin").join(name).exists();
    if !has_jail() || !has_program("tmux") || !has_program("python3") {
        return skip("tmux or python3 is missing");
    }
    let home = Home::new();
    let server = home.serve();
    home.write("workspace/pool.py", "import multiprocessing as m, tempfile\nif __name__ == '__main__':\n  tempfile.mkdtemp()\n  print(sum(m.Pool(2).map(abs, [-20, -22])))\n");
    has(ask(&home, &server, exec("/usr/bin/python3 pool.py")), "42");
    has(
        ask(&home, &server, exec("tmux new -d -s work sh")),
        "now process",
    );
    ask(
        &home,
        &server,
        exec("tmux send-keys -t work 'echo $((6*7))x' Enter"),
    );
    until("the pane answers", || {
        ask(&home, &server, exec("tmux capture-pane -p -t work")).contains("42x")
    });
    ask(&home, &server, exec("tmux kill-server"));
    server.hears("main", "Background work has ended");
}

#[test]
fn a_failure_among_what_was_left_or_before_a_yield_is_not_lost() {
    let home = Home::new();
    let server = home.serve();
    ask(
        &home,
        &server,
        exec(&format!("({WAIT}; exit 7) & ({WAIT}; sleep 0.2) &")),
    );
    ask(
        &home,
        &server,
        call(
            "exec",
            json!({"command": format!("echo early; {WAIT}"), "yieldMs": 1000}),
        ),
    );
    ask(
        &home,
        &server,
        call(
            "exec",
            json!({"command": format!("nohup sh -c '{WAIT}; exit 9' &"), "pty": true}),
        ),
    );
    home.write("workspace/go", "");
    for part in ["exit code 7", "> early", "exit code 9"] {
        server.hears("main", part);
    }
}

#[test]
fn a_job_waits_for_its_background_command_and_is_woken_with_its_task() {
    let home = Home::with(json!({"owner": "session:main"}));
    let server = home.serve();
    let job = server
        .post(
            "/v1/jobs",
            json!({"message": "Back up, then prune.", "every": "1d"}),
        )
        .1;
    let route = format!("/v1/jobs/{}", job["id"].as_str().unwrap());
    home.model.reply([start(&format!("{WAIT}; exit 9"))]);
    server.post(&format!("{route}/run"), Value::Null);
    server.hears("main", "ok");
    server.settles();
    assert_eq!(server.post(&format!("{route}/run"), Value::Null).0, 429);
    home.write("workspace/go", "");
    until("its end is in the log", || {
        server.get(&route)["last"]
            .to_string()
            .contains("exit code 9")
    });
    has(home.model.last().newest(), "then prune");
    assert_eq!(server.get(&route)["last"]["hasFailed"], true);
}

#[cfg(feature = "guided")]
#[test]
fn a_small_model_can_only_pass_a_report_on() {
    let home = Home::with(json!({"providers": {"mock": {"toolStyle": "guided"}}}));
    let server = home.serve();
    home.model.reply([text(
        json!({"action": "shell", "command": format!("({WAIT}) &"), "then": "answer"}).to_string(),
    )]);
    server.run(json!({"message": "go", "sessionKey": "main", "channel": {"name": "web"}}));
    let choices = |seen: &wire::Seen| {
        seen.json["response_format"]["json_schema"]["schema"]["anyOf"].to_string()
    };
    has(choices(&home.model.requests()[0]), "alarm");
    home.write("workspace/go", "");
    until("it is woken", || reports(&home) == 1);
    lacks(choices(&home.model.last()), "alarm");
}
