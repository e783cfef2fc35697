use std::time::Duration;

/// Nothing marks the end of an album, a long paste or several forwards. It is whole when it has not
/// grown for this long. What comes later is a message of its own.
pub const PARTS_WAIT: Duration = Duration::from_millis(800);
/// Likewise for words that have just been written, which may be the comment on a forward.
pub const COMMENT_WAIT: Duration = Duration::from_millis(250);
/// The seconds between two parts of one sending, by Telegram's clock. Then they are two messages.
pub const PARTS_APART: u64 = 3;
/// The updates of one poll, and so the parts of one sending. Further ones are another message.
pub const POLL_UPDATES: usize = 50;
