/// The history that a client sends. Older messages past this are left out.
pub const CLIENT_HISTORY_BYTES: usize = 2 << 20;
/// Subschemas tried for one reply, and their nesting. Then the reply counts as unfit.
pub const FORMAT_STEPS: usize = 200_000;
pub const FORMAT_DEPTH: usize = 100;
/// Stop sequences in one request. More are refused.
pub const STOP_SEQUENCES: usize = 64;
