//! Taking a run's changes back.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::harness::*;

/// Each path below `folder` with its mode and content.
fn tree(folder: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    for path in std::fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
    {
        let stats = path.symlink_metadata().unwrap();
        let content = stats.is_file().then(|| std::fs::read(&path).unwrap());
        lines.push(format!(
            "{path:?} {:o} {:?} {:?}",
            stats.mode(),
            path.read_link().ok(),
            content.as_deref().map(String::from_utf8_lossy)
        ));
        if stats.is_dir() {
            lines.extend(tree(&path));
        }
    }
    lines.sort();
    lines
}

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
        "Removed by-command",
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
fn copies_reach_neither_the_model_nor_a_member() {
    let home =
        Home::with(json!({"people": {"kari": {"role": "member", "token": "the-token-of-kari"}}}));
    home.write("workspace/big.csv", "a,b\n".repeat(750_000));
    let server = home.serve();
    let id = work(&home, &server, [write("big.csv", "gone")]);
    assert_eq!(home.read("workspace/big.csv"), "gone");
    let log = home.path.join(format!("undo/{id}.jsonl"));
    assert!(log.exists());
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
    let request = json!({"message": format!("/undo {id}"), "respond": "final"});
    has(
        server
            .call_as("the-token-of-kari", "POST", "/v1/runs", request)
            .1,
        "No changes of a run",
    );
    has(server.say("/undo").reply(), "Restored big.csv");
    assert_eq!(home.read("workspace/big.csv").len(), 3_000_000);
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
    lacks(server.say(&format!("/undo {waiting}")).reply(), "MEMORY.md");
    assert_eq!(
        ["MEMORY.md", "SOUL.md", "real.txt"].map(|name| home.read(&format!("workspace/{name}"))),
        ["old\na fact\n", "kind", "real"]
    );
}

#[test]
fn after_random_commands_and_an_undo_the_tree_is_what_it_was() {
    const NAMES: [&str; 8] = [
        "a",
        "b",
        "d",
        "d/a",
        "d/e",
        "d/e/f",
        "'two words'",
        "\"$(printf '\\377')\"",
    ];
    const COMMANDS: [&str; 14] = [
        "echo N > A",
        "echo N >> A",
        "mkdir -p A",
        "mkdir -p d/e; echo N > A",
        "rm -r A",
        "mv A B",
        "cp -r A B",
        "ln -s A B",
        "ln A B",
        "sort A > A",
        "chmod 750 A",
        "chmod 500 A",
        ": > A",
        "[ -f A ] && touch -r A $TMPDIR/t && printf X 1<> A && touch -r $TMPDIR/t A",
    ];
    let home = Home::new();
    let (server, workspace) = (home.serve(), home.path.join("workspace"));
    server.say("hello");
    let mut seed = 0x2545_f491_4f6c_dd1d_u64;
    let mut below = |bound: usize| {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (seed >> 33) as usize % bound
    };
    let mut undone = 0;
    for round in 0..30 {
        let mut script = || {
            let mut command = || {
                COMMANDS[below(COMMANDS.len())]
                    .replace(" N ", &format!(" {} ", below(100)))
                    .replace(" A", &format!(" {}", NAMES[below(8)]))
                    .replace(" B", &format!(" {}", NAMES[below(8)]))
            };
            Vec::from_iter((0..4).map(|_| command())).join("; ") + "; true"
        };
        let (before, scripts) = (tree(&workspace), [script(), script()]);
        let id = work(
            &home,
            &server,
            [
                exec(&scripts[0]),
                write("d/e/new", &round.to_string()),
                exec(&scripts[1]),
            ],
        );
        let after = tree(&workspace);
        if before == after {
            continue;
        }
        let undo = server.say(&format!("/undo {id}"));
        assert_eq!(tree(&workspace), before, "{scripts:?}: {}", undo.result);
        server.say(&format!("/undo {}", undo.result["runId"].as_str().unwrap()));
        assert_eq!(tree(&workspace), after, "{scripts:?}");
        undone += 1;
    }
    assert!(undone > 20);
}

#[test]
fn an_emptied_workspace_comes_back_over_the_starters_and_so_do_write_dirs() {
    let home = Home::new();
    let other = home.write("../photos/a.jpg", "photo");
    home.configure(json!({"agents": {"main": {"writeDirs": [other.parent().unwrap()]}}}));
    home.write("workspace/AGENTS.md", "mine");
    home.write("workspace/memory/day.md", "a note");
    home.write("workspace/node_modules/x", "cache");
    let server = home.serve();
    work(
        &home,
        &server,
        [exec(&format!("rm -rf ./* {}", other.display()))],
    );
    server.say("What have you done?");
    lacks(server.say("/undo").reply(), "Left");
    assert_eq!(
        [
            "workspace/AGENTS.md",
            "workspace/memory/day.md",
            "../photos/a.jpg"
        ]
        .map(|name| home.read(name)),
        ["mine", "a note", "photo"]
    );
    assert!(
        !home.path.join("workspace/node_modules").exists()
            && !home.path.join("workspace/USER.md").exists()
    );
}

#[test]
fn a_file_too_large_to_copy_outlasts_rm_and_its_loss_is_said_at_once() {
    let home = Home::new();
    let film = home.write("workspace/film", "start");
    std::fs::File::options()
        .write(true)
        .open(&film)
        .unwrap()
        .set_len(40 << 20)
        .unwrap();
    let server = home.serve();
    lacks(
        tool(&home, &server, exec("mv film other; rm other")),
        "undone",
    );
    has(home.cli(&["undo"]).out, "Restored film");
    assert_eq!(film.metadata().unwrap().len(), 40 << 20);
    has(
        tool(&home, &server, exec("echo > film")),
        "cannot be undone for 1 file",
    );
}

#[test]
fn a_command_is_undone_after_a_crash_and_from_the_background() {
    for is_background in [false, true] {
        let home = Home::new();
        let (first, second) = (
            home.write("workspace/first", "1"),
            home.write("workspace/second", "2"),
        );
        let server = home.serve();
        let command = "rm first; until [ -e .cache/go ]; do sleep 0.01; done; rm second";
        home.model.reply([call(
            "exec",
            json!({"command": command, "background": is_background}),
        )]);
        let id = server.accept("go");
        until("it has begun", || !first.exists());
        if is_background {
            server.attach(&id);
        }
        drop(server);
        if is_background {
            home.write("workspace/.cache/go", "");
            until("it has ended", || !second.exists());
        }
        let server = home.serve();
        server.attach(&id);
        has(server.say(&format!("/undo {id}")).reply(), "Restored first");
        assert!(first.exists() && second.exists());
    }
}

#[test]
fn a_command_that_changes_nothing_stores_nothing_and_an_edit_by_hand_before_it_is_not_its_own() {
    let home = Home::new();
    home.write("workspace/a", "1");
    let server = home.serve();
    tool(&home, &server, exec("true"));
    let before = tree(&home.path.join("undo"));
    tool(&home, &server, exec("cat a"));
    assert_eq!(tree(&home.path.join("undo")), before);
    home.write("workspace/a", "by hand");
    work(&home, &server, [exec("touch b")]);
    lacks(server.say("/undo").reply(), "Restored");
    assert_eq!(home.read("workspace/a"), "by hand");
}

#[test]
fn what_has_only_come_into_view_is_not_removed() {
    let home = Home::new();
    home.write("workspace/.cache/models/weights", "large");
    home.write("workspace/data/CACHEDIR.TAG", "");
    let last = home
        .write("workspace/data/results", "mine")
        .metadata()
        .unwrap()
        .modified()
        .unwrap();
    let server = home.serve();
    until("they are older than the command", || {
        last.elapsed().is_ok_and(|age| age.as_millis() > 50)
    });
    work(
        &home,
        &server,
        [exec(
            "mv .cache/models models; rm data/CACHEDIR.TAG; touch new",
        )],
    );
    has(server.say("/undo").reply(), "Removed new");
    assert_eq!(
        [
            home.read("workspace/models/weights"),
            home.read("workspace/data/results")
        ],
        ["large", "mine"]
    );
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_command_in_the_background_is_not_charged_with_what_others_do() {
    const KARI: &str = "the-token-of-kari";
    let home = Home::with(json!({"people": {"kari": {"role": "member", "token": KARI}}}));
    home.write("workspace/shared/list.md", "milk\n");
    if !has_jail() {
        return;
    }
    let server = home.serve();
    let by_kari = |message: &str| {
        server
            .call_as(
                KARI,
                "POST",
                "/v1/runs",
                json!({"message": message, "respond": "final"}),
            )
            .1
    };
    let waiting = || {
        call(
            "exec",
            json!({"command": "touch made; sleep 60", "background": true}),
        )
    };
    home.model.reply([waiting()]);
    by_kari("go");
    until("it runs", || {
        home.path.join("people/kari/main/made").exists()
    });
    work(&home, &server, [exec("echo insulin >> shared/list.md")]);
    let id = work(&home, &server, [waiting()]);
    until("it runs", || home.path.join("workspace/made").exists());
    let saved = server.call_as(
        TOKEN,
        "PUT",
        "/v1/agents/main/files/page.md",
        json!({"text": "saved", "version": null}),
    );
    assert_eq!(saved.0, 200);

    lacks(by_kari("/undo"), "list.md");
    lacks(server.say(&format!("/undo {id}")).reply(), "page.md");
    assert_eq!(
        [
            home.read("workspace/shared/list.md"),
            home.read("workspace/page.md")
        ],
        ["milk\ninsulin\n", "saved"]
    );
}
