use std::time::Duration;

/// How long a pairing code is valid. Then it is refused.
pub const PAIRING_LIFETIME: Duration = Duration::from_secs(3600);
/// Codes that are kept at once. Then `pair` refuses.
pub const PAIRING_CODES: usize = 100;
/// Wrong codes from one sender. Then none of theirs counts until the next code is made.
pub const PAIRING_TRIES: u32 = 5;
/// Senders whose wrong codes are counted. Then a new sender's code counts only after the next is made.
pub const PAIRING_SENDERS: usize = 10_000;
