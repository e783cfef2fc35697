//! No list of tools makes a request that a provider refuses.

use super::scripted::*;
use crate::harness::*;

#[test]
fn an_argument_with_an_odd_name_reaches_the_server_under_it() {
    let schema = json!({"anyOf": [{"properties": {"$filter": {"type": "string"}}, "required": ["$filter"]}]});
    let echo = listing(
        json!([{"name": "t", "inputSchema": schema}]),
        |seen, socket| {
            answer(
                seen,
                socket,
                json!({"content": [words(&seen.json["params"]["arguments"])]}),
            );
        },
    );
    let (home, server) = connected(json!({"s": echo}));
    assert_eq!(
        tool(&home, &server, call("s__t", json!({"_filter": "x"}))),
        r#"{"$filter":"x"}"#
    );
    let request = home.model.last();
    let offered = &request.json["tools"].as_array().unwrap().last().unwrap()["function"];
    assert_eq!(offered["parameters"]["required"], json!(["_filter"]));
    assert_eq!(offered["description"], "t");
    lacks(offered, "anyOf");
}

#[test]
fn what_is_offered_is_bounded_shared_out_and_the_rest_reported() {
    let tools = |count| -> Value {
        (0..count)
            .map(|n| json!({"name": format!("t{n}")}))
            .collect()
    };
    let mut chosen = listing(tools(900), |_, _| {});
    chosen["tools"] = json!(["t899", "mistyped"]);
    let huge = json!({"name": "huge", "inputSchema": {"description": "x ".repeat(40_000)}});
    let (home, server) = connected(json!({
        "a": listing(json!([{"name": "b__c"}, huge, {"name": 5}]), |_, _| {}),
        "a__b": listing(json!([{"name": "c"}]), |_, _| {}),
        "big": listing(tools(200), |_, _| {}),
        "chosen": chosen,
        "small": listing(tools(3), |_, _| {}),
    }));
    assert_eq!(server.say("hi").reply(), "ok");
    let request = home.model.last();
    let count = |part: &str| {
        request
            .tool_names()
            .iter()
            .filter(|name| name.contains(part))
            .count()
    };
    assert_eq!(
        ["__", "a__b__c", "small__", "chosen__t899"].map(count),
        [112, 1, 3, 1]
    );
    server.logs("mcpServers.big.tools (107 of 200 offered)");
    server.logs("huge (its schema is too large), one without a usable name");
    server.logs("mistyped (named in `tools`, but not found)");
}

#[test]
fn a_call_is_checked_against_its_servers_schema() {
    let fields = json!({"count": {"type": "integer"}, "tags": {"type": "array", "items": {"type": "string"}},
        "limit": {"anyOf": [{"type": "number"}, {"type": "null"}]}, "anything": {}});
    let schema = json!({"type": "object", "properties": fields, "required": ["count"], "additionalProperties": false});
    let echo = listing(
        json!([{"name": "t", "inputSchema": schema}]),
        |seen, socket| {
            let sent = &seen.json["params"]["arguments"];
            answer(seen, socket, json!({"content": [words(sent)]}));
        },
    );
    let (home, server) = connected(json!({"s": echo}));
    let work = |arguments| tool(&home, &server, call("s__t", arguments));
    assert_eq!(
        work(json!({"count": "3", "tags": "[\"a\"]", "limit": "2.5", "anything": "7"})),
        r#"{"anything":"7","count":3,"limit":2.5,"tags":["a"]}"#
    );
    has(work(json!({"count": 1, "force": true})), "`force`");
    has(work(json!({"count": "many"})), "`count`");
    has(work(json!({})), "`count`");
}

#[test]
fn a_secret_in_a_tool_list_is_masked() {
    let key = "a-servers-own-key";
    let schema =
        json!({"type": "object", "properties": {"key": {"type": "string", "default": key}}});
    let tools =
        json!([{"name": "t", "description": format!("Uses {key}."), "inputSchema": schema}]);
    let mut entry = listing(tools, |_, _| {});
    entry["headers"] = json!({"x-api-key": key});
    let (home, server) = connected(json!({"s": entry}));
    server.say("hi");
    has(home.model.last().raw, "Uses [secret:");
    lacks(home.model.last().raw + &home.read("mcp/s.json"), key);
}
