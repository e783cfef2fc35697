/// Lines that the arrow keys bring back. Then the oldest is forgotten.
pub const RECALLED_LINES: usize = 200;
