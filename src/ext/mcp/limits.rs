use std::time::Duration;

/// The check of a server after a call that it left unanswered. Then it is started again.
pub const MCP_PROBE_WAIT: Duration = Duration::from_secs(2);
/// The handshake, or the whole tool list. Then the server counts as down.
pub const MCP_START_WAIT: Duration = Duration::from_secs(60);
/// Pages and tools of one server's list. Further ones are left out.
pub const MCP_PAGES: usize = 50;
pub const MCP_TOOLS: usize = 500;
/// One message from a server. Past it, the call fails.
pub const MCP_MESSAGE_BYTES: usize = 8 << 20;
/// How long after our start a run waits for a server whose tools have never been seen. Then it goes on
/// without them.
pub const MCP_FIRST_LIST_WAIT: Duration = Duration::from_secs(3);
/// The longest pause before a server is started again. Up to this, the pause doubles with each failure.
pub const MCP_BACK_OFF: Duration = Duration::from_secs(60);
/// The parts of one result. Further ones are counted, and left out.
pub const MCP_RESULT_PARTS: usize = 20_000;
/// One server's list of tools. Further ones are left out, with a warning.
pub const MCP_LIST_BYTES: usize = 2 << 20;
/// One tool's schema. A tool with a larger one is left out, with a warning.
pub const MCP_SCHEMA_BYTES: usize = 64 << 10;
/// One tool's description. The rest is cut.
pub const MCP_DESCRIPTION_BYTES: usize = 2000;
/// Calls that time out in a row. Then the server is started again, even if it still lists its tools.
pub const MCP_TIMEOUTS: u32 = 2;
/// How often one call is sent again at the server's request. Then it fails.
pub const MCP_CALL_ROUNDS: usize = 5;
/// A cursor or a call's state, which we send back. With a longer one, the list or the call fails.
pub const MCP_STATE_BYTES: usize = 64 << 10;
/// Sending the notice that a call is cancelled. Then the notice is given up.
pub const MCP_CANCEL_WAIT: Duration = Duration::from_millis(300);
/// A message that is received in memory, and waits for nothing. A larger one goes through a file.
pub const MCP_SMALL_MESSAGE_BYTES: usize = 64 << 10;
/// A name, an id or an address in a server's message. A longer one is not taken.
pub const MCP_NAME_BYTES: usize = 1024;
/// Schemas within schemas. What lies deeper may be any value, and says so.
pub const MCP_SCHEMA_DEPTH: usize = 20;
/// What references may add to one schema. Further ones may be any value, and say so.
pub const MCP_INLINED_BYTES: usize = 64 << 10;
/// The tools of all servers in one request. OpenAI takes 128, with ours. Others are left out, with a warning.
pub const MCP_OFFERED_TOOLS: usize = 112;
/// The descriptions and schemas of those tools, which could otherwise fill any window. Others are left
/// out, with a warning.
pub const MCP_OFFERED_BYTES: usize = 256 << 10;
/// Messages that a server has yet to read. Further calls fail.
pub const MCP_UNREAD_MESSAGES: usize = 256;
/// From closing a server's input to killing it.
pub const MCP_LEAVE_WAIT: Duration = Duration::from_millis(300);
/// A longer line of a server's log is divided.
pub const MCP_LOG_LINE_BYTES: u64 = 4096;
/// A server's instructions. The rest is cut.
pub const MCP_INSTRUCTIONS_BYTES: usize = 32 << 10;
/// How much of them comes with a result, less in a small window. The rest is in a file.
pub const MCP_INSTRUCTIONS_SHOWN_BYTES: usize = 2000;
