//! `peacrab backup`, and the restore as docs/install.md gives it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::harness::*;

fn back_up(home: &Home, name: &str) -> PathBuf {
    let archive = home.path.with_file_name(name);
    let output = home.cli(&["backup", archive.to_str().unwrap()]);
    assert_eq!(output.code, 0, "{}", output.err);
    archive
}

fn unpack(archive: &Path, into: &Path) {
    let script = r#"mkdir -m 700 "$1" && tar -C "$1" -xf "$0""#;
    let mut tar = Command::new("sh");
    let output = tar.args(["-c", script]).args([archive, into]).output();
    let output = output.unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

/// Another home, with a model of its own.
fn restored(archive: &Path) -> Home {
    let home = Home::new();
    fs::remove_dir_all(&home.path).unwrap();
    unpack(archive, &home.path);
    home.configure(json!({}));
    home
}

#[test]
fn a_restored_home_finishes_what_was_accepted_and_repeats_nothing() {
    let (home, gate) = (Home::new(), Gate::default());
    let server = home.serve();
    home.model.reply([text("It is done.")]);
    let finished = server.say("first");
    home.model.reply([exec("echo once >> marks")]);
    home.model.reply([gate.step(), text("never heard")]);
    let (running, queued) = (server.accept("second"), server.accept("third"));
    gate.reached();
    let job = json!({"message": "water the plants", "every": "1d"});
    assert_eq!(server.post("/v1/jobs", job).0, 200);

    let archive = back_up(&home, "a.tar");
    assert_eq!(
        archive.metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    gate.open();

    let copy = restored(&archive);
    for name in ["lock", "address", "reserve", "run", "tmp"] {
        assert!(!copy.path.join(name).exists(), "{name}");
    }
    copy.model.reply([text("Second.")]).reply([text("Third.")]);
    let again = copy.serve();
    assert_eq!(again.attach(&running).reply(), "Second.");
    assert_eq!(again.attach(&queued).reply(), "Third.");
    let id = finished.result["runId"].as_str().unwrap();
    assert_eq!(again.attach(id).reply(), "It is done.");
    assert_eq!(copy.model.requests().len(), 2);
    assert_eq!(copy.read("workspace/marks"), "once\n");
    has(again.get("/v1/jobs"), "water the plants");
}

/// The archive is read through a pipe that holds it up, so the server moves on in the middle.
#[cfg(feature = "telegram")]
#[test]
fn what_happens_while_the_archive_is_written_is_not_half_in_it() {
    use crate::telegram::{bot, message, reply};
    use std::io::Read;
    let ((home, api), gate) = (bot(json!({"previews": false})), Gate::default());
    // Its name comes before the journal's and the transcripts', and no pipe holds as much.
    home.write("agents/a-large-file", vec![b'x'; 4 << 20]);
    let server = home.serve();
    home.model.reply([gate.step(), text("From the old home.")]);
    api.push(message(1, 1, json!({"text": "hello"})));
    gate.reached();

    let mut backup = home.command(&["backup", "-"]).spawn().unwrap();
    let (mut pipe, mut bytes) = (backup.stdout.take().unwrap(), vec![0; 512]);
    pipe.read_exact(&mut bytes).unwrap();
    gate.open();
    assert_eq!(reply(&api, 1), "From the old home.");
    api.push(message(1, 1, json!({"text": "/new"})));
    reply(&api, 2);
    server.settles();
    pipe.read_to_end(&mut bytes).unwrap();
    assert_eq!(finish(backup).code, 0);
    drop(server);

    let archive = home.path.with_file_name("piped.tar");
    fs::write(&archive, bytes).unwrap();
    fs::remove_dir_all(&home.path).unwrap();
    unpack(&archive, &home.path);
    lacks(json!(home.transcript()), "From the old home.");
    home.model.reply([text("From the restored home.")]);
    let _server = home.serve();
    assert_eq!(reply(&api, 3), "From the restored home.");
    has(home.model.last().newest(), "hello");
}

#[test]
fn every_archive_of_a_busy_server_has_each_accepted_message_once() {
    let home = Home::new();
    let server = home.serve();
    let (accepted, finished) = (Mutex::new(Vec::new()), Mutex::new(BTreeSet::new()));
    let enough = AtomicBool::new(false);
    let talk = |session: usize| {
        for turn in (0..150).take_while(|_| !enough.load(SeqCst)) {
            let (key, mark) = (format!("s{session}"), format!("<{session}.{turn}>"));
            let id = server.accept(json!({"message": mark, "sessionKey": key}));
            accepted.lock().unwrap().push((id.clone(), mark.clone()));
            server.attach(&id);
            finished.lock().unwrap().insert(mark);
        }
    };
    let archives: Vec<_> = std::thread::scope(|scope| {
        (0..3).for_each(|session| drop(scope.spawn(move || talk(session))));
        let archives = (1..=5).map(|number| {
            until("more runs end", || {
                finished.lock().unwrap().len() >= 4 * number
            });
            let finished = finished.lock().unwrap().clone();
            let accepted = accepted.lock().unwrap().clone();
            (back_up(&home, &format!("{number}.tar")), accepted, finished)
        });
        let archives = archives.collect();
        enough.store(true, SeqCst);
        archives
    });
    for (archive, accepted, finished) in archives {
        let copy = restored(&archive);
        let again = copy.serve();
        again.settles();
        let files = copy.files("agents/main/sessions");
        let stored: String = files.iter().flat_map(fs::read_to_string).collect();
        for (id, mark) in accepted {
            assert_eq!(again.attach(&id).result["status"], "ok", "{mark}");
            assert_eq!(stored.matches(&mark).count(), 1, "{mark}");
        }
        let count = |part| stored.matches(part).count();
        assert_eq!(count(r#""role":"user""#), count(r#""role":"assistant""#));
        for request in copy.model.requests() {
            let mark = request.newest().lines().next().unwrap();
            assert!(!finished.contains(mark), "{mark} was run again");
        }
    }
}

#[test]
fn files_come_back_as_they_were() {
    let home = Home::new();
    let long = format!("workspace/{0}/{0}/买 \n.md", "d".repeat(120));
    home.write(&long, "deep");
    home.write("workspace/empty", "");
    home.write("workspace/block", [7; 512]);
    let script = home.write("workspace/run.sh", "#!/bin/sh");
    fs::set_permissions(&script, fs::Permissions::from_mode(0o4750)).unwrap();
    let outside = home.path.with_file_name("o".repeat(150));
    fs::write(&outside, "not the home's").unwrap();
    symlink(&outside, home.path.join("workspace/link")).unwrap();
    fs::create_dir(home.path.join("workspace/bare")).unwrap();
    let fifo = home.path.join("workspace/fifo");
    assert!(Command::new("mkfifo").arg(fifo).status().unwrap().success());

    let archive = back_up(&home, "a.tar");
    lacks(
        String::from_utf8_lossy(&fs::read(&archive).unwrap()),
        "not the home's",
    );
    let copy = restored(&archive);
    assert_eq!(copy.read(&long), "deep");
    let there = |name: &str| copy.path.join("workspace").join(name);
    assert_eq!(fs::read(there("empty")).unwrap(), b"");
    assert_eq!(fs::read(there("block")).unwrap(), [7; 512]);
    assert_eq!(there("link").read_link().unwrap(), outside);
    assert!(there("bare").is_dir());
    let mode = there("run.sh").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o7700, 0o700);
}

#[test]
fn it_overwrites_nothing_and_names_what_it_leaves_out() {
    let home = Home::new();
    let notes = home.path.with_file_name("notes");
    fs::create_dir(&notes).unwrap();
    // The variable is the server's, and not set here.
    home.configure(json!({"agents": {"main": {"workspace": notes}}, "chatTokens": ["${UNSET}"]}));
    let shelf = home.path.with_file_name("shelf");
    fs::create_dir(&shelf).unwrap();
    let output = home.cli(&["backup", shelf.to_str().unwrap(), "--json"]);
    assert_eq!(output.json()["outside"], json!([notes]));
    has(&output.err, "notes lies outside the home");

    let archive = output.json()["path"].as_str().unwrap().to_owned();
    let before = fs::read(&archive).unwrap();
    home.write("workspace/new", "more");
    let inside = home.path.join("workspace/a.tar");
    for (target, problem) in [
        (archive.as_str(), "exists already"),
        (inside.to_str().unwrap(), "cannot lie in the home"),
        (notes.to_str().unwrap(), "or a workspace"),
    ] {
        let refused = home.cli(&["backup", target]);
        assert_eq!(refused.code, 2);
        has(refused.err, problem);
    }
    assert_eq!(fs::read(&archive).unwrap(), before);
    assert_eq!(fs::read_dir(&shelf).unwrap().count(), 1);
}

#[test]
fn an_archive_that_cannot_be_finished_is_an_error() {
    let home = Home::new();
    let full = fs::File::create("/dev/full").unwrap();
    let output = finish(home.command(&["backup", "-"]).stdout(full).spawn().unwrap());
    assert_eq!(output.code, 1);
    has(output.err, "could not be finished: No space left");
}

#[test]
fn restore_gives_the_home_back_whole_at_another_path_or_changes_nothing() {
    let home = Home::new();
    let long = format!("workspace/closed/{}", "n".repeat(150));
    let closed = home.write(&long, "inside").parent().unwrap().to_owned();
    fs::set_permissions(&closed, fs::Permissions::from_mode(0o500)).unwrap();
    home.write("workspace/.npm/cached", "x");
    home.write("workspace/list.md", "beans");
    let server = home.serve();
    home.model.reply([exec("rm list.md")]);
    server.say("go");
    let archive = home.path.with_file_name("a.tar");
    has(
        home.cli(&["backup", archive.to_str().unwrap()]).out,
        "workspace/.npm",
    );
    let archive = fs::read(archive).unwrap();
    fs::set_permissions(&closed, fs::Permissions::from_mode(0o700)).unwrap();

    let other = Home::new();
    has(other.pipe(&["restore", "-"], &archive).err, "is not empty");
    fs::remove_dir_all(&other.path).unwrap();
    has(
        other
            .pipe(&["restore", "-"], &archive[..archive.len() - 1536])
            .err,
        "cut short",
    );
    assert_eq!(fs::read_dir(&other.path).unwrap().count(), 0);
    has(other.pipe(&["restore", "-"], &archive).out, "Restored");
    let closed = other.path.join("workspace/closed");
    assert_eq!(
        (
            other.read(&long).as_str(),
            closed.metadata().unwrap().permissions().mode() & 0o777
        ),
        ("inside", 0o500)
    );
    fs::set_permissions(&closed, fs::Permissions::from_mode(0o700)).unwrap();
    assert!(
        !other.path.join("workspace/.npm").exists() && !other.path.join("undo/current").exists()
    );
    if cfg!(feature = "undo") {
        has(other.cli(&["undo"]).out, "Restored list.md");
        assert_eq!(other.read("workspace/list.md"), "beans");
    }
}

#[test]
fn a_large_file_that_is_rewritten_during_its_copy_is_named_and_a_growing_log_is_not() {
    use std::io::Read;
    use std::os::unix::fs::FileExt;
    for (start, is_rewritten, code) in [
        ("log", false, 0),
        ("data", true, 1),
        ("SQLite format 3\0", false, 1),
    ] {
        let home = Home::new();
        let path = home.write("workspace/big", start.to_owned() + &"x".repeat(6 << 20));
        let mut backup = home.command(&["backup", "-"]).spawn().unwrap();
        backup
            .stdout
            .as_mut()
            .unwrap()
            .read_exact(&mut vec![0; 1 << 20])
            .unwrap();
        let file = fs::File::options().write(true).open(path).unwrap();
        file.write_all_at(b"more", file.metadata().unwrap().len())
            .unwrap();
        if is_rewritten {
            file.write_all_at(b"new", 100).unwrap();
        }
        let output = backup.wait_with_output().unwrap();
        assert_eq!(
            (
                output.status.code(),
                String::from_utf8_lossy(&output.stderr).contains("workspace/big")
            ),
            (Some(code), code == 1)
        );
    }
}

#[test]
fn a_command_that_peacrab_starts_finds_the_same_home_and_none_that_reads_makes_one() {
    let home = Home::new();
    home.write("workspace/keep", "x");
    let (server, archive) = (home.serve(), home.path.with_file_name("nightly.tar"));
    let command = format!("{} backup {}", home.program.display(), archive.display());
    let (status, job) = server.post(
        "/v1/jobs",
        json!({"message": "tell me", "every": "1d", "check": command}),
    );
    assert!(status < 300, "{job}");
    has(
        String::from_utf8_lossy(&fs::read(archive).unwrap()),
        "workspace/keep",
    );

    let missing = home.path.with_file_name("mistyped");
    for command in [
        "backup", "sessions", "status", "usage", "jobs", "trace", "skills", "undo",
    ] {
        has(
            home.cli(&["--home", missing.to_str().unwrap(), command])
                .err,
            "There is no home",
        );
    }
    assert!(!missing.exists());
}
