use std::time::Duration;

/// Asking a server for its window. Then the window is assumed.
pub const WINDOW_PROBE_WAIT: Duration = Duration::from_secs(2);
/// A server's list of models. A larger one counts as empty.
pub const MODEL_LIST_BYTES: usize = 4 << 20;
pub const MODEL_LIST_VALUES: usize = 400_000;
/// Asking a public service for its list. Then the window is assumed.
pub const MODEL_LIST_WAIT: Duration = Duration::from_secs(10);
