//! Stopping, queue modes, slow clients and shutdown.

use std::io::Write;

use crate::harness::*;

/// `timeout` leaves the process group that it was started in.
const LONG_TOOL: &str = "timeout 600 sleep 600 & echo $! > pid; wait";

pub fn tool_pid(home: &Home) -> String {
    until("the tool has started", || {
        home.read("workspace/pid").ends_with('\n')
    });
    home.read("workspace/pid")
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn a_run_is_stopped_wherever_it_is() {
    let home = Home::with(json!({"limits": {"modelCalls": 1}}));
    let server = home.serve();
    let abort = |id: &str| {
        server.post(&format!("/v1/runs/{id}/abort"), Value::Null);
        assert_eq!(server.attach(id).result["status"], "aborted");
    };
    let wait_for = |id: &str, stream: &str| {
        server
            .events("GET", &format!("/v1/runs/{id}/events"), Value::Null)
            .find(|e| e["stream"] == stream)
            .unwrap()
    };

    let (silent, closed) = (Gate::default(), Gate::default());
    silent.open();
    home.model
        .reply([silent.step(), Step::Hang(closed.clone())]);
    let running = server.accept("in prefill");
    silent.reached();
    abort(&server.accept("queued in the session"));
    let pooled = server.accept(json!({"message": "queued in the pool", "sessionKey": "other"}));
    until("it waits for the pool", || {
        server.get("/v1/status")["pool"]["waiting"] == 1
    });
    abort(&pooled);
    abort(&running);
    closed.reached();

    home.model.reply([
        text("half a "),
        text("reply NO"),
        Step::Hang(Gate::default()),
    ]);
    let streaming = server.accept("mid-stream");
    wait_for(&streaming, "text");
    abort(&streaming);

    home.model
        .reply([Step::Http(429, "Retry-After: 59\r\n", String::new())]);
    let backing_off = server.accept("in back-off");
    wait_for(&backing_off, "notice");
    abort(&backing_off);

    home.model.reply([exec(LONG_TOOL), exec("touch second")]);
    let (executing, queued) = (server.accept("in exec"), server.accept("behind it"));
    let pid = tool_pid(&home);
    assert_eq!(server.say("/stop").reply(), "Stopped 2 runs.");
    [executing, queued]
        .iter()
        .for_each(|id| assert_eq!(server.attach(id).result["status"], "aborted"));
    until("the child is dead", || !home.is_running(&pid));
    assert!(!home.path.join("workspace/second").exists());

    let summarising = Gate::default();
    home.model.reply([summarising.step(), text("never")]);
    let compacting = server.accept("/compact");
    summarising.reached();
    abort(&compacting);

    assert_eq!(server.say("still there?").reply(), "ok");
    ["half a", "queued in", "behind it"]
        .into_iter()
        .for_each(|part| lacks(home.model.last().raw, part));
}

#[test]
fn run_seconds_is_enforced() {
    let home = Home::with(json!({"limits": {"runSeconds": 0.5}}));
    home.model.reply([exec("sleep 600")]);
    assert_eq!(home.serve().say("go").error().0, "timeout");
}

#[test]
fn a_tool_holds_no_pool_slot() {
    let home = Home::with(json!({"limits": {"modelCalls": 1}}));
    home.model.reply([exec(LONG_TOOL)]);
    let server = home.serve();
    server.accept("slow");
    tool_pid(&home);
    assert_eq!(
        server
            .run(json!({"message": "hi", "sessionKey": "b"}))
            .reply(),
        "ok"
    );
}

#[test]
fn a_client_that_stops_reading_slows_nothing_and_catches_up() {
    let home = Home::new();
    let (gate, round) = (Gate::default(), "word ".repeat(100_000));
    home.configure(json!({"providers": {"mock": {"contextWindow": 10_000_000}}}));
    (0..6).for_each(|number| {
        _ = home
            .model
            .reply([text(&round), exec(&format!("echo {number}"))])
    });
    home.model.reply([gate.step(), text("end")]);
    let server = home.serve();
    let id = server.accept("go");
    let mut stuck = server.connect();
    write!(
        stuck,
        "GET /v1/runs/{id}/events HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n\r\n"
    )
    .unwrap();
    gate.reached();
    let late = server.events("GET", &format!("/v1/runs/{id}/events?after=2"), Value::Null);
    gate.open();
    let late = Run::collect(late);
    assert_eq!(
        (&late.events[0]["stream"], late.reply().len()),
        (&json!("reset"), 6 * (round.len() + 1) + 3)
    );
}

/// A server whose first run is held at a gate inside its first reply.
fn held(home: &Home, rest: Step) -> (Server, String, Gate) {
    let gate = Gate::default();
    home.model.reply([gate.step(), rest]);
    let server = home.serve();
    let id = server.accept("first");
    gate.reached();
    (server, id, gate)
}

#[test]
fn steer_joins_the_running_run_before_its_next_round() {
    let home = Home::new();
    let (server, first, gate) = held(&home, exec("true"));
    let later = server.accept("a follow-up");
    let steering = server.accept(json!({"message": "use metric", "queue": "steer"}));
    gate.open();
    let merged = server.attach(&steering);
    assert_eq!(
        (merged.reply(), &merged.result["mergedInto"]),
        ("", &json!(first))
    );
    assert_eq!(server.attach(&later).reply(), "ok");
    has(home.model.requests()[1].newest(), "use metric");
    assert_eq!(home.model.requests().len(), 3);
}

#[test]
fn collect_makes_one_run_of_the_waiting_messages() {
    let home = Home::new();
    assert_eq!(
        home.serve().say("/queue collect").reply(),
        "Queue mode: collect"
    );
    let (server, _, gate) = held(&home, text("ok"));
    let ids = ["a", "b", "c"].map(|message| server.accept(message));
    gate.open();
    assert_eq!(
        ids.each_ref()
            .map(|id| server.attach(id).result["mergedInto"].clone()),
        [Value::Null, json!(ids[0]), json!(ids[0])]
    );
    assert_eq!(
        (
            home.model.requests().len(),
            home.model.last().messages().len()
        ),
        (2, 6)
    );
}

#[test]
fn interrupt_stops_the_running_run() {
    let home = Home::new();
    let (server, first, _gate) = held(&home, text("never"));
    assert_eq!(
        server
            .run(json!({"message": "no, this", "queue": "interrupt"}))
            .reply(),
        "ok"
    );
    assert_eq!(server.attach(&first).result["status"], "aborted");
}

#[test]
fn sigterm_kills_children_and_leaves_the_rest_for_the_next_start() {
    let home = Home::with(json!({"limits": {"graceSeconds": 0.05}}));
    home.model.reply([exec(LONG_TOOL)]);
    let mut server = home.serve();
    let ids = ["running", "queued"].map(|message| server.accept(message));
    let pid = tool_pid(&home);
    signal(server.child.id(), "TERM");
    assert_eq!(server.child.wait().unwrap().code(), Some(0));
    until("the child is dead", || !home.is_running(&pid));
    let server = home.serve();
    ids.iter()
        .for_each(|id| assert_eq!(server.attach(id).reply(), "ok"));
    has(home.model.requests()[1].newest(), "outcome unknown");
}

#[test]
fn sigterm_lets_a_run_finish_within_the_grace_but_accepts_no_more() {
    let home = Home::with(json!({"limits": {"graceSeconds": 60}}));
    let (server, id, gate) = held(&home, text("made it"));
    let events = server.events("GET", &format!("/v1/runs/{id}/events"), Value::Null);
    signal(server.child.id(), "TERM");
    until("it refuses", || {
        server
            .post("/v1/runs", json!({"message": "x", "respond": "accepted"}))
            .0
            == 503
    });
    gate.open();
    assert_eq!(Run::collect(events).reply(), "made it");
}

#[test]
fn aborting_a_queued_run_many_times_leaves_the_running_one_alone() {
    let home = Home::new();
    let (server, first, gate) = held(&home, text("made it"));
    for _ in 0..5 {
        let route = format!("/v1/runs/{}/abort", server.accept("queued"));
        std::thread::scope(|scope| {
            (0..4).for_each(|_| _ = scope.spawn(|| server.post(&route, Value::Null)))
        });
    }
    gate.open();
    assert_eq!(server.attach(&first).reply(), "made it");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn queued_deliveries_keep_no_message_from_joining() {
    let (home, gate) = (
        Home::with(json!({"limits": {"queuePerSession": 1}})),
        Gate::default(),
    );
    home.model.reply([gate.step(), exec("true")]);
    let server = home.serve();
    let host = server.accept("go");
    gate.reached();
    for text in ["first delivery", "second delivery"] {
        assert_eq!(
            server
                .post("/v1/send", json!({"to": "session:main", "text": text}))
                .0,
            202
        );
    }
    let steer = server.accept(json!({"message": "STEER", "queue": "steer"}));
    gate.open();
    assert_eq!(server.attach(&steer).result["mergedInto"], host);
    server.say("later");
    has(home.model.last().raw, "second delivery");
}

#[test]
#[cfg_attr(not(feature = "default"), ignore = "needs extensions")]
fn messages_with_one_key_that_arrive_together_start_one_run() {
    let home = Home::with(
        json!({"hooks": [{"on": "message", "command": ["/bin/sh", "-c", "echo x >> seen"]}]}),
    );
    let server = home.serve();
    let ids: std::collections::BTreeSet<_> = std::thread::scope(|scope| {
        let send =
            || scope.spawn(|| server.accept(json!({"message": "once", "idempotencyKey": "k"})));
        [(); 12]
            .map(|()| send())
            .map(|sender| sender.join().unwrap())
            .into()
    });
    assert_eq!(server.attach(ids.first().unwrap()).reply(), "ok");
    assert_eq!(
        (
            ids.len(),
            home.model.requests().len(),
            home.read("seen").as_str()
        ),
        (1, 1, "x\n")
    );
}
