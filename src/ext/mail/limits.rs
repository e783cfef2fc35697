//! The bounds of mail. Those of time and of a received message's size are in `account.py`.

/// Requests at once, each with a Python of its own. Then a further one is refused.
pub const REQUESTS: usize = 4;
/// In one message. Then it is refused.
pub const RECIPIENTS: usize = 50;
pub const ATTACHMENTS: usize = 10;
/// A subject, a file's name, an address or a message's id.
pub const HEADER_BYTES: usize = 500;
