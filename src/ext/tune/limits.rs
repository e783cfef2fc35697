/// The rounds of one task, so that a model that is lost does not take all day. Then it must answer.
pub const TUNE_ROUNDS: usize = 6;
/// One reply, unless the config sets a limit. Then it is cut off.
pub const TUNE_REPLY_TOKENS: usize = 1024;
