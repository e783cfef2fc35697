use std::time::Duration;

/// What the model is shown of the conversation, at most a quarter of its window. Then the oldest is left out.
pub const NOTES_SOURCE_TOKENS: usize = 8000;
/// The lines of the model's answer, and the length of each. Further lines are dropped, and a longer one is cut.
pub const NOTES_LINES: usize = 20;
pub const NOTE_BYTES: usize = 400;
/// The call waits until no other run has been open for so long; the second, for a model that takes one call at a time.
pub const NOTES_QUIET: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(20)];
/// The longest wait for such a pause. Then the call is made all the same.
pub const NOTES_MAX_WAIT: Duration = Duration::from_secs(600);
