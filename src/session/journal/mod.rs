//! The durable inbox: acceptances, idempotency keys and results, in numbered files that only grow.
//! Start-up reads only back to the oldest unfinished run. A run's id begins with the number of its
//! file, so finding an old result needs no index.

mod keys;
mod record;
mod segments;
mod tail;
mod writer;

#[cfg(feature = "trace")]
pub use record::Kind;
pub use record::Open;
pub use tail::Receipt;
pub use writer::Journal;
