//! Rewriting a tool's schema.

use super::schema::portable;
use crate::support::*;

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
