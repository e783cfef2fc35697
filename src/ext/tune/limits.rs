/// For each task of `tune`, so that a model that is lost does not take all day.
pub const TUNE_ROUNDS: usize = 6;
pub const TUNE_REPLY_TOKENS: usize = 1024;
