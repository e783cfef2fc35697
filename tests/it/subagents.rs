//! Sub-agents.

use crate::harness::*;

fn spawn(task: &str) -> Step {
    call("sessions_spawn", json!({"task": task, "label": "research"}))
}

/// A child waits at `gate`, and a woken parent repeats what it has heard.
fn cast(home: &Home, gate: &Gate) {
    let gate = gate.clone();
    home.model.otherwise(move |seen| match seen.newest() {
        task if task.contains("You are a sub-agent") => vec![gate.step(), text("It is 42.")],
        report if report.contains("> It is 42.") => vec![text("The answer is 42.")],
        _ => vec![text("ok")],
    });
}

#[test]
fn a_child_starts_afresh_with_less_and_wakes_its_parent_with_a_pool_of_one() {
    let home = Home::with(json!({"limits": {"modelCalls": 1, "memoryBytes": 65536}}));
    let gate = Gate::default();
    cast(&home, &gate);
    gate.open();
    home.model.reply([call(
        "sessions_spawn",
        json!({"task": "Find the number.", "model": "mock/cheap"}),
    )]);
    let server = home.serve();
    server.run(json!({"message": "my private words", "sessionKey": "main", "channel": {"name": "web"}})).reply();
    server.hears("main", "The answer is 42.");
    let child = home
        .model
        .requests()
        .into_iter()
        .find(|seen| seen.json["model"] == "cheap")
        .unwrap();
    has(child.newest(), "Find the number.");
    lacks(&child.raw, "my private words");
    let tools = child.tool_names();
    assert!(
        tools.contains(&"read") && !tools.contains(&"sessions_spawn") && !tools.contains(&"cron"),
        "{tools:?}"
    );
    assert!(server.get("/v1/status")["tokensToday"]["scheduled"].as_u64() > Some(0));
    assert_eq!(
        server.get("/v1/sessions")["items"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}

#[test]
fn children_are_bounded_listed_and_stopped_with_their_parent() {
    let home = Home::with(json!({"limits": {"children": 1}}));
    let gate = Gate::default();
    cast(&home, &gate);
    home.model.reply([spawn("one"), spawn("two")]);
    let server = home.serve();
    has(&server.say("go").result["text"], "limits.children");
    gate.reached();
    let listed = server.get("/v1/processes")["items"].clone();
    assert_eq!(
        (&listed[0]["kind"], &listed[0]["title"], &listed[1]),
        (&json!("child"), &json!("research"), &Value::Null)
    );
    has(server.say("/stop").reply(), "Stopped 1 run");
    server.settles();
    lacks(server.conversation("main"), "Background work has ended");
}

#[test]
fn a_child_goes_on_after_a_crash_and_reports_once() {
    let (home, gate) = (Home::new(), Gate::default());
    cast(&home, &gate);
    home.model.reply([spawn("one")]);
    let server = home.serve();
    server.say("go");
    gate.reached();
    drop(server);
    gate.open();
    let server = home.serve();
    server.hears("main", "The answer is 42.");
    server.settles();
    assert_eq!(
        server.conversation("main").matches("> It is 42.").count(),
        1
    );
}

#[test]
fn a_child_that_fails_says_so() {
    let home = Home::new();
    home.model.otherwise(|seen| {
        vec![if seen.raw.contains("You are a sub-agent") {
            http(400, "broken")
        } else {
            text("ok")
        }]
    });
    home.model.reply([spawn("one")]);
    let server = home.serve();
    server.say("go");
    server.hears("main", "(research) has failed");
}

#[test]
fn the_middle_of_a_long_result_can_be_read() {
    let home = Home::new();
    home.model.otherwise(|seen| match seen.newest() {
        task if task.contains("You are a sub-agent") => {
            vec![text(String::from_iter(
                (0..3400).map(|n| format!("fact {n:04}\n")),
            ))]
        }
        report if report.contains("Background work has ended") => {
            let way = report.split_once("For the rest, read ").unwrap().1;
            let path = way.split(' ').next().unwrap();
            vec![call(
                "read",
                json!({"path": path, "offset": 2000, "limit": 2}),
            )]
        }
        result if result.starts_with("fact 1999") => vec![text("I have the middle.")],
        _ => vec![text("ok")],
    });
    home.model.reply([spawn("one")]);
    let server = home.serve();
    server.say("go");
    server.hears("main", "I have the middle.");
}
