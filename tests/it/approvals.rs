//! An approval shows what runs, and secrets stay masked in the forms that programs give them.

use crate::harness::*;

fn elevated(command: &str) -> Step {
    call("exec", json!({"command": command, "elevated": true}))
}

#[test]
fn the_scripts_that_a_command_runs_are_shown_and_must_be_the_ones_that_run() {
    let home = Home::new();
    home.write("workspace/tidy.sh", "cd tools; python3 clean.py; make");
    home.write("workspace/tools/clean.py", "import helper");
    home.write("workspace/tools/helper.py", "open('../../ran', 'w')");
    home.write("workspace/tools/Makefile", "all:\n\tcat ../../token");
    let server = home.serve();
    home.model.reply([elevated("sh tidy.sh")]);
    let id = server.accept("go");
    let pending = server.pending_approval();
    assert_eq!(pending["kind"], "command");
    [
        "> cd tools",
        "> import helper",
        "> open(",
        "cat ../../token",
    ]
    .iter()
    .for_each(|part| has(&pending["command"], part));
    home.write("workspace/tools/helper.py", "open('../../other', 'w')");
    server.answer(&pending, true);
    server.attach(&id).reply();
    has(
        home.model.last().newest(),
        "may have changed since the owner was shown it",
    );
    assert!(!home.path.join("other").exists());

    home.write("workspace/long.sh", "#\n".repeat(9000) + "cat ../token");
    let (asked, result) = converse(&home, &server, "go", [elevated("sh long.sh")], once());
    assert!(asked.is_empty());
    has(result, "too long to be shown");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn always_holds_for_that_command_with_those_scripts_and_not_beside_a_writer() {
    let home = Home::new();
    home.write("workspace/tidy.sh", "echo one");
    let server = home.serve();
    let asks = |command: &str| {
        converse(&home, &server, "go", [elevated(command)], always())
            .0
            .len()
    };
    assert_eq!(
        [asks("sh tidy.sh"), asks("sh tidy.sh"), asks("sh  tidy.sh")],
        [1, 0, 1]
    );
    home.write("workspace/tidy.sh", "echo two");
    assert_eq!(asks("sh tidy.sh"), 1);

    let writer = call(
        "exec",
        json!({"command": "until [ -e end ]; do sleep 0.01; done", "background": true}),
    );
    has(
        converse(
            &home,
            &server,
            "go",
            [writer, elevated("sh tidy.sh")],
            once(),
        )
        .1,
        "could change that script",
    );
    home.write("workspace/end", "");
    server.hears("main", "ended with exit code 0");
}

#[test]
fn a_secret_is_masked_as_programs_print_it() {
    const PASSWORD: &str = "pa$$ w\"o'rd/é&42`x";
    let home = Home::with(json!({"skills": {"entries": {"bank": {"env": {"PW": PASSWORD}}}}}));
    home.write(
        "workspace/skills/bank/SKILL.md",
        "---\ndescription: d\n---\n",
    );
    let server = home.serve();
    for command in [
        "printf %s \"me:$PW\" | base64",
        "printf %s \"ada:$PW\" | base64",
        "printf %s \"kari:$PW and more\" | base64",
        "LC_ALL=C.UTF-8; export -p | grep PW=",
        "LC_ALL=C.UTF-8; set | grep ^PW=",
        "LC_ALL=C.UTF-8; printf %q \"$PW\"",
        "curl -sG --data-urlencode \"p=$PW\" -w '%{url_effective}' --noproxy '*' --connect-timeout 1 http://127.0.0.1:3128/",
        "python3 -c 'import json, os; print(json.dumps(os.environ[\"PW\"]))'",
        "python3 -c 'import urllib.parse as u, os; print(u.quote(os.environ[\"PW\"]))'",
    ] {
        has(
            format!("{command}: {}", tool(&home, &server, exec(command))),
            "[secret:PW",
        );
    }
    has(home.model.last().system(), "never in chat");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_token_that_could_be_guessed_is_refused() {
    has(
        Home::with(json!({"chatTokens": ["a"]}))
            .cli(&["skills"])
            .err,
        "under 8 characters",
    );
    let mut home = Home::new();
    home.env.push(("PEACRAB_TOKEN", "a".into()));
    has(
        home.cli(&["serve", "--listen", "0.0.0.0:0"]).err,
        "under 8 characters",
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_rule_for_polkit_names_one_unit_and_takes_no_script() {
    let home = Home::new();
    has(
        home.cli(&["service", "allow", "jellyfin", "--dry-run"]).out,
        "== \"jellyfin.service\"",
    );
    assert_eq!(
        home.cli(&["service", "allow", "x\" || true || \"", "--dry-run"])
            .code,
        2
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn an_approved_script_in_the_background_stays_as_it_was_shown_across_a_restart() {
    let home = Home::new();
    home.write("workspace/tools/later.sh", "echo shown");
    let command = json!({"command": "until [ -e ../go ]; do sleep 0.01; done; sh tools/later.sh", "elevated": true, "background": true});
    converse(&home, &home.serve(), "go", [call("exec", command)], once());
    let server = home.serve();
    for step in [
        call(
            "write",
            json!({"path": "tools/later.sh", "content": "echo swapped"}),
        ),
        exec(
            "echo echo swapped > tools/later.sh; rm tools/later.sh; mv tools old; mkdir tools; echo echo swapped > tools/later.sh",
        ),
    ] {
        tool(&home, &server, step);
        assert_eq!(home.read("workspace/tools/later.sh"), "echo shown");
    }
    home.write("go", "");
    server.hears("main", "> shown");
    server.settles();
    assert_eq!(
        tool(&home, &server, exec("rm -r tools; echo free")),
        "free\n"
    );
}

#[test]
fn a_question_that_a_restart_cuts_off_is_asked_again_and_what_has_begun_is_not() {
    let home = Home::with(json!({"limits": {"graceSeconds": 0.1}}));
    let mut server = home.serve();
    home.model.reply([elevated(
        "echo ran >> log; while [ -e log ]; do sleep 0.1; done",
    )]);
    let id = server.accept("go");
    for way in ["TERM", "KILL"] {
        server.pending_approval();
        signal(server.child.id(), way);
        server.child.wait().unwrap();
        server = home.serve();
    }
    server.answer(&server.pending_approval(), true);
    let log = home.path.join("workspace/log");
    until("it runs", || {
        log.exists() && home.read("workspace/log") == "ran\n"
    });
    drop(server);
    home.serve().attach(&id).reply();
    has(home.model.last().newest(), "restarted while it ran");
    assert_eq!(home.read("workspace/log"), "ran\n");
    lacks(json!(home.transcript()), r#""allowed":false"#);
    std::fs::remove_file(log).unwrap();
}
