//! The newest events of a stream, numbered in order. Adding never waits for a reader.

use std::collections::VecDeque;

pub struct Ring<T> {
    /// Each with its size.
    held: VecDeque<(T, usize)>,
    bytes: usize,
    last: u64,
}

impl<T> Ring<T> {
    /// The first event gets the number after `last`.
    pub fn after(last: u64) -> Ring<T> {
        Ring {
            held: VecDeque::new(),
            bytes: 0,
            last,
        }
    }

    pub fn push(&mut self, event: T, bytes: usize) {
        self.held.push_back((event, bytes));
        self.bytes += bytes;
        self.last += 1;
    }

    /// Takes out the oldest event, if more than `most` bytes are held.
    pub fn evict(&mut self, most: usize) -> Option<T> {
        let (event, bytes) = (self.bytes > most).then(|| self.held.pop_front())??;
        self.bytes -= bytes;
        Some(event)
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn last(&self) -> u64 {
        self.last
    }

    /// The number of the last event that is no longer held.
    pub fn evicted(&self) -> u64 {
        self.last - self.held.len() as u64
    }

    /// Those that are held, of the events after `seq`.
    pub fn since(&self, seq: u64) -> impl DoubleEndedIterator<Item = &T> {
        let seen = seq.clamp(self.evicted(), self.last) - self.evicted();
        self.held.range(seen as usize..).map(|(event, _)| event)
    }
}
