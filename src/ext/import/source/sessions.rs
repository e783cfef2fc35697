//! Which conversations an agent has, and their stored entries.

use std::path::{Path, PathBuf};

use peacrab::base::{Code, Result, disk, text};
use serde_json::Value;

use super::document;
use super::openclaw::{OpenClaw, SourceAgent};
use super::sqlite::{Database, Field, quoted};

pub struct SourceSession {
    pub id: String,
    /// Its key, without `agent:<agent>:`.
    pub name: String,
    /// False for one that a reset has ended.
    pub is_current: bool,
    /// The channel and the address from which it was last written to.
    pub route: Option<(String, String)>,
    /// `None` if it is in the database.
    file: Option<PathBuf>,
}

impl SourceSession {
    fn new(key: &str, id: &str, entry: &Value) -> SourceSession {
        let long = key
            .strip_prefix("agent:")
            .and_then(|key| key.split_once(':'));
        let places = [
            ("/delivery/context/channel", "/delivery/context/to"),
            ("/deliveryContext/channel", "/deliveryContext/to"),
            ("/lastChannel", "/lastTo"),
        ];
        let text = |at| Some(entry.pointer(at)?.as_str()?.to_owned());
        SourceSession {
            id: id.to_owned(),
            name: long.map_or(key, |(_, name)| name).to_owned(),
            is_current: true,
            route: places
                .iter()
                .find_map(|(channel, to)| text(channel).zip(text(to))),
            file: None,
        }
    }

    /// One JSON text for each entry, in the order of writing.
    pub fn lines(&self, database: &Database) -> Result<Vec<String>> {
        let Some(file) = &self.file else {
            return self.rows(database);
        };
        let bytes = document::bytes_of(file)?.unwrap_or_default();
        Ok(text::decode(&bytes)
            .text
            .lines()
            .map(str::to_owned)
            .collect())
    }

    fn rows(&self, database: &Database) -> Result<Vec<String>> {
        const TABLE: &str = "transcript_events";
        let packed = match database.has_column(TABLE, "event_zstd")? {
            true => "event_zstd",
            false => "NULL",
        };
        let own = format!("WHERE session_id = {} ORDER BY seq", quoted(&self.id));
        let rows = database.rows(TABLE, &["event_json", packed], &own)?;
        // All are unpacked at once, with a NUL between them, since a process for each is slow.
        let mut frames = Vec::new();
        for row in rows.iter().filter(|row| row[0].0.is_empty()) {
            frames.extend(&row[1].0);
            frames.extend(PACKED_SEPARATOR);
        }
        let unpacked = match frames.is_empty() {
            true => Vec::new(),
            false => database.unpack(&frames)?,
        };
        let mut unpacked = unpacked.split(|&byte| byte == 0);
        let line = |row: Vec<Field>| match row[0].0.is_empty() {
            true => String::from_utf8_lossy(unpacked.next().unwrap_or_default()).into_owned(),
            false => row[0].text(),
        };
        Ok(rows.into_iter().map(line).collect())
    }
}

/// A zstd frame that holds one NUL byte, which no JSON text does.
const PACKED_SEPARATOR: &[u8] = b"\x28\xb5\x2f\xfd\x20\x01\x09\x00\x00\x00";

pub fn sessions_of(source: &OpenClaw, agent: &SourceAgent) -> Result<Vec<SourceSession>> {
    let mut sessions = in_database(&agent.database)?;
    let folder = source.location.folder.join("agents").join(&agent.id);
    for mut session in in_files(&folder.join("sessions"))? {
        if !sessions.iter().any(|known| known.id == session.id) {
            session.is_current = !sessions.iter().any(|known| known.name == session.name);
            sessions.push(session);
        }
    }
    // `main` goes last. It may be copied to a chat's session too, where that chat's own conversation must win.
    if let Some(at) = sessions
        .iter()
        .position(|own| own.name == "main" && own.is_current)
    {
        sessions[at..].rotate_left(1);
    }
    Ok(sessions)
}

fn in_database(database: &Database) -> Result<Vec<SourceSession>> {
    if !database.has("session_nodes") {
        return match database.rows("transcript_events", &["seq"], "LIMIT 1")?.len() {
            0 => Ok(Vec::new()),
            _ => Err(Code::Internal.error(
                "Its database has a form that is not known here. Upgrade OpenClaw, start it once, and import again.",
            )),
        };
    }
    let entry = match database.has_column("session_nodes", "entry_json")? {
        true => "entry_json",
        false => "NULL",
    };
    let mut sessions = Vec::new();
    for row in database.rows(
        "session_nodes",
        &["session_key", "current_session_id", entry],
        "",
    )? {
        let entry = serde_json::from_slice(&row[2].0).unwrap_or_default();
        sessions.push(SourceSession::new(&row[0].text(), &row[1].text(), &entry));
    }
    let ended = "WHERE session_id NOT IN (SELECT current_session_id FROM session_nodes)";
    for row in database.rows("session_windows", &["session_key", "session_id"], ended)? {
        sessions.push(SourceSession {
            is_current: false,
            ..SourceSession::new(&row[0].text(), &row[1].text(), &Value::Null)
        });
    }
    Ok(sessions)
}

fn in_files(folder: &Path) -> Result<Vec<SourceSession>> {
    let mut sessions = Vec::new();
    let list = document::json(&folder.join("sessions.json"))?;
    for (key, entry) in list.as_object().into_iter().flatten() {
        let id = entry["sessionId"].as_str().unwrap_or("");
        let usual = format!("{id}.jsonl");
        // Only its name is taken. The folder may have moved, and no other file is a transcript.
        let named = Path::new(entry["sessionFile"].as_str().unwrap_or(&usual));
        sessions.push(SourceSession {
            file: Some(folder.join(disk::file_name(named))),
            ..SourceSession::new(key, id, entry)
        });
    }
    // Nothing says any more which chat these were in.
    for path in disk::entries(folder) {
        if let Some((id, _)) = disk::file_name(&path).split_once(".jsonl.reset.") {
            let name = format!("openclaw:{}", text::head(id, 40));
            sessions.push(SourceSession {
                file: Some(path.clone()),
                ..SourceSession::new(&name, id, &Value::Null)
            });
        }
    }
    Ok(sessions)
}
