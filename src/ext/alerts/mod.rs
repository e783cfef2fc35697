//! Tells the owner when a run changes the agent's own instructions after reading text from outside.

pub mod limits;
pub mod steering;

use peacrab::agent::hook::{Hook, Watcher};
use peacrab::agent::state::Run;
use peacrab::agent::tool::Context;
use peacrab::base::message::Call;
use peacrab::extension::Rows;

use self::steering::Steering;

pub const ROWS: Rows = &[&(&Alerts as &dyn Hook)];

struct Alerts;

impl Hook for Alerts {
    fn watch_tool(&self, run: &Run, context: &Context, call: &Call) -> Option<Watcher> {
        let before = Steering::before(run, context, call)?;
        Some(Box::new(move |run, context| before.after(run, context)))
    }
}
