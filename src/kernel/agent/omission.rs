//! What to leave out of a conversation that every model refuses. An error's words do not say what
//! caused it, so each omission is tried once, and only one that brings an answer is stored.

use super::model::{ModelError, Suspicion};
use super::run::Run;
use super::transcript::{
    Compaction, CompactionDetails, Custom, EntryBody, History, LeftOut, Settings,
};
use crate::base::{Error, Message};

const SET_ASIDE: &str = "[The earlier conversation is left out: the model's provider refused it.]";

#[derive(Clone, Copy)]
pub(super) enum Omission {
    /// Images and PDFs.
    Files,
    /// What has come since the last reply, but for the messages that this run answers.
    Unanswered,
    /// All that came before this run.
    Earlier,
}

impl Omission {
    /// Those that are worth a request after this failure, the smallest first.
    pub fn candidates(run: &Run, failure: &ModelError, sent_files: bool) -> Vec<Omission> {
        let (history, suspicion) = (&run.transcript.history, failure.suspicion());
        let is_repeated = suspicion >= Suspicion::IfRepeated && history.unanswered_runs > 0;
        let is_suspect = suspicion == Suspicion::Likely || is_repeated;
        let has_earlier = history
            .start_of(run.id)
            .is_some_and(|start| start > 0 || history.compaction.is_some());
        let all = [
            (
                Omission::Files,
                sent_files && (is_suspect || suspicion == Suspicion::Size),
            ),
            (
                Omission::Unanswered,
                is_suspect && !unanswered(run).ids.is_empty(),
            ),
            (
                Omission::Earlier,
                is_repeated && history.unanswered_runs > 1 && has_earlier,
            ),
        ];
        all.into_iter()
            .filter_map(|(omission, is_worth_it)| is_worth_it.then_some(omission))
            .collect()
    }

    /// The history as it would be.
    pub fn preview(self, run: &Run) -> History {
        let mut history = run.transcript.history.clone();
        history.apply("preview".into(), self.entry(run));
        history
    }

    pub fn store(self, run: &mut Run) -> Result<(), Error> {
        let entry = self.entry(run);
        run.transcript.append(entry)
    }

    pub fn warning(self, model: &str, said: &str) -> String {
        match self {
            Omission::Files => {
                format!(
                    "{model} rejected an image or a PDF ({said}). Going on without the files sent so far."
                )
            }
            Omission::Unanswered => format!(
                "{model} refused an unanswered message or a tool's result ({said}). \
                 Going on without those since its last reply. They are still in the transcript."
            ),
            Omission::Earlier => format!(
                "{model} refused the earlier conversation ({said}). \
                 Going on without it. It is still in the transcript."
            ),
        }
    }

    fn entry(self, run: &Run) -> EntryBody {
        let history = &run.transcript.history;
        match self {
            Omission::Files => Settings {
                images_rejected_at: history.newest_time(),
                ..history.settings.clone()
            }
            .body(),
            Omission::Unanswered => unanswered(run).body(),
            Omission::Earlier => {
                let first_kept = history.items.get(history.start_of(run.id).unwrap_or(0));
                EntryBody::Compaction(Compaction {
                    summary: SET_ASIDE.into(),
                    first_kept_entry_id: first_kept.map_or(String::new(), |item| item.id.clone()),
                    tokens_before: history.tokens(),
                    details: CompactionDetails {
                        // As in any compaction, the calls that added to the prompt's files are leaving.
                        settings: Settings {
                            noted: Default::default(),
                            ..history.settings.clone()
                        },
                        run_id: run.id.to_owned(),
                        ..CompactionDetails::default()
                    },
                })
            }
        }
    }
}

fn unanswered(run: &Run) -> LeftOut {
    let history = &run.transcript.history;
    let start = history.start_of(run.id).unwrap_or(0);
    let newest_first = history.items.iter().enumerate().rev();
    let ids = newest_first
        .take_while(|(_, item)| !matches!(item.message, Message::Assistant(_)))
        .filter(|(at, item)| *at < start || matches!(item.message, Message::ToolResult(_)))
        .map(|(_, item)| item.id.clone());
    LeftOut { ids: ids.collect() }
}
