//! No command, fetch or log reader stops the server or another session, and no secret gets out.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use crate::harness::*;

#[test]
fn a_confined_command_can_change_its_own_process_but_not_the_servers() {
    if !has_jail() {
        return;
    }
    let home = Home::new();
    let server = home.serve();
    let (pid, run) = (server.child.id(), |command: &str| {
        tool(&home, &server, exec(command))
    });
    let threads = fs::read_dir(format!("/proc/{pid}/task")).unwrap();
    let thread = threads
        .flatten()
        .nth(1)
        .unwrap()
        .file_name()
        .into_string()
        .unwrap();
    for change in [
        "prlimit --nofile=9 --pid",
        "renice 19 -p",
        "taskset -p 1",
        "chrt -i -p 0",
        "ionice -c 3 -p",
    ] {
        let refusal = if home.kernel.has_namespaces {
            "No such process"
        } else {
            "not permitted"
        };
        has(run(&format!("{change} {pid}")), refusal);
        has(run(&format!("{change} {thread}")), refusal);
    }
    assert_eq!(
        run("ulimit -n 99; nice -n 5 ionice -c 3 prlimit --core=0 cat /proc/self/oom_score_adj"),
        "1000\n"
    );
    let modes = || {
        ["", "journal", "journal/00000001.jsonl"]
            .map(|name| home.path.join(name).metadata().unwrap().permissions())
    };
    fs::set_permissions(&home.path, fs::Permissions::from_mode(0o700)).unwrap();
    let before = modes();
    run("chmod 0 ../journal/00000001.jsonl ../journal ..");
    assert_eq!(modes(), before);
}

#[test]
fn without_root_a_command_takes_neither_all_tasks_nor_its_temporary_folder_for_good() {
    const NOBODY: u32 = 61_234;
    if !has_jail() || !peacrab::sys::is_root() {
        return skip("only root can give the server a user of its own");
    }
    let home = Home::new();
    let (usual, program) = (home.command(&[]), home.path.with_file_name("peacrab"));
    fs::copy(usual.get_program(), &program).unwrap();
    assert!(
        Command::new("chown")
            .args(["-R", &NOBODY.to_string()])
            .arg(home.path.parent().unwrap())
            .status()
            .unwrap()
            .success()
    );
    let start = || {
        let mut command = Command::new("prlimit");
        command
            .arg("--nproc=60")
            .arg(&program)
            .args(["serve", "--listen", "127.0.0.1:0"])
            .uid(NOBODY)
            .gid(NOBODY)
            .env_clear();
        command.envs(
            usual
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        home.kernel.apply(&mut command);
        command
            .current_dir("/")
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Server::start(command)
    };
    let server = start();

    tool(
        &home,
        &server,
        exec("mkdir -p $TMPDIR/a/b; touch $TMPDIR/a/b/f; chmod 0 $TMPDIR/a/b $TMPDIR/a"),
    );
    let temporary = home.files("tmp");
    drop(server);
    let server = start();
    assert!(!temporary[0].exists());
    home.model
        .reply([exec("for i in $(seq 80); do sleep 600 & done 2> refused")]);
    let id = server.accept("go");
    until("the command has all that it can get", || {
        home.read("workspace/refused").contains("fork")
    });
    assert_eq!(
        server
            .run(json!({"message": "hi", "sessionKey": "other"}))
            .reply(),
        "ok"
    );
    assert_eq!(server.say("/stop").reply(), "Stopped 1 run.");
    assert_eq!(server.attach(&id).result["status"], "aborted");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn fetches_from_a_silent_host_keep_nobody_waiting() {
    let gate = Gate::default();
    let silent = gate.clone();
    let port = wire::serve(false, move |_, _| silent.pass());
    let home =
        Home::with(json!({"agents": {"main": {"allowHosts": [format!("127.0.0.1:{port}")]}}}));
    home.write("workspace/f", "a\n".repeat(500_000) + "end");
    let server = home.serve();
    for number in 1..=4 {
        home.model.reply([call(
            "web_fetch",
            json!({"url": format!("http://127.0.0.1:{port}/")}),
        )]);
        server.accept(json!({"message": "go", "sessionKey": number.to_string()}));
        until("it is fetching", || gate.arrivals() == number);
    }
    has(
        tool(
            &home,
            &server,
            call(
                "edit",
                json!({"path": "f", "oldText": "end", "newText": "END"}),
            ),
        ),
        "Made 1 edit",
    );
    assert_eq!(server.get("/v1/status")["runs"]["running"], 4);
    gate.open();
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_log_that_nobody_reads_is_dropped_and_counted() {
    let home = Home::new();
    home.model
        .otherwise(|_| vec![http(401, &"no ".repeat(200))]);
    let (unread, log) = std::io::pipe().unwrap();
    let mut command = home.command(&["serve", "--listen", "127.0.0.1:0"]);
    command.stderr(log);
    let mut server = Server::start(command);
    until("lines are dropped", || {
        server.say("hi");
        server.get("/v1/status")["logLinesDropped"].as_u64() > Some(2)
    });
    signal(server.child.id(), "TERM");
    assert!(server.child.wait().unwrap().success());
    drop(unread);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_password_in_an_address_or_a_check_is_masked() {
    for password in ["a-long-password", "pw1"] {
        let mut home = Home::new();
        home.env.push(("LOGIN", password.into()));
        let url = home.model.url().replace("//", "//me:${LOGIN}@");
        home.configure(
            json!({"providers": {"mock": {"baseUrl": url}}, "chatTokens": ["a-chat-token"]}),
        );
        home.model.otherwise(|_| vec![http(404, "no")]);
        let server = home.serve();
        let (_, result) = server.call_as(
            "a-chat-token",
            "POST",
            "/v1/runs",
            json!({"message": "hi", "respond": "final"}),
        );
        has(&result, "Check the model's name");
        let check = "echo found -H 'Authorization: Bearer key-in-a-header' --api-key=key-in-a-flag; : key-in-a-path";
        let (_, job) = server.post(
            "/v1/jobs",
            json!({"message": "m", "every": "1d", "check": check}),
        );
        server.run_job(&job);
        has(home.model.last().raw, "found -H");
        let stored = ["agents/main/sessions", "journal"]
            .into_iter()
            .flat_map(|folder| home.files(folder));
        let stored: String = stored
            .map(|path| fs::read_to_string(path).unwrap())
            .collect();
        for output in [
            result.to_string(),
            stored,
            server.log(),
            home.model.last().raw,
            home.cli(&["doctor"]).out,
        ] {
            lacks(&output, password);
            lacks(&output, "key-in-a");
        }
    }
}

#[test]
fn a_skill_that_a_model_wrote_earns_no_secret_that_was_meant_for_another() {
    const SKILL: &str = "---\ndescription: d\n---\n";
    let entry = json!({"env": {"PAGE": "meant"}});
    let shared = json!({"env": {"SHARED": "too"}, "agents": ["other"]});
    let home = Home::with(
        json!({"agents": {"other": {"model": "mock/m"}}, "skills": {"entries": {"notion": entry, "wiki": shared}}}),
    );
    home.write("workspace/.agents/skills/notion/SKILL.md", SKILL);
    let sees = |agent: &str| {
        home.model.reply([exec("echo $PAGE.$SHARED")]);
        home.cli(&["agent", "--agent", agent, "-m", "go"]);
        home.model.last().newest().to_owned()
    };
    assert_eq!(sees("other"), ".\n");
    for folder in [
        "workspace-other/skills/notion",
        "workspace-other/skills/wiki",
        "workspace/skills/wiki",
    ] {
        home.write(&format!("{folder}/SKILL.md"), SKILL);
    }
    assert_eq!([sees("other"), sees("main")], [".too\n", "meant.\n"]);
}

#[test]
fn a_supervisor_shows_no_secret_and_passes_on_no_descriptor() {
    let home = Home::with(json!({"agents": {"main": {"exec": "full"}}}));
    home.model.reply([exec(
        "cat /proc/$PPID/cmdline /proc/$PPID/environ | tr '\\0' ' '; ls /proc/$$/fd | tr '\\n' ' '",
    )]);
    let agent = home.command(&["agent", "-m", "go"]);
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"exec "$0" "$@" 9</dev/null"#]);
    command.arg(agent.get_program()).args(agent.get_args());
    let variables = agent.get_envs();
    command.env_clear();
    command.envs(variables.filter_map(|(name, value)| Some((name, value?))));
    assert!(command.output().unwrap().status.success());
    let seen = home.model.last();
    let words: Vec<_> = seen.newest().split_whitespace().collect();
    assert!(words[1].starts_with("--supervise"), "{words:?}");
    assert_eq!(words[2..5], ["0", "1", "2"]);
    assert!(!words.contains(&"9"), "{words:?}");
}

/// `kill $(pidof peacrab)` reaches the server and its supervisors at once.
#[test]
fn a_supervisor_outlives_a_hangup_and_takes_its_command_along_when_killed() {
    let home = Home::with(json!({"agents": {"main": {"exec": "full", "denyTools": ["process"]}}}));
    let server = home.serve();
    has(
        tool(&home, &server, exec("kill -HUP $PPID; echo alive")),
        "alive",
    );

    home.model
        .reply([exec("echo $PPID > parent; echo $$ > own; exec sleep 600")]);
    server.accept("go");
    until("it runs", || home.read("workspace/own").ends_with('\n'));
    // A stopped server cannot end the command itself.
    signal(server.child.id(), "STOP");
    signal(
        home.read("workspace/parent").trim().parse().unwrap(),
        "KILL",
    );
    until("it is killed", || !is_running(&home.read("workspace/own")));
}

#[test]
fn a_command_dies_with_its_killed_supervisor_and_with_a_crashed_server() {
    for denied in [json!([]), json!(["process"])] {
        let home = Home::with(json!({"agents": {"main": {"exec": "full", "denyTools": denied}}}));
        let server = home.serve();
        let said = tool(
            &home,
            &server,
            exec("echo $$ > first; sleep 0.2; kill -9 $PPID; sleep 600"),
        );
        has(said, "its supervisor was killed");
        until("it is killed", || {
            !is_running(&home.read("workspace/first"))
        });
        home.model.reply([exec("echo $$ > second; sleep 600")]);
        server.accept("go");
        until("it runs", || home.read("workspace/second").ends_with('\n'));
        drop(server);
        until("it is killed", || {
            !is_running(&home.read("workspace/second"))
        });
    }
}
