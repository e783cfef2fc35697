use std::time::Duration;

/// Chats that are being sent to at one moment, each on a thread. Further ones wait for a thread.
pub const SENDING_CHATS: usize = 32;
/// The longest pause between tries, unless the service asks for a longer one. Then it stops growing.
pub const CHANNEL_BACK_OFF: Duration = Duration::from_secs(30);
/// How long a reload waits for a changed channel to stop. Then the new one starts beside it.
pub const CHANNEL_HANDOVER: Duration = Duration::from_secs(2);
/// One call to a chat service. Then it has failed, and is tried again.
pub const CHANNEL_CALL_WAIT: Duration = Duration::from_secs(30);
/// One upload or download. Then it has failed.
pub const CHANNEL_FILE_WAIT: Duration = Duration::from_secs(300);
/// A chat service's answer to a call. Then the call has failed.
pub const CHANNEL_REPLY_BYTES: usize = 4 << 20;
/// The files of one chat message. Then its sender is asked to send fewer.
pub const CHANNEL_FILES: usize = 20;
/// How long a chat's message waits for room in its session's queue. Then its sender is told.
pub const CHANNEL_QUEUE_WAIT: Duration = Duration::from_secs(2);
/// The messages of one chat that are fetched after an absence. Then the log says that some were not.
pub const CHANNEL_CATCH_UP: usize = 10_000;
/// The chats of one channel whose cursor is kept. Then the quietest is forgotten. As many groups are
/// followed to a new id; a further one starts a new conversation.
pub const CHANNEL_CHATS: usize = 2000;
/// What a group said while the bot was not addressed: groups, messages of each, and bytes of a
/// message. Then the oldest is forgotten, or the message cut.
pub const CONTEXT_GROUPS: usize = 50;
pub const CONTEXT_MESSAGES: usize = 20;
pub const CONTEXT_MESSAGE_BYTES: usize = 500;
/// One voice note. Then its sender is asked to type it.
pub const TRANSCRIBE_WAIT: Duration = Duration::from_secs(300);
