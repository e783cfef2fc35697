/// `auto` guides a local model with fewer parameters than this. A larger one gets native tools.
pub const SMALL_MODEL_PARAMETERS: u64 = 3_000_000_000;
/// The share of the window that worked examples may take. Then some are left out.
pub const GUIDED_EXAMPLE_EIGHTHS: usize = 4;
/// Unless the config sets a limit, a reply may take the window divided by this. Then it is cut off.
pub const GUIDED_REPLY_SHARE: usize = 8;
/// Failed actions for one message. Then the model can only say what failed.
pub const GUIDED_FAILURES: usize = 3;
/// Absolute paths from the conversation that an action may name. Then the oldest is left out.
pub const GUIDED_PATHS: usize = 16;
/// The longest message that is repeated after what the model has looked up. A longer one is not repeated.
pub const GUIDED_RESTATED_BYTES: usize = 400;
/// Text held back as the possible start of an action. Then it is shown.
pub const GUIDED_HELD_BYTES: usize = 200;
