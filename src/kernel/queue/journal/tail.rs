//! The end of the journal: what is written but not yet safe. Nothing here syncs, so the lock
//! around it is never held for long.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, OnceLock};

use super::record::Open;
use crate::base::{Appender, Result};

pub struct Tail {
    pub oldest: u64,
    pub newest: u64,
    /// `None` until the first write.
    pub file: Option<Appender>,
    /// A run stays here until its ending is safe.
    pub open: HashMap<String, Open>,
    /// All that has been written since the last sync began.
    pub batch: Batch,
    /// A thread is syncing or opening a file. Only one does at a time.
    pub busy: bool,
    /// Endings that a full disk refused. They go out with the next write that succeeds.
    pub unwritten: Vec<EndLine>,
}

/// A run's id, and the two records that end it.
pub type EndLine = (String, Vec<u8>);

#[derive(Default)]
pub struct Batch {
    receipt: Receipt,
    accepted: Vec<String>,
    endings: Vec<EndLine>,
}

/// Stands for one sync. It gets its outcome when that has ended.
#[derive(Clone, Default)]
pub struct Receipt(Arc<OnceLock<Result<()>>>);

impl Receipt {
    /// For what was on disk before this process began.
    pub fn settled() -> Receipt {
        Receipt(Arc::new(Ok(()).into()))
    }

    pub fn outcome(&self) -> Option<Result<()>> {
        self.0.get().cloned()
    }
}

impl Tail {
    /// Returns the offset of `lines`, and the sync that will cover them.
    pub fn write(&mut self, lines: &[u8]) -> io::Result<(u64, Receipt)> {
        let file = self
            .file
            .as_mut()
            .ok_or_else(|| io::Error::other("it could not be opened"))?;
        while let Some((_, ending)) = self.unwritten.first() {
            file.append(ending)?;
            self.batch.endings.push(self.unwritten.remove(0));
        }
        let offset = file.end();
        file.append(lines)?;
        Ok((offset, self.batch.receipt.clone()))
    }

    pub fn accept(&mut self, id: &str, key: Option<String>, line: &[u8]) -> io::Result<Receipt> {
        let (offset, receipt) = self.write(line)?;
        self.open.insert(
            id.to_owned(),
            Open {
                place: (self.newest, offset),
                key,
                ..Open::default()
            },
        );
        self.batch.accepted.push(id.to_owned());
        Ok(receipt)
    }

    /// A batch that failed has been cut from its file: its messages are void, and its endings wait.
    pub fn settle(&mut self, batch: Batch, outcome: Result<()>) {
        if outcome.is_ok() {
            batch
                .endings
                .iter()
                .for_each(|(id, _)| _ = self.open.remove(id));
        } else {
            batch
                .accepted
                .iter()
                .for_each(|id| _ = self.open.remove(id));
            self.unwritten.extend(batch.endings);
        }
        let _ = batch.receipt.0.set(outcome);
    }

    pub(crate) fn oldest_needed(&self) -> u64 {
        self.open
            .values()
            .map(|open| open.place.0)
            .min()
            .unwrap_or(self.newest)
    }
}
