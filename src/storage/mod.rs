//! How things lie on the disk: atomic files, files of records, and stored files.

pub mod disk;
pub mod memo;
pub mod records;
pub mod reserve;
pub mod store;

/// The version of what peacrab stores. Lower ones are read; a higher one is refused untouched.
pub const FORMAT: u32 = 2;
