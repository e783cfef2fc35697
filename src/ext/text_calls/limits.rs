/// Nesting in a written call's arguments. Then the attempt fails.
pub const WRITTEN_DEPTH: usize = 64;
