//! What reaches the owner when `owner` is a session.

use crate::harness::*;

fn home() -> Home {
    Home::with(
        json!({"owner": "session:main", "chatTokens": ["a-chat-token"], "agents": {"main": {"exec": "ask"}}}),
    )
}

fn guest_asks(home: &Home, server: &Server) -> (String, String) {
    home.model.reply([exec("echo I AM THE GUEST")]);
    let request = json!({"message": "go", "respond": "accepted", "unattended": true});
    let (_, accepted) = server.call_as("a-chat-token", "POST", "/v1/runs", request);
    let approval = server.pending_approval()["id"].as_str().unwrap().to_owned();
    (accepted["runId"].as_str().unwrap().to_owned(), approval)
}

#[test]
fn a_guests_command_is_shown_to_the_owner_and_never_to_the_owners_model() {
    let home = home();
    let server = home.serve();
    let (run, approval) = guest_asks(&home, &server);
    let messages = || {
        server
            .call_as(TOKEN, "GET", "/v1/sessions/main/messages", Value::Null)
            .1
            .to_string()
    };
    until("the owner's session shows the question", || {
        messages().contains(&format!("/approve {approval}"))
    });
    has(messages(), "I AM THE GUEST");
    assert_eq!(server.say(&format!("/deny {approval}")).reply(), "Denied.");
    server.attach(&run);
    server.say("hello");
    lacks(home.model.last().raw, "GUEST");
    assert!(
        home.model
            .last()
            .messages()
            .iter()
            .all(|message| message["role"] != "assistant")
    );
}

#[test]
fn a_busy_owner_hears_the_question_at_once_and_never_after_it_has_lapsed() {
    let (home, gate) = (home(), Gate::default());
    let server = home.serve();
    home.model.reply([gate.step(), text("done")]);
    let mut events = server.events("POST", "/v1/runs", json!({"message": "take your time"}));
    gate.reached();
    let (run, approval) = guest_asks(&home, &server);
    has(
        events.find(|event| event["kind"] == "warning").unwrap(),
        &format!("/approve {approval}"),
    );
    server.post(
        &format!("/v1/approvals/{approval}"),
        json!({"allow": false}),
    );
    server.attach(&run);
    gate.open();
    server.say("after it");
    lacks(server.get("/v1/sessions/main/messages"), "/approve");
}

#[test]
fn the_owners_own_question_is_not_repeated_afterwards() {
    let home = home();
    let server = home.serve();
    home.model.reply([exec("echo mine")]);
    let run = server.accept("go");
    server.say(&format!(
        "/approve {}",
        server.pending_approval()["id"].as_str().unwrap()
    ));
    assert_eq!(
        server.attach(&run).all("tool", "status"),
        ["start", "approval", "ok"]
    );
    server.say("after it");
    lacks(server.get("/v1/sessions/main/messages"), "wants to run");
}
