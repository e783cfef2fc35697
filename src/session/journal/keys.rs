//! Which file holds each idempotency key. It is read when the first key arrives, under a lock of
//! its own, so that only messages with a key wait for that.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use serde::de::IgnoredAny;

use super::record::{Kind, Record};
use super::segments::Segments;
use crate::base::hash::fingerprint;
use crate::base::threads::lock;
use crate::storage::records;

#[derive(Default)]
pub struct Keys(Mutex<Option<KeyIndex>>);

#[derive(Default)]
struct KeyIndex {
    /// By the key's fingerprint.
    segments: HashMap<u64, u64>,
    oldest: u64,
}

fn key_and_run(line: &[u8]) -> Option<(String, String)> {
    let record: Record<IgnoredAny> = records::parse(line)?;
    Some((record.key?, record.id))
}

impl Keys {
    /// The run that was accepted under `key`. `kept` are the files that there are.
    pub fn run(&self, files: &Segments, kept: RangeInclusive<u64>, key: &str) -> Option<String> {
        let mut held = lock(&self.0);
        let index = held.get_or_insert_with(|| {
            let mut index = KeyIndex::default();
            for segment in kept.clone() {
                files.scan::<()>(segment, Kind::Accepted, |line| {
                    index
                        .segments
                        .insert(fingerprint(key_and_run(line)?.0), segment);
                    None
                });
            }
            index
        });
        if index.oldest < *kept.start() {
            index.oldest = *kept.start();
            index
                .segments
                .retain(|_, segment| *segment >= *kept.start());
        }
        let segment = *index.segments.get(&fingerprint(key))?;
        drop(held);
        let (_, id) = files.scan(segment, Kind::Accepted, |line| {
            key_and_run(line).filter(|(own, _)| own == key)
        })?;
        Some(id)
    }

    pub fn add(&self, key: &str, segment: u64) {
        if let Some(index) = &mut *lock(&self.0) {
            index.segments.insert(fingerprint(key), segment);
        }
    }
}
