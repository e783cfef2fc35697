//! The journal's lines.

use serde::{Deserialize, Serialize};

use crate::base::address::SessionKey;
use crate::base::json::is_default;
use crate::storage::records;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A file's first line. `number` is the oldest file that then held an unfinished run.
    Segment,
    Accepted,
    /// `number` counts starts without progress, and `bytes` is the transcript's length.
    Started,
    Resumed,
    /// `number` is the last event's.
    Ended,
}

#[derive(Serialize, Deserialize)]
pub struct Record<T> {
    pub t: Kind,
    pub id: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub bytes: u64,
    /// The session and the idempotency key, a line apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The format's version, the request or the result.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<T>,
}

impl<T: Serialize> Record<T> {
    pub fn new(t: Kind, id: &str, number: u64, data: Option<T>) -> Record<T> {
        Record {
            t,
            id: id.to_owned(),
            number,
            bytes: 0,
            key: None,
            data,
        }
    }

    pub fn line(&self) -> Vec<u8> {
        let mut line = Vec::new();
        records::encode(self, &mut line);
        line
    }
}

pub fn scoped(session: &SessionKey, key: &str) -> String {
    format!("{session}\n{key}")
}

/// An unfinished run.
#[derive(Clone, Default)]
pub struct Open {
    /// The file and the offset of its acceptance, which also give the order.
    pub place: (u64, u64),
    pub resumes: u64,
    pub fruitless_starts: u32,
    pub transcript_bytes: u64,
    /// The place of its latest start.
    pub started: Option<(u64, u64)>,
}
