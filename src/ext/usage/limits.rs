/// The combinations of model, person and job that are counted apart on one day. Further ones are
/// counted by person alone, so that every limit still holds.
pub const USAGE_ROWS: usize = 1000;
/// The days of one report. More are refused.
pub const USAGE_DAYS: u64 = 3660;
