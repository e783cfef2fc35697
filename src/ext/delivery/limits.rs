// Jobs and deliveries. Past these, adding one is refused.
/// So that one chat which takes nothing leaves room for the others.
pub const MESSAGES_FOR_ONE_CHAT: usize = 1000;
/// The output or body that reaches a chat as it is, since the model has failed. Then it is cut.
pub const UNREAD_BYTES: usize = 2500;

/// Replies held in memory because the disk refused them. Further ones are logged as lost.
pub const UNSTORED_MESSAGES: usize = 100;
