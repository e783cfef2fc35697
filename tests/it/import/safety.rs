//! What an import must never do, whatever it meets.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use super::*;

fn lived_in() -> Mover {
    let mover = Mover::new(json!({}));
    mover.write("workspace/memory/2026-01-01.md", "It snowed.");
    mover.write(
        "cron/jobs.json",
        json!({"jobs": [job("one", daily()), job("two", daily())]}),
    );
    mover.converse("agent:main:main", json!({}), &exchange("about walruses"));
    mover.converse("agent:main:other", json!({}), &exchange("about herons"));
    mover
}

#[test]
fn a_second_run_changes_nothing_and_revives_nothing() {
    let mover = lived_in();
    mover.import();
    let first = tree(&mover.home.path);
    mover.import();
    assert!(tree(&mover.home.path) == first);

    let id = mover.jobs()[0]["id"].as_str().unwrap().to_owned();
    assert_eq!(mover.home.cli(&["jobs", "remove", &id]).code, 0);
    assert_eq!(mover.home.cli(&["sessions", "delete", "other"]).code, 0);
    fs::remove_dir_all(mover.home.path.join("workspace/memory")).unwrap();
    mover.home.write("workspace/SOUL.md", "You are Nip.");
    mover
        .home
        .write("config.json", mover.home.read("config.json") + "// mine");
    let edited = tree(&mover.home.path);
    mover.import();
    assert!(tree(&mover.home.path) == edited);

    mover.write("workspace/memory/2026-02-02.md", "It thawed.");
    mover.import();
    assert_eq!(mover.home.files("workspace/memory").len(), 1);
    assert_eq!(
        mover.home.read("workspace/memory/2026-02-02.md"),
        "It thawed."
    );
}

#[test]
fn a_home_that_is_in_use_keeps_all_that_it_has() {
    let mover = lived_in();
    mover.home.configure(json!({}));
    mover.home.write("workspace/SOUL.md", "You are Nip.");
    let elsewhere = mover.source.with_file_name("elsewhere");
    fs::create_dir(&elsewhere).unwrap();
    symlink(&elsewhere, mover.home.path.join("workspace/memory")).unwrap();
    mover.prompt_in("main");
    let server = mover.home.serve();
    has(mover.try_import().err, "A server is running");
    drop(server);

    let before = tree(&mover.home.path);
    let report = mover.import();
    let after = tree(&mover.home.path);
    before
        .iter()
        .for_each(|(path, content)| assert!(after[path] == *content, "{path:?}"));
    assert!(tree(&elsewhere).is_empty());
    has(&report, "SOUL.md");
    has(&report, "config.imported.json over config.json");
    has(mover.home.read("config.imported.json"), KEY);
    assert_eq!(
        mover
            .jobs()
            .iter()
            .map(|job| &job["paused"])
            .collect::<Vec<_>>(),
        [true, true]
    );
    lacks(mover.prompt_in("main"), "walruses");
    has(
        mover.home.cli(&["sessions", "search", "walruses"]).out,
        "about walruses",
    );
}

/// It is killed just before its first rename, then its second, and so on.
#[test]
fn a_kill_at_any_step_leaves_a_home_that_works() {
    let Some(strace) = program("strace") else {
        return;
    };
    let mover = lived_in();
    let lasting = || {
        let mut files = tree(&mover.home.path);
        files.retain(|path, _| {
            path.starts_with("workspace")
                || path.starts_with("agents")
                || path.ends_with("config.json")
        });
        files
    };
    mover.import();
    let whole = lasting();
    for step in 1.. {
        fs::remove_dir_all(&mover.home.path).unwrap();
        let import = mover.home.command(&["import", "openclaw"]);
        let mut traced = Command::new(&strace);
        traced.env_clear().envs(
            import
                .get_envs()
                .filter_map(|(name, value)| Some((name, value?))),
        );
        traced.args([
            "-o",
            "/dev/null",
            "-e",
            &format!("inject=/^rename:signal=KILL:when={step}"),
        ]);
        let output = traced
            .arg(import.get_program())
            .args(import.get_args())
            .output()
            .unwrap();
        if output.status.success() {
            assert!(step > 8, "{step}");
            break;
        }
        assert_eq!(output.status.code(), None, "{output:?}");
        assert_eq!(mover.home.cli(&["sessions", "list"]).code, 0);
        assert!(mover.jobs().is_empty() || mover.config().is_object());
        mover.import();
        assert!(lasting() == whole, "after a kill at step {step}");
        assert_eq!(
            mover
                .jobs()
                .iter()
                .map(|job| &job["paused"])
                .collect::<Vec<_>>(),
            [false, false]
        );
    }
}

#[test]
fn no_link_or_name_leads_out() {
    let mover = Mover::new(json!({"agents": {"list": [
        {"id": "main"}, {"id": "../up", "workspace": "~/.openclaw/workspace/inner"}, {"id": "wide", "workspace": "~"},
    ]}}));
    let workspace = mover.source.join("workspace");
    symlink("../openclaw.json", workspace.join("keys")).unwrap();
    let script = mover.write("workspace/bin/run", "#!/bin/sh");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o4755)).unwrap();
    symlink(workspace.join("SOUL.md"), workspace.join("bin/soul")).unwrap();
    mover.write("workspace/inner/USER.md", "Another's.");
    mover.write("../AGENTS.md", "Wide.");
    mover.write("../.ssh/id", "private");
    let escaping =
        json!({"agent:main:main": {"sessionId": "s", "sessionFile": "../../../elsewhere.jsonl"}});
    mover.write("agents/main/sessions/sessions.json", escaping);
    mover.write("elsewhere.jsonl", &exchange("not a transcript")[0]);
    let named = job(&format!("\u{1b}[2J\n{KEY}"), daily());
    mover.write("cron/jobs.json", json!({"jobs": [named]}));
    let report = mover.import();
    lacks(&report, "\u{1b}");
    has(&report, "(keys): they are links that lead out of it");

    fs::remove_dir_all(&mover.source).unwrap();
    let mut files = tree(&mover.home.path);
    files.retain(|path, content| {
        path.starts_with("agents")
            || path.to_string_lossy().starts_with("workspace") && !content.is_empty()
    });
    let expected = [
        "workspace/SOUL.md",
        "workspace/bin/run",
        "workspace/bin/soul",
        "workspace----up/USER.md",
        "workspace-wide/AGENTS.md",
    ];
    assert_eq!(files.keys().collect::<Vec<_>>(), expected.map(Path::new));
    let mode = |name| {
        mover
            .home
            .path
            .join(name)
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o7777
    };
    assert_eq!(
        (mode("workspace/bin/run"), mode("config.json")),
        (0o700, 0o600)
    );
}

#[test]
fn a_source_that_cannot_be_trusted_to_be_whole_is_refused() {
    let cases = [
        ("{ tools: { deny: ['exec' }", "line 1"),
        (
            "{ tools: { $include: 'gone.json' } }",
            "gone.json is missing",
        ),
        ("{ $include: 'openclaw.json' }", "include itself"),
        ("[]", "should hold an object"),
    ];
    for (config, problem) in cases {
        let mover = lived_in();
        mover.write("openclaw.json", config);
        let refused = mover.try_import();
        assert_eq!(refused.code, 2);
        has(refused.err, problem);
        assert_eq!(
            tree(&mover.home.path).keys().collect::<Vec<_>>(),
            [Path::new("lock")]
        );
    }
    let mover = lived_in();
    let (before, inside) = (tree(&mover.source), mover.source.join("ours"));
    for (flag, path, problem) in [
        ("--home", &inside, "cannot lie in OpenClaw's"),
        ("--from", &inside, "no openclaw.json"),
    ] {
        has(
            mover
                .home
                .cli(&["import", "openclaw", flag, path.to_str().unwrap()])
                .err,
            problem,
        );
    }
    assert!(tree(&mover.source) == before);
}
