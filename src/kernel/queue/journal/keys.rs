//! Which file holds each idempotency key. A server reads that just after its start, and a command
//! when the first key arrives. The lock is its own, so that only messages with a key wait for it.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use super::segments::Segments;
use crate::base::{fingerprint, lock};

#[derive(Default)]
pub struct Keys(Mutex<Option<KeyIndex>>);

#[derive(Default)]
struct KeyIndex {
    /// By the key's fingerprint.
    segments: HashMap<u64, u64>,
    oldest: u64,
}

const HAS_KEY: &str = "\"key\":";

impl Keys {
    /// `kept` are the files that there are.
    pub fn read(&self, files: &Segments, kept: RangeInclusive<u64>) {
        lock(&self.0).get_or_insert_with(|| {
            let mut index = KeyIndex::default();
            for segment in kept {
                files.scan::<()>(segment, HAS_KEY, |record| {
                    index.segments.insert(fingerprint(record.key?), segment);
                    None
                });
            }
            index
        });
    }

    /// The run that was accepted under `key`.
    pub fn run(&self, files: &Segments, kept: RangeInclusive<u64>, key: &str) -> Option<String> {
        self.read(files, kept.clone());
        let mut held = lock(&self.0);
        let index = held.as_mut()?;
        if index.oldest < *kept.start() {
            index.oldest = *kept.start();
            index
                .segments
                .retain(|_, segment| *segment >= *kept.start());
        }
        let segment = *index.segments.get(&fingerprint(key))?;
        drop(held);
        // The last, since a key that has expired may have been used again.
        let mut run = None;
        files.scan::<()>(segment, HAS_KEY, |record| {
            run = record
                .key
                .filter(|own| own == key)
                .map(|_| record.id)
                .or(run.take());
            None
        });
        run
    }

    pub fn add(&self, key: &str, segment: u64) {
        if let Some(index) = &mut *lock(&self.0) {
            index.segments.insert(fingerprint(key), segment);
        }
    }
}
