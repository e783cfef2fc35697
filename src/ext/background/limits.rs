/// The processes, and the child runs, of one member or guest. Then another is refused.
pub const NON_OWNER_TASKS: usize = 4;
