//! The current form of a home, with its state in SQLite.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::*;

/// Leaves all in the write-ahead log, as OpenClaw does.
fn write_database(path: &Path, script: &str) -> Option<()> {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let python = "import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.executescript('PRAGMA journal_mode = WAL;' + sys.argv[2])
os._exit(0)";
    let mut command = Command::new(program("python3")?);
    assert!(
        command
            .args(["-c", python])
            .arg(path)
            .arg(script)
            .status()
            .unwrap()
            .success()
    );
    Some(())
}

/// A zstd frame with one block that is stored as it is.
fn frame(text: &str) -> String {
    let block = ((text.len() as u32) << 3 | 1).to_le_bytes();
    let bytes = [b"\x28\xb5\x2f\xfd\x00\x00", &block[..3], text.as_bytes()].concat();
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn current_home() -> Option<Mover> {
    let stored = json!({"source": "store", "provider": "default", "id": "GROQ"});
    let mover = Mover::new(json!({
        "agents": {"entries": {"main": {}}},
        "models": {"providers": {"groq": {"apiKey": stored}}},
        "channels": {"telegram": {"botToken": "1:bot-never-shown", "apiRoot": "http://127.0.0.1:9"}},
    }));
    let profiles = json!({"profiles": {"d": {"type": "api_key", "provider": "deepseek", "key": "db-never-shown"}}});
    let beat = json!({"id": "beat", "name": "heartbeat-main", "declarationKey": "heartbeat:main"});
    let state = format!(
        "CREATE TABLE config_machine_state (state_key, value_json);
         INSERT INTO config_machine_state VALUES ('authProfiles.store', '{profiles}');
         CREATE TABLE cron_jobs (more, job_json);
         INSERT INTO cron_jobs VALUES (1, '{beat}'), (2, '{}');
         CREATE TABLE cron_job_scratch (job_id, content);
         INSERT INTO cron_job_scratch VALUES ('beat', '- Water the plants.');
         CREATE TABLE secret_store_entries (name, value, deleted_at_ms);
         INSERT INTO secret_store_entries VALUES ('GROQ', 'stale', 1), ('GROQ', 'groq-never-shown', NULL);
         CREATE TABLE exec_approvals_config (raw_json);
         INSERT INTO exec_approvals_config VALUES ('{{\"defaults\": {{\"security\": \"deny\"}}}}');
         CREATE TABLE channel_pairing_allow_entries (channel_key, account_id, entry);
         INSERT INTO channel_pairing_allow_entries VALUES ('telegram', 'default', '7'), ('telegram', 'other', '8');",
        job("stored", daily())
    );
    write_database(&mover.source.join("state/openclaw.sqlite"), &state)?;
    let agent = format!(
        "CREATE TABLE session_nodes (session_key, current_session_id);
         INSERT INTO session_nodes VALUES ('agent:main:main', 'it''s');
         CREATE TABLE transcript_events (session_id, seq, event_json, event_zstd);
         INSERT INTO transcript_events VALUES
           ('it''s', 3, NULL, x'{}'), ('it''s', 1, '{}', NULL), ('it''s', 2, NULL, x'{}');",
        frame(&said("c", "b", "user", "packed again").to_string()),
        said("a", "", "user", "plain, 蟹\nand more"),
        frame(&said("b", "a", "assistant", "packed once").to_string()),
    );
    write_database(
        &mover.source.join("agents/main/agent/openclaw-agent.sqlite"),
        &agent,
    )?;
    mover.write(
        "cron/jobs.json.migrated",
        json!({"jobs": [job("stale", daily())]}),
    );
    Some(mover)
}

/// Leaves only these programs on the PATH.
fn only(mover: &mut Mover, names: &[&str]) -> Option<()> {
    let folder = mover
        .source
        .with_file_name(format!("bin-{}", names.join("-")));
    fs::create_dir(&folder).unwrap();
    for name in names {
        symlink(program(name)?, folder.join(name)).unwrap();
    }
    mover.home.env.push(("PATH", folder.display().to_string()));
    Some(())
}

#[test]
fn either_program_reads_all_of_it() {
    for programs in [&["sqlite3", "zstd"][..], &["python3"]] {
        let Some(mut mover) = current_home() else {
            return;
        };
        let Some(()) = only(&mut mover, programs) else {
            continue;
        };
        let before = tree(&mover.source);
        has(mover.import(), "Jobs (heartbeat-main)");
        assert!(tree(&mover.source) == before);
        assert!(!mover.home.path.join("tmp").exists());
        let config = mover.config();
        assert_eq!(config["providers"]["deepseek"]["apiKey"], "db-never-shown");
        assert_eq!(config["providers"]["groq"]["apiKey"], "groq-never-shown");
        assert_eq!(config["agents"]["main"]["exec"], "off");
        if cfg!(feature = "telegram") {
            assert_eq!(config["telegram"]["allowFrom"], json!(["7"]));
            assert_eq!(config["heartbeat"]["to"], "telegram:7");
        }
        assert_eq!(
            mover.home.read("workspace/HEARTBEAT.md"),
            "- Water the plants."
        );
        assert_eq!(
            mover
                .jobs()
                .iter()
                .map(|job| &job["message"])
                .collect::<Vec<_>>(),
            ["stored"]
        );
        mover.prompt_in("main");
        let request = mover.home.model.last();
        let text = |at: usize| request.messages()[at]["content"].as_str().unwrap();
        assert_eq!((text(1), text(2)), ("plain, 蟹\nand more", "packed once"));
        has(text(3), "packed again");
    }
}

#[test]
fn a_missing_program_is_named_and_a_later_run_finishes() {
    let Some(mut mover) = current_home() else {
        return;
    };
    only(&mut mover, &[]);
    let refused = mover.try_import();
    assert_eq!(refused.code, 1);
    has(
        refused.err,
        "sqlite3 is not installed, and python3 is not installed",
    );
    // The database holds limits too, so no config is made without it.
    assert_eq!(mover.home.read("config.json"), "");

    let Some(()) = only(&mut mover, &["sqlite3"]) else {
        return;
    };
    let partial = mover.try_import();
    assert_eq!(partial.code, 1);
    has(partial.out, "Install zstd");
    only(&mut mover, &["python3"]);
    has(mover.import(), "1 conversation of main, with 3 messages");
    assert_eq!(mover.jobs().len(), 1);
}

#[test]
fn a_dry_run_leaves_nothing_anywhere() {
    let Some(mut mover) = current_home() else {
        return;
    };
    let everything = mover.home.path.parent().unwrap().to_owned();
    mover
        .home
        .env
        .push(("TMPDIR", everything.display().to_string()));
    let before = tree(&everything);
    let dry = mover
        .home
        .cli(&["import", "openclaw", "--dry-run", "--json"])
        .json();
    assert!(tree(&everything) == before);
    let real = mover.home.cli(&["import", "openclaw", "--json"]).json();
    for list in ["brought", "left", "notes"] {
        assert_eq!(dry[list], real[list]);
    }
    has(&dry["brought"], "with 3 messages");
}
