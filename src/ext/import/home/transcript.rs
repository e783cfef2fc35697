//! Makes one of our transcripts from a branch of OpenClaw's. Pure.

use peacrab::agent::transcript::{
    Compaction, CompactionDetails, Custom, Entry, EntryBody, SessionInfo, Settings,
};
use peacrab::base::{
    Assistant, Block, Call, Digest, FORMAT, Message, Millis, SessionKey, ToolResult, User, clock,
    mask, records, text,
};
use peacrab::limits::TEXT_FILE_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::ext::import::source::events::first_kept;

#[derive(Default)]
pub struct Converted {
    pub lines: Vec<u8>,
    pub messages: usize,
    /// Images and other media, of which only a mention is left.
    pub media: usize,
    pub unreadable: usize,
    pub first_at: Millis,
    pub last_at: Millis,
}

/// The first line depends on `seed` alone, so that a later import knows the file by it.
pub fn convert(entries: &[Value], key: &SessionKey, seed: Digest, is_group: bool) -> Converted {
    let mut converted = Converted::default();
    let settings = Settings {
        group: is_group,
        ..Settings::default()
    };
    let identity = SessionInfo {
        key: key.clone(),
        format: FORMAT,
    };
    // Each with its time, and the position of the entry that it was made from.
    let mut bodies = vec![(identity.body(), 0, None)];
    bodies.extend(is_group.then(|| (settings.body(), 0, None)));
    let id = |position: usize| format!("{position:08x}");
    for (at, entry) in entries.iter().enumerate() {
        let written = entry["timestamp"]
            .as_str()
            .and_then(|time| time.parse::<jiff::Timestamp>().ok());
        let time = written
            .map(|time| time.as_millisecond())
            .or(entry["message"]["timestamp"].as_i64());
        let time = time.unwrap_or(converted.last_at).max(0);
        let body = match entry["type"].as_str() {
            Some("message") => match message(&entry["message"], time, &mut converted) {
                Some(message) => EntryBody::Message { message },
                None => continue,
            },
            Some("compaction") => {
                let kept = first_kept(&entries[..at], entry).unwrap_or(at);
                let kept = bodies.iter().position(|(.., from)| *from >= Some(kept));
                EntryBody::Compaction(Compaction {
                    summary: bounded(entry["summary"].as_str().unwrap_or("")),
                    first_kept_entry_id: id(kept.unwrap_or(bodies.len())),
                    tokens_before: entry["tokensBefore"].as_u64().unwrap_or(0) as usize,
                    details: CompactionDetails {
                        settings: settings.clone(),
                        ..CompactionDetails::default()
                    },
                })
            }
            _ => continue,
        };
        if converted.first_at == 0 {
            converted.first_at = time;
        }
        converted.last_at = time;
        bodies.push((body, time, Some(at)));
    }
    records::encode(&header(seed, converted.first_at), &mut converted.lines);
    for (position, (body, time, _)) in bodies.into_iter().enumerate() {
        let entry = Entry {
            body,
            id: id(position),
            parent_id: position.checked_sub(1).map(id),
            timestamp: clock::iso(time.max(converted.first_at)),
        };
        records::encode(&entry, &mut converted.lines);
    }
    converted
}

fn header(seed: Digest, at: Millis) -> Value {
    let mut id = seed.hex(16);
    [20, 16, 12, 8]
        .into_iter()
        .for_each(|at| id.insert(at, '-'));
    json!({"type": "session", "version": 3, "id": id, "timestamp": clock::iso(at), "cwd": ""})
}

/// Only what was said and done is taken. Signatures, token counts and the like belong to OpenClaw's prompt.
fn message(theirs: &Value, timestamp: Millis, converted: &mut Converted) -> Option<Message> {
    if theirs["excludeFromContext"] == true {
        return None;
    }
    let text = |key: &str| theirs[key].as_str().unwrap_or("").to_owned();
    let content = blocks(&theirs["content"], converted);
    let message = match theirs["role"].as_str() {
        Some("user") => Message::User(User {
            content,
            timestamp,
            // Another session or the system wrote it.
            note: theirs["provenance"]["kind"]
                .as_str()
                .is_some_and(|kind| kind != "external_user"),
            ..User::default()
        }),
        Some("assistant") => Message::Assistant(Assistant {
            content,
            timestamp,
            provider: text("provider"),
            model: text("model"),
            stop_reason: Deserialize::deserialize(&theirs["stopReason"]).unwrap_or_default(),
            ..Assistant::default()
        }),
        Some("toolResult") => Message::ToolResult(ToolResult {
            content,
            timestamp,
            tool_call_id: text("toolCallId"),
            tool_name: text("toolName"),
            is_error: theirs["isError"] == true,
            ..ToolResult::default()
        }),
        _ => {
            converted.unreadable += 1;
            return None;
        }
    };
    converted.messages += 1;
    Some(message)
}

fn blocks(content: &Value, converted: &mut Converted) -> Vec<Block> {
    let mut blocks = Vec::from_iter(content.as_str().map(|text| Block::text(bounded(text))));
    for block in content.as_array().into_iter().flatten() {
        let text = |key: &str| block[key].as_str().unwrap_or("");
        match text("type") {
            "text" => blocks.push(Block::text(bounded(text("text")))),
            "thinking" | "redacted_thinking" => {}
            "toolCall" => {
                let arguments = serde_json::from_str(&bounded(&block["arguments"].to_string()));
                blocks.push(Block::ToolCall(Call {
                    id: text("id").to_owned(),
                    name: text("name").to_owned(),
                    arguments: arguments.ok().filter(Value::is_object).unwrap_or(json!({})),
                    ..Call::default()
                }));
            }
            _ => {
                converted.media += 1;
                blocks.push(Block::text(
                    "[An image or a file, which stayed in OpenClaw.]",
                ));
            }
        }
    }
    blocks
}

fn bounded(text: &str) -> String {
    text::excerpt(&mask(text), TEXT_FILE_BYTES)
}
