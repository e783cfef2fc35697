//! The durable inbox: acceptances, idempotency keys and results, in numbered files that only grow.
//! Start-up reads only back to the oldest unfinished run. A run's id begins with the number of its
//! file, so finding an old result needs no index.

pub mod keys;
pub mod record;
pub mod segments;
pub mod tail;
pub mod writer;

pub use record::{Kind, Open};
pub use tail::Receipt;
pub use writer::Journal;
