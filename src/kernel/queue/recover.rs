//! At start: what the journal holds unfinished goes back into its session's queue, in order.

use std::sync::Arc;

use super::handle::RunHandle;
use super::journal::Receipt;
use super::request::Work;
use super::runs::Queue;
use crate::base::{Code, RunResult, SessionKey};

impl Queue {
    /// The runs wait until `resume`, or until their session is used. Returns what the owner must hear.
    pub(crate) fn recover(&self) -> Vec<String> {
        let mut reports = Vec::new();
        for (id, open) in self.journal.resume() {
            let (session, error) = match self.journal.request(&id) {
                Ok(request) if request.work != Work::Answered => {
                    let handle = RunHandle::new(id, &request, Receipt::settled(), Some(open));
                    handle.events.announce(&handle);
                    self.sessions()
                        .slot(&request.session)
                        .send(&Arc::new(handle));
                    continue;
                }
                Ok(request) => (
                    request.session,
                    Code::Interrupted.error("peacrab stopped while answering. Send it again."),
                ),
                Err(error) if error.code == Code::Internal => {
                    (SessionKey::new("main", "main"), error)
                }
                // The disk may recover, and the next build may have the extension that it needs.
                Err(error) => {
                    reports.push(format!("Run {id} is left for the next start. {error}"));
                    continue;
                }
            };
            reports.push(format!("Run {id} could not be resumed. {error}"));
            let _ = self
                .journal
                .end(&[(0, &RunResult::failed(&id, &session, error))]);
        }
        reports
    }
}
