//! What real providers refuse, in all three formats.

use std::collections::HashSet;

use serde_json::Value;

enum Part {
    User,
    Assistant,
    Call(String),
    Result(String),
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn id(value: &Value) -> String {
    value.as_str().unwrap_or("").to_owned()
}

fn is_blank(content: &Value) -> bool {
    content
        .as_str()
        .map_or(list(content).is_empty(), |text| text.trim().is_empty())
        || list(content).iter().any(|block| {
            block["text"]
                .as_str()
                .is_some_and(|text| text.trim().is_empty())
        })
}

fn parts(request: &Value) -> Result<Vec<Part>, String> {
    let mut parts = Vec::new();
    let call = |call_id: &Value, arguments: &Value| {
        let parsed = arguments.as_str().map_or(Some(arguments.clone()), |text| {
            serde_json::from_str(text).ok()
        });
        parsed
            .filter(Value::is_object)
            .map(|_| Part::Call(id(call_id)))
            .ok_or("broken arguments")
    };
    for item in list(&request["messages"])
        .iter()
        .chain(list(&request["input"]))
    {
        let calls = list(&item["tool_calls"]);
        match (item["role"].as_str(), item["type"].as_str()) {
            (_, Some("function_call")) => parts.push(call(&item["call_id"], &item["arguments"])?),
            (_, Some("function_call_output")) => parts.push(Part::Result(id(&item["call_id"]))),
            (_, Some("reasoning")) | (Some("system"), _) => {}
            _ if is_blank(&item["content"]) && calls.is_empty() => {
                return Err(format!("empty message: {item}"));
            }
            (Some("tool"), _) => parts.push(Part::Result(id(&item["tool_call_id"]))),
            (Some("assistant"), _) => {
                parts.push(Part::Assistant);
                for written in calls {
                    parts.push(call(&written["id"], &written["function"]["arguments"])?);
                }
                for block in list(&item["content"])
                    .iter()
                    .filter(|block| block["type"] == "tool_use")
                {
                    parts.push(call(&block["id"], &block["input"])?);
                }
            }
            _ if item["content"][0]["type"] == "tool_result" => {
                parts.extend(
                    list(&item["content"])
                        .iter()
                        .take_while(|block| block["type"] == "tool_result")
                        .map(|block| Part::Result(id(&block["tool_use_id"]))),
                );
            }
            _ => parts.push(Part::User),
        }
    }
    Ok(parts)
}

/// Anthropic's rules for the blocks of one message.
fn check_blocks(blocks: &[Value]) -> Result<(), String> {
    for (at, block) in blocks.iter().enumerate() {
        let is_text = |part: &Value| part["type"] == "text";
        if block["is_error"] == true && !list(&block["content"]).iter().all(is_text) {
            return Err("all content must be type `text` if `is_error` is true".into());
        }
        if block["type"] != "thinking" {
            continue;
        }
        let signature = id(&block["signature"]);
        let moved = signature
            .strip_prefix("SIGNED@")
            .is_some_and(|place| place != at.to_string());
        if moved || signature.is_empty() || !block["thinking"].is_string() {
            return Err("`thinking` blocks cannot be modified".into());
        }
        if at + 1 == blocks.len() {
            return Err("the final block in an assistant message cannot be `thinking`".into());
        }
    }
    Ok(())
}

/// The Responses API's rules for items that it has made.
fn check_items(items: &[Value]) -> Result<(), String> {
    let mut ids = HashSet::new();
    for (at, item) in items.iter().enumerate() {
        let Some(id) = item["id"].as_str() else {
            continue;
        };
        let reasoning = id.split_once('@').map_or("", |(_, reasoning)| reasoning);
        let next = items.get(at + 1).unwrap_or(&Value::Null);
        let leads_on = next["role"] == "assistant"
            || next["type"] == "function_call"
            || next["type"] == "reasoning";
        let lacks_annotations = list(&item["content"])
            .iter()
            .any(|part| !part["annotations"].is_array());
        let problem = if !ids.insert(id) {
            "is a duplicate"
        } else if !reasoning.is_empty() && !ids.contains(reasoning) {
            "was provided without its required 'reasoning' item"
        } else if item["type"] == "reasoning" && !leads_on {
            "was provided without its required following item"
        } else if item["type"] == "message" && (item["status"].is_null() || lacks_annotations) {
            "lacks its status or annotations"
        } else {
            continue;
        };
        return Err(format!("item {id} {problem}"));
    }
    Ok(())
}

pub fn check(request: &Value) -> Result<(), String> {
    for message in list(&request["messages"]) {
        check_blocks(list(&message["content"]))?;
    }
    check_items(list(&request["input"]))?;
    if request["system"].is_array() && request["max_tokens"].is_null() {
        return Err("max_tokens is required".into());
    }
    let parts = parts(request)?;
    if !matches!(
        (parts.first(), parts.last()),
        (Some(Part::User), Some(Part::User | Part::Result(_)))
    ) {
        return Err("the messages must start and end with the user's side".into());
    }
    let (mut seen, mut open) = (HashSet::new(), HashSet::new());
    for part in &parts {
        let fine = match part {
            Part::Call(id) => !id.is_empty() && seen.insert(id) && open.insert(id),
            Part::Result(id) => open.remove(id),
            Part::User | Part::Assistant => open.is_empty(),
        };
        if !fine {
            return Err("an unpaired or duplicate tool call".into());
        }
    }
    if request["tools"] == Value::Array(Vec::new()) || !open.is_empty() {
        Err("empty tools, or an unanswered call".into())
    } else {
        Ok(())
    }
}

/// A simple tokeniser that is not peacrab's: four ASCII characters, or one of any other kind, to a token.
pub fn tokens(value: &Value) -> usize {
    match value {
        Value::String(text) if text.starts_with("data:") => 200,
        Value::String(text) => text
            .chars()
            .map(|c| if c.is_ascii() { 1 } else { 4 })
            .sum::<usize>()
            .div_ceil(4),
        Value::Array(items) => items.iter().map(tokens).sum(),
        // llama-server and Ollama make a grammar of the schema, and the model does not read it.
        Value::Object(fields) => fields
            .iter()
            .filter(|(key, _)| *key != "response_format")
            .map(|(_, value)| 1 + tokens(value))
            .sum(),
        _ => 0,
    }
}
