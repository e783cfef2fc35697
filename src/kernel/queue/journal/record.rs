//! The journal's lines.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::RawValue;

use crate::base::{Digest, SessionKey, is_default, records};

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
    /// Says again that the run has ended, and repeats its key. So no one record's loss runs it again.
    /// `bytes` is 1 if the run's transcript can give its result again.
    Closed,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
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
    pub data: Option<Box<RawValue>>,
    /// Of all other fields, so that damage which leaves valid JSON is seen too. Format 1 has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sum: Option<String>,
}

impl Record {
    pub fn new(t: Kind, id: &str, number: u64) -> Record {
        Record {
            t,
            id: id.to_owned(),
            number,
            bytes: 0,
            key: None,
            data: None,
            sum: None,
        }
    }

    pub fn with(self, data: &impl Serialize) -> Record {
        Record {
            data: serde_json::value::to_raw_value(data).ok(),
            ..self
        }
    }

    pub fn data<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.data.as_ref()?.get()).ok()
    }

    fn checksum(&self) -> String {
        let fields = json!([self.t, self.id, self.number, self.bytes, self.key]).to_string();
        Digest::of(fields)
            .and(self.data.as_ref().map_or("", |data| data.get()))
            .hex(4)
    }

    pub fn line(mut self) -> Vec<u8> {
        self.sum = Some(self.checksum());
        let mut line = Vec::new();
        records::encode(&self, &mut line);
        line
    }

    /// The whole records in a line, each with its offset, and whether the line is more than that.
    /// Damage to a line feed puts two on one line, and must not cost both.
    pub(crate) fn all_in(line: &[u8]) -> (Vec<(u64, Record)>, bool) {
        let (mut found, mut whole_bytes, mut from) = (Vec::new(), 0, 0);
        while let Some(skipped) = line[from..].windows(4).position(|start| start == b"{\"t\"") {
            from += skipped;
            let mut values =
                serde_json::Deserializer::from_slice(&line[from..]).into_iter::<Record>();
            match values.next() {
                Some(Ok(record))
                    if record
                        .sum
                        .as_ref()
                        .is_none_or(|sum| *sum == record.checksum()) =>
                {
                    found.push((from as u64, record));
                    whole_bytes += values.byte_offset();
                    from += values.byte_offset();
                }
                _ => from += 1,
            }
        }
        (found, whole_bytes < line.trim_ascii().len())
    }
}

pub(crate) fn scoped(session: &SessionKey, key: &str) -> String {
    format!("{session}\n{key}")
}

/// An unfinished run.
#[derive(Clone, Default)]
pub struct Open {
    /// The file and the offset of its acceptance, which also give the order.
    pub place: (u64, u64),
    /// As a record has it.
    pub key: Option<String>,
    pub resumes: u64,
    pub fruitless_starts: u32,
    pub transcript_bytes: u64,
    /// The place of its latest start.
    pub started: Option<(u64, u64)>,
    /// It has ended, and only its result is to be read again from its transcript.
    pub has_ended: bool,
}
