use std::time::Duration;

/// The size to which `memory_add` lets a memory grow. Then it refuses.
pub const GUEST_MEMORY_BYTES: u64 = 256 << 10;

/// A passage of a note. The next line then starts another.
pub const PASSAGE_BYTES: usize = 400;
/// A line of a note. A longer one is divided.
pub const SEARCH_LINE_BYTES: u64 = 4096;
/// The hits of a search that asks for no number. Worse ones are left out.
pub const SEARCH_HITS: usize = 6;
/// The hits that a search may ask for. More are refused.
pub const MOST_SEARCH_HITS: usize = 50;
/// The terms of a query. Further ones are ignored.
pub const SEARCH_TERMS: usize = 32;
/// One stored message. The rest of a longer one is not searched.
pub const SEARCH_RECORD_BYTES: u64 = 1 << 20;
/// The passages that are kept while the words' rarity is still being learned. Then the worst are dropped.
pub const SEARCH_CANDIDATES: usize = 1024;
/// One hit, with the messages around it. Then it is cut around its rarest word.
pub const HIT_BYTES: usize = 1200;
/// The excerpt of a session in a list of those that match.
pub const EXCERPT_BYTES: usize = 120;
/// One search. Then it gives the best so far, and says so.
pub const SEARCH_WAIT: Duration = Duration::from_secs(60);
