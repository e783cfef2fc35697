//! A local model is sent the start of the prompt before the user writes.

use crate::harness::wire::Seen;
use crate::harness::*;

fn local(name: &str, mut provider: Value) -> Home {
    let home = Home::new();
    provider["baseUrl"] = home.model.url().into();
    let providers = json!({name.split('/').next().unwrap(): provider});
    home.configure(json!({"providers": providers, "agents": {"main": {"model": name}}}));
    home
}

fn is_warm_up(seen: &Seen) -> bool {
    seen.json["max_tokens"] == 1
}

fn warm_ups(home: &Home) -> Vec<Seen> {
    home.model
        .requests()
        .into_iter()
        .filter(is_warm_up)
        .collect()
}

fn from_the_page(message: &str) -> Value {
    json!({"message": message, "sessionKey": "w", "channel": {"name": "web"}})
}

/// Each look at the home says once that the config has changed, and then starts any warm-up that is due.
fn idle_a_while(home: &Home, server: &Server) {
    for _ in 0..2 {
        let looks = || server.log().matches("config.json has changed").count();
        let before = looks();
        home.write("config.json", home.read("config.json") + " ");
        until("the server has looked", || looks() > before);
    }
}

#[test]
fn the_start_is_sent_once_at_start_and_once_after_a_job_or_a_summary() {
    let home = local("llamacpp/m", json!({}));
    home.model.otherwise(|_| vec![text("ok")]);
    let server = home.serve();
    until("it is warm", || warm_ups(&home).len() == 1);
    idle_a_while(&home, &server);
    assert!(home.files("agents").is_empty() && !home.path.join("usage.jsonl").exists());
    for _ in 0..3 {
        server.run(from_the_page(&"many words ".repeat(4000)));
    }
    let real = home.model.last();
    idle_a_while(&home, &server);
    assert_eq!(warm_ups(&home).len(), 1);

    let (_, job) = server.post("/v1/jobs", json!({"message": "work", "every": "1d"}));
    server.post(
        &format!("/v1/jobs/{}/run", job["id"].as_str().unwrap()),
        json!({}),
    );
    until("it is warm after the job", || warm_ups(&home).len() == 2);
    server.run(from_the_page("/compact"));
    assert!(home.model.requests().iter().any(Seen::is_summary));
    until("it is warm after the summary", || {
        warm_ups(&home).len() == 3
    });
    idle_a_while(&home, &server);
    assert_eq!(warm_ups(&home).len(), 3);
    for early in warm_ups(&home) {
        assert_eq!(early.system(), real.system());
        assert_eq!(early.json["tools"], real.json["tools"]);
    }
    assert!(warm_ups(&home)[1].messages().starts_with(real.messages()));
}

#[test]
fn a_real_request_does_not_wait_for_a_warm_up() {
    let (home, gate) = (local("llamacpp/m", json!({})), Gate::default());
    home.model
        .reply([Step::Wait(gate.clone()), text("late")])
        .reply([text("At once.")]);
    let server = home.serve();
    gate.reached();
    assert_eq!(server.run(from_the_page("hi")).reply(), "At once.");
    gate.open();
}

#[test]
fn a_warm_up_that_fails_is_not_repeated_and_costs_the_model_nothing() {
    let home = local("llamacpp/m", json!({}));
    home.model.otherwise(|_| vec![http(503, "Loading model")]);
    let server = home.serve();
    server.logs("was not warmed up");
    let tries = home.model.requests().len();
    idle_a_while(&home, &server);
    assert_eq!(home.model.requests().len(), tries);
    assert_eq!(server.get("/v1/status")["cooldowns"], json!([]));
}

#[test]
fn only_well_known_local_providers_are_warmed_up_unless_the_config_says() {
    for (name, provider, count) in [
        ("llamacpp/m", json!({"warmUp": false}), 0),
        ("ollama/large:120b-cloud", json!({}), 0),
        ("own/m", json!({}), 0),
        ("own/m", json!({"warmUp": true}), 1),
    ] {
        let home = local(name, provider);
        home.model.otherwise(|_| vec![text("ok")]);
        let server = home.serve();
        idle_a_while(&home, &server);
        until(name, || warm_ups(&home).len() == count);
    }
}
