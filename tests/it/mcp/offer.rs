//! No list of tools makes a request that a provider refuses.

use peacrab::tool::mcp::schema::portable;

use super::scripted::*;
use crate::harness::*;

#[test]
fn schemas_keep_their_meaning_in_a_form_that_providers_take() {
    let (string, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let only = |name: &str| json!({"properties": {name: string}, "required": [name]});
    let roots = [
        (json!(null), json!({"properties": {}})),
        (
            json!({"type": "string", "enum": ["a"], "$schema": "x"}),
            json!({"properties": {}}),
        ),
        (
            json!({"anyOf": [only("id"), only("url"), {"type": "null"}]}),
            json!({"properties": {"id": string, "url": string}, "description": "(give id, or url)"}),
        ),
        (
            json!({"oneOf": [only("id"), {"properties": {"id": integer}, "required": ["id"]}]}),
            json!({"properties": {"id": {"anyOf": [string, integer]}}, "required": ["id"]}),
        ),
        (
            json!({"properties": {"a": string, "b": string}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]}),
            json!({"properties": {"a": string, "b": string}, "description": "(give a, or b)"}),
        ),
        (
            json!({"allOf": [only("a"), {"$ref": "#/definitions/B"}], "definitions": {"B": only("b")}}),
            json!({"properties": {"a": string, "b": string}, "required": ["a", "b"]}),
        ),
        (
            json!({"$ref": "#/$defs/A%20a", "$defs": {"A a": only("a")}}),
            only("a"),
        ),
        (
            json!({"properties": {"a": {"type": "string", "required": true}, "no": false}, "required": ["b", "b", 1]}),
            json!({"properties": {"a": string, "b": {}}, "required": ["a", "b"]}),
        ),
    ];
    for (original, mut expected) in roots {
        expected["type"] = "object".into();
        assert_eq!(portable(&original).schema, expected, "{original}");
    }
    let list = json!({"type": "array", "items": {}});
    let properties = [
        (json!({"type": "array"}), list.clone()),
        (
            json!({"type": "array", "items": {"type": "array"}}),
            json!({"type": "array", "items": list}),
        ),
        (
            json!({"type": ["array", "null"]}),
            json!({"anyOf": [list, {"type": "null"}]}),
        ),
        (
            json!({"type": "string", "nullable": true}),
            json!({"anyOf": [string, {"type": "null"}]}),
        ),
        (
            json!({"oneOf": [{"type": "array"}, string]}),
            json!({"anyOf": [list, string]}),
        ),
        (
            json!({"type": "array", "items": [string]}),
            json!({"type": "array", "items": {}, "description": r#"(prefixItems: [{"type":"string"}])"#}),
        ),
        (json!(true), json!({})),
        (
            json!({"type": "String", "minLength": "1", "description": 5, "x-own": 1}),
            string.clone(),
        ),
        (json!({"type": "any"}), json!({})),
        (json!({"const": "a"}), json!({"enum": ["a"]})),
        (
            json!({"type": "integer", "enum": [1, 2]}),
            json!({"type": "integer", "description": "(enum: [1,2])"}),
        ),
        (
            json!({"description": "A link.", "format": "uri", "pattern": "\\p{L}"}),
            json!({"description": "A link. (format: uri; pattern: \\p{L})"}),
        ),
        (
            json!({"$ref": "#/$defs/Lost"}),
            json!({"description": "(see #/$defs/Lost)"}),
        ),
        (
            json!({"$ref": "#"}),
            json!({"type": "object", "description": "(nested again: #)"}),
        ),
    ];
    for (original, expected) in properties {
        let schema = json!({"type": "object", "properties": {"p": original}});
        assert_eq!(
            portable(&schema).schema["properties"]["p"],
            expected,
            "{original}"
        );
    }
}

#[test]
fn references_cannot_blow_a_schema_up() {
    let mut schema = json!({"$ref": "#/$defs/0"});
    for level in 0..40 {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        let properties: Value = (0..10).map(|n| (n.to_string(), next.clone())).collect();
        schema["$defs"][level.to_string()] = json!({"properties": properties});
    }
    let written = portable(&schema).schema.to_string();
    assert!(written.len() < 200_000, "{}", written.len());
    has(written, "not described further");
}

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
