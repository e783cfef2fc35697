//! Nobody can do more after an import than before.

use super::*;

#[test]
fn commands_are_never_freer() {
    let cases = [
        (json!({}), json!({}), "sandbox"),
        (json!({"mode": "full"}), json!({}), "sandbox"),
        (json!({"mode": "deny"}), json!({}), "off"),
        (json!({"mode": "allowlist"}), json!({}), "off"),
        (json!({"mode": "Auto"}), json!({}), "ask"),
        (json!({"mode": "of-a-later-version"}), json!({}), "off"),
        (json!({"security": "allowlist"}), json!({}), "ask"),
        (
            json!({"security": "full", "ask": "always"}),
            json!({}),
            "ask",
        ),
        (json!({"host": "node"}), json!({}), "ask"),
        (
            json!({"mode": "full"}),
            json!({"defaults": {"security": "deny"}}),
            "off",
        ),
        (
            json!({}),
            json!({"agents": {"main": {"ask": "always"}}}),
            "ask",
        ),
    ];
    for (exec, approvals, expected) in cases {
        let mover = Mover::new(json!({"tools": {"exec": exec}}));
        mover.write("exec-approvals.json", &approvals);
        mover.import();
        assert_eq!(
            mover.config()["agents"]["main"]["exec"],
            expected,
            "{exec} {approvals}"
        );
    }
}

#[test]
fn a_model_is_offered_no_tool_that_it_lacked() {
    let cases = [
        (json!({"tools": {"profile": "minimal"}}), ""),
        (json!({"tools": {"profile": "unheard-of"}}), ""),
        (
            json!({"tools": {"profile": "minimal", "alsoAllow": ["web_fetch"]}}),
            "web_fetch",
        ),
        (
            json!({"tools": {"allow": ["group:fs"], "deny": ["W*e"]}}),
            "read edit",
        ),
        (
            json!({"tools": {"deny": ["group:runtime", "group:openclaw", "edit"]}}),
            "read write",
        ),
        (json!({"tools": {"allow": "read", "alsoAllow": []}}), "read"),
        (
            json!({"tools": {"byProvider": {"mock": {"allow": ["read"]}, "other": {"deny": ["*"]}}}}),
            "read",
        ),
        (
            json!({"tools": {"toolsBySender": {"*": {"allow": ["memory_search"]}}}}),
            "memory_search",
        ),
        (
            json!({"sandbox": {"mode": "all", "workspaceAccess": "ro"}, "tools": {"deny": ["bash", "process"]}}),
            "read",
        ),
    ];
    for (mut agent, expected) in cases {
        // Its name is not `main`, which must not become a way round its limits.
        agent["id"] = json!("solo");
        let mover = Mover::new(json!({"agents": {"list": [agent]}}));
        mover.import();
        for key in ["agent:solo:main", "main"] {
            has(mover.prompt_in(key), "You are Pinch.");
            assert_eq!(
                mover.home.model.last().tool_names().join(" "),
                expected,
                "{agent}"
            );
        }
    }
}

#[cfg(feature = "mcp")]
#[test]
fn an_mcp_server_reaches_no_agent_that_was_denied_it() {
    let with = |tools: Value| {
        let mover = Mover::new(json!({
            "mcp": {"servers": {"bank": {"command": "bank"}, "mail": {"command": "mail", "toolFilter": {"include": ["get", "send"]}}}},
            "agents": {"list": [{"id": "main"}, {"id": "kid", "tools": tools}]},
        }));
        let report = mover.import();
        (mover.config(), report)
    };
    let (config, report) = with(json!({"deny": ["bank__*", "*__send"]}));
    has(
        report,
        "The MCP server bank: the agent kid may not use all of it",
    );
    assert_eq!(
        config["mcpServers"],
        json!({"mail": {"command": "mail", "tools": ["get", "send"]}})
    );
    assert_eq!(config["agents"]["kid"]["denyTools"], json!(["mail__send"]));
    assert_eq!(config["agents"]["main"]["denyTools"], Value::Null);

    let (config, _) = with(json!({"allow": ["read"]}));
    assert_eq!(config["mcpServers"]["bank"]["command"], "bank");
    assert_eq!(config["agents"]["kid"]["network"], "off");
}

#[cfg(feature = "telegram")]
#[test]
fn only_those_who_were_served_are() {
    let cases = [
        (
            json!({"allowFrom": ["tg:1", "@ada", 3]}),
            json!(["1", "3", "2"]),
        ),
        (
            json!({"dmPolicy": "allowlist", "allowFrom": [1]}),
            json!(["1"]),
        ),
        (json!({"dmPolicy": "open", "allowFrom": ["*"]}), Value::Null),
        (
            json!({"dmPolicy": "disabled", "allowFrom": [1]}),
            Value::Null,
        ),
    ];
    for (mut telegram, expected) in cases {
        telegram["botToken"] = json!("1:bot-never-shown");
        let mover = Mover::new(json!({"channels": {"telegram": telegram}}));
        mover.write(
            "credentials/telegram-allowFrom.json",
            json!({"allowFrom": ["2"]}),
        );
        mover.write(
            "credentials/telegram-other-allowFrom.json",
            json!({"allowFrom": ["8"]}),
        );
        mover.write(
            "credentials/telegram-pairing.json",
            json!({"requests": [{"id": "9"}]}),
        );
        mover.import();
        let config = mover.config();
        assert_eq!(config["telegram"]["allowFrom"], expected, "{telegram}");
        assert_eq!(
            config["owner"].is_string(),
            expected == json!(["1"]),
            "{telegram}"
        );
    }
}

#[cfg(feature = "telegram")]
#[test]
fn a_user_who_was_bound_to_a_lesser_agent_stays_with_it() {
    use crate::harness::bot_api::{BOT_TOKEN, BotApi};
    use crate::telegram::{message, reply};
    let api = BotApi::start();
    let root = format!("http://127.0.0.1:{}", api.port);
    let mover = Mover::new(json!({
        "channels": {"telegram": {"tokenFile": "~/token", "apiRoot": root, "allowFrom": [1, 2]}},
        "commands": {"ownerAllowFrom": ["telegram:1"]},
        "agents": {"list": [{"id": "main"}, {"id": "kid", "tools": {"allow": ["web_fetch"]}}]},
        "bindings": [{"agentId": "kid", "match": {"channel": "telegram", "peer": {"kind": "direct", "id": "2"}}}],
    }));
    mover.write("../token", format!("{BOT_TOKEN}\n"));
    let from_chat = json!({"lastChannel": "telegram", "lastTo": "telegram:1"});
    mover.converse("agent:main:main", from_chat, &exchange("My cat is Miso."));
    mover.import();
    assert_eq!(mover.config()["owner"], "telegram:1");

    let _server = mover.home.serve();
    api.push(message(2, 2, json!({"text": "hi"})));
    reply(&api, 1);
    assert_eq!(mover.home.model.last().tool_names(), ["web_fetch"]);
    lacks(mover.home.model.last().raw, "Miso");
    api.push(message(1, 1, json!({"text": "hi"})));
    reply(&api, 2);
    has(mover.home.model.last().raw, "My cat is Miso.");
}
