//! A session's transcript: a file that only grows, and the part of it that a model still sees.

pub mod cut;
pub mod entry;
mod file;
pub mod history;
pub mod mend;
pub mod paths;
pub mod view;

pub use cut::cut;
pub(crate) use cut::{CannotFit, Cut, least_tokens};
pub(crate) use entry::{Addition, Asking, LeftOut};
pub use entry::{
    Compaction, CompactionDetails, Custom, Decision, Ending, Entry, EntryBody, FailedAttempt,
    OwnerNote, SessionInfo, Settings, StoredNotice,
};
pub(crate) use file::Steps;
pub use file::Transcript;
pub use history::{History, Item};
pub use paths::{archived_at, earlier, first_entries, identity, missing, path_of, title_path};
pub(crate) use view::OUTCOME_UNKNOWN;
pub use view::{Audience, view};
