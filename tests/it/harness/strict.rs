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
                        .map(|block| Part::Result(id(&block["tool_use_id"]))),
                );
            }
            _ => parts.push(Part::User),
        }
    }
    Ok(parts)
}

pub fn check(request: &Value) -> Result<(), String> {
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
        Value::Object(fields) => fields.values().map(|value| 1 + tokens(value)).sum(),
        _ => 0,
    }
}
