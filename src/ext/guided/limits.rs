/// From this size on, a local model whose chat template has tool calls is taken to make them well.
pub const CAPABLE_PARAMETERS: u64 = 7_000_000_000;
/// The share of the window that worked examples may take. Then some are left out.
pub const GUIDED_EXAMPLE_EIGHTHS: usize = 4;
/// Unless the config sets a limit, a reply may take the window divided by this. Then it is cut off.
pub const GUIDED_REPLY_SHARE: usize = 8;
/// Failed actions for one message. Then the user is told what failed.
pub const GUIDED_FAILURES: usize = 3;
/// Actions that a guard turns down in one round. After the last, the model can only reply.
pub const GUIDED_OBJECTIONS: usize = 2;
/// Absolute paths from the conversation that an action may name. Then the oldest is left out.
pub const GUIDED_PATHS: usize = 16;
/// The longest message that is repeated after what the model has looked up, or kept whole as a fact.
pub const GUIDED_RESTATED_BYTES: usize = 400;
/// Text held back as the possible start of an action. Then it is shown.
pub const GUIDED_HELD_BYTES: usize = 200;
/// The names of files in the prompt. Then the deepest are left out.
pub const GUIDED_LISTING_TOKENS: usize = 150;
/// The longest path in that list, and the entries that are looked at for it. Others are left out.
pub const GUIDED_LISTED_BYTES: usize = 60;
pub const GUIDED_LISTED_ENTRIES: usize = 1000;
/// The further words of a list's entry that go with the one that is removed. A longer line keeps them.
pub const GUIDED_ENTRY_WORDS: usize = 3;
/// The longest item that is held to the user's words. A longer text may be the model's own.
pub const GUIDED_ITEM_WORDS: usize = 6;
/// The files that are read for a wish although they have none of its words. Then reading is closed.
pub const GUIDED_BLIND_READS: usize = 2;
/// The further words of a message that puts one item in the place of the last. With more, it adds the item.
pub const GUIDED_RETRACTION_WORDS: usize = 3;
/// The notes in `memory/` that a guard compares with a file before a search. It does not see older ones.
pub const GUIDED_NOTES: usize = 30;
/// What a guard reads of a file. It does not see the rest.
pub const GUIDED_PEEK_BYTES: usize = 32 << 10;
/// What a confirmation quotes of a text or a command's output. Then it is cut.
pub const GUIDED_QUOTED_BYTES: usize = 300;
/// A sum. A longer one is turned down.
pub const GUIDED_SUM_BYTES: usize = 400;
/// The start of a reply that is searched for a claim of a change.
pub const GUIDED_CLAIM_BYTES: usize = 600;
