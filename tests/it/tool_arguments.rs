//! Every argument is honoured or refused, and each failure has words for both of its readers.

use crate::harness::*;

#[test]
fn what_is_asked_for_is_done() {
    let mut home = Home::new();
    home.env.push(("HOME", home.path.display().to_string()));
    [
        ("MEMORY.md", "old\n"),
        ("draft.txt", "root"),
        ("o'ld/draft.txt", "old"),
    ]
    .into_iter()
    .for_each(|(name, text)| drop(home.write(&format!("workspace/{name}"), text)));
    let server = home.serve();
    let run = |name, arguments| tool(&home, &server, call(name, arguments));
    has(
        run(
            "write",
            json!({"path": "MEMORY.md", "content": "new\n", "append": "True"}),
        ),
        "Appended",
    );
    assert_eq!(home.read("workspace/MEMORY.md"), "old\nnew\n");
    run("exec", json!({"cmd": "rm draft.txt", "workdir": "o'ld"}));
    assert_eq!(
        (
            home.read("workspace/draft.txt"),
            home.files("workspace/o'ld").len()
        ),
        ("root".into(), 0)
    );
    has(
        run(
            "exec",
            json!({"command": "true\nrm draft.txt", "cwd": "missing"}),
        ),
        "No such file",
    );
    assert_eq!(
        run(
            "exec",
            json!({"command": "echo \"$A$N\"", "env": {"A": "it's $x", "N": 1}, "background": false, "pty": null})
        ),
        "it's $x1\n"
    );
    assert_eq!(
        run(
            "read",
            json!({"path": ["draft.txt"], "offset": 1.0, "limit": ""})
        ),
        "root"
    );
    assert_eq!(
        run("read", json!({"path": "~/workspace/draft.txt"})),
        "root"
    );
    assert_eq!(
        run(
            "read",
            json!({"path": format!("file://{}/workspace/draft%2etxt", home.path.display())})
        ),
        "root"
    );
    for (path, content, stored) in [
        ("n", json!(12), "12"),
        ("a.json", json!([1, 2]), "[1,2]"),
        ("o", json!({"a": 1}), r#"{"a":1}"#),
    ] {
        run("write", json!({"path": path, "content": content}));
        assert_eq!(home.read(&format!("workspace/{path}")), stored);
    }
    run(
        "edit",
        json!({"path": "draft.txt", "edits": r#"{"old_string": "o", "new_string": 0, "replace_all": 1}"#}),
    );
    assert_eq!(home.read("workspace/draft.txt"), "r00t");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn the_rest_is_refused_by_name_and_nothing_is_done() {
    let home = Home::new();
    home.write("workspace/f", "kept");
    let server = home.serve();
    let write = |path: &str| ("write", json!({"path": path, "content": "x"}));
    for ((name, arguments), said) in [
        (
            ("write", json!({"path": "f", "content": "x", "mode": "a"})),
            "no argument `mode`",
        ),
        (
            (
                "write",
                json!({"path": "f", "content": "x", "append": "perhaps"}),
            ),
            "`append` must be given as true or false",
        ),
        (
            (
                "write",
                json!({"path": "g", "file_path": "f", "content": "x"}),
            ),
            "`path` is given twice",
        ),
        (
            ("write", json!({"path": "f", "content": ["a", "b"]})),
            "could be lines or JSON",
        ),
        (
            (
                "edit",
                json!({"path": "f", "edits": [{"oldText": "k", "newText": "x", "regex": true}]}),
            ),
            "no argument `edits[0].regex`",
        ),
        (
            ("edit", json!({"path": "f", "oldText": "kept"})),
            "given together",
        ),
        (
            ("exec", json!({"command": "rm f", "timeoutSeconds": 900})),
            "limit of 120 seconds",
        ),
        (
            ("exec", json!({"command": "rm f", "host": "node"})),
            "`host`",
        ),
        (
            ("exec", json!({"command": ["rm", "f"]})),
            "`command` must be given as text",
        ),
        (
            ("exec", json!({"command": "rm f", "env": {"A=1; B": ""}})),
            "no name for a variable",
        ),
        (
            ("read", json!({"path": "f", "offset": -1})),
            "`offset` must be at least 0",
        ),
        (
            ("read", json!({"path": "f", "limit": 1.5})),
            "a whole number",
        ),
        (
            ("web_fetch", json!({"url": "x", "method": "POST"})),
            "`method` and `body` are for services only",
        ),
        (write("$HOME/x"), "variable"),
        (write("~ada/x"), "only a shell knows"),
        (write("C:\\x"), "backslash"),
        (write("*.txt"), "pattern"),
        (write("d/"), "names a folder"),
        (write("\"x\""), "in quotes"),
        (write("https://example.org/x"), "web address"),
    ] {
        has(tool(&home, &server, call(name, arguments)), said);
    }
    assert_eq!(
        (
            home.read("workspace/f").as_str(),
            home.files("workspace").len()
        ),
        ("kept", 1)
    );

    for (arguments, said) in [
        (
            json!({"action": "add", "at": "1h", "message": "m", "to": "session:other"}),
            "`to` cannot be another chat",
        ),
        (
            json!({"action": "add", "at": "1h", "message": "m", "wakeMode": "now"}),
            "no argument `wakeMode`",
        ),
        (
            json!({"action": "list", "message": "m"}),
            "`message` does not go with",
        ),
        (json!({"action": "wake", "id": "1"}), "must be one of"),
        (
            json!({"action": "Add", "at": "1h", "every": "", "message": "m", "to": "session:page"}),
            "Added",
        ),
    ] {
        home.model.reply([call("cron", arguments)]);
        server.run(json!({"message": "go", "sessionKey": "page", "channel": {"name": "web"}}));
        has(home.model.last().newest(), said);
    }
    assert_eq!(server.get("/v1/jobs")["items"].as_array().unwrap().len(), 1);
}

#[test]
fn an_approval_shows_the_folder_and_the_variables_and_a_listed_command_takes_neither() {
    let home = Home::with(json!({"agents": {"main": {"exec": "ask", "allowCommands": ["make"]}}}));
    let server = home.serve();
    home.model.reply([call(
        "exec",
        json!({"command": "make", "workdir": "d", "env": {"PATH": "."}}),
    )]);
    server.accept("go");
    let shown = format!(
        "cd '{}/workspace/d' || exit\nexport PATH='.' || exit\nmake",
        home.path.display()
    );
    assert_eq!(server.pending_approval()["command"], shown);
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn the_model_is_told_the_way_that_works_and_a_person_plain_words() {
    if !has_jail() {
        return;
    }
    let home = Home::with(
        json!({"agents": {"main": {"readDirs": ["/usr/share"], "allowCommands": ["systemctl restart x"]}}}),
    );
    let server = home.serve();
    let outside = tool(&home, &server, call("read", json!({"path": "/etc/passwd"})));
    ["elevated: true", "/usr/share"]
        .iter()
        .for_each(|part| has(&outside, part));
    [
        "/usr/share",
        "systemctl restart x",
        "writes only the workspace",
    ]
    .iter()
    .for_each(|part| has(&home.model.last().json["tools"], part));
    let login = tool(&home, &server, exec("echo no oauth token found; exit 1"));
    ["HOME is the workspace", "skills.entries"]
        .iter()
        .for_each(|part| has(&login, part));

    home.model.reply([
        exec("true"),
        call("read", json!({"path": "/etc/passwd"})),
        call("read", json!({"path": "none"})),
    ]);
    let result = server
        .run(json!({"message": "go", "sessionKey": "g", "channel": {"name": "c", "group": true}}))
        .result;
    let lines = [
        "✗ exec true: there is no tool `exec` here. Asking again may help, with more detail.",
        "✗ read /etc/passwd: it is outside the workspace and the readable folders. Asking again will not help until this is allowed.",
        "✗ read none: there is no such file. Asking again may help, with more detail.",
    ];
    assert_eq!(result["text"], lines.join("\n") + "\n\nok");
    has(
        home.model.last().raw,
        "Use one of these: read, write, edit, web_fetch.",
    );
    lacks(home.model.last().raw, "elevated");
}
