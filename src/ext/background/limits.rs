/// The processes, and the child runs, of one member or guest. Then another is refused.
pub const LODGER_ERRANDS: usize = 4;
