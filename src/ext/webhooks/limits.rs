use peacrab::limits::KIB;

/// The part of a body that a model or a chat gets. The whole is then a file.
pub const WEBHOOK_TEXT_BYTES: usize = 12 * KIB;
/// Calls of one webhook, unless it sets `perHour`. Then 429.
pub const WEBHOOK_CALLS_AN_HOUR: u32 = 120;
