//! Commands that outlast their run. Once one is adopted, its supervisor goes on alone and writes
//! down its output and its end. So a server that crashes loses nothing.

pub mod adoptable;
pub mod detached;
pub mod launch;
pub mod limits;
pub mod output;
pub mod protocol;
pub mod table;
pub mod tasks;
pub mod tool;
pub mod watch;

use peacrab::agent::tool::Background;
use peacrab::agent::{Hook, Service};
use peacrab::extension::Rows;

use self::limits::ProcessLimits;
use crate::ext::background::Tasks;

pub use adoptable::Adoptable;
pub use detached::DETACHABLE;
pub use table::{Adoption, Process};

pub const ROWS: Rows = &[
    &limits::SECTION,
    &tool::TOOL,
    &DETACHABLE,
    &Background {
        tool: "process",
        time_limit: |config| (ProcessLimits::of(config).time, "backgroundSeconds"),
        run: launch::run,
    },
    &(&watch::Watch as &dyn Service),
    &(&watch::Watch as &dyn Hook),
    &(&tasks::Commands as &dyn Tasks),
];
