//! Tells the owner when a run changes the agent's own instructions after reading text from outside.

mod instructions;
mod limits;

use peacrab::agent::tool::Context;
use peacrab::agent::{Hook, Run, Watcher};
use peacrab::base::Call;
use peacrab::extension::Rows;

use self::instructions::InstructionStamps;

pub const ROWS: Rows = &[&(&Alerts as &dyn Hook)];

struct Alerts;

impl Hook for Alerts {
    fn watch_tool(&self, run: &Run, context: &Context, call: &Call) -> Option<Watcher> {
        let before = InstructionStamps::before(run, context, call)?;
        Some(Box::new(move |run, context| before.after(run, context)))
    }
}
