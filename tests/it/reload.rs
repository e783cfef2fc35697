//! Reading the config again, and lists of keys.

use crate::harness::*;

fn reload(home: &Home, config: Value) -> Value {
    home.configure(config);
    home.cli(&["reload", "--json"]).json()
}

#[test]
fn a_running_run_keeps_its_config_and_the_next_gets_the_new_one() {
    let (home, gate) = (Home::new(), Gate::default());
    assert_eq!(home.cli(&["reload"]).code, 1);
    let server = home.serve();
    home.model
        .reply([gate.step(), call("read", json!({"path": "."}))]);
    let (running, queued) = (server.accept("one"), server.accept("two"));
    gate.reached();
    home.configure(
        json!({"agents": {"main": {"model": "mock/new"}}, "chatTokens": ["a-programs-token"]}),
    );
    signal(server.child.id(), "HUP");
    server.logs("The config is reloaded.");
    gate.open();
    assert_eq!(server.attach(&running).result["model"], "mock/m");
    assert_eq!(server.attach(&queued).result["model"], "mock/new");
    assert_eq!(
        server
            .call_as("a-programs-token", "GET", "/v1/models", Value::Null)
            .0,
        200
    );
}

#[test]
fn a_wrong_config_is_refused_whole_and_a_fixed_key_is_named() {
    let home = Home::new();
    let server = home.serve();
    home.configure(json!({"agents": {"main": {"model": "mock/new", "exce": "off"}}}));
    let refused = home.cli(&["reload"]);
    assert_eq!(refused.code, 2);
    has(&refused.err, "exce");
    signal(server.child.id(), "HUP");
    until("both refusals are logged", || {
        server.log().matches("keeps its config").count() == 2
    });
    assert_eq!(server.say("hi").result["model"], "mock/m");

    let reply = reload(
        &home,
        json!({"listen": "127.0.0.1:1", "limits": {"modelCalls": 9, "messageBytes": 5}}),
    );
    assert_eq!(
        reply["needsRestart"],
        json!(["listen", "limits.modelCalls"])
    );
    assert_eq!(server.get("/v1/status")["pool"]["size"], 4);
    assert_eq!(
        server.post("/v1/runs", json!({"message": "too long"})).0,
        413
    );
    has(
        home.cli(&["reload"]).out,
        "until a restart: listen, limits.modelCalls",
    );
}

#[test]
fn what_was_learned_of_a_model_does_not_outlast_its_config() {
    let home = Home::new();
    let server = home.serve();
    home.model.reply([http(
        400,
        r#"{"error":{"message":"this model does not support tools"}}"#,
    )]);
    server.say("hi").reply();
    assert!(home.model.last().tool_names().is_empty());
    reload(&home, json!({}));
    server.say("hi").reply();
    assert!(!home.model.last().tool_names().is_empty());
}

#[test]
fn a_heartbeat_that_is_added_beats() {
    let home = Home::new();
    home.write("workspace/HEARTBEAT.md", "Look at the ferns.");
    let _server = home.serve();
    reload(&home, json!({"heartbeat": {"every": "1s"}}));
    until("it beats", || {
        home.model
            .requests()
            .iter()
            .any(|seen| seen.raw.contains("Look at the ferns"))
    });
}

#[cfg(feature = "mcp")]
#[test]
fn only_changed_mcp_servers_restart_and_not_under_a_run() {
    const SCRIPT: &str = r#"echo $$ >> "starts-$0"
while read -r line; do
  id=$(echo "$line" | sed -n 's/^{"id":\([0-9]*\),.*/\1/p')
  reply() { echo "{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}"; }
  case $line in
    *'"initialize"'*) reply '{"protocolVersion":"2024-11-05"}';;
    *tools/list*) reply '{"tools":[{"name":"t"}]}';;
    *tools/call*) reply "{\"content\":[{\"text\":\"$0\"}]}";;
  esac
done"#;
    let named = |word: &str| json!({"command": "sh", "args": ["-c", SCRIPT, word]});
    let (home, gate) = (
        Home::with(json!({"mcpServers": {"a": named("same"), "b": named("old")}})),
        Gate::default(),
    );
    let server = home.serve();
    until("their tools are known", || {
        ["a", "b"]
            .iter()
            .all(|name| home.path.join(format!("mcp/{name}.json")).exists())
    });
    home.model.reply([gate.step(), call("b__t", json!({}))]);
    let running = server.accept("go");
    gate.reached();
    assert_eq!(
        reload(
            &home,
            json!({"mcpServers": {"a": named("same"), "b": named("new")}})
        )["mcpServers"],
        json!(["b"])
    );
    gate.open();
    server.attach(&running);
    assert_eq!(home.model.last().newest(), "old");
    until("the old one is gone", || {
        !is_running(&home.read("starts-old"))
    });
    assert_eq!(tool(&home, &server, call("b__t", json!({}))), "new");
    assert_eq!(tool(&home, &server, call("a__t", json!({}))), "same");
    assert_eq!(home.read("starts-same").lines().count(), 1);
}

#[cfg(feature = "telegram")]
#[test]
fn a_channel_is_added_moved_and_removed_and_loses_no_message() {
    use crate::harness::bot_api::{BOT_TOKEN, BotApi};
    use crate::telegram::message;
    let (home, first, second) = (Home::new(), BotApi::start(), BotApi::start());
    let at = |api: &BotApi, users: Value| json!({"telegram": {"token": BOT_TOKEN, "allowFrom": users, "baseUrl": format!("http://127.0.0.1:{}", api.port)}});
    let server = home.serve();
    first.push(message(1, 1, json!({"text": "one"})));
    assert_eq!(
        reload(&home, at(&first, json!([1])))["channels"],
        json!(["telegram"])
    );
    first.nth("sendMessage", 1);

    assert_eq!(
        reload(&home, at(&first, json!([1, 2])))["channels"],
        json!([])
    );
    first.push(message(2, 2, json!({"text": "two"})));
    first.nth("sendMessage", 2);

    let gate = Gate::default();
    home.model.reply([gate.step(), text("Across the change.")]);
    first.push(message(1, 1, json!({"text": "three"})));
    gate.reached();
    assert_eq!(
        reload(&home, at(&second, json!([1])))["channels"],
        json!(["telegram"])
    );
    gate.open();
    has(&second.nth("sendMessage", 1).json, "Across the change.");

    assert_eq!(reload(&home, json!({}))["channels"], json!(["telegram"]));
    second.push(message(1, 1, json!({"text": "four"})));
    until("no listener is left", || server.threads("telegram") == 0);
    assert_eq!(second.state.lock().unwrap().unconfirmed.len(), 1);
}

#[cfg(feature = "bridges")]
#[test]
fn a_changed_bridge_has_ended_before_the_new_one_starts() {
    let script = r#"[ -e pid ] && kill -0 "$(cat pid)" 2>/dev/null && touch overlapped; echo $$ > pid; touch "ran-$0"; cat >/dev/null"#;
    let bridge = |word: &str| json!({"bridges": {"relay": {"command": ["sh", "-c", script, word], "allowFrom": ["u"]}}});
    let home = Home::with(bridge("old"));
    let _server = home.serve();
    until("it runs", || home.path.join("ran-old").exists());
    assert_eq!(reload(&home, bridge("old"))["channels"], json!([]));
    assert_eq!(reload(&home, bridge("new"))["channels"], json!(["relay"]));
    until("the new one runs", || home.path.join("ran-new").exists());
    assert!(!home.path.join("overlapped").exists());
}

#[test]
fn a_provider_moves_to_its_next_key_and_stays_there() {
    let keys = [
        "first-key-of-three",
        "second-key-of-three",
        "third-key-of-three",
    ];
    let home = Home::with(json!({"providers": {"mock": {"apiKey": keys}}}));
    let server = home.serve();
    let used = |from: usize| -> Vec<usize> {
        let position = |seen: &wire::Seen| {
            keys.iter()
                .position(|key| seen.header("authorization").unwrap().ends_with(key))
                .unwrap()
        };
        home.model.requests()[from..].iter().map(position).collect()
    };
    home.model.reply([http(429, "slow down")]);
    home.model
        .reply([http(401, "second-key-of-three is revoked")]);
    let run = server.say("hi");
    run.reply();
    has(run.notices("retry"), "next key");
    lacks(json!(run.events), "key-of-three");
    server
        .run(json!({"message": "hi", "model": "mock/other"}))
        .reply();
    assert_eq!(used(0), [0, 1, 2, 2]);

    // A fault of the server is none of the key's.
    home.model.reply([http(500, "oops")]);
    server.say("hi").reply();
    assert_eq!(used(4), [2, 2]);
    home.model.otherwise(|_| vec![http(401, "no")]);
    has(server.say("hi").error().1, "providers.mock.apiKey");
    assert_eq!(used(6), [2, 0, 1]);
}

#[test]
fn an_emptied_config_is_not_taken_for_the_defaults() {
    let home = Home::new();
    let _server = home.serve();
    home.write("config.json", "");
    has(home.cli(&["reload"]).err, "missing or empty");
    home.write("config.json", "{}");
    assert_eq!(home.cli(&["reload"]).code, 0);
}
