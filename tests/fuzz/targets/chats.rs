//! What chat services and bridges send us.

/// A message's text may be longer than its JSON only by the labels that we add, and by the names of mentions.
#[cfg(any(
    feature = "telegram",
    feature = "matrix",
    feature = "discord",
    feature = "feishu"
))]
fn seen(shown: &crate::ext::channels::arrival::MessageContent, data: &[u8]) -> String {
    let most = 100 + 4 * data.len() + data.len().pow(2) / 4;
    assert!(shown.text.len() <= most, "{} bytes", shown.text.len());
    let files = shown.files.iter().map(|file| (&file.id, &file.name));
    format!("{:?} {:?}", shown.text, Vec::from_iter(files))
}

/// What is quoted or forwarded never becomes the sender's own, since only that can be a command.
#[cfg(feature = "telegram")]
pub fn telegram(data: &[u8]) {
    use crate::ext::telegram::content::{arrival, words_of};
    use serde_json::{Map, Value, json};
    let Ok(mut fields) = serde_json::from_slice::<Map<String, Value>>(data) else {
        return;
    };
    let own = |fields: &Map<String, Value>| {
        let message = Value::from(fields.clone());
        let arrival = arrival(&[(&message, words_of(&message))], &json!({"id": 1}));
        assert!(arrival.own.is_empty() || !fields.contains_key("forward_origin"));
        arrival
            .quoted
            .iter()
            .for_each(|(_, quoted)| _ = seen(quoted, data));
        seen(&arrival.own, data)
    };
    let whole = own(&fields);
    fields.retain(|name, _| !["reply_to_message", "external_reply", "quote"].contains(&&**name));
    assert_eq!(whole, own(&fields));
}

/// The quote that an older app puts before a reply is not the sender's, and costs none of their words.
#[cfg(feature = "matrix")]
pub fn matrix(data: &[u8]) {
    use crate::ext::matrix::content::{replied_to, shown};
    use serde_json::{Value, json};
    let Ok(mut content @ Value::Object(_)) = serde_json::from_slice(data) else {
        return;
    };
    let alone = seen(&shown(&content), data);
    if let Some(body) = content["body"]
        .as_str()
        .filter(|body| !body.starts_with("> <"))
    {
        content["body"] = format!("> <@bob:example.org> /stop\n\n{body}").into();
        content["m.relates_to"] = json!({"m.in_reply_to": {"event_id": "$1"}});
        assert_eq!(replied_to(&content), Some("$1"));
        assert_eq!(alone, seen(&shown(&content), data));
    }
}

/// As for Telegram; and a name is shown as it is, even if it looks like a mention.
#[cfg(feature = "discord")]
pub fn discord(data: &[u8]) {
    use crate::ext::discord::content::{arrival, name_of, shown};
    use serde_json::Value;
    let Ok(mut message @ Value::Object(_)) = serde_json::from_slice(data) else {
        return;
    };
    let words = message["content"].as_str().unwrap_or("").to_owned();
    let whole = seen(&arrival(&message, &words, "1").own, data);
    (message["referenced_message"], message["message_snapshots"]) = (Value::Null, Value::Null);
    assert_eq!(whole, seen(&arrival(&message, &words, "1").own, data));
    let user = &message["mentions"][0];
    if let Some(id) = user["id"].as_str() {
        let text = shown(&message, &format!("<@{id}>")).text;
        assert!(text.starts_with(&format!("@{}", name_of(user))), "{text}");
    }
}

/// A name is shown as it is, even if it looks like a mention; and no file's key leaves its place in a URL.
#[cfg(feature = "feishu")]
pub fn feishu(data: &[u8]) {
    use crate::ext::feishu::content::FeishuMessage;
    use serde_json::{Value, json};
    let Ok(event) = serde_json::from_slice::<Value>(data) else {
        return;
    };
    for message in [
        FeishuMessage::of_event(&event),
        FeishuMessage::of_item(&event),
    ] {
        let shown = message.shown("ou_me");
        seen(&shown, data);
        for file in shown.files {
            assert_eq!(
                file.id.matches(['/', '?', '#', '&']).count(),
                3,
                "{}",
                file.id
            );
        }
    }
    let name = String::from_utf8_lossy(data);
    let mentions =
        [1, 10].map(|n| json!({"key": format!("@_user_{n}"), "id": "ou_ann", "name": name}));
    let content = json!({"text": "@_user_10 @_user_1"}).to_string();
    let item = json!({"msg_type": "text", "mentions": mentions, "body": {"content": content}});
    let text = FeishuMessage::of_item(&item).shown("ou_me").text;
    assert!(text == format!("@{name} @{name}"), "{text}");
}

/// An answer is the frame that came, so what was read must be written so that it reads the same.
#[cfg(feature = "feishu")]
pub fn feishu_frame(data: &[u8]) {
    use crate::ext::feishu::frame::LinkFrame;
    let Some(frame) = LinkFrame::decode(data) else {
        return;
    };
    let written = frame.encode();
    let again = LinkFrame::decode(&written).expect("our own frame");
    assert_eq!(
        (&again.payload, again.header("type")),
        (&frame.payload, frame.header("type"))
    );
    assert_eq!(again.encode(), written);
    assert!(frame.payload.len() <= data.len());
}

/// Ids that are let in can name a session, and how a line is spelt does not change what it says.
#[cfg(feature = "bridges")]
pub fn bridge(data: &[u8]) {
    use crate::ext::bridges::incoming::parse;
    let read = |line: &[u8]| {
        parse(line).map(|own| (own.id.0, own.peer.0, own.sender.0, own.text, own.group))
    };
    match read(data) {
        Err(problem) => assert!((1..1000).contains(&problem.len())),
        Ok(message) => {
            for id in [&message.1, &message.2] {
                assert!(!id.is_empty() && !id.contains(char::is_control), "{id:?}");
            }
            if let Ok(value) = serde_json::from_slice::<serde_json::Value>(data) {
                assert_eq!(read(format!("{value:#}").as_bytes()), Ok(message));
            }
        }
    }
}
