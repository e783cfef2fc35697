//! A bridge's `message` line.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use base64::read::DecoderReader;
use peacrab::base::{Result, Store, TextOr, disk, extension_of, storage, store};
use peacrab::limits::KEY_CHARS;
use peacrab::sandbox::Scope;
use serde::Deserialize;
use serde_json::{Value, json};

use super::settings::is_id;
use crate::ext::channels::limits::CHANNEL_FILES;
use crate::ext::channels::{
    InboundFile, InboundMessage, Inbox, LooseId, MediaKind, MessageContent, Speaker, not_fetched,
    words,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BridgeMessage<'a> {
    pub id: LooseId,
    pub peer: LooseId,
    pub sender: LooseId,
    pub text: Option<String>,
    sender_name: Option<String>,
    pub group: Option<bool>,
    addressed: Option<bool>,
    #[serde(borrow)]
    quote: Option<TextOr<'a, BridgeQuote>>,
    #[serde(borrow)]
    files: Option<Vec<BridgeFile<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BridgeQuote {
    text: String,
    sender_name: Option<String>,
}

#[derive(Deserialize)]
struct BridgeFile<'a> {
    name: Option<String>,
    #[serde(borrow)]
    data: Option<TextOr<'a, ()>>,
    path: Option<PathBuf>,
    voice: Option<bool>,
}

#[derive(Default, Deserialize)]
struct OnlyId {
    #[serde(default)]
    id: Value,
}

pub fn parse(line: &[u8]) -> Result<BridgeMessage<'_>, String> {
    let message: BridgeMessage = serde_json::from_slice(line)
        .map_err(|cause| peacrab::base::text::preview(&cause.to_string(), 200))?;
    if message.id.0.is_empty() || !is_id(&message.peer.0) || !is_id(&message.sender.0) {
        return Err(format!(
            "`id`, `peer` and `sender` must have 1 to {KEY_CHARS} printable characters"
        ));
    }
    Ok(message)
}

/// Returns the line that answers it. An error means that it must be tried again.
pub fn take(inbox: &Inbox, name: &str, home: &Path, line: &[u8]) -> Result<Value> {
    // The id goes back as it came, whether text or a number.
    let OnlyId { id } = serde_json::from_slice(line).unwrap_or_default();
    let message = match parse(line) {
        Ok(message) => message,
        Err(problem) => {
            log::warn!("{name}: a message was rejected: {problem}");
            return Ok(json!({"type": "rejected", "id": id, "message": problem}));
        }
    };
    let speaker = Speaker {
        id: message.sender.0,
        peer: message.peer.0,
        name: message.sender_name,
        scope: Scope::of(message.group == Some(true)),
    };
    let (key, text) = (
        format!("{name}-{}", message.id.0),
        message.text.unwrap_or_default(),
    );
    if speaker.scope == Scope::Group && message.addressed == Some(false) {
        inbox.add_group_context(&speaker, &key, &text);
    } else {
        inbox.take(&speaker, &key, &text, || {
            let files = message.files.iter().flatten().take(CHANNEL_FILES + 1);
            let files = files
                .map(|file| keep(inbox.store(), home, file))
                .collect::<Result<_>>()?;
            let own = MessageContent {
                text: words::with_slash(&text),
                files,
                has_unread: false,
            };
            Ok(InboundMessage {
                own,
                quoted: message.quote.map(quoted).into_iter().collect(),
            })
        })?;
    }
    Ok(json!({"type": "ack", "id": id}))
}

fn quoted(quote: TextOr<BridgeQuote>) -> (String, MessageContent) {
    let (author, text) = match quote {
        TextOr::Text(text) => (None, Cow::into_owned(text)),
        TextOr::Other(quote) => (quote.sender_name, quote.text),
    };
    (
        format!(
            "Quoted from {}",
            author.as_deref().unwrap_or("another message")
        ),
        MessageContent::text(text),
    )
}

/// Once the message has its `ack`, the bridge need not keep the file.
fn keep(store: &Store, home: &Path, file: &BridgeFile) -> Result<InboundFile> {
    let by_path = file.path.as_deref().map(disk::file_name);
    let name = file.name.as_deref().or(by_path).unwrap_or("unnamed");
    let stored = match (&file.data, &file.path) {
        (Some(TextOr::Text(data)), _) => {
            let data = match data.contains(['\r', '\n']) {
                true => Cow::Owned(data.replace(['\r', '\n'], "")),
                false => Cow::Borrowed(&**data),
            };
            store.put(
                DecoderReader::new(data.as_bytes(), &STANDARD_PAD_INDIFFERENT),
                extension_of(name),
            )
        }
        (_, Some(path)) => store.put(
            File::open(home.join(path)).map_err(not_fetched)?,
            extension_of(name),
        ),
        _ => Err(io::Error::other(
            "the bridge gave neither `data` nor `path`",
        )),
    };
    let stored = stored.map_err(|cause| match cause.kind() {
        io::ErrorKind::StorageFull
        | io::ErrorKind::ReadOnlyFilesystem
        | io::ErrorKind::FileTooLarge => storage(&store.folder, cause),
        io::ErrorKind::InvalidData => not_fetched("the bridge's `data` is not base64"),
        _ => not_fetched(cause),
    })?;
    let medium = match store::mime_type(&stored.name).starts_with("image/") {
        true => MediaKind::Photo,
        false if file.voice == Some(true) => MediaKind::Voice,
        false => MediaKind::Document,
    };
    Ok(InboundFile {
        id: stored.name,
        name: name.to_owned(),
        bytes: stored.bytes,
        medium,
    })
}
