//! What a new config takes away is gone on every path.

use crate::harness::*;

const KARI: &str = "karis-own-token";

fn with_kari(more: Value) -> Value {
    let mut kari = json!({"role": "member", "token": KARI});
    kari.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    json!({"people": {"kari": kari, "ada": {"role": "owner"}}, "agents": {"homework": {"model": "mock/m"}}})
}

fn reload(home: &Home, config: Value) {
    home.configure(config);
    assert_eq!(home.cli(&["reload"]).code, 0);
}

fn accept_as(server: &Server, token: &str, message: &str) -> String {
    let (_, accepted) = server.call_as(
        token,
        "POST",
        "/v1/runs",
        json!({"message": message, "respond": "accepted"}),
    );
    accepted["runId"].as_str().unwrap().to_owned()
}

#[test]
fn an_agents_name_is_never_a_path() {
    let home = Home::with(with_kari(json!({})));
    let server = home.serve();
    for (method, rest) in [
        ("GET", ""),
        ("GET", "/record"),
        ("GET", "/messages"),
        ("PATCH", ""),
        ("DELETE", ""),
    ] {
        for agent in ["../people/kari/main", "%2Ftmp", "main/."] {
            let (status, reply) = server.call_as(
                KARI,
                method,
                &format!("/v1/sessions/a{rest}?agentId={agent}"),
                Value::Null,
            );
            assert_eq!(
                (status, &reply["error"]["code"]),
                (404, &json!("unknown_agent")),
                "{method} {rest} {agent}"
            );
        }
    }
}

#[test]
fn a_queued_message_of_a_revoked_chat_token_does_not_run() {
    let (home, gate) = (
        Home::with(json!({"chatTokens": ["a-programs-token"]})),
        Gate::default(),
    );
    let server = home.serve();
    home.model.reply([text("One."), gate.step()]);
    let queued = ["one", "two"].map(|message| accept_as(&server, "a-programs-token", message));
    gate.reached();
    reload(&home, json!({}));
    gate.open();
    has(server.attach(&queued[1]).error().1, "no longer served");
    assert_eq!(home.model.requests().len(), 1);
}

#[test]
fn a_retry_gets_no_more_than_a_new_message() {
    let home = Home::with(with_kari(json!({})));
    let server = home.serve();
    home.model.reply([http(401, "no")]);
    let failed = accept_as(&server, KARI, "hi");
    server.attach(&failed);
    let retry = || {
        server
            .call_as(
                KARI,
                "POST",
                &format!("/v1/runs/{failed}/retry"),
                Value::Null,
            )
            .0
    };
    reload(&home, with_kari(json!({"agent": "homework"})));
    assert_eq!(retry(), 403);
    let mut disabled = with_kari(json!({}));
    disabled["agents"]["main"] = json!({"enabled": false});
    reload(&home, disabled);
    assert_eq!(retry(), 503);
    reload(&home, with_kari(json!({})));
    server.call_as(KARI, "DELETE", "/v1/sessions/main", Value::Null);
    assert_eq!(retry(), 400);
    assert_eq!(home.model.requests().len(), 1);
}

#[test]
fn a_paired_role_stays_lowered() {
    let home = Home::with(json!({"people": {"ola": {"role": "guest"}}}));
    home.write(
        "people.json",
        json!({"roles": {"ola": "owner"}}).to_string(),
    );
    let server = home.serve();
    reload(&home, json!({}));
    assert_eq!(server.get("/v1/people")["items"][0]["role"], "guest");
}

#[cfg(feature = "telegram")]
#[test]
fn a_job_goes_with_its_makers_place_in_allow_from() {
    use crate::telegram::{bot, message, reply};
    let (home, api) = bot(json!({}));
    let server = home.serve();
    home.model.reply([call(
        "cron",
        json!({"action": "add", "message": "Tell me the news", "every": "1d"}),
    )]);
    api.push(message(2, 2, json!({"text": "daily, please"})));
    reply(&api, 1);
    let route = format!(
        "/v1/jobs/{}/run",
        server.get("/v1/jobs")["items"][0]["id"].as_str().unwrap()
    );
    home.write(
        "config.json",
        home.read("config.json").replace("[1,2]", "[1]"),
    );
    assert_eq!(home.cli(&["reload"]).code, 0);
    has(
        server.post(&route, Value::Null).1,
        "telegram-2 is no longer served",
    );

    // As an earlier release stored it.
    let mut book: Value = serde_json::from_str(&home.read("jobs.json")).unwrap();
    book["jobs"][0]["grant"] = json!({"caller": "member", "scope": "private", "rights": ["read"]});
    home.write("jobs.json", book.to_string());
    has(
        server.post(&route, Value::Null).1,
        "telegram:2 is no longer served",
    );
}

#[cfg(feature = "processes")]
mod processes {
    use super::*;

    fn start(home: &Home, server: &Server, token: &str, command: &str) -> String {
        home.model.reply([call(
            "exec",
            json!({"command": command, "background": true}),
        )]);
        server.attach(&accept_as(server, token, "start it")).reply();
        server.get("/v1/processes")["items"][0]["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    #[test]
    fn those_of_someone_who_is_removed_end_unreported() {
        let home = Home::with(with_kari(json!({})));
        let server = home.serve();
        start(&home, &server, KARI, "sleep 600");
        let asked = home.model.requests().len();
        reload(&home, json!({}));
        assert_eq!(server.get("/v1/processes")["items"][0]["status"], "killed");
        assert_eq!(home.model.requests().len(), asked);
    }

    #[test]
    fn an_old_shell_takes_no_input_once_the_sandbox_is_narrower() {
        let home = Home::new();
        let server = home.serve();
        let id = start(&home, &server, TOKEN, "sh");
        let submit = || {
            home.model.reply([call(
                "process",
                json!({"action": "submit", "sessionId": id, "data": "true"}),
            )]);
            server.say("go on").result["tools"][0].clone()
        };
        reload(&home, json!({}));
        assert_eq!(submit()["status"], "ok");
        reload(&home, json!({"agents": {"main": {"network": "off"}}}));
        has(submit(), "other rights");
        server.say(&format!("/kill {id}"));
    }

    #[test]
    fn an_owners_status_in_a_members_session_names_none_of_the_owners() {
        let home = Home::with(with_kari(json!({})));
        let server = home.serve();
        let id = start(&home, &server, TOKEN, "sleep 600 # a private plan");
        server.attach(&accept_as(&server, KARI, "hi"));
        has(server.say("/status").reply(), "a private plan");
        lacks(
            server
                .run(json!({"message": "/status", "sessionKey": "person:kari:main"}))
                .reply(),
            "a private plan",
        );
        server.say(&format!("/kill {id}"));
    }
}

#[cfg(feature = "telegram")]
mod allow_from {
    use super::*;
    use crate::harness::bot_api::BotApi;
    use crate::telegram::{bot, message, reply};

    /// Has `user` add a job in their private chat, and returns the route that runs it.
    fn add_job(home: &Home, server: &Server, api: &BotApi, user: i64, more: Value) -> String {
        let mut job = json!({"action": "add", "message": "Read the diary", "every": "1d"});
        job.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        home.model.reply([call("cron", job)]);
        let before = api.calls("sendMessage").len();
        api.push(message(user, user, json!({"text": "daily, please"})));
        reply(api, before + 1);
        format!(
            "/v1/jobs/{}/run",
            server.get("/v1/jobs")["items"][0]["id"].as_str().unwrap()
        )
    }

    #[test]
    fn a_former_owners_job_goes_with_them() {
        let (home, api) = bot(json!({}));
        let server = home.serve();
        let route = add_job(&home, &server, &api, 1, json!({}));
        let config = home
            .read("config.json")
            .replace("[1,2]", "[2]")
            .replace("telegram:1", "telegram:2");
        home.write("config.json", config);
        assert_eq!(home.cli(&["reload"]).code, 0);
        has(
            server.post(&route, Value::Null).1,
            "telegram:1 is no longer served",
        );
        let job = route.trim_end_matches("/run");
        has(
            server
                .call_as(TOKEN, "PATCH", job, json!({"to": "telegram:2"}))
                .1,
            "cannot run again",
        );
    }

    #[test]
    fn a_job_does_not_run_as_the_person_to_whom_it_reports() {
        let (home, api) = bot(json!({}));
        let mut config: Value = serde_json::from_str(&home.read("config.json")).unwrap();
        config["people"] = json!({"kari": {"role": "member", "ids": ["telegram:7"]}});
        home.write("config.json", config.to_string());
        home.write("people/kari/main/diary.txt", "Dear diary.");
        let server = home.serve();
        let route = add_job(&home, &server, &api, 2, json!({"to": "telegram:7"}));
        home.model
            .reply([call("read", json!({"path": "diary.txt"}))]);
        let (_, started) = server.post(&route, Value::Null);
        let run = server.attach(started["runId"].as_str().unwrap());
        assert_eq!(run.result["tools"][0]["status"], "error");
        lacks(home.model.last().raw, "Dear diary.");
    }
}
