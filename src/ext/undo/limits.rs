use peacrab::base::Retention;

/// The copies of one run. Then further files are changed without one.
pub const UNDO_RUN_BYTES: u64 = 16 << 20;
/// All copies, and the runs that they are of.
pub const UNDO_RETENTION: Retention = Retention {
    days: 30,
    bytes: 64 << 20,
    files: 500,
};
