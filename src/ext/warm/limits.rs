use std::time::Duration;

/// Further tries of a warm-up, whose server may still be loading. Then it is left out.
pub const WARM_UP_RETRIES: u32 = 3;
/// The time without a request after which Ollama is sent a warm-up. After five minutes it would unload the model.
pub const KEEP_WARM: Duration = Duration::from_secs(4 * 60);
