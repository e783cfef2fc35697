//! Commands that outlast their run. Once one is adopted, its supervisor goes on alone and writes
//! down its output and its end. So a server that crashes loses nothing.

mod adoptable;
mod detached;
mod launch;
mod limits;
mod output;
mod protocol;
mod table;
mod tasks;
mod tool;
mod watch;

use peacrab::agent::tool::Background;
use peacrab::agent::{Hook, Service};
use peacrab::extension::Rows;

use self::adoptable::Adoptable;
use self::detached::DETACHABLE;
use self::limits::ProcessLimits;
use self::table::{Adoption, Process};
use crate::ext::background::Tasks;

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
