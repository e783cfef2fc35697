//! The durable inbox: acceptances, idempotency keys and results, in numbered files that only grow.
//! Start-up reads only back to the oldest unfinished run. A run's id begins with the number of its
//! file, so finding an old result needs no index.

mod erase;
mod keys;
mod record;
pub(super) mod segments;
mod tail;
mod writer;

pub use record::Kind;
pub(crate) use record::Open;
pub(crate) use tail::Receipt;
pub(crate) use writer::Journal;
