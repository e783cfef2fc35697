//! Whose stored files go when there is no room, and that none is stored for nothing.

use crate::harness::*;

const GUEST: &str = "a-chat-token-for-tests";

fn upload(session: &str, content: &str) -> Value {
    let data = base64(content.repeat(400_000).as_bytes());
    json!({"message": "here", "sessionKey": session, "respond": "final", "files": [{"name": "a.bin", "data": data}]})
}

fn has_file(home: &Home, first: u8) -> bool {
    home.files("files")
        .iter()
        .any(|path| std::fs::read(path).is_ok_and(|content| content.first() == Some(&first)))
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn what_the_owner_has_sent_outlives_tool_output_and_others_uploads() {
    let home = Home::with(json!({"limits": {"fileBytes": 1 << 20}, "chatTokens": [GUEST]}));
    let server = home.serve();
    assert_eq!(server.post("/v1/runs", upload("main", "A")).0, 200);
    for letter in ["b", "c", "d"] {
        home.write("workspace/long", letter.repeat(500_000));
        tool(&home, &server, call("read", json!({"path": "long"})));
        let (status, _) = server.call_as(
            GUEST,
            "POST",
            "/v1/runs",
            upload("main", &letter.to_uppercase()),
        );
        assert_eq!(status, 200);
    }
    assert_eq!(
        b"AbBdD".map(|first| has_file(&home, first)),
        [true, false, false, true, true]
    );
}

#[test]
fn a_queued_runs_file_stays_and_a_refused_one_is_not_stored() {
    let (home, gate) = (
        Home::with(json!({"limits": {"fileBytes": 1 << 20}})),
        Gate::default(),
    );
    let server = home.serve();
    home.model.reply([gate.step()]);
    server.accept("first");
    gate.reached();
    let mut queued = upload("main", "Q");
    queued["respond"] = json!("accepted");
    assert_eq!(server.post("/v1/runs", queued).0, 202);
    for letter in ["A", "B", "C"] {
        server.post("/v1/runs", upload("other", letter));
    }
    for letter in ["Q", "R"] {
        let mut refused = upload("main", letter);
        refused["agentId"] = json!("nobody");
        assert_eq!(server.post("/v1/runs", refused).0, 404);
    }
    assert_eq!(
        b"QRAC".map(|first| has_file(&home, first)),
        [true, false, false, true]
    );
    gate.open();
}

#[test]
fn a_file_that_was_stored_before_the_clock_was_set_is_not_taken_for_old() {
    let home = Home::new();
    let (unset, old) = (
        home.write("files/unset.txt", "x"),
        home.write("files/old.txt", "x"),
    );
    for (path, seconds) in [(&unset, 60), (&old, 1_700_000_000)] {
        let at = std::time::UNIX_EPOCH + std::time::Duration::from_secs(seconds);
        std::fs::File::open(path).unwrap().set_modified(at).unwrap();
    }
    home.serve().post("/v1/runs", upload("main", "A"));
    assert_eq!([unset.exists(), old.exists()], [true, false]);
}
