//! Puts what happens in the kernel on the event bus.

use std::sync::{Arc, LazyLock};

use peacrab::agent::transcript::EntryBody;
use peacrab::agent::{Change, Hook, Hub, Pending, Service};
use peacrab::base::{Event, SessionKey, text};
use peacrab::queue::{Observer, RunHandle, TimelineItem};
use serde_json::{Value, json};

use super::bus::{self, EventBus};
use super::shown;

/// A process serves one home.
pub static BUS: LazyLock<Arc<EventBus>> = LazyLock::new(Arc::default);

pub struct Publisher;

impl Observer for Publisher {
    fn accepted(&self, run: &RunHandle) {
        BUS.post(Some(&run.session), Some(&run.id), &|| introduction(run));
    }

    fn on_event(&self, session: &SessionKey, run_id: &str, event: &Event) {
        BUS.post(Some(session), Some(run_id), &|| json!(event));
    }

    fn settled(&self, session: &SessionKey, run_id: &str) {
        BUS.post(Some(session), Some(run_id), &settled);
    }
}

impl Hook for Publisher {
    fn on_change(&self, change: &Change) {
        match *change {
            Change::Stored { entry, .. }
                if !matches!(entry.body, EntryBody::Message { .. })
                    && shown::item(entry).is_none() => {}
            Change::Stored {
                session,
                entry,
                inode,
                end,
            } => {
                let event = || json!({"stream": "stored", "item": shown::item(entry), "file": inode.to_string(), "end": end});
                BUS.post(Some(session), None, &event);
            }
            Change::Session(session, what) => BUS.signal(Some(session), what),
            Change::Approvals(pending) => BUS.post(None, None, &|| approvals(pending)),
            Change::Reloaded => BUS.signal(None, "reloaded"),
            Change::Disconnect => BUS.disconnect_all(),
        }
    }
}

impl Service for Publisher {
    fn tidy(&self, _: &Arc<Hub>) {
        BUS.stop_if_idle();
    }
}

/// A run's first event on the bus.
fn introduction(run: &RunHandle) -> Value {
    let item = run.timeline_item.as_deref().map(|whole| {
        shown::of_timeline_item(&TimelineItem {
            text: text::preview(&whole.text, 200),
            ..whole.clone()
        })
    });
    json!({
        "stream": "lifecycle", "phase": "accepted", "acceptedAt": run.accepted_at, "kind": run.work,
        "message": run.preview, "isReport": run.is_report, "isRunning": run.is_claimed(), "item": item,
    })
}

fn settled() -> Value {
    json!({"stream": "settled"})
}

/// The event that gives the whole list.
pub fn approvals(pending: &[Pending]) -> Value {
    json!({"stream": "approvals", "items": pending})
}

/// Posts that bring a new reader to where this run is, and the bus's number at that moment.
/// `None` if the run has ended.
pub fn catch_up(run: &RunHandle) -> Option<(Vec<Value>, u64)> {
    let mut events = vec![introduction(run)];
    run.events.snapshot(|text, since| {
        if !text.is_empty() {
            events.extend([json!(Event::Reset { text }), settled()]);
        }
        let since = since
            .iter()
            .filter(|event| !matches!(event, Event::Lifecycle(_)));
        events.extend(since.map(|event| json!(event)));
        let label = |event| bus::labelled(event, Some(&run.session), Some(&run.id));
        (events.into_iter().map(label).collect(), BUS.last())
    })
}
