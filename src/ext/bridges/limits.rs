use peacrab::limits::MIB;

/// A line from a bridge, with its files in base64. Then it is refused.
pub const BRIDGE_LINE_BYTES: usize = 32 * MIB;
/// Lines that a bridge has not read. Then sending to it has failed, and is tried again.
pub const BRIDGE_UNREAD_LINES: usize = 1024;
