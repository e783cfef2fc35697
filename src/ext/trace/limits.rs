/// The stored prompts, and likewise the transcripts of scheduled runs. Then the oldest are deleted,
/// as they are after `limits.fileDays`.
pub const TRACE_BYTES: u64 = 32 << 20;
