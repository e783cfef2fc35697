use std::time::Duration;

/// What `memory_add` lets a memory grow to. Then it refuses.
pub const GUEST_MEMORY_BYTES: u64 = 256 << 10;

// `memory_search`. Past these, text is divided or left out.
pub const PASSAGE_BYTES: usize = 400;
pub const SEARCH_LINE_BYTES: u64 = 4096;
pub const SEARCH_HITS: usize = 6;
pub const MOST_SEARCH_HITS: usize = 50;
pub const SEARCH_TERMS: usize = 32;
/// One stored message. The rest of a longer one is not searched.
pub const SEARCH_RECORD_BYTES: u64 = 1 << 20;
/// The passages that stay in the running while the words' rarity is still being learned.
pub const SEARCH_CANDIDATES: usize = 1024;
/// One hit, with the messages around it.
pub const HIT_BYTES: usize = 1200;
/// One search. Then it gives the best so far, and says so.
pub const SEARCH_WAIT: Duration = Duration::from_secs(60);
