//! The vocabulary that every other folder uses.

pub mod address;
pub mod budget;
mod cancel;
pub mod clock;
pub mod disk;
pub mod env;
pub mod error;
mod event;
pub mod hash;
mod json;
pub mod logging;
pub mod masks;
pub mod memo;
pub mod message;
pub mod net;
pub mod records;
pub mod reserve;
pub mod retention;
mod ring;
pub mod sse;
pub mod store;
#[cfg(test)]
mod tests;
pub mod text;
mod threads;
mod written;

pub use address::{Chat, SessionKey, Target, check_label, is_identifier};
pub use budget::{Budget, Lease};
pub use cancel::{Cancel, Halt, Stop};
pub use clock::{DAY, EARLIEST_PLAUSIBLE, MONTHS, Millis, WEEKDAYS};
pub use disk::Stamp;
pub(crate) use disk::stamp;
pub use env::{expand_tilde, variable};
pub use error::{Code, Error, Result, exhausted, invalid, storage};
pub use event::{Event, Notice, QueueMode, RunResult, Status, Tokens};
pub(crate) use event::{Numbered, Phase, ToolEvent, ToolLine, ToolStatus, WindowUse};
pub use hash::{Digest, fingerprint, released_hash, same};
pub use json::{Page, TextOr, bad_cursor, is_default};
pub(crate) use masks::known;
pub use masks::{Secret, mask};
pub use message::{
    AS_DATA, Assistant, Attachment, Block, Call, Exchange, FetchedPage, ItemMarks, Message,
    ReplyPart, ReplySlot, StopReason, ToolResult, ToolSpec, Turn, Usage, User, is_quote, text_of,
    typed_words, words,
};
pub(crate) use message::{Details, Nudge, portable_call_id};
pub use net::percent_encode;
pub use records::{Appender, Backwards, Line};
pub use retention::Retention;
pub use ring::Ring;
pub(crate) use store::Spool;
pub use store::{Store, Stored, extension_of, image_extension, is_pdf, mime_type, mime_type_of};
pub(crate) use text::{Decoded, count, preview, tokens};
pub use threads::Counted;
pub use threads::{keep_running, lock, spawn};
pub use written::Written;

/// The version of what peacrab stores. Lower ones are read; a higher one is refused untouched.
pub const FORMAT: u32 = 3;
