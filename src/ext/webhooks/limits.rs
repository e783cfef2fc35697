use peacrab::limits::KIB;

/// The part of a body that a model or a chat gets. The whole is then a file.
pub const WEBHOOK_TEXT_BYTES: usize = 12 * KIB;
/// Calls of one webhook, unless it sets `perHour`. Then 429.
pub const WEBHOOK_CALLS_AN_HOUR: u32 = 120;
/// An hour's calls may all wait for their turn, up to this many. Then 429.
pub const WEBHOOK_WAITING_CALLS: u32 = 10_000;
/// How far the time in a Standard Webhooks signature may be from ours. Then 401.
pub const SIGNATURE_SECONDS: u64 = 300;
