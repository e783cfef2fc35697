//! Taking a run's changes back.

use crate::harness::*;

fn write(path: &str, content: &str) -> Step {
    call("write", json!({"path": path, "content": content}))
}

fn append(path: &str, content: &str) -> Step {
    call(
        "write",
        json!({"path": path, "content": content, "append": true}),
    )
}

/// Returns the run's id.
fn work(home: &Home, server: &Server, steps: impl Into<Vec<Step>>) -> String {
    home.model.reply(steps);
    server.say("go").result["runId"]
        .as_str()
        .unwrap()
        .to_owned()
}

#[test]
fn each_kind_of_change_is_put_back_after_a_crash_and_the_model_is_told() {
    let home = Home::new();
    let large = "a line of a long log\n".repeat(150_000);
    let originals = [
        ("MEMORY.md", "Likes tea.\r\n"),
        ("SOUL.md", "Be kind."),
        ("list.txt", "\u{feff}one\n"),
        ("big.log", &large),
        ("twice.txt", "first\n"),
    ];
    originals
        .iter()
        .for_each(|(name, content)| drop(home.write(&format!("workspace/{name}"), content)));
    let server = home.serve();
    let edit = |path: &str, old: &str| {
        call(
            "edit",
            json!({"path": path, "oldText": old, "newText": "changed"}),
        )
    };
    work(
        &home,
        &server,
        [
            edit("list.txt", "one"),
            append("big.log", "more\n"),
            append("twice.txt", "second\n"),
            edit("twice.txt", "first"),
            write("new/file.txt", "new"),
            exec("echo wiped > MEMORY.md; rm SOUL.md; echo x > IDENTITY.md; touch by-command"),
        ],
    );
    server.say("You have broken it.");
    drop(server);
    let server = home.serve();
    let said = server.say("/undo").reply().to_owned();
    for part in [
        "Restored MEMORY.md",
        "Removed new/file.txt",
        "Removed IDENTITY.md",
        "Cannot undo",
        "touch by-command",
    ] {
        has(&said, part);
    }
    assert!(
        originals
            .iter()
            .all(|(name, content)| home.read(&format!("workspace/{name}")) == *content)
    );
    assert!(!home.path.join("workspace/new/file.txt").exists());
    server.say("And now?");
    has(home.model.last().raw, "The user has undone a change");
    has(server.say("/undo").error().1, "nothing to undo");
}

#[test]
fn a_later_change_is_never_overwritten_and_runs_are_undone_from_the_last() {
    let home = Home::new();
    let server = home.serve();
    let first = work(&home, &server, [write("a", "1")]);
    work(&home, &server, [write("a", "2"), write("b", "2")]);
    work(&home, &server, [exec("true")]);
    home.write("workspace/b", "mine");
    let early = home.cli(&["undo", &first]);
    assert_eq!((early.code, home.read("workspace/a").as_str()), (1, "2"));
    has(server.say("/undo").reply(), "Nothing was changed");
    drop(server);
    has(
        home.cli(&["undo"]).out,
        "Left b as it is: something else has changed it since",
    );
    assert_eq!(
        [home.read("workspace/a"), home.read("workspace/b")],
        ["1", "mine"]
    );
    has(home.cli(&["undo", &first]).out, "Removed a");
}

#[test]
fn copies_are_bounded_and_reach_neither_the_model_nor_a_member() {
    let home =
        Home::with(json!({"people": {"kari": {"role": "member", "token": "the-token-of-kari"}}}));
    let names: Vec<_> = (0..8).map(|number| format!("{number}.txt")).collect();
    names.iter().for_each(|name| {
        drop(home.write(&format!("workspace/{name}"), "x".repeat(2_000_000) + "end"))
    });
    let server = home.serve();
    let id = work(
        &home,
        &server,
        Vec::from_iter(names.iter().map(|name| {
            call(
                "edit",
                json!({"path": name, "oldText": "end", "newText": "new"}),
            )
        })),
    );
    let log = &home.files("undo")[0];
    assert!(log.metadata().unwrap().len() <= 16 << 20);
    lacks(
        tool(&home, &server, call("read", json!({"path": log}))),
        "runId",
    );
    if has_jail() {
        lacks(
            tool(
                &home,
                &server,
                exec(&format!("head -c 99 {}", log.display())),
            ),
            "runId",
        );
    }
    has(
        server
            .call_as(
                "the-token-of-kari",
                "POST",
                "/v1/runs",
                json!({"message": format!("/undo {id}"), "respond": "final"}),
            )
            .1,
        "No changes of a run",
    );
    let said = server.say("/undo").reply().to_owned();
    has(&said, "Restored 5.txt");
    has(&said, "Left 7.txt as it is: it was too large");
}

#[test]
fn undoing_a_command_costs_neither_another_runs_fact_nor_a_file_behind_a_link() {
    let home = Home::new();
    home.write("workspace/MEMORY.md", "old\n");
    home.write("workspace/SOUL.md", "kind");
    home.write("workspace/real.txt", "real");
    let server = home.serve();
    home.model.reply([exec(
        "ln -sf real.txt SOUL.md; until [ -e go ]; do sleep 0.02; done",
    )]);
    let waiting = server.accept("go");
    until("the command runs", || {
        home.path.join("workspace/SOUL.md").is_symlink()
    });
    tool(&home, &server, append("MEMORY.md", "a fact\n"));
    home.write("workspace/go", "");
    server.attach(&waiting);
    has(server.say("/undo").reply(), "Left MEMORY.md as it is");
    assert_eq!(
        ["MEMORY.md", "SOUL.md", "real.txt"].map(|name| home.read(&format!("workspace/{name}"))),
        ["old\na fact\n", "kind", "real"]
    );
}
