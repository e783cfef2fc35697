//! What MCP servers send us.

use std::io::BufReader;

use crate::ext::mcp::buffer::Spool;
use crate::ext::mcp::events;
use crate::ext::mcp::protocol::ConnectionStatus;
use crate::ext::mcp::schema::portable;
use crate::ext::openai_api::schema::{misfit, unsupported};
use peacrab::base::budget::Budget;
use serde_json::Value;
use serde_json::value::RawValue;

use super::pick;

/// Any split gives the same messages. None is both a request and a reply, our answer to a request is
/// one line of JSON, and all memory is given back.
pub fn mcp_events(data: &[u8]) {
    let spool = Spool {
        folder: "/nonexistent".into(),
        budget: Budget::new(1 << 30),
    };
    let messages = |size: usize| {
        let (mut stream, mut texts) = (BufReader::with_capacity(size, data), Vec::new());
        while let Ok(Some(buffer)) = events::next(&mut stream, &spool) {
            let Ok(message) = buffer.finish(&Default::default()) else {
                panic!("a small message needs no room");
            };
            if let Some(envelope) = message.envelope() {
                assert!(envelope.failure().is_none() || message.result::<Value>().is_err());
                if let Some(answer) = ConnectionStatus::default().answer(&envelope) {
                    assert!(envelope.answers().is_none() && !envelope.is_reply());
                    assert!(
                        serde_json::from_str::<&RawValue>(&answer).is_ok(),
                        "{answer}"
                    );
                    assert!(!answer.contains(['\r', '\n']), "{answer}");
                }
            }
            texts.push(message.text);
        }
        texts
    };
    assert_eq!(messages(1 << 16), messages(pick(data, 7)));
    assert_eq!(spool.budget.used(), 0);
}

/// The input is a schema. It comes out in the part that providers take, and our own judge of
/// `response_format` can be given either.
pub fn mcp_schema(data: &[u8]) {
    let Ok(original) = serde_json::from_slice::<Value>(data) else {
        return;
    };
    let rewritten = portable(&original);
    let schema = &rewritten.schema;
    assert!(schema["type"] == "object" && schema.get("anyOf").is_none());
    check_portable(schema);
    assert_eq!(unsupported(schema), None);
    let properties = schema["properties"].as_object().expect("properties");
    for name in properties.keys() {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        assert!(
            (1..=64).contains(&name.len()) && name.chars().all(is_plain),
            "{name}"
        );
    }
    assert!(
        rewritten
            .renamed
            .keys()
            .all(|name| properties.contains_key(name))
    );
    for judged in [&original, schema] {
        assert!(misfit(judged, &original["default"]).is_none_or(|why| !why.is_empty()));
    }
}

fn check_portable(schema: &Value) {
    assert!(
        schema.is_object() && schema.get("$ref").is_none(),
        "{schema}"
    );
    assert!(schema.get("type").is_none_or(Value::is_string), "{schema}");
    assert!(
        schema["type"] != "array" || schema["items"].is_object(),
        "{schema}"
    );
    for name in schema["required"].as_array().into_iter().flatten() {
        assert!(
            schema["properties"][name.as_str().expect("a name")].is_object(),
            "{schema}"
        );
    }
    let properties = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(|all| all.values());
    let choices = schema["anyOf"].as_array().into_iter().flatten();
    let others = schema
        .get("additionalProperties")
        .filter(|others| !others.is_boolean());
    properties
        .chain(choices)
        .chain(schema.get("items"))
        .chain(others)
        .for_each(check_portable);
}
