use std::time::Duration;

/// Waiting for an instant in which the server writes nothing. Then no archive is made.
pub const BACKUP_WAIT: Duration = Duration::from_secs(60);
/// Open files, about one for each conversation, if the system allows as many. Then no archive is made.
pub const BACKUP_DESCRIPTORS: usize = 500_000;
/// A file of this size is read again, this often, if it changes meanwhile. Then it is copied as it comes, and named.
pub const BACKUP_HELD_BYTES: u64 = 4 << 20;
pub const BACKUP_REREADS: usize = 100;
