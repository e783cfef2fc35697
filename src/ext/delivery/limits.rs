use peacrab::base::Millis;

/// The messages that wait in the outbox. Then another is refused. As many that a service has refused
/// stay on disk; then the oldest are deleted.
pub const OUTBOX_MESSAGES: usize = 5000;
/// Those that wait for one chat. Then another is refused, so that one blocked chat leaves room for the others.
pub const MESSAGES_FOR_ONE_CHAT: usize = 1000;
/// The output that reaches a chat as it is, since the model has failed. Then it is cut.
pub const RAW_INPUT_BYTES: usize = 2500;

/// Replies held in memory because the disk refused them. Further ones are logged as lost.
pub const UNSTORED_MESSAGES: usize = 100;
/// A message's wait in the outbox. After that it says when it was written.
pub const LATE_AFTER: Millis = 3_600_000;
