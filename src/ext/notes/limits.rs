use std::time::Duration;

/// What the model is shown of it, at most a quarter of its window. Then the oldest is left out.
pub const NOTES_SOURCE_TOKENS: usize = 8000;
/// The lines that are kept of its answer, and the length of each.
pub const NOTES_LINES: usize = 20;
pub const NOTE_BYTES: usize = 400;
/// The call waits until no other run has been open for so long; the second, for a model that takes one call at a time.
pub const NOTES_QUIET: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(20)];
/// Then it is made all the same.
pub const NOTES_PATIENCE: Duration = Duration::from_secs(600);
