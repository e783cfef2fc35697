//! Sub-agents: the tool `sessions_spawn`. A child run has a fresh context, and less than its parent's grant.

mod children;
mod limits;
mod tool;

use peacrab::extension::Rows;

use crate::ext::background::Tasks;

pub const ROWS: Rows = &[
    &limits::SECTION,
    &tool::TOOL,
    &children::KIND,
    &(&children::Children as &dyn Tasks),
];
