//! An entry as people are shown it. The stream and the stored record both come through here, so
//! they cannot differ.

use peacrab::agent::transcript::{
    Custom, Decision, Ending, Entry, EntryBody, FailedAttempt, OwnerNote, StoredNotice,
};
use peacrab::base::{
    Assistant, Block, Message, Millis, StopReason, Tokens, Usage, User, is_quote, store, text_of,
    words,
};
use peacrab::queue::TimelineItem;
use serde_json::{Value, json};

/// `None` for an entry that says nothing to a person, such as the settings.
pub fn item(entry: &Entry) -> Option<Value> {
    let mut item = match &entry.body {
        EntryBody::Message { message } => of_message(message),
        EntryBody::Compaction(compaction) => {
            json!({"type": "compaction", "summary": compaction.summary})
        }
        body => of_custom(body)?,
    };
    let at = entry
        .timestamp
        .parse()
        .map_or(0, jiff::Timestamp::as_millisecond);
    item["id"] = entry.id.as_str().into();
    item["at"] = item["at"].as_i64().unwrap_or(at).into();
    Some(item)
}

fn of_custom(body: &EntryBody) -> Option<Value> {
    if let Some(Ending {
        run_id,
        status,
        error,
        timeline_item,
        ..
    }) = Ending::from_body(body)
    {
        let end = || json!({"type": "end", "runId": run_id, "status": status, "error": error});
        return Some(timeline_item.as_ref().map_or_else(end, of_timeline_item));
    }
    if let Some(StoredNotice { kind, message }) = StoredNotice::from_body(body) {
        return Some(json!({"type": "notice", "kind": kind, "text": message}));
    }
    if let Some(FailedAttempt {
        model,
        prompt,
        problem,
        usage,
    }) = FailedAttempt::from_body(body)
    {
        return Some(
            json!({"type": "attempt", "model": model, "prompt": prompt, "text": problem, "usage": tokens(&usage)}),
        );
    }
    if let Some(Decision {
        call_id,
        kind,
        command,
        allowed,
        by,
    }) = Decision::from_body(body)
    {
        return Some(
            json!({"type": "approval", "callId": call_id, "kind": kind, "command": command, "allowed": allowed, "by": by}),
        );
    }
    OwnerNote::from_body(body)
        .map(|aside| json!({"type": "aside", "text": aside.text, "at": aside.at}))
}

pub fn of_timeline_item(timeline_item: &TimelineItem) -> Value {
    let mut item = json!(timeline_item);
    (item["type"], item["files"]) = ("unheard".into(), files(&timeline_item.files).into());
    item
}

pub fn of_message(message: &Message) -> Value {
    match message {
        Message::User(user) if user.note => json!({"type": "note", "text": text_of(&user.content)}),
        Message::User(user) => of_user(user),
        Message::Assistant(reply) => of_reply(reply),
        Message::ToolResult(result) => json!({
            "type": "result", "callId": result.tool_call_id, "name": result.tool_name,
            "isError": result.is_error, "summary": result.details.summary, "hint": result.details.hint,
            "text": text_of(&result.content), "files": files(&result.content),
            "attachments": Vec::from_iter(&result.details.attachment),
        }),
    }
}

fn of_user(user: &User) -> Value {
    let texts = || user.content.iter().filter_map(Block::as_text);
    let stamp = texts().next_back().filter(|_| user.content.len() > 1);
    let from = stamp.and_then(|stamp| {
        Some(
            stamp
                .strip_prefix('[')?
                .strip_suffix(']')?
                .split_once(", from ")?
                .1,
        )
    });
    let after_words = texts().take_while(|text| is_quote(text)).count() + 1;
    json!({
        "type": if user.is_report { "report" } else { "user" }, "runId": user.run_id, "retryOf": user.retry_of,
        "text": user.typed.as_deref().unwrap_or(words(user)), "from": from,
        "sent": user.typed.is_some().then(|| words(user)),
        "quotes": texts().take_while(|text| is_quote(text)).collect::<Vec<_>>(),
        "files": files(user.content.get(after_words..).unwrap_or_default()),
    })
}

fn of_reply(reply: &Assistant) -> Value {
    let text = text_of(&reply.content);
    if reply.model.is_empty()
        && reply.stop_reason != StopReason::Aborted
        && reply.provider == "peacrab"
    {
        return json!({"type": "delivery", "text": text, "attachments": reply.attachments});
    }
    let thoughts = reply.content.iter().filter_map(|block| match block {
        Block::Thinking {
            thinking,
            redacted: false,
            ..
        } => Some(thinking.as_str()),
        _ => None,
    });
    let calls = reply
        .calls()
        .map(|call| json!({"id": call.id, "name": call.name, "arguments": call.arguments}));
    json!({
        "type": "reply", "text": text, "reasoning": thoughts.collect::<Vec<_>>().join("\n\n"),
        "calls": calls.collect::<Vec<_>>(), "silent": reply.silent, "prompt": reply.prompt,
        "model": (!reply.model.is_empty()).then(|| format!("{}/{}", reply.provider, reply.model)),
        "usage": tokens(&reply.usage),
    })
}

fn tokens(usage: &Usage) -> Tokens {
    let mut tokens = Tokens::default();
    tokens.add(usage);
    tokens
}

/// The stored files that these blocks refer to, each under the name that it was sent with.
pub fn files(blocks: &[Block]) -> Vec<Value> {
    let (mut files, mut label) = (Vec::new(), None);
    for block in blocks {
        if let Some(stored) = store::name_in(block) {
            let (name, url) = (label.unwrap_or(stored), format!("/v1/files/{stored}"));
            files.push(json!({"name": name, "mimeType": store::mime_type(stored), "url": url}));
        }
        label = block
            .as_text()
            .and_then(|text| text.strip_prefix("[Attached: ")?.strip_suffix(']'));
    }
    files
}

/// Stands between a conversation that was archived and the one after it.
pub fn pause(file: u64, at: Millis) -> Value {
    json!({"type": "break", "id": format!("break-{file}"), "at": at})
}
