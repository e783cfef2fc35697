//! A session's transcript: a file that only grows, and the part of it that a model still sees.

pub mod cut;
pub mod entry;
pub mod file;
pub mod history;
pub mod mend;
pub mod paths;
pub mod view;

pub use cut::{CannotFit, Cut, cut, least_tokens};
pub use entry::{
    Addition, Compaction, CompactionDetails, Custom, Decision, Ending, Entry, EntryBody,
    FailedAttempt, OwnerNote, SessionInfo, Settings, StoredNotice,
};
pub use file::{Steps, Transcript};
pub use history::{History, Item};
pub use paths::{archived_at, earlier, first_entries, identity, missing, path_of, title_path};
pub use view::{Audience, OUTCOME_UNKNOWN, view};
